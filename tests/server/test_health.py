"""Health through a server is that of the same model in process."""

import json

import numpy as np
import pytest
from typer.testing import CliRunner

from oeelm import ForwardModel
from oeelm.cli import app
from oeelm_client import Client
from tests.client.clients import asyncio_client, rows_of
from tests.serving import Server

SPEC = {"state": ["x", "y"], "action": ["left", "right"], "features": 16, "history": 0}


def drive(steps, seed, gain=1.0, push=0.0):
    """A damped robot whose right motor has a `gain`, and a `push` on it."""
    rng = np.random.default_rng(seed)
    actions, states = rng.normal(size=(steps, 2)), np.zeros((steps + 1, 2))
    for t, (left, right) in enumerate(actions):
        states[t + 1] = 0.7 * states[t] + [left, gain * right + push] + rng.normal(0, 0.02, 2)
    return states[:-1], actions, states[1:]


def both(client, name):
    models = ForwardModel(**SPEC), client.model(name, **SPEC)
    for model in models:
        model.learn_many(*drive(3000, 0))
    return models


@pytest.mark.parametrize("connect", [Client, asyncio_client])
def test_a_push_is_seen_sample_by_sample_on_the_socket(server, name, connect):
    with connect(server.url, timeout=60) as client:
        local, remote = both(client, name)
        readings, expected = remote.watch_health(), []
        for step, row in enumerate([*rows_of(drive(20, 1)), *rows_of(drive(20, 2, push=1.5))]):
            local.learn(*row)
            expected.append(local.health())
            if step % 2:
                remote.learn(*row)
                assert readings[-1] == expected[-1]
            else:
                remote.send(*row)
        assert list(readings) == expected
        offsets = [reading.motors["right"].offset for reading in readings]
        assert abs(offsets[19]) < 0.3 and abs(offsets[-1] - 1.5) < 0.3
        remote.watch_health(0)
        remote.learn(*row)
        assert len(readings) == 40


def test_a_fault_stands_everywhere_until_the_baseline_is_set_which_a_crash_keeps(tmp_path):
    def command(*words):
        environment = {"OEELM_URL": server.url, "COLUMNS": "200"}
        return CliRunner().invoke(app, ["models", *words], env=environment).output

    with Server(tmp_path / "data") as server, Client(server.url, timeout=60) as client:
        local, remote = both(client, "arm")
        for model in (local, remote):
            model.learn_many(*drive(600, 1, gain=0.0))
        assert remote.health() == local.health()
        [worst, *_] = remote.status().condition.findings
        assert (worst.code, worst.title) == ("changed", "Motor failed: right")
        assert server.metric("oeelm_condition", code="changed", channel="right") == 1
        assert server.metric("oeelm_motor_gain", channel="right") < 0.2
        assert worst.title in command("list") and worst.title in command("health", "arm")
        assert json.loads(command("health", "arm", "--json"))["state"] == "changed"

        assert "Set the baseline" in command("set-baseline", "arm")
        local.set_baseline()
        for model in (local, remote):
            model.learn_many(*drive(50, 2, gain=0.0))
        server.kill()
        server.start()
        assert remote.health() == local.health()
        assert local.health().state != "changed"
        assert server.metric("oeelm_condition", code="changed") is None
