"""The command that `oeelm replay` suggests for a log."""

import numpy as np
import polars as pl
import pytest

from oeelm.logs.options import LogOptions
from oeelm.logs.overview import overview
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
    columns = {"yaw": turned % (2 * np.pi), "far": 3 * turned % 9, "yaw_des": U}
    pl.DataFrame(columns).write_csv("run.csv")
    assert suggested(folder, "run.csv").endswith("--action yaw_des --angles yaw --history auto")


def test_no_command_is_suggested_if_none_would_run(folder):
    (folder / "run.csv").write_text("q\n1\n")
    assert overview([folder / "run.csv"], LogOptions()).command is None
