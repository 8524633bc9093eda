"""The command that `oeelm replay` suggests for a log."""

import numpy as np
import polars as pl
import pytest

from oeelm.logs.options import LogOptions
from oeelm.logs.suggest.overview import overview
from tests.logs.kinds.clean import NS, T, U, X, run_suggested, suggested


@pytest.mark.parametrize(
    "extra",
    [
        {"field.header.frame_id": None, "field.header.seq": np.arange(200)},
        {"": np.arange(200), "gain": 3.0, "late": [None] * 150 + [0.5, 1.5] * 25},
        {"sensor": [*map(str, X[:-1]), "error"], "lifetime": 7},
        {f"ranges[{n}]": X + n for n in range(5)},
        {"enabled": T > 1, "rewards": -X, "c": NS // 10**9, "b": NS % 10**9, "tau_meas": U + X},
    ],
    ids=["empty", "counter, constant and sparse", "text further down", "a scan", "no signals"],
)
def test_the_suggested_command_runs_and_takes_only_signals(folder, extra):
    pl.DataFrame(extra | {"%time": NS, "x": X, "u": U}).write_csv("run.csv")
    report = run_suggested(folder, "run.csv")
    assert (report["state"], report["action"], report["transitions"]) == (["x"], ["u"], 199)


def test_a_channel_that_wraps_is_suggested_as_an_angle(folder):
    turned = np.cumsum(np.abs(X))
    columns = {
        "yaw": turned % (2 * np.pi),
        "far": 3 * turned,
        "deg": turned * 40 % 360,
        "yaw_des": U,
    }
    pl.DataFrame(columns).write_csv("run.csv")
    assert "--action yaw_des --angles yaw --angles deg=360" in suggested(folder, "run.csv")
    errors = run_suggested(folder, "run.csv")["one_step"]["channels"]
    radians, degrees = (errors[name]["rms_error"] for name in ("yaw", "deg"))
    assert degrees["no_change"] == pytest.approx(40 * radians["no_change"])
    assert max(degrees.values()) < 60


def test_no_command_is_suggested_if_none_would_run(folder):
    (folder / "run.csv").write_text("q\n1\n")
    assert overview([folder / "run.csv"], LogOptions()).command is None


def driven(rows=600):
    """Two commands, and a position and a speed that follow from each."""
    random = np.random.default_rng(1)
    u, v = np.repeat(random.normal(size=(rows // 3, 2)), 3, axis=0), np.zeros((rows, 2))
    for t in range(rows - 1):
        v[t + 1] = 0.9 * v[t] + 0.2 * u[t] + random.normal(0, 0.005, 2)
    return u, np.cumsum(v, axis=0) / 50, v


@pytest.mark.parametrize(
    ("names", "action"),
    [
        ("c1 c2 c3 c4 c5 c6", "c1 c2"),
        ("left right pos0 pos1 vel0 vel1", "left right"),
        ("w.force.x w.torque.z ft.force.x ft.torque.z vx wz", "w.force.x w.torque.z"),
        ("push.force.x push.torque.z tip.force.x tip.torque.z vx wz", "push.force.x push.torque.z"),
        ("Fx Mz x yaw vx wz", "Fx Mz"),
    ],
)
def test_the_action_is_what_drives_the_rest(folder, names, action):
    pl.DataFrame(np.hstack(driven()), names.split()).write_csv("run.csv")
    report = run_suggested(folder, "run.csv")
    assert report["action"] == action.split()
    assert set(names.split()[-2:]) <= set(report["state"])


def test_an_array_with_one_row_fewer_is_the_action(folder):
    np.savez("run", gains=np.eye(2), time=T, readings=np.c_[X, -X].T, volts=U[:-1])
    report = run_suggested(folder, "run.npz")
    assert (report["state"], report["action"]) == (["readings[0]", "readings[1]"], ["volts"])
    assert (report["transitions"], report["rate"]) == (199, 50)


def test_it_says_that_it_found_no_action(folder):
    pl.DataFrame(np.hstack(driven()[1:]), ["x", "y", "x_vel", "y_vel"]).write_csv("run.csv")
    found = overview([folder / "run.csv"], LogOptions())
    assert "--action" not in found.command
    assert "No action was found" in found.notes[0]


def test_checksums_and_counters_are_left_out_whatever_their_names(folder):
    random = np.random.default_rng(0)
    columns = {"x": X, "cmd.u": U, "cmd.tail": random.integers(2**32, size=200)}
    columns |= {"sum8": random.integers(256, size=200), "n": np.arange(200) % 64}
    pl.DataFrame(columns | {"up": random.integers(18, 23, 200).cumsum()}).write_csv("run.csv")
    report = run_suggested(folder, "run.csv")
    assert (report["state"], report["action"]) == (["x"], ["cmd.u"])
