"""What the page says of a robot is so."""

import json
import re

import numpy as np
import pytest
from playwright.sync_api import expect
from websockets.sync.client import connect

from tests.page.operating import HISTORY, chart, dialog, figures, panel, press, strip, visit
from tests.page.robot import CHAOTIC, Robot, chaos
from tests.serving import wait_until


def shows_condition(tab, server, name):
    """Waits for the page to show the server's findings, and returns their titles as one text."""
    findings = server.http.get(f"/v1/models/{name}").json()["condition"]["findings"]
    titles = [finding["title"] for finding in findings]
    expect(tab.locator(".pill")).to_have_text(titles)
    return " ".join(titles)


def test_a_failure_stands_is_named_again_and_ends_with_a_baseline(tab, server, client, name):
    robot, health = Robot(client, name), panel(tab, "Health")
    robot.run(4000)
    robot.run_until("healthy")
    visit(tab, server, name)
    assert shows_condition(tab, server, name) == "Healthy"

    robot.strength[1] = 0
    robot.run_until("changed")
    robot.run(1000)
    failed = robot.model.health()
    event = robot.model.events()[0]
    assert "knee_motor" in shows_condition(tab, server, name)
    expect(health).to_contain_text(failed.summary)
    expect(health).to_contain_text(f"changed since sample {failed.since:,}")
    expect(health.get_by_role("listitem").first).to_contain_text("knee_motor: gain")
    expect(health.get_by_role("radio", name="knee_motor")).to_be_checked()
    for words in (event.summary, re.compile(r"\d\d:\d\d:\d\d, \d+ (s|min) ago")):
        expect(panel(tab, "Events")).to_contain_text(words)
    history = chart(tab, HISTORY)
    expect(history.locator(".event-line").last).to_contain_text("knee_motor")
    expect(history.locator(".stints span").first).to_have_text("Body 0")
    wait_until(
        lambda: float(figures(strip(history, "Health score"))["score"].replace(",", "")) >= 1
    )

    robot.frozen = 0
    robot.run(400)
    robot.frozen = None
    robot.run(600)
    expect(panel(tab, "Events")).to_contain_text("Sensor recovered")
    assert "knee_motor" in shows_condition(tab, server, name)

    robot.strength[1] = 1
    robot.run_until("healthy")
    assert "knee_motor" not in shows_condition(tab, server, name)
    robot.strength[1] = 0
    robot.run_until("changed")
    robot.run(400)
    assert "knee_motor" in shows_condition(tab, server, name)
    expect(panel(tab, "Events").locator("li h3").first).to_contain_text("knee_motor")

    press(tab, "Set baseline…")
    expect(dialog(tab)).to_contain_text("would no longer count as a fault")
    press(dialog(tab), "Set baseline")
    expect(tab.locator(".alert", has_text="knee_motor")).to_have_count(0)
    assert robot.model.health().state != "changed"


def test_wear_and_a_push_are_shown_and_what_is_unknown_is_said_to_be(tab, server, client, name):
    robot = Robot(client, name)
    robot.run(50)
    visit(tab, server, name)
    hip = panel(tab, "Health").get_by_role("row", name="hip_motor").get_by_role("cell")
    expect(hip).to_have_text(["Cannot tell"] * 2)
    expect(strip(chart(tab, HISTORY), "Gain of hip_motor")).to_contain_text("Cannot tell")

    robot.run(4000)
    expect(strip(chart(tab, HISTORY), "Gain of hip_motor")).to_contain_text(re.compile(r"gain \d"))
    for strength in np.linspace(1, 0.8, 20):
        robot.strength[0] = strength
        robot.run(200)
    robot.run(1000)
    motor = robot.model.health().motors["hip_motor"]
    assert motor.gain == pytest.approx(0.8, abs=0.07)
    expect(hip.first).to_have_text(re.compile(rf"{motor.gain:.2f} ± 0\.\d\ddown 0\.\d\d in "))

    robot.push[0] = 0.5
    for _ in range(30):
        robot.model.learn(*robot.step())
    push = robot.model.health().motors["hip_motor"].offset
    assert push == pytest.approx(0.5, abs=0.25)
    expect(hip.last).to_have_text(f"{push:#.2g}")
    pushes = strip(chart(tab, HISTORY), "Push on hip_motor")
    expect(pushes).to_contain_text(re.compile(r"push 0\.[2-9]"))


def test_a_classic_learner_does_not_diagnose(tab, server, client, name):
    Robot(client, name, learner="classic").run(1000)
    visit(tab, server, name)
    expect(panel(tab, "Health")).to_contain_text("does not diagnose")
    assert "Healthy" not in shows_condition(tab, server, name)
    expect(tab.get_by_role("button", name="Set baseline…")).to_be_hidden()
    expect(chart(tab, HISTORY).locator(".strip")).to_have_count(1)
    expect(tab.locator("main")).not_to_contain_text("motor would show")


def test_a_chaotic_robot_has_a_short_horizon(tab, server, client, name):
    states, actions = chaos(3000)
    model = client.model(name, **CHAOTIC)
    predicted = model.learn_many(states[:-1], actions, states[1:])
    visit(tab, server, name)

    expect(tab.locator(".trust")).to_contain_text(re.compile(r"for \d+ steps.*and no further"))
    true_error = np.sqrt(np.mean((predicted - states[1:])[-800:] ** 2))
    shown = panel(tab, "Error by horizon").get_by_role("row", name="x").get_by_role("cell")
    expect(shown.first).to_have_text(re.compile(r"\d"))
    assert 0.5 < float(shown.first.inner_text()) / true_error < 2
    assert float(shown.last.inner_text()) > 10 * true_error


def test_a_pause_hides_no_low_skill(tab, server, client, name):
    steps, actions = chaos(3300)
    states = np.cumsum(steps - steps.mean(), axis=0)  # a walk, which no mean foretells
    model = client.model(name, **CHAOTIC)
    model.learn_many(states[:3000], actions[:3000], states[1:3001])
    visit(tab, server, name)

    press(tab, "Pause learning")
    expect(tab.get_by_role("button", name="Resume learning")).to_be_visible()
    model.learn_many(states[3000:-1], actions[3000:], states[3001:])
    expect(tab.locator(".tiles")).to_contain_text("3,000 learned of 3,300 seen")
    expect(tab.locator(".alert.warning", has_text="Low skill over")).to_be_visible()
    expect(tab.locator("main")).not_to_contain_text("predicts the robot well")
    tab.get_by_role("link", name="Models").click()
    row = tab.get_by_role("row", name=name)
    expect(row).to_contain_text("Low skill over")
    expect(row).to_contain_text(re.compile("Paused.*3,000 learned", re.DOTALL))


def test_samples_that_were_all_refused_have_come(tab, server, client, name):
    Robot(client, name)
    nothing = {"state": [None] * 4, "action": [0, 0], "next_state": [None] * 4}
    with connect(server.stream_url(name), proxy=None) as socket:
        socket.recv()
        socket.send(json.dumps({"type": "learn", "seq": 1, **nothing}))
        reason = json.loads(socket.recv())["message"]
    visit(tab, server, name)
    expect(tab.locator(".alert").first).to_contain_text(reason)
    expect(tab.locator(".title, .alert").filter(has_text="accepted").first).to_be_visible()
    expect(tab.locator("main")).not_to_contain_text("No sample has come")
