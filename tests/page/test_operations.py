"""What an operator does to a model, also over a slow or broken link."""

import re

import pytest
from playwright.sync_api import expect

from oeelm import ForwardModel
from tests.page.operating import after_requests, dialog, hold, panel, press, visit
from tests.page.robot import Robot
from tests.serving import wait_until


@pytest.fixture
def status(server, name):
    return lambda: server.http.get(f"/v1/models/{name}").json()


@pytest.fixture
def other(tmp_path):
    """The file of another robot's model."""
    ForwardModel(state=["depth"], features=8).save(path := tmp_path / "other.oeelm")
    return path


def cannot_be_cancelled(tab):
    expect(dialog(tab).get_by_role("progressbar")).to_be_visible()
    expect(dialog(tab).get_by_role("button", name="Cancel")).to_be_hidden()
    for _ in range(3):
        tab.keyboard.press("Escape")
    expect(dialog(tab)).to_be_visible()


def test_bodies_are_named_and_a_model_is_downloaded(tab, server, client, name, status):
    Robot(client, name).run(500)
    visit(tab, server, name)
    press(tab, "Name body 0")
    tab.keyboard.type("bare\n")
    expect(panel(tab, "Bodies")).to_contain_text("bare")
    press(tab, "Set body…")
    tab.keyboard.type("gripper\n")
    expect(panel(tab, "Events")).to_contain_text("gripper")
    assert status()["body_name"] == "gripper"

    press(tab, "Name body 0")
    dialog(tab).get_by_label("Name").fill("gripper")
    press(dialog(tab), "Save")
    refused = server.http.put(f"/v1/models/{name}/body", json={"number": 0, "name": "gripper"})
    expect(dialog(tab).get_by_role("alert")).to_have_text(refused.json()["message"])
    tab.keyboard.press("Escape")

    with tab.expect_download() as download:
        press(tab, "Download")
    assert download.value.suggested_filename == f"{name}.oeelm"
    assert ForwardModel.load(download.value.path()).samples == 500


def test_pause_shows_that_it_works_and_takes_one_click(tab, server, client, name, status):
    Robot(client, name)
    visit(tab, server, name)
    pause, resume = (
        tab.get_by_role("button", name=f"{verb} learning") for verb in ("Pause", "Resume")
    )
    changes = []
    tab.on("request", lambda sent: sent.method == "PATCH" and changes.append(sent.post_data_json))
    next_change = hold(tab, "PATCH", f"**/models/{name}")

    pause.click()
    expect(pause).to_have_attribute("aria-busy", "true")
    pause.click(force=True)
    next_change().continue_()
    resume.dispatch_event("click", {"detail": 2})  # a double click, with the answer in its middle
    after_requests(tab, name, 1)
    assert changes == [{"learning": False}]
    assert not status()["learning"]

    tab.unroute_all()
    tab.route("**/v1/**", lambda route: route.abort())
    resume.click()
    for place in ("#toast", "#outage"):
        expect(tab.locator(place)).to_contain_text("The server does not answer")
    tab.unroute_all()
    expect(tab.locator("#toast")).to_be_empty()
    resume.click()
    expect(pause).to_be_visible()
    assert status()["learning"]


def test_a_deletion_is_not_cancelled_but_undone(tab, server, client, name, status):
    Robot(client, name).run(500)
    visit(tab, server, name)
    press(tab, "Delete…")
    tab.keyboard.press("Enter")  # which must not be the destructive answer
    expect(dialog(tab)).to_be_hidden()

    next_deletion = hold(tab, "DELETE", f"**/models/{name}")
    press(tab, "Delete…")
    press(dialog(tab), "Delete")
    cannot_be_cancelled(tab)
    next_deletion().continue_()
    expect(tab.get_by_role("row", name=name)).to_contain_text("Deleted")
    assert status()["code"] == "not_found"
    press(tab, "Undo")
    expect(tab.get_by_role("row", name=name)).to_contain_text("500 learned")

    server.http.delete(f"/v1/models/{name}")  # by someone else
    expect(tab.get_by_role("row", name=name)).to_contain_text("Deleted")
    tab.get_by_role("link", name=name).click()
    expect(tab.get_by_role("heading", name="No such model")).to_be_visible()
    panel(tab, "Versions").get_by_role("button").first.click()
    press(dialog(tab), "Restore")
    expect(tab.locator(".tiles")).to_contain_text("500 learned")


