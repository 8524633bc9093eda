"""The page on servers of its own: with a token, through a restart, and behind a router."""

import re
import time

import httpx
from playwright.sync_api import expect

from deploy.local.fleet import running_fleet
from oeelm_client import Client
from tests.fleet.conftest import need_programs
from tests.page.operating import HISTORY, chart, dialog, figures, panel, press, strip, visit
from tests.page.robot import CHAOTIC, Robot, chaos
from tests.serving import Server, wait_until


def fits_the_screen(tab, button):
    expect(tab.get_by_role("button", name=button)).to_be_in_viewport(ratio=1)
    return tab.evaluate("document.documentElement.scrollWidth <= innerWidth")


def test_a_phone_a_token_and_a_restart(tab, tmp_path):
    addresses = []
    tab.on("request", lambda request: addresses.append(request.url))
    tab.set_viewport_size({"width": 390, "height": 844})
    with Server(tmp_path / "data", token="sesame") as server:
        tab.goto(server.url)
        tab.get_by_label("Token").fill("barley")
        press(tab, "Connect")
        expect(tab.get_by_text("The token is wrong")).to_be_visible()
        tab.keyboard.type(" sesame \n")
        expect(
            tab.get_by_text(f"OEELM_TOKEN=YOUR_TOKEN oeelm demo --url {server.url}")
        ).to_be_visible()
        assert fits_the_screen(tab, "Upload…")

        with Client(server.url, "sesame") as client:
            states, actions = chaos(2000)
            client.model("chaos", **CHAOTIC).learn_many(states[:-1], actions, states[1:])
            Robot(client, "lost").run(10)
            Robot(client, "arm").run(3000)
        stopped = time.time()
        expect(tab.get_by_role("row", name="arm")).to_be_visible()
        assert fits_the_screen(tab, "Upload…")
        visit(tab, server, "arm")
        history = chart(tab, HISTORY)
        assert fits_the_screen(tab, "Upload…")
        strips = history.locator(".strip")
        expect(strips).to_have_count(4)  # those of health come with a later reply
        evening = [figures(one) for one in strips.all()]
        assert re.match(r"\d", evening[0]["error"]) and re.match(r"\d", evening[1]["score"])

        server.stop()
        expect(tab.locator("#outage")).to_contain_text("The server does not answer")
        [checkpoint] = server.data_dir.glob("models/lost.*/checkpoint")
        checkpoint.write_bytes(b"not a checkpoint")
        server.start()
        expect(tab.locator("#outage")).to_be_empty()

        least_idle = int(time.time() - stopped)
        tab.reload()
        strips = chart(tab, HISTORY).locator(".strip")
        wait_until(lambda: [figures(one) for one in strips.all()] == evening)
        idle = re.search(r"Idle (\d+) (s|min)", tab.locator(".tiles").inner_text())
        assert idle[2] == "min" or int(idle[1]) >= least_idle
        expect(panel(tab, "Predicted against measured")).to_contain_text("are not kept")

        with Client(server.url, "sesame") as client:
            (robot := Robot(client, "arm")).run(100)
        tab.get_by_label("Show", exact=True).select_option("Value")
        newest = f"{robot.measured[-1][3]:#.5g}"
        wait_until(lambda: figures(strip(chart(tab), "knee_speed")).get("measured") == newest)

        tab.get_by_role("link", name="Models").click()
        expect(tab.get_by_role("row", name="lost")).to_contain_text("Damaged")
        for title in ("Silent", "Low skill"):  # after half a minute without a sample
            expect(tab.get_by_role("row", name="chaos")).to_contain_text(title, timeout=60_000)
        press(tab, "Forget token")
        expect(tab.get_by_label("Token")).to_be_visible()
    assert all(url.startswith(server.url) and "sesame" not in url for url in addresses)


def test_behind_a_fleets_router(tab):
    need_programs()
    with running_fleet(2) as fleet, Client(fleet.url) as client:
        Robot(client, "arm").run(1000)
        tab.goto(fleet.url)
        tab.get_by_role("link", name="arm").click()
        expect(chart(tab).locator(".js-line")).to_have_count(6)
        expect(panel(tab, "Health").get_by_role("rowheader")).to_have_count(2)
        before = figures(strip(chart(tab, HISTORY), "Error"))
        press(tab, "Pause learning")
        expect(tab.locator(".pill", has_text="Paused")).to_be_visible()

        [holder] = [node for node in fleet.nodes if 'model="arm"' in metrics(node)]
        holder.stop()
        expect(tab.locator("#outage")).to_be_empty()
        tab.reload()
        assert figures(strip(chart(tab, HISTORY), "Error")) == before

        press(tab, "Delete…")
        press(dialog(tab), "Delete")
        press(tab, "Undo")
        expect(tab.get_by_role("row", name="arm")).to_contain_text("1,000 learned")


def metrics(node):
    return httpx.get(f"{node.url}/metrics", trust_env=False).text
