import json
import re
import signal
import socket
import subprocess
import sys
from pathlib import Path

import pytest
from typer.testing import CliRunner

from oeelm import ForwardModel
from oeelm.cli import app
from oeelm_client import Client
from oeelm_client.c_export import write_c
from tests.client.proxy import Proxy
from tests.server.wire import create, fed, snapshot
from tests.serving import wait_until


@pytest.fixture
def models(server):
    def run(*arguments, **variables):
        environment = {"OEELM_URL": server.url, "COLUMNS": "200", **variables}
        return CliRunner().invoke(app, ["models", *map(str, arguments)], env=environment)

    return run


def test_export_delete_and_import_bring_a_model_back(server, name, models, tmp_path):
    expected, file = fed(server, name, 123).to_bytes(), tmp_path / "arm.oeelm"
    assert f"{name} 123 true" in " ".join(models("list").output.split())
    assert models("export", name, file).exit_code == 0
    assert ForwardModel.load(file).samples == 123
    assert models("delete", name).exit_code == 0
    assert name not in str(json.loads(models("list", "--json").output)["models"])
    assert "at 123 samples" in models("import", name, file).output
    assert json.loads(models("show", name, "--json").output)["samples"] == 123
    assert snapshot(server, name) == expected


def test_a_deletion_and_an_import_are_undone_unless_purged(server, name, models, tmp_path):
    expected = fed(server, name, 123).to_bytes()
    assert models("versions", name).output == "No versions yet\n"
    assert f"oeelm models restore {name}" in models("delete", name).output
    assert f"Deleted: {name}" in models("list").output
    assert "at 123 samples" in models("restore", name).output
    ForwardModel(state=1).save(tmp_path / "other")
    models("import", name, tmp_path / "other")
    assert re.search(r"123 +delete .*\n.* 123 +import", models("versions", name).output)
    last = json.loads(models("versions", name, "--json").output)[-1]["id"]
    assert "a newer model" in models("restore", name).output
    assert models("restore", name, last).exit_code == 0
    assert snapshot(server, name) == expected
    assert models("delete", name, "--purge").output == f"Deleted {name}\n"
    assert "there is no model named" in models("restore", name).output


def test_a_channels_name_is_shown_as_text(server, name, models):
    create(server, name, state=["[red]θ[/x] :smile:", "\x1b[2J\x9b\u202e"])
    output = models("show", name).output
    assert output.count("[red]θ[/x] :smile:") == 2
    assert output.replace("\n", "").isprintable()


def test_the_token_goes_through_no_proxy_of_the_environment(models):
    with socket.socket() as proxy:
        proxy.bind(("127.0.0.1", 0))  # and refuses every connection
        url = f"http://127.0.0.1:{proxy.getsockname()[1]}"
        variables = dict.fromkeys(("http_proxy", "HTTP_PROXY", "all_proxy"), url)
        result = models("list", OEELM_TOKEN="secret", no_proxy="", NO_PROXY="", **variables)
    assert result.exit_code == 0, result.output


def test_c_and_weights_come_from_a_server_or_from_a_file(server, name, models, tmp_path):
    model, saved = fed(server, name, 123), tmp_path / "arm.oeelm"
    model.save(saved)
    expected = write_c(model.predictor(), tmp_path / "expected", "arm", steady=False)
    for number, origin in enumerate((name, saved)):
        folder, weights = tmp_path / "new" / str(number), tmp_path / f"weights{number}"
        result = models("export", origin, folder, "--format", "c", "--prefix", "arm", "--plain")
        assert f"{origin} at 123 samples" in result.output
        for file in expected:
            assert (folder / file.name).read_bytes() == file.read_bytes()
        models("export", origin, weights, "--format", "weights")
        assert weights.read_bytes() == model.predictor().to_weights_file()


def tell(server, name, body):
    server.http.put(f"/v1/models/{name}/body", json={"name": body}).raise_for_status()


def test_a_fresh_import_keeps_the_knowledge_alone(server, name, models, tmp_path):
    model = fed(server, name, 123)
    model.set_body("gripper")
    model.save(tmp_path / "sister")
    assert "at 0 samples" in models("import", name, tmp_path / "sister", "--fresh").output
    assert snapshot(server, name) == model.copy(fresh=True).to_bytes()
    assert models("events", name).output == "No events\n"


def test_show_and_list_tell_of_a_dead_sensor_and_of_the_body(server, name, models):
    with Client(server.url, timeout=60) as client:
        arm = client.model(name, state=["q", "dq"], action=["torque"], missing="predict")
        for _ in range(7):
            arm.send([0, None], [0], [0, None])
            arm.send([0, 0], [None], [0, 0])
        arm.set_body("[b]gripper")
    shown = " ".join(models("show", name).output.split())
    assert "refused 7 last_refusal channel 'torque' of action" in shown
    assert "body_name [b]gripper" in shown
    assert "horizon_skill, 30 steps" in shown
    assert re.search(r" dq \S+ \S+ 7\b", shown)
    assert re.search(rf"{name} .* 7 +\S+ +\[b]gripper", models("list").output)


def test_events_are_printed_as_text_or_json(server, name, models):
    create(server, name)
    tell(server, name, "gripper")
    tell(server, name, "[red]drill\u202e")
    first, second = models("events", name).output.splitlines()
    assert re.fullmatch(r" +1  \d{4}-\d\d-\d\d \d\d:\d\d:\d\d  told +.*gripper.*", first)
    assert "[red]drill" in second
    assert second.isprintable()
    event = json.loads(models("events", name, "--after", 1, "--json").output)
    assert (event["id"], event["body_name"]) == (2, "[red]drill\u202e")


def test_following_events_outlasts_a_lost_connection_and_an_import(server, name, tmp_path):
    create(server, name)
    empty, output = snapshot(server, name), tmp_path / "output"
    command = [Path(sys.executable).with_name("oeelm"), "models", "events", name, "-f", "--json"]

    def bodies():
        return re.findall(r'"body_name": "(\w+)"', output.read_text())

    with Proxy(server.port) as proxy, output.open("w") as file:
        process = subprocess.Popen([*command, "--url", proxy.url], stdout=file)
        try:
            tell(server, name, "gripper")
            wait_until(bodies)
            proxy.requests_flow.clear()
            wait_until(lambda: proxy.held)
            proxy.cut()
            proxy.requests_flow.set()
            tell(server, name, "drill")
            wait_until(lambda: "drill" in bodies())
            server.http.put(f"/v1/models/{name}/snapshot", content=empty).raise_for_status()
            tell(server, name, "saw")
            wait_until(lambda: "saw" in bodies())
            process.send_signal(signal.SIGINT)
            assert process.wait(60) == 0
        finally:
            process.kill()
    assert bodies() == ["gripper", "drill", "saw"]


def test_mistakes_end_with_a_message(server, name, models, tmp_path):
    (tmp_path / "notes.txt").write_text("not a model")
    for arguments, message in [
        (("show", name), "there is no model named"),
        (("delete", ".."), "a model's name is"),
        (("import", name, tmp_path / "notes.txt"), "not an oeelm model file"),
        (("import", name, tmp_path / "absent"), "No such file"),
        (("export", tmp_path / "absent", tmp_path, "--format", "c"), "No such file"),
        (("export", tmp_path / "notes.txt", tmp_path, "--format", "c"), "not an oeelm model"),
        (("list", "--url", "localhost"), "the URL must be like"),
    ]:
        result = models(*arguments)
        assert (result.exit_code, message in result.output) == (1, True), result.output
