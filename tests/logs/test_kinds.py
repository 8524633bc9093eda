"""The forms in which people record a run give what a clean table of it gives, or say why not."""

import bz2
import gzip
import json
import lzma
import pickle
import shlex
import sqlite3
import zipfile
from contextlib import closing
from functools import partial

import numpy as np
import polars as pl
import pytest
from scipy.io import savemat
from typer.testing import CliRunner

from oeelm.cli import app
from oeelm.logs.options import LogOptions
from oeelm.logs.overview import overview
from oeelm.logs.reading import read_logs
from oeelm_client.errors import InputError
from tests.logs.writing import ulog

U = np.repeat(np.random.default_rng(0).integers(-8, 8, 40) / 8, 5)
X = np.convolve(np.r_[0, U], 0.1 * 0.9 ** np.arange(200))[:200].astype(np.float32).astype(float)
T = np.arange(200) / 50
NS = 1_700_000_000 * 10**9 + np.arange(200) * 2 * 10**7
CLEAN = pl.DataFrame({"t": T, "x": X, "u": U})


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def read(folder):
    def read(*names, state="x", action="u", **options):
        options = LogOptions([state], [action] if action else [], **options)
        return read_logs([folder / name for name in names], options)

    return read


def assert_clean(recording, states=(X,), actions=(U,)):
    np.testing.assert_allclose(recording.steps.states.T, states, atol=1e-12)
    np.testing.assert_array_equal(recording.steps.actions.T, actions)
    assert (recording.steps.episodes(), recording.skipped, recording.replaced) == (1, 0, 0)


def suggested(folder, *names):
    return overview([folder / name for name in names], LogOptions()).command


def run_suggested(folder, *names):
    """The report of the command that is suggested for these files."""
    words = [*shlex.split(suggested(folder, *names))[1:], "--json", "--features", "4"]
    result = CliRunner().invoke(app, words, catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout)


@pytest.mark.parametrize(
    "pack", [gzip.compress, partial(bz2.compress, compresslevel=1), lzma.compress]
)
def test_packed_text(read, folder, pack):
    packed = pack(CLEAN.write_csv().encode())
    (folder / "run").write_bytes(packed)
    assert_clean(read("run"))
    (folder / "run").write_bytes(packed[:-20])
    with pytest.raises(InputError, match="cut short"):
        read("run")


@pytest.mark.parametrize("save", ["npz", "mat"])
@pytest.mark.parametrize(
    "variables",
    [
        {"x": np.c_[X, -X], "u": U, "dt": 0.02, "gains": np.eye(2)},
        {"x": np.array([X, -X]), "u": U[None]},
        {"x": np.c_[X, -X], "u": U[:-1, None]},
        {"x": np.c_[X, -X].astype(">f8"), "u": U, "notes": np.array([{}, "a"], object)},
    ],
    ids=["matrix", "lying", "an action fewer", "objects"],
)
def test_arrays(read, save, variables):
    np.savez("run", **variables) if save == "npz" else savemat("run.mat", variables)
    steps = read(f"run.{save}").steps
    np.testing.assert_array_equal(steps.states.T, [X, -X])
    np.testing.assert_array_equal(steps.actions[:-1, 0], U[:-1])


def test_structs_episodes_and_unequal_lengths(read):
    savemat("run.mat", {"run": {"t": T, "arm": {"x": X}, "u": U}})
    assert_clean(read("run.mat", state="run.arm.x", action="run.u", time="run.t"))
    np.savez("runs", x=np.c_[X, -X].reshape(4, 50, 2), u=U.reshape(4, 50), v=U[:77])
    steps = read("runs.npz").steps
    np.testing.assert_array_equal(np.c_[steps.states, steps.actions].T, [X, -X, U])
    assert np.flatnonzero(steps.first).tolist() == [0, 50, 100, 150]
    with pytest.raises(InputError, match="'v' has 77 values"):
        read("runs.npz", action="v")


def test_a_ulog(read, folder):
    times = 5_000_000 + np.arange(200) * 20_000
    content = ulog(
        [
            ("vehicle_angular_velocity", 0, "xyz", times, np.c_[X, -X, 2 * X]),
            ("actuator_motors", 0, "control", times[::5], np.c_[U, U * np.nan][::5]),
            ("sensor_gyro", 0, "xyz", times, np.c_[0 * X]),
            ("sensor_gyro", 1, "xyz", times, np.c_[X]),
        ]
    )
    (folder / "flight.ulg").write_bytes(content + b"\x20\x00D\x01")  # cut short, as is usual
    assert_clean(read("flight.ulg", state="sensor_gyro:1.*", action="*.control[0]"))
    report = run_suggested(folder, "flight.ulg")
    assert report["state"] == [f"vehicle_angular_velocity.xyz[{n}]" for n in range(3)]
    assert (report["action"], report["transitions"]) == (["actuator_motors.control[0]"], 199)


