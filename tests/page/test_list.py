"""The list of 200 models. It is one real model's description, altered."""

import pytest
from playwright.sync_api import expect

from tests.page.operating import press
from tests.page.robot import Robot
from tests.serving import wait_until


@pytest.fixture
def rows(tab, server, client, name):
    Robot(client, name).run(300)
    real = server.http.get(f"/v1/models/{name}").json()

    def robot(number):
        severity, state = {150: ("warning", "changed"), 170: ("critical", "healthy")}.get(
            number, ("ok", "healthy")
        )
        finding = {"severity": severity, "title": f"Title {number}", "detail": f"Why {number}"}
        score = 3.0 if state == "changed" else number * 7 % 200 / 250
        return real | {
            "name": name if number == 100 else f"robot-{number}",
            "condition": {"severity": severity, "findings": [finding]},
            "health": real["health"] | {"state": state, "score": score},
        }

    listing = {
        "models": [robot(number) for number in range(200)],
        "damaged": [],
        "loading": [],
        "deleted": [],
    }
    tab.route("**/v1/models", lambda route: route.fulfill(json=listing))
    tab.set_viewport_size({"width": 1200, "height": 500})
    tab.goto(server.url)
    expect(tab.locator("tbody tr")).to_have_count(200)
    return tab.locator("tbody tr")


def test_the_worst_comes_first(tab, rows):
    expect(tab.locator(".title")).to_contain_text("2 need attention")
    expect(rows.nth(0)).to_contain_text("Title 170Why 170")
    expect(rows.nth(1)).to_contain_text("Title 150Why 150")
    press(tab.locator("thead"), "Health")
    for place, name in enumerate(["robot-150", "robot-57", "robot-114"]):
        expect(rows.nth(place).locator("th")).to_have_text(name)


def test_the_headings_stay_and_back_returns_to_the_same_place(tab, rows, name):
    tab.get_by_label("Filter").fill("title 1")
    press(tab.locator("thead"), "Health")
    expect(rows).to_have_count(111)
    link = tab.locator("tbody").get_by_text(name)
    for go_back in (tab.go_back, tab.locator("#list").click):
        link.scroll_into_view_if_needed()
        expect(tab.locator("thead th").first).to_be_in_viewport(ratio=1)
        place = tab.evaluate("scrollY")
        assert place > 500
        link.click()
        expect(tab.locator("h1")).to_have_text(name)
        go_back()
        expect(tab.get_by_label("Filter")).to_have_value("title 1")
        expect(rows.first.locator("th")).to_have_text("robot-150")
        wait_until(lambda place=place: tab.evaluate("scrollY") == place)
