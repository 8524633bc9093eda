"""A physics over the wire, and in `oeelm replay`."""

import json

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_array_equal
from typer.testing import CliRunner

from oeelm import ForwardModel
from oeelm.cli import app
from oeelm_client import Client, ConflictError, physics
from oeelm_client.physics import listing
from tests.model import systems
from tests.physics.robots import KINDS, function, new

PENDULUM = KINDS["pendulum"][2]
TEXT = physics.as_text(PENDULUM)


def test_a_served_model_needs_nothing_but_its_settings(server, name, tmp_path):
    local, stream = new("pendulum"), systems.pendulum(300)
    with Client(server.url) as client:
        model = client.model(name, **local.spec.as_dict() | {"physics": PENDULUM})
        assert_array_equal(model.learn_many(*stream), local.learn_many(*stream))
        assert model.spec["physics"] == listing.summary(TEXT)
        assert client.model(name, physics=TEXT).spec == model.spec
        assert client.model(name).predictor().frozen.to_bytes() == local.predictor().to_bytes()
        model.save(tmp_path / "saved")
        with pytest.raises(ConflictError, match=r"physics is '\d+ operations.*, not '2 operations"):
            client.model(name, physics=function(lambda s, a: [s + a], 2, 1))
    assert ForwardModel.load(tmp_path / "saved").spec == local.spec


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (TEXT.replace("\nsin ", "\nexec "), "'exec' is no known operation"),
        (TEXT.replace("\nsin ", "\nsin 99"), "out of range"),
        (physics.as_text(KINDS["car"][2]), "takes 6 state"),
        (TEXT.replace("\n", "\nsq 0" * listing.MOST_OPERATIONS + "\n", 1), "longer than"),
        ("pyproject.toml", "does not begin with"),  # and no file is read
        ({"n_instructions": 1}, "expected a casadi.Function"),
    ],
    ids=["unknown", "index", "sizes", "length", "path", "object"],
)
def test_a_server_refuses_a_bad_list_and_makes_no_model(server, name, text, words):
    reply = server.http.put(f"/v1/models/{name}", json=systems.PENDULUM | {"physics": text})
    assert reply.status_code in (400, 422)
    assert words in reply.text
    assert server.http.get(f"/v1/models/{name}").status_code == 404


def test_replay_reports_the_physics_alone_here_and_on_a_server(server, name, tmp_path):
    states, actions, _ = systems.pendulum(1200)
    log, file = tmp_path / "log.csv", tmp_path / "pendulum.physics"
    pl.DataFrame({"u": actions[:, 0], "dq": states[:, 1], "q": states[:, 0]}).write_csv(log)
    physics.save(PENDULUM, file)

    def replay(*words):
        channels = "--state", "q,dq", "--action", "u", "--angles", "q", "--features", "32"
        return CliRunner().invoke(app, ["replay", str(log), *channels, *map(str, words)])

    assert "physics alone" in replay("--physics", file, "--plot", tmp_path / "plot.png").stdout
    here = json.loads(replay("--physics", file, "--json").stdout)
    misses = PENDULUM(states[:-1].T, actions[:-1].T).full()[1] - states[1:, 1]
    errors = here["one_step"]["channels"]["dq"]["rms_error"]
    assert errors["physics"] == pytest.approx(np.sqrt(np.mean(misses**2)), rel=0.1)
    assert errors["model"] < 0.3 * errors["physics"]

    server.http.put(
        f"/v1/models/{name}",
        json=ForwardModel(
            ["q", "dq"], ["u"], angles=["q"], features=32, physics=file
        ).spec.as_dict(),
    )
    there = json.loads(replay("--url", server.url, "--model", name, "--json").stdout)
    assert there["one_step"] == here["one_step"]
    assert "cannot be read" in replay("--physics", tmp_path / "absent").output
