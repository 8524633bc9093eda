"""The live page in Chromium, against a real server."""

import json
import re

import pytest
from playwright.sync_api import expect
from websockets.sync.client import connect

from oeelm import ForwardModel
from oeelm_client import Client
from tests.page.robot import Robot
from tests.serving import Server, wait_until


def panel(tab, title):
    return tab.get_by_role("region", name=title, exact=True)


def press(place, name):
    place.get_by_role("button", name=name, exact=True).click()


def visit(tab, server, name, query=""):
    tab.goto(f"{server.url}/#/models/{name}{query}")
    expect(tab.locator(".strip .measured b").first).to_be_visible()


def at_cursor(chart):
    return int(chart.locator(".cursor").inner_text().split()[1].replace(",", ""))


def in_view(chart):
    return range(*map(round, chart.locator(".plot").evaluate("plot => plot.layout.xaxis.range")))


def test_a_streaming_robot_can_be_watched_paused_zoomed_and_read(tab, server, client, name):
    robot = Robot(client, name)
    robot.run(1000)
    chart = tab.get_by_role("group", name="Predicted against measured")
    with robot.streaming():
        tab.goto(server.url)
        expect(tab.get_by_role("row", name=name)).to_contain_text(re.compile(r"Healthy.*\d Hz"))
        tab.get_by_role("link", name=name).click()
        expect(chart.locator("h3")).to_have_text(["knee", "hip_speed", "knee_speed"])
        expect(chart.locator(".js-line")).to_have_count(6)
        expect(chart.locator(".std b").first).to_have_text(re.compile(r"\d"))
        expect(panel(tab, "Error by horizon").get_by_role("row").last).to_have_text(
            re.compile(r"knee_speed\d")
        )
        expect(panel(tab, "Inputs in use")).to_contain_text(re.compile(r"hip_motor[\d.]+%"))
        expect(panel(tab, "Features")).to_contain_text(re.compile(r"Replaced in all\d"))

        chart.hover()
        first = at_cursor(chart)
        wait_until(lambda: at_cursor(chart) > first)

        tab.get_by_label("hip", exact=True).check()
        expect(chart.locator(".js-line")).to_have_count(8)
        assert "channel=hip&channel=knee&" in tab.url
        tab.get_by_label("Show", exact=True).select_option("Value")
        press(tab, "Pause view")
        chart.focus()
        tab.keyboard.press("ArrowLeft")
        held = at_cursor(chart)
        for _ in range(3):
            tab.wait_for_event("requestfinished", lambda request: "/trace" in request.url)
        assert at_cursor(chart) == held
        shown = float(chart.locator(".measured b").first.inner_text())
        assert shown == pytest.approx(robot.measured[held - 1][0], rel=1e-4)

        whole, box = len(in_view(chart)), chart.bounding_box()
        tab.mouse.move(box["x"] + 200, box["y"] + 80)
        tab.mouse.down()
        tab.mouse.move(box["x"] + 400, box["y"] + 80, steps=3)
        tab.mouse.up()
        wait_until(lambda: len(in_view(chart)) < whole / 2)
        dragged = len(in_view(chart))
        chart.press("+")
        wait_until(lambda: len(in_view(chart)) < 0.6 * dragged)

        press(tab, "Back to live")
        wait_until(lambda: in_view(chart).stop > held + 100)


def test_it_tells_which_motor_failed_and_when(tab, server, client, name):
    robot = Robot(client, name)
    robot.run(3000)
    visit(tab, server, name)
    expect(panel(tab, "Events")).to_contain_text("Nothing has changed")
    robot.strength[1] = 0

    def diagnosed():
        robot.run(200)
        return robot.model.events()

    event = wait_until(diagnosed)[0]
    headline, time = "Motor failed: knee_motor", re.compile(r"\d\d:\d\d:\d\d, \d+ s ago")
    for place in (tab.locator(".alert").first, panel(tab, "Events")):
        for words in (headline, event.summary, time):
            expect(place).to_contain_text(words)
    errors = panel(tab, "Error over time")
    expect(errors.locator(".event-line")).to_have_text([headline])
    expect(errors.locator(".stints span")).to_have_text(["Body 0", "Body 1"])

    press(tab, "Show event 1 on the charts")
    chart = tab.get_by_role("group", name="Predicted against measured")
    wait_until(lambda: in_view(chart) == range(event.onset - 150, event.onset + 150))

    tab.get_by_role("link", name="Models").click()
    expect(tab.get_by_role("row", name=name)).to_contain_text(headline)