@pytest.mark.parametrize("files", [1, 4], ids=["version 3", "version 2"])
def test_a_lerobot_folder(read, folder, files):
    frame = np.arange(200) % 50
    columns = {"observation.state": np.c_[X, -X], "action": np.c_[U], "frame_index": frame}
    columns |= {"timestamp": (frame / 30).astype(np.float32), "index": np.arange(200)}
    table = pl.DataFrame(columns | {"episode_index": np.arange(200) // 50, "task_index": 0})
    (folder / "set/data/chunk-000").mkdir(parents=True)
    (folder / "set/meta").mkdir()
    pl.DataFrame({"task": ["pick"]}).write_parquet("set/meta/tasks.parquet")
    for number, part in enumerate(table.iter_slices(200 // files), 8):
        part.write_parquet(f"set/data/chunk-000/file-{number}.parquet")
    report = run_suggested(folder, "set")
    assert report["state"] == ["observation.state[0]", "observation.state[1]"]
    assert (report["action"], report["transitions"], report["rate"]) == (["action[0]"], 196, 30)

    features = {"observation.state": {"shape": [2], "names": {"motors": ["hip", "knee"]}}}
    (folder / "set/meta/info.json").write_text(json.dumps({"features": features}))
    for state in ("observation.state.hip", "observation.state[0]"):
        steps = read("set", state=state, action="action").steps
        np.testing.assert_array_equal(np.c_[steps.states, steps.actions].T, [X, U])
        assert steps.episodes() == 4


def test_a_folder_of_runs_or_of_partitions(read, folder):
    CLEAN.with_columns(run=np.arange(200) // 100).write_parquet("parts", partition_by="run")
    assert read("parts", episode="run").steps.episodes() == 2
    (folder / "runs").mkdir()
    CLEAN[:100].write_csv("runs/9.csv")
    CLEAN[100:].write_csv("runs/10.csv")
    assert read("runs").steps.states[:, 0].tolist() == X.tolist()


@pytest.mark.parametrize("separator", [",", ";", "\t"])
@pytest.mark.parametrize(
    "form",
    [
        "[{}, {}]",
        "({}, {})",
        "[ {}  {} ]",
        "[{}\n {}]",
        "array('d', [{}, {}])",
        "array([{}, {}], dtype=float32)",
        "[np.float64({}), np.float64({})]",
        "[[{}], [{}]]",
    ],
)
def test_lists_in_cells(read, form, separator):
    columns = {"t": T, "p": [form.format(x, -x) for x in X], "u": [f"[{u}]" for u in U]}
    pl.DataFrame(columns).write_csv("run.csv", separator=separator)
    recording = read("run.csv", state="p*", action="u*", time="t")
    assert (recording.channels.state, recording.channels.action) == (["p[0]", "p[1]"], ["u[0]"])
    assert_clean(recording, (X, -X))
    if form.startswith("[") and "\n" not in form:  # as `print` writes them
        pl.DataFrame(columns).write_csv("run.csv", separator=separator, quote_style="never")
        assert_clean(read("run.csv", state="p*", action="u*", time="t"), (X, -X))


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
    assert f"--time-unit {unit} " in suggested(folder, "run.csv")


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


def swapping(first, second):
    swapped = np.arange(200) % 3 == 0
    return np.where(swapped, second, first), np.where(swapped, first, second)


@pytest.mark.parametrize(
    ("name", "value", "chosen"),
    [
        ("field.name{}", "field.position{}", "field.position.{}"),
        ("field.name{}", "field.pose{}.position.x", "field.pose.{}.position.x"),
        ("field.joint_names{}", "field.points0.effort{}", "field.points0.effort.{}"),
        ("field.transforms{}.child_frame_id", "field.transforms{}.x", "field.transforms.{}.x"),
        ("FIELD.NAME{}", "FIELD.POSITION{}", "FIELD.POSITION.{}"),
        ("name_{}", "position_{}", "position.{}"),
    ],
)
def test_numbered_columns_are_bound_by_their_names(read, name, value, chosen):
    columns = {"%time": NS, "u": U}
    columns |= zip(map(name.format, "01"), swapping("hip", "knee"), strict=True)
    columns |= zip(map(value.format, "01"), swapping(X, X + 2), strict=True)
    pl.DataFrame(columns).write_csv("echo.csv")
    recording = read("echo.csv", state=value.format("*").replace("_", ""), time="%time")
    assert recording.channels.state == [chosen.format("hip"), chosen.format("knee")]
    assert_clean(recording, (X, X + 2))
    with pytest.raises(InputError, match=r"'knee'.*'hip'"):
        read("echo.csv", state=value.format(0))


def test_joints_whose_names_are_numbers(read):
    columns = zip(["name0", "name1", "q0", "q1"], [*swapping(1, 2), *swapping(X, -X)], strict=True)
    pl.DataFrame({"u": U, "%time": NS, **dict(columns)}).write_csv("echo.csv")
    assert_clean(read("echo.csv", state="q*", time="time"), (X, -X))


def test_lists_keep_their_points_among_decimal_commas(read):
    lists = CLEAN.with_columns(x=pl.Series([f"[{x}]" for x in X]))
    lists.write_csv("run.csv", separator=";", decimal_comma=True)
    assert_clean(read("run.csv", time="t"))


def test_lists_are_bound_by_a_list_of_names(read):
    names, values = np.c_[swapping("hip", "knee")].tolist(), np.c_[swapping(X, X + 2)].tolist()
    pl.DataFrame({"name": names, "q": values, "u": U}).write_parquet("run.parquet")
    pl.DataFrame({"name": map(str, names), "q": map(str, values), "u": U}).write_csv("run.csv")
    for file in ("run.parquet", "run.csv"):
        assert_clean(read(file, state="q*"), (X, X + 2))


def test_an_echo_of_two_drivers_and_of_two_frames(read, folder):
    rows = [
        f"{t},hip,knee,{x},{x + 2}\n{t + 5000},finger,0.5\n" for t, x in zip(NS, X, strict=True)
    ]
    header = "%time,field.name0,field.name1,field.position0,field.position1\n"
    (folder / "joints.csv").write_text(header + "".join(rows))
    recording = read("joints.csv", state="field.position*", action=None, time="time")
    np.testing.assert_array_equal(recording.steps.states.T, [X, X + 2])
    assert "199 rows with fewer items" in recording.notes[1]  # The last one looks cut short.

    rows = [
        f"{t},base,{x}\n" + f"{t},odom,5\n" * int(t % 7 == 0) for t, x in zip(NS, X, strict=True)
    ]
    header = "%time,field.transforms0.child_frame_id,field.transforms0.x\n"
    (folder / "tf.csv").write_text(header + "".join(rows))
    recording = read("tf.csv", state="*.base.x", action=None, time="time")
    assert recording.steps.states[:, 0].tolist() == X.tolist()


def test_an_index_that_means_another_joint_in_the_next_file_is_refused(read):
    for file, names in (("a.csv", ["hip", "knee"]), ("b.csv", ["knee", "hip"])):
        CLEAN.with_columns(name0=pl.lit(names[0]), name1=pl.lit(names[1]), q0=X, q1=X).write_csv(
            file
        )
    assert read("a.csv", state="q*").channels.state == ["q0", "q1"]
    assert read("a.csv", "b.csv", state="q.hip").steps.episodes() == 2
    with pytest.raises(InputError, match=r"'hip'.*'knee'"):
        read("a.csv", "b.csv", state="q*")


def test_one_file_for_each_topic(read, folder):
    pl.DataFrame({"%time": NS, "field.data": X, "field.x": X}).write_csv("state.csv")
    pl.DataFrame({"%time": NS[::5] // 1000, "field.data": U[::5], "u": U[::5]}).write_csv("cmd.csv")
    files = "state.csv", "cmd.csv"
    assert_clean(read(*files, state="field.x", time="time", join=True))
    assert_clean(read(*files, state="state.*data", action="cmd.field.data", time="time", join=True))
    with pytest.raises(InputError, match="--join"):
        read(*files, state="field.x", time="time")
    with pytest.raises(InputError, match="several files share"):
        read(*files, state="field.data", time="time", join=True)
    assert run_suggested(folder, *files)["transitions"] == 199

    pl.DataFrame({"%time": T, "u": U}).write_csv("cmd.csv")
    with pytest.raises(InputError, match="clocks do not overlap"):
        read(*files, state="field.x", time="time", join=True)


def test_a_folder_of_topics_with_one_that_stayed_silent(read, folder):
    (folder / "px4").mkdir()
    times = 5_000_000 + np.arange(200) * 20_000
    for topic, columns in {
        "vehicle_angular_velocity": {"timestamp": times, "xyz[0]": X},
        "actuator_motors": {"timestamp": times, "control[0]": U},
        "battery_status": {"timestamp": times[::20], "voltage_v": X[::20]},
        "esc_status": {"timestamp": [], "rpm": []},
    }.items():
        pl.DataFrame(columns).write_csv(f"px4/log_3_{topic}_0.csv")
    report = run_suggested(folder, "px4")
    assert (report["state"], report["action"], report["rate"]) == (["xyz[0]"], ["control[0]"], 50)
    with pytest.raises(InputError, match=r"Not read: .*esc_status"):
        read("px4", state="rpm", action=None, time="timestamp", join=True)


def test_files_with_the_same_columns_are_topics_if_one_is_a_command(folder):
    for name, values in (("speed.csv", X), ("again.csv", X), ("cmd.csv", U)):
        pl.DataFrame({"%time": NS, "field.data": values}).write_csv(name)
    assert "--join" not in suggested(folder, "speed.csv", "again.csv")
    assert run_suggested(folder, "speed.csv", "cmd.csv")["action"] == ["cmd.field.data"]


def test_joints_that_swap_in_a_file_without_a_header_are_reported(read):
    columns = dict(zip("abcd", [*swapping("hip", "knee"), *swapping(X, -X)], strict=True))
    pl.DataFrame(columns).write_csv("echo.csv", include_header=False)
    notes = read("echo.csv", state="column_3", action=None).notes
    assert "take turns between 'column_1' = knee, hip" in " ".join(notes)


def test_a_joined_row_that_is_out_of_order_is_counted(read):
    CLEAN.select("t", "x")[[*range(50), 48, *range(50, 200)]].write_csv("state.csv")
    CLEAN.select("t", "u").write_csv("cmd.csv")
    recording = read("state.csv", "cmd.csv", time="t", join=True)
    assert (recording.skipped, len(recording.steps.transitions())) == (1, 199)


def test_samples_outside_every_episode_are_reported(read):
    CLEAN.with_columns(u=pl.when(pl.col("t") >= 3).then("u")).write_csv("run.csv")
    assert "150 of 200 samples" in " ".join(read("run.csv", time="t").notes)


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


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.log", b"FMT, 128, 89, FMT, BBnNZ, Type\nATT, 1, 2\n", "ArduPilot.*mavlogdump"),
        ("a.log", b"ArduCopter V3.1\nFMT, 128, 89, FMT\nATT, 1, 2\n", "ArduPilot"),
        ("a.csv", b"../.git/annex/objects/SHA256E-s12--ab.csv\n", "git-annex pointer"),
        ("a.csv", b"", "is empty"),
        ("a.tdms", b"TDSm" + bytes(500), "binary file"),
        ("a.BIN", b"\xa3\x95\x80\x80\x59FMT\0", "ArduPilot.*mavlogdump"),
        ("a.csv", b"version https://git-lfs.github.com/spec/v1\nsize 12\n", "Git LFS pointer"),
        ("a.mcap", b"version https://git-lfs.github.com/spec/v1\nsize 12\n", "Git LFS pointer"),
        ("a.mat", b"MATLAB 7.3 MAT-file" + bytes(200), "-v7"),
        ("a.h5", b"\x89HDF\r\n\x1a\n" + bytes(200), "HDF5"),
        ("a.pkl", pickle.dumps([1.0]), "pickle"),
        ("a.txt", b"header:\n  stamp:\n    sec: 1\ndata: 0.5\n---\n", "ros2 topic echo"),
        ("a.jsonl", b'{"x": 1, "u": 2}\n{"x": 1, "u": 2}\n', "JSON"),
        ("a.dat", np.random.default_rng(0).bytes(2000), "binary file"),
        ("a.f64", X.tobytes(), "binary file"),
        ("a.gz", gzip.compress(X.tobytes()), "binary file"),
        ("a.npz", b"PK\x03\x04 cut", "cannot be read as NumPy"),
        ("a.ulg", b"ULog\x01\x12\x35\x01" + bytes(8), "no data"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_cannot_be_read_is_named(read, folder, name, content, message):
    (folder / name).write_bytes(content)
    with pytest.raises(InputError, match=message) as refusal:
        read(name)
    assert "utf-16" not in str(refusal.value)


def test_a_spreadsheet_and_a_database_are_named(read):
    with closing(sqlite3.connect("run.db")) as database:
        database.execute("CREATE TABLE run (x)")
    with pytest.raises(InputError, match="SQLite database, but no ROS bag"):
        read("run.db")
    with zipfile.ZipFile("run.xlsx", "w") as archive:
        archive.writestr("[Content_Types].xml", "")
    with pytest.raises(InputError, match="spreadsheet"):
        read("run.xlsx")