def test_a_replacement_is_checked_first_and_can_be_undone(tab, server, client, name, status, other):
    Robot(client, name).run(500)
    visit(tab, server, name)
    before, channels = status()["generation"], panel(tab, "Channels").get_by_role("listitem")
    (cut := other.with_name("cut.oeelm")).write_bytes(other.read_bytes()[:-10])
    press(tab, "Upload…")
    dialog(tab).get_by_label("File").set_input_files(cut)
    press(dialog(tab), "Upload")
    expect(dialog(tab).get_by_role("alert")).to_contain_text("truncated")
    expect(dialog(tab).get_by_role("heading")).to_have_text("Upload a model")

    next_upload = hold(tab, "PUT", "**/snapshot?*")
    dialog(tab).get_by_label("File").set_input_files(other)
    press(dialog(tab), "Upload")
    check = next_upload()
    with tab.expect_event("requestfailed", lambda sent: sent == check.request):
        press(dialog(tab), "Cancel")
    server.http.put(check.request.url, content=other.read_bytes())  # had it got through
    assert status()["generation"] == before

    press(tab, "Upload…")
    dialog(tab).get_by_label("File").set_input_files(other)
    press(dialog(tab), "Upload")
    next_upload().continue_()
    expect(dialog(tab)).to_contain_text("learned from 500 samples is kept as a version")
    assert status()["generation"] == before
    press(dialog(tab), "Replace")
    cannot_be_cancelled(tab)
    next_upload().continue_()
    expect(channels).to_have_count(1)
    press(tab, "Undo")
    expect(channels).to_have_count(6)
    assert status()["samples"] == 500

    versions = panel(tab, "Versions")
    versions.scroll_into_view_if_needed()
    expect(versions).to_contain_text(re.compile("Before an upload.*500 samples"))
    versions.get_by_role("listitem").filter(has_text="Before a restore").get_by_role(
        "button"
    ).click()
    press(dialog(tab), "Restore")
    expect(channels).to_contain_text(["depth"])


def test_the_upload_proposes_sound_names_and_shows_its_progress(tab, server, name, status, other):
    def pick(filename, content):
        file = {"name": filename, "mimeType": "application/octet-stream", "buffer": content}
        dialog(tab).get_by_label("File").set_input_files(file)

    tab.goto(server.url)
    press(tab, "Upload…")
    named, problem = dialog(tab).get_by_label("Model's name"), dialog(tab).locator(".problem")
    pick("_Bürste (1).csv", b"time,q\n0,1\n")
    expect(named).to_have_value("Burste-1")
    press(dialog(tab), "Upload")
    expect(problem).to_contain_text("not an oeelm model file")
    pick("left arm.v2.oeelm", other.read_bytes())
    expect(named).to_have_value("left-arm.v2")
    expect(problem).to_be_empty()

    for given in ("lab/arm", "..", "-arm", "a b", "a" * 65, "é", "a" * 64, "9_a-b.c"):
        named.fill(given)
        reply = server.http.put(
            f"/v1/models/{given}/snapshot?check=true", content=other.read_bytes()
        )
        assert named.evaluate("input => input.validity.valid") == reply.is_success, given

    named.fill(name)
    link = tab.context.new_cdp_session(tab)
    free = {"offline": False, "latency": 0, "downloadThroughput": -1, "uploadThroughput": -1}
    link.send("Network.enable")
    link.send("Network.emulateNetworkConditions", free | {"uploadThroughput": 20_000})
    pick("large.oeelm", bytes(5_000_000))
    expect(named).to_have_value(name)
    press(dialog(tab), "Upload")
    expect(dialog(tab).get_by_role("status")).to_have_text(re.compile(r"Sending the file: \d+%"))
    cannot_be_cancelled(tab)
    link.send("Network.emulateNetworkConditions", free)
    expect(problem).to_contain_text("not an oeelm model file")
    pick("other.oeelm", other.read_bytes())
    press(dialog(tab), "Upload")
    expect(tab.get_by_role("link", name=name)).to_be_visible()
    assert wait_until(status)["spec"]["state"] == ["depth"]