def test_an_operator_steers_a_model(tab, server, client, name, tmp_path):
    def status():
        return server.http.get(f"/v1/models/{name}").json()

    robot, dialog = Robot(client, name), tab.get_by_role("dialog").last
    robot.run(500)
    visit(tab, server, name)

    press(tab, "Pause learning")
    expect(tab.locator(".pill")).to_have_text("Paused")
    assert not status()["learning"]
    press(tab, "Resume learning")
    wait_until(lambda: status()["learning"])

    press(tab, "Name body 0")
    tab.keyboard.type("bare\n")
    expect(panel(tab, "Bodies")).to_contain_text("bare")
    press(tab, "Set body…")
    tab.keyboard.type("gripper\n")
    expect(panel(tab, "Events")).to_contain_text("gripper")
    assert status()["body_name"] == "gripper"

    press(tab, "Name body 0")
    dialog.get_by_label("Name").fill("gripper")
    press(dialog, "Save")
    refused = server.http.put(f"/v1/models/{name}/body", json={"number": 0, "name": "gripper"})
    expect(dialog.get_by_role("alert")).to_have_text(refused.json()["message"])
    tab.keyboard.press("Escape")

    with tab.expect_download() as download:
        press(tab, "Download")
    assert download.value.suggested_filename == f"{name}.oeelm"
    assert ForwardModel.load(download.value.path()).samples == 500

    ForwardModel(state=["depth"], features=8).save(other := tmp_path / "other.oeelm")
    press(tab, "Upload…")
    dialog.get_by_label("File").set_input_files(other)
    press(dialog, "Upload")
    expect(dialog).to_contain_text("learned from 500 samples is lost")
    assert status()["samples"] == 500
    press(dialog, "Replace")
    expect(panel(tab, "Channels").get_by_role("listitem")).to_contain_text(["depth"])

    press(tab, "Delete…")
    tab.keyboard.press("Enter")  # which must not be the destructive answer
    expect(dialog).to_be_hidden()
    assert status()["name"] == name
    press(tab, "Delete…")
    press(dialog, "Delete")
    expect(tab.get_by_role("heading", name="Models", exact=True)).to_be_visible()
    assert status()["code"] == "not_found"
    tab.go_back()
    expect(tab.get_by_role("heading", name="No such model")).to_be_visible()


def test_names_stay_text(tab, server, client, name):
    state = ["<i>q</i>", "__proto__", '<a href="/x">&amp;</a>', "%{x} $a$ + #,"]
    robot = Robot(client, name, state, ["<img src=x>", "constructor"])
    robot.run(1000)
    robot.model.set_body(body := "<u>tool</u> &lt;")
    robot.run(300)
    visit(tab, server, name)
    tab.get_by_label("<img src=x>").check()
    expect(tab.locator(".strip h3")).to_have_text([*state[1:], "<img src=x>"])
    expect(tab.locator(".strip .measured b")).to_have_text([re.compile(r"\d")] * 4)
    expect(tab.locator(".stints")).to_contain_text(body)
    expect(panel(tab, "Events")).to_contain_text(body)
    expect(panel(tab, "Inputs in use")).to_contain_text(state[0])
    expect(panel(tab, "Error by horizon")).to_contain_text(state[2])
    expect(tab.locator("main :is(i, u, a, img)")).to_have_count(0)
    tab.goto(server.url)
    expect(tab.get_by_role("row", name=name)).to_contain_text(body)


def test_trouble_stands_out_among_500_models(tab, server, client, name):
    """The listing is a real model's description, altered: silence alone would take 30 s."""
    Robot(client, name).run(1000)
    healthy = server.http.get(f"/v1/models/{name}").json()
    troubles = {
        "Storage failing.*the disk is full": {"storage_error": "the disk is full"},
        "No skill.*Do not plan with it": {"skill": -0.3},
        "Silent.*No sample has come for 5 min": {"idle_seconds": 300, "samples_per_second": 0},
        "Values missing.*knee for 40 samples": {"missing": {"knee": 40}},
    }
    changes = [{}] * (500 - len(troubles)) + list(troubles.values())
    models = [healthy | {"name": f"robot-{i}"} | change for i, change in enumerate(changes)]
    tab.route("**/v1/models", lambda route: route.fulfill(json={"models": models, "damaged": []}))
    tab.goto(server.url)
    rows = tab.locator("tbody tr")
    expect(rows).to_have_count(500)
    expect(tab.locator(".title")).to_contain_text("4 need attention")
    for index, words in enumerate(troubles):
        expect(rows.nth(index)).to_contain_text(re.compile(words))
    tab.get_by_label("Filter").fill("robot-123")
    expect(rows).to_have_count(1)


def test_a_token_an_empty_server_a_refusal_and_an_outage(tab, tmp_path):
    addresses = []
    tab.on("request", lambda request: addresses.append(request.url))
    with Server(tmp_path / "data", token="sesame") as server:
        tab.goto(server.url)
        tab.get_by_label("Token").fill("barley")
        press(tab, "Connect")
        expect(tab.get_by_text("The token is wrong")).to_be_visible()
        tab.keyboard.type(" sesame \n")
        expect(tab.get_by_text(f"oeelm demo --url {server.url}")).to_be_visible()

        with Client(server.url, "sesame") as client:
            Robot(client, "lost").run(10)
            Robot(client, "arm").run(300)
        bad = '{"type": "learn", "seq": 1, "state": [0], "action": [0, 0], "next_state": [0]}'
        headers = {"Authorization": "Bearer sesame"}
        with connect(server.stream_url("arm"), additional_headers=headers, proxy=None) as socket:
            socket.recv()
            socket.send(bad)
            reason = json.loads(socket.recv())["message"]
        expect(tab.get_by_role("row", name="arm")).to_contain_text(reason)

        visit(tab, server, "arm")
        server.stop()
        expect(tab.locator("#outage")).to_contain_text("The server does not answer")
        [checkpoint] = server.data_dir.glob("models/lost.*/checkpoint")
        checkpoint.write_bytes(b"not a checkpoint")
        server.start()
        expect(tab.locator("#outage")).to_be_empty()
        with Client(server.url, "sesame") as client:
            (robot := Robot(client, "arm")).run(100)
        tab.get_by_label("Show", exact=True).select_option("Value")
        newest = tab.locator(".strip .measured b").last
        wait_until(lambda: newest.inner_text() == f"{robot.measured[-1][3]:#.5g}")

        tab.get_by_role("link", name="Models").click()
        expect(tab.get_by_role("row", name="lost")).to_contain_text("Damaged")
        press(tab, "Forget token")
        expect(tab.get_by_label("Token")).to_be_visible()
    assert all(url.startswith(server.url) and "sesame" not in url for url in addresses)
