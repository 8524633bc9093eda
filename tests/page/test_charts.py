"""The charts, and the page on small screens."""

import re
from itertools import pairwise

import pytest
from playwright.sync_api import expect

from oeelm.server.monitoring.trace import MOST_SAMPLES
from tests.page.operating import (
    HISTORY,
    after_requests,
    at_cursor,
    chart,
    figures,
    in_view,
    panel,
    press,
    strip,
    visit,
)
from tests.page.robot import Robot
from tests.serving import wait_until

LINES = ".js-line"


def boxes(locator):
    return locator.evaluate_all("all => all.map((one) => one.getBoundingClientRect().toJSON())")


def test_a_streaming_robot_can_be_watched_paused_zoomed_and_read(tab, server, client, name):
    robot = Robot(client, name)
    robot.run(1000)
    with robot.streaming():
        tab.goto(server.url)
        expect(tab.get_by_role("row", name=name)).to_contain_text(re.compile(r"\d Hz"))
        tab.get_by_role("link", name=name).click()
        signals = chart(tab)
        expect(signals.locator("h3")).to_have_text(["knee", "hip_speed", "knee_speed"])
        expect(signals.locator(LINES)).to_have_count(6)
        expect(strip(signals, "knee_speed")).to_contain_text(re.compile(r"std \d"))
        expect(panel(tab, "Inputs in use")).to_contain_text(re.compile(r"knee[\d.]+%"))
        expect(panel(tab, "Features")).to_contain_text(re.compile(r"Replaced in all\d"))

        signals.hover()
        first = at_cursor(signals)
        wait_until(lambda: at_cursor(signals) > first)

        tab.get_by_label("hip", exact=True).check()
        expect(signals.locator(LINES)).to_have_count(8)
        assert "channel=hip&channel=knee&" in tab.url
        tab.get_by_label("Show", exact=True).select_option("Value")
        press(tab, "Pause view")
        signals.press("ArrowLeft")
        held = at_cursor(signals)
        robot_was_at = len(robot.measured)
        wait_until(lambda: len(robot.measured) > robot_was_at + 20)
    robot.model.flush()
    after_requests(tab, "/trace")
    assert at_cursor(signals) == held
    shown = float(figures(signals.locator(".strip").first)["measured"])
    assert shown == pytest.approx(robot.measured[held - 1][0], rel=1e-4)

    whole, box = len(in_view(signals)), signals.bounding_box()
    tab.mouse.move(box["x"] + 200, box["y"] + 80)
    tab.mouse.down()
    tab.mouse.move(box["x"] + 450, box["y"] + 80, steps=3)
    tab.mouse.up()
    wait_until(lambda: len(in_view(signals)) < whole / 2)
    dragged = len(in_view(signals))
    signals.press("+")
    wait_until(lambda: len(in_view(signals)) < 0.6 * dragged)

    signals.press("0")
    wait_until(lambda: in_view(signals).stop == len(robot.measured))
    expect(tab.get_by_role("button", name="Pause view")).to_be_visible()


def test_the_charts_pan_together_and_stay_within_the_samples(tab, server, client, name):
    Robot(client, name).run(801)
    visit(tab, server, name)
    signals, history = chart(tab), chart(tab, HISTORY)

    def both_show(start, stop):
        wait_until(lambda: in_view(signals) == in_view(history) == range(start, stop))

    history.press("+")
    both_show(401, 801)
    signals.press("Shift+ArrowRight")
    both_show(401, 801)
    for start in (301, 201, 101, 1, 1):
        signals.press("Shift+ArrowLeft")
        both_show(start, start + 400)
    history.press("Shift+ArrowRight")
    both_show(101, 501)
    press(panel(tab, HISTORY), "Zoom out")
    both_show(1, 801)


def test_the_cursor_reads_one_sources_own_sample_and_names_an_error(tab, server, client, name):
    robot, predicted = Robot(client, name), []
    for _ in range(3):
        predicted += [*robot.run(1, "left"), *robot.run(39, "right")]
    visit(tab, server, name, "?channel=hip_speed")
    signals = chart(tab)
    tab.get_by_label("Source").select_option("left")
    tab.get_by_label("Show", exact=True).select_option("Error")
    tab.get_by_label("Span").last.select_option("All")
    expect(panel(tab, "Predicted against measured").locator(".key:visible")).to_have_text(
        ["Error", "± 2 std"]
    )
    signals.locator(".overlay").hover(
        position={"x": 0.42 * signals.bounding_box()["width"], "y": 60}
    )
    assert at_cursor(signals) == 41
    shown = figures(strip(signals, "hip_speed"))
    assert list(shown) == ["error", "std"]
    assert float(shown["error"]) == pytest.approx(robot.measured[40][2] - predicted[40][2], 1e-4)


