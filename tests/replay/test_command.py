import json
import re
import shlex
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from typer.testing import CliRunner

from examples import vehicle
from oeelm import ForwardModel
from oeelm.cli import app
from tests.serving import Server

DATA = Path(__file__).parents[3] / "shared" / "data"
COLUMNS = "--state 's.*' --action 'a.*' --episode episode"
needs_logs = pytest.mark.optional_data(DATA)


@pytest.fixture
def log(tmp_path):
    """A pendulum that spins: 3 episodes of 300 transitions."""
    torque = np.random.default_rng(0).uniform(-2, 2, 903)
    states = np.zeros((903, 2))
    for t in range(902):
        q, dq = states[t]
        dq += 0.05 * (3 * torque[t] - 9 * np.sin(q) + 2 - 0.3 * dq)
        states[t + 1] = (q + 0.05 * dq + np.pi) % (2 * np.pi) - np.pi, dq
    rows = np.arange(903)
    columns = {"time": rows / 20, "episode": rows // 301, "s.q": states[:, 0], "s.dq": states[:, 1]}
    pl.DataFrame(columns | {"a.u": torque, "mode": "on"}).write_csv(tmp_path / "log.csv")
    return tmp_path / "log.csv"


def replay(path, options="", code=0, token=None):
    words = ["replay", str(path), *shlex.split(options)]
    result = CliRunner().invoke(app, words, catch_exceptions=False, env={"OEELM_TOKEN": token})
    assert result.exit_code == code, result.output
    return result


def figures(path, options, **more):
    return json.loads(replay(path, f"{options} --json", **more).stdout)


def test_the_table_shows_the_figures_of_the_json(log):
    result = figures(log, f"{COLUMNS} --angles s.q")
    assert (result["transitions"], result["episodes"], result["rows"]) == (900, 3, 903)
    assert result["normalised_error"] < 0.05
    text = " ".join(replay(log, f"{COLUMNS} --angles s.q").stdout.split())
    assert "Learned 900 transitions in 3 episodes" in text
    for horizon in ("one_step", "ten_steps"):
        errors = result[horizon]["channels"]["s.dq"]["rms_error"]
        assert "s.dq {model:.3g} {linear:.3g} {no_change:.3g}".format(**errors) in text


def test_the_suggested_command_runs(log):
    text = replay(log).stdout
    assert "  s.dq\n" in text
    _, _, _, *options = shlex.split(text.splitlines()[-1])
    result = figures(log, shlex.join(options))
    assert (result["state"], result["action"]) == (["s.q", "s.dq"], ["a.u"])
    assert (result["rate"], result["transitions"]) == (20, 900)


def test_a_newcomers_first_model(tmp_path, monkeypatch):
    page = Path(__file__).parents[2] / "docs/getting-started/first-model.md"
    _, write, look, learn, ask = re.findall(r"```(?:sh|python)\n(.*?)```", page.read_text(), re.S)
    monkeypatch.chdir(tmp_path)
    vehicle.write_log(write.split()[-1])
    assert "--action throttle --action steer" in replay(look.split()[-1]).stdout
    replay("run.csv", learn.replace("\\\n", "").partition("run.csv")[2])
    exec(ask, names := {})
    truth = np.array(names["state"], float)
    for step in range(20):
        truth = vehicle.move(truth, np.array([0, 0.2 * (step >= vehicle.DELAY)]))
    assert names["path"][-1] == pytest.approx(truth, abs=0.2)
    assert names["path"][-1, 4] == pytest.approx(truth[4], abs=4 * names["std"][-1, 4])


def test_a_saved_model_has_the_settings_and_starts_a_live_one(log, tmp_path, server, name):
    settings = "--history 1 --features 24 --regime fixed --no-archive --rehearsals 0 --seed 7"
    replay(log, f"{COLUMNS} {settings} --time time --rate 20 --save {tmp_path}/arm.oeelm")
    spec = ForwardModel.load(tmp_path / "arm.oeelm").spec
    assert (spec.history, spec.features, spec.regime, spec.archive) == (1, 24, "fixed", False)
    assert (spec.rehearsals, spec.seed, spec.dt) == (0, 7, 0.05)
    file = (tmp_path / "arm.oeelm").read_bytes()
    assert server.http.put(f"/v1/models/{name}/snapshot", content=file).json()["samples"] == 900


def test_a_server_gives_the_figures_of_this_process(log, tmp_path):
    options = f"{COLUMNS} --angles s.q --history 2 --features 24"
    with Server(tmp_path / "data", token="secret") as server:
        remote = f"--url {server.url} --model arm"
        assert "Bearer TOKEN" in replay(log, f"{options} {remote}", code=1).stderr
        assert figures(log, f"{options} {remote}", token="secret") == figures(log, options)

        again = figures(log, f"{COLUMNS} --angles s.q {remote}", token="secret")
        assert "had 900 samples" in again["notes"][0]
        assert "angles" in replay(log, f"{COLUMNS} {remote}", code=1, token="secret").stderr
        server.http.patch("/v1/models/arm", json={"learning": False})
        assert "paused" in figures(log, f"{options} {remote}", token="secret")["notes"][0]
        assert server.http.get("/v1/models/arm").json()["samples"] == 1800
    assert "cannot reach" in replay(log, f"{options} {remote}", code=1).stderr


def test_pose_context_and_missing_reach_the_model(tmp_path):
    random = np.random.default_rng(0)
    speed, turn, volts = random.uniform(0.5, 1, (3, 1200))
    yaw = np.cumsum(0.2 * turn) - 0.2 * turn
    moves = 0.1 * speed * volts * np.array([np.cos(yaw), np.sin(yaw)])
    x, y = 5e5 + np.cumsum(moves, axis=1) - moves
    x[::50] = np.nan
    columns = {"x": x, "y": y, "yaw": yaw, "speed": speed, "turn": turn, "volts": volts}
    pl.DataFrame(columns).write_csv(tmp_path / "car.csv")
    result = figures(
        tmp_path / "car.csv",
        "--state x,y,yaw --action speed,turn --context volts --pose-position x,y --pose-orientation"
        f" yaw --missing predict --history auto --save {tmp_path}/car.oeelm",
    )
    spec = ForwardModel.load(tmp_path / "car.oeelm").spec
    assert (spec.pose.position, spec.pose.orientation) == (("x", "y"), ("yaw",))
    assert (spec.action, spec.context) == (("speed", "turn", "volts"), ("volts",))
    assert (spec.history, result["transitions"], result["skipped_rows"]) == ("auto", 1199, 0)
    assert result["normalised_error"] < 0.02


def test_names_stay_text_in_the_table_and_the_plot(log, tmp_path):
    log.write_text(log.read_text().replace("s.q", "s.[/b]$\\x$").replace("s.dq", "s.\x1b[2J"))
    text = replay(log, f"{COLUMNS} --plot {tmp_path}/plot.svg").stdout
    picture = (tmp_path / "plot.svg").read_text()
    for output in (text, picture):
        assert "s.[/b]$\\x$" in output
        assert "s.\\x1b[2J" in output


@pytest.mark.parametrize("values", ["1\n1\n1\n", "1\n2\n", "1e300\n-1e300\n" * 40])
def test_a_log_with_little_to_score_gives_strict_json_and_a_plot(tmp_path, values):
    (tmp_path / "log.csv").write_text("q\n" + values)
    result = figures(tmp_path / "log.csv", f"--state q --plot {tmp_path}/plot.png")
    assert result["normalised_error"] is None
    assert (tmp_path / "plot.png").read_bytes().startswith(b"\x89PNG")
    assert "Learned" in replay(tmp_path / "log.csv", "--state q").stdout


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--state s.qq", "The closest: 's.q'"),
        ("--state s.q --episode epsiode", "The closest: 'episode'"),
        ("--state mode", "line 2, column 'mode': 'on' is not a number"),
        ("--state s.q --episode time", "no two steps follow each other"),
        ("--state s.q --angles s.q=deg", "NAME=PERIOD"),
        ("--state s.q --encoding nonsense", "unknown encoding"),
        ("--state s.q --save {log}", "overwrite"),
        ("--state s.q --save {log}/none/model", "no file can be written"),
        ("--state s.q --plot {log}.txt", ".png"),
        ("--state s.q {log}.gone", "no such file"),
    ],
)
def test_a_mistake_gets_one_line(log, options, message):
    result = replay(log, options.format(log=log), code=1)
    assert message in result.stderr
    assert (result.stdout, result.stderr.count("\n")) == ("", 1)


@needs_logs
def test_a_real_pendulum_is_learned_over_the_socket(server, name):
    path = DATA / "real_double_pendulum.csv"
    result = figures(path, f"{COLUMNS} --url {server.url} --model {name}")
    assert result["transitions"] == server.http.get(f"/v1/models/{name}").json()["samples"] == 11552
    assert result["normalised_error"] <= 0.09


@needs_logs
@pytest.mark.parametrize(
    ("file", "options", "transitions"),
    [
        ("double_pendulum", "--state '*_meas?' --action 'tau_con*' --time time --rate 100", 999),
        ("dart_car", "--state 'W (IMU)' --action steering --time 'vicon time' --rate 10", 982),
        (
            "dart_car",
            "--state 'vel*' --action throttle --time 'elapsed time sensors' --rate 10",
            982,
        ),
    ],
)
def test_logs_as_their_authors_saved_them(file, options, transitions):
    result = figures(DATA / "raw" / f"{file}.csv", options)
    assert result["transitions"] == transitions
    assert result["normalised_error"] < result["one_step"]["normalised_error"]["no_change"]
