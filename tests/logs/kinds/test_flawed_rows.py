"""Times in odd forms, wild values, and rows that do not belong together."""

import numpy as np
import polars as pl
import pytest

from oeelm_client.core.errors import InputError
from tests.logs.kinds.clean import CLEAN, NS, T, U, X, assert_clean, run_suggested, suggested
from tests.logs.writing import ulog


@pytest.mark.parametrize(
    "columns",
    [
        {"sec": NS // 10**9, "nanosec": NS % 10**9},
        {"stamp.nsecs": NS % 10**9, "stamp.secs": NS // 10**9},
        {"tv_sec": NS // 10**9 - 1_700_000_000, "tv_usec": NS % 10**9 // 1000},
        {"date": ["2024-05-01"] * 200, "clock": [f"10:00:{t:05.2f}" for t in T]},
    ],
    ids=",".join,
)
def test_a_time_in_two_columns(read, columns):
    pl.DataFrame(columns | {"x": X, "u": U}).write_csv("run.csv")
    recording = read("run.csv", time=",".join(columns))
    assert_clean(recording)
    assert recording.rate == 50


@pytest.mark.parametrize(
    ("name", "start", "interval", "unit"),
    [
        ("t", 2.5, 20_000.25, "us"),
        ("t", 1.8e9, 20_000, "us"),
        ("t", 1.8e12, 2e7, "ns"),
        ("time (ms)", 0, 1.25, "ms"),
    ],
    ids=["fractions", "like seconds since 1970", "like milliseconds since 1970", "by its name"],
)
def test_times_in_a_fine_unit_are_not_misread(read, folder, name, start, interval, unit):
    pl.DataFrame({name: start + np.arange(200) * interval, "x": X, "u": U}).write_csv("run.csv")
    with pytest.raises(InputError, match="--time-unit"):
        read("run.csv", time=name)
    assert_clean(read("run.csv", time=name, time_unit=unit))
    assert suggested(folder, "run.csv").endswith(f"--time-unit {unit}")


@pytest.mark.parametrize("day", [45_323.25, 739_283.5], ids=["spreadsheet", "MATLAB"])
def test_days_are_not_taken_for_seconds(read, day):
    pl.DataFrame({"t": day + np.arange(200) / 86_400, "x": X, "u": U}).write_csv("run.csv")
    with pytest.raises(InputError, match="look like the days"):
        read("run.csv", time="t")
    pl.DataFrame({"t": day + np.arange(200) / 1000, "x": X, "u": U}).write_csv("run.csv")
    assert read("run.csv", time="t").rate == 1000


@pytest.mark.parametrize("column", ["t", "x", "u"])
def test_only_the_empty_column_is_named(read, column):
    CLEAN.with_columns(pl.lit(None).alias(column)).write_csv("run.csv")
    with pytest.raises(InputError, match=f"there is no [a-z ]+ '{column}'$"):
        read("run.csv", time="t")


def test_several_wild_times_in_a_row_are_counted_once(read, folder):
    rows = [70, 71, 72, 75]
    times = 1000 + T
    times[rows] = 5e6, 5e6 + 0.02, 0, 5e6
    CLEAN.with_columns(t=times).write_csv("run.csv")
    content = ulog([("a", 0, "x", np.rint(times * 1e6).astype(int), np.c_[X])])
    (folder / "run.ulg").write_bytes(content)
    table, flight = read("run.csv", time="t"), read("run.ulg", state="a.x", action=None)
    assert table.steps.states[:, 0].tolist() == np.delete(X, rows).tolist()
    assert flight.steps.states[76:, 0].tolist() == X[76:].tolist()
    assert [(each.skipped, each.replaced) for each in (table, flight)] == [(4, 0)] * 2


@pytest.mark.parametrize("time", [3e150, -1e18, 4_294_967.295])
@pytest.mark.parametrize("row", [0, 70])
def test_a_wild_time_is_skipped_and_counted(read, time, row):
    CLEAN.with_columns(t=np.where(np.arange(200) == row, time, T)).write_csv("run.csv")
    recording = read("run.csv", time="t")
    assert recording.steps.states[:, 0].tolist() == np.delete(X, row).tolist()
    assert recording.skipped == 1
    assert f"line {row + 2}." in recording.notes[0]


def test_wild_values_are_skipped_with_their_lines(read):
    x = X.copy()
    x[[1, 2, 4, 5, 150]] = 250, -1e170, 3e150, 30, 65535
    CLEAN.with_columns(x=x).write_csv("run.csv")
    recording = read("run.csv")
    assert recording.steps.states[:, 0].tolist() == np.delete(X, [1, 2, 4, 5, 150]).tolist()
    assert recording.skipped == 5
    assert "'x' on lines 3, 4, 6, 7, 152" in recording.notes[0]
    assert read("run.csv", keep_wild=True).skipped == 0


@pytest.mark.parametrize(
    ("rows", "values"),
    [
        (range(100, 115), -9999),
        (range(25), np.random.default_rng(0).uniform(1e5, 1e6, 25)),
        (range(0, 200, 10), 65535),
        ([9, 20, 40, 50], [30, 300, 3000, 30000]),
    ],
    ids=["a dropout", "a start", "every tenth", "of every size"],
)
def test_wild_values_of_a_smooth_channel(read, rows, values):
    x = X.copy()
    x[rows] = values
    CLEAN.with_columns(x=x).write_csv("run.csv")
    recording = read("run.csv")
    assert recording.steps.states[:, 0].tolist() == np.delete(X, rows).tolist()
    assert recording.skipped == len(rows)


@pytest.mark.parametrize(
    "values",
    [
        (np.arange(1000) % 100 == 50) * 5.0,
        (np.arange(1000) // 30 == 9) + np.random.default_rng(0).normal(0, 1e-3, 1000),
        np.random.default_rng(0).standard_t(2, 1000),
        1e4 * 0.6 ** (np.arange(1000) % 500) + np.random.default_rng(0).normal(size=1000),
        (np.arange(1000) // 100 == 9) + np.random.default_rng(0).normal(0, 1e-5, 1000),
        1e-4 * np.sin(np.arange(1000) / 9) + np.maximum(np.arange(1000) - 970, 0) ** 2 / 900,
    ],
    ids=["a trigger", "a gripper", "heavy tails", "impacts", "a fine gripper", "a move from rest"],
)
def test_what_is_rare_is_not_wild(read, values):
    pl.DataFrame({"x": values}).write_csv("run.csv")
    assert read("run.csv", action=None).skipped == 0


@pytest.mark.parametrize("apart", [0, 7])
def test_rows_of_two_instances_are_reported_and_can_be_parted(read, folder, apart):
    first = pl.DataFrame({"TimeUS": 5_000_000 + np.arange(200) * 20_000, "I": 0, "x": X, "u": U})
    second = first.with_columns(pl.col("TimeUS") + apart, I=1, x=X + 1)
    pl.concat([first, second]).sort("TimeUS", "I").write_csv("run.csv")
    mixed = read("run.csv", time="TimeUS", time_unit="us", rate=50)
    assert "--where 'I=0'" in mixed.notes[0]
    if not apart:
        assert mixed.replaced == 200
        assert "200 of 400 rows were replaced" in mixed.notes[1]
    assert_clean(read("run.csv", time="TimeUS", time_unit="us", where=["I=0"]))
    report = run_suggested(folder, "run.csv")
    assert (report["state"], report["rows"], report["rate"]) == (["x"], 200, 50)


def test_a_joined_row_that_is_out_of_order_is_counted(read):
    CLEAN.select("t", "x")[[*range(50), 48, *range(50, 200)]].write_csv("state.csv")
    CLEAN.select("t", "u").write_csv("cmd.csv")
    recording = read("state.csv", "cmd.csv", time="t", join=True)
    assert (recording.skipped, len(recording.steps.transitions())) == (1, 199)


def test_samples_outside_every_episode_are_reported(read):
    CLEAN.with_columns(u=pl.when(pl.col("t") >= 3).then("u")).write_csv("run.csv")
    assert "150 of 200 samples" in " ".join(read("run.csv", time="t").notes)