def test_an_event_is_shown_at_its_moment_or_said_not_to_be_kept(tab, server, client, name):
    robot = Robot(client, name)
    robot.run(400)
    robot.model.set_body("gripper")
    robot.run(MOST_SAMPLES + 1000)
    robot.model.set_body("drill")
    robot.strength[:] = 0.5
    robot.run(400)
    visit(tab, server, name, "?channel=hip")
    signals, history = chart(tab), chart(tab, HISTORY)

    press(tab, "Show event 2 on the charts")
    wait_until(lambda: in_view(signals) == in_view(history) and len(in_view(signals)) == 600)
    assert abs(in_view(signals).start + 300 - (MOST_SAMPLES + 1400)) <= 1
    expect(signals.locator(LINES)).to_have_count(2)
    [label], [lane] = boxes(signals.locator(".event-line .mark")), boxes(signals.locator(".lane"))
    assert label["bottom"] <= lane["top"]

    press(tab, "Show event 1 on the charts")
    wait_until(lambda: in_view(signals) == in_view(history) and in_view(signals).start <= 401)
    for _ in range(4):
        history.hover(position={"x": 58, "y": 60})
        width = len(in_view(history))
        history.press("+")
        wait_until(lambda: len(in_view(history)) < width)  # noqa: B023
    tab.get_by_label("knee", exact=True).check()
    expect(signals.locator(".lane")).to_have_text(["These samples are not kept."] * 2)
    expect(signals.locator(".js-line, .ytick, .y2tick")).to_have_count(0)

    path = f"/v1/models/{name}/snapshot"
    server.http.put(path, content=server.http.get(path).content)  # its past is not in the file
    expect(panel(tab, "Events").get_by_text("Not kept").filter(visible=True)).to_have_count(2)


def test_names_stay_text(tab, server, client, name):
    state = ["<i>q</i>", "__proto__", '<a href="/x">&amp;</a>', "%{x} $a$ + #,"]
    robot = Robot(client, name, state, ["<img src=x>", "constructor"])
    robot.run(1000)
    robot.model.set_body(body := "<u>tool</u> &lt;")
    robot.run(300)
    visit(tab, server, name)
    tab.get_by_role("checkbox", name="<img src=x>").check()
    expect(chart(tab).locator("h3")).to_have_text([*state[1:], "<img src=x>"])
    expect(chart(tab).locator(".readout > :first-child b")).to_have_text([re.compile(r"\d")] * 4)
    expect(tab.locator(".stints")).to_contain_text(body)
    expect(panel(tab, "Events")).to_contain_text(body)
    expect(panel(tab, "Health").get_by_role("rowheader")).to_have_text(
        ["<img src=x>", "constructor"]
    )
    expect(chart(tab, HISTORY)).to_contain_text("Gain of <img src=x>")
    expect(panel(tab, "Inputs in use")).to_contain_text(state[0])
    expect(panel(tab, "Error by horizon").get_by_role("rowheader")).to_have_text(state[1:])
    expect(tab.locator("main :is(i, u, a, img)")).to_have_count(0)
    tab.goto(server.url)
    expect(tab.get_by_role("row", name=name)).to_contain_text(body)


def test_on_a_tablet_a_swipe_scrolls_and_every_label_can_be_read(tab, server, client, name):
    joints = ["left_arm_shoulder_lift_joint", "left_arm_shoulder_pan_joint"]
    state = [f"{joint}/{what}" for what in ("position", "velocity") for joint in joints]
    Robot(client, name, state, [f"{joint}/effort" for joint in joints]).run(1500)
    tab.set_viewport_size({"width": 820, "height": 1180})
    device = tab.context.new_cdp_session(tab)
    device.send("Emulation.setTouchEmulationEnabled", {"enabled": True})
    visit(tab, server, name)

    box = chart(tab, HISTORY).bounding_box()
    for kind, step in [("touchStart", 0), *(("touchMove", step) for step in range(1, 8))]:
        finger = {"x": box["x"] + 200 + 8 * step, "y": box["y"] + 200 - 25 * step}
        device.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": [finger]})
    device.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
    wait_until(lambda: tab.evaluate("scrollY") > 100)
    expect(tab.get_by_role("button", name="Pause view")).to_be_attached()

    ticks = panel(tab, "Error by horizon").locator(".ytick text")
    expect(ticks.nth(1)).to_be_attached()
    labels = sorted(boxes(ticks), key=lambda label: label["top"])
    assert all(upper["bottom"] <= lower["top"] for upper, lower in pairwise(labels))

    cut_names = """() => [...document.querySelectorAll("main :is(span, h3, th, label)")]
        .filter((one) => one.textContent.includes("left_arm"))
        .filter((one) => one.scrollWidth > one.clientWidth + 1)
        .map((one) => one.textContent)"""
    for width in (820, 390):
        tab.set_viewport_size({"width": width, "height": 1180})
        wait_until(lambda: tab.evaluate("document.documentElement.scrollWidth") <= width)  # noqa: B023
        assert tab.evaluate(cut_names) == []
