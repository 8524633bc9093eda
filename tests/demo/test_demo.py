import os
import re
import signal
import subprocess
import sys
from itertools import takewhile
from pathlib import Path

import httpx
from typer.testing import CliRunner

from oeelm.cli import app
from oeelm.demo.robot import SETTINGS
from tests.serving import START_SECONDS, wait_until

DEMO = [Path(sys.executable).with_name("oeelm"), "demo"]


def test_the_model_recovers_where_a_frozen_copy_does_not(tmp_path):
    environment = os.environ | {"OEELM_TOKEN": "for-another-server", "TMPDIR": str(tmp_path)}
    printed = subprocess.check_output(
        [*DEMO, "--speed", "1000"], cwd=tmp_path, env=environment, text=True, timeout=START_SECONDS
    )
    failed = re.search(r"Motor failed\D+([\d.]+)\D+([\d.]+)", printed)
    assert float(failed[1]) < float(failed[2]) / 5
    assert [path.name for path in tmp_path.iterdir()] == ["oeelm-demo.png"]
    diagnosed = printed.partition("the model diagnosed:")[2]
    assert re.search(r"At sample 4,[01]\d\d: .*elbow_motor", diagnosed)


def test_it_can_be_watched_until_it_is_interrupted(tmp_path):
    environment = os.environ | {"OEELM_TOKEN": "for-another-server", "TMPDIR": str(tmp_path)}
    command = [*DEMO, "--watch", "--speed", "30"]
    pipe = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with subprocess.Popen(command, env=environment, start_new_session=True, **pipe) as demo:
        try:
            address = next(line for line in demo.stdout if "Watch it at" in line).split()[-1]
            assert address.endswith("/#/models/demo")
            assert "<title>oeelm" in httpx.get(address, trust_env=False).text
            for end, named in ((2000, False), (4000, True), (6000, False), (8000, True)):
                phase = takewhile(lambda line, end=end: f"Sample {end}:" not in line, demo.stdout)
                said = "".join(phase)
                assert bool(re.search(r"says: Motor \w+: elbow_motor", said)) == named, said
        finally:
            os.killpg(demo.pid, signal.SIGINT)  # as Ctrl-C does, to the server too
        assert "Traceback" not in demo.communicate(timeout=60)[0]
    assert demo.returncode == 0
    assert list(tmp_path.iterdir()) == []


def test_the_endless_robot_outlives_its_model_and_stops_on_a_signal(server, name):
    def samples():
        return server.http.get(f"/v1/models/{name}").json().get("samples", 0)

    server.http.put(f"/v1/models/{name}", json=SETTINGS | {"history": 0})  # not the demo's own
    command = [*DEMO, "--url", server.url, "--model", name, "--speed", "30"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as robot:
        try:
            wait_until(lambda: samples() > 2000)
            server.http.delete(f"/v1/models/{name}")
            wait_until(samples)
        finally:
            robot.terminate()
        assert "the elbow motor fails" in robot.communicate(timeout=60)[0]
    assert robot.returncode == 0


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "mujoco", None)
    result = CliRunner().invoke(app, ["demo"])
    assert result.exit_code == 1
    assert "oeelm[sim]" in result.output
