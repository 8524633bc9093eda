"""The files and folders in which people keep a run, and those that cannot be read."""

import bz2
import gzip
import io
import json
import lzma
import pickle
import sqlite3
import zipfile
from contextlib import closing
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from scipy.io import savemat

from oeelm.logs.formats.bag_files import zstd
from oeelm_client.core.errors import InputError
from tests.logs.kinds.clean import CLEAN, NS, T, U, X, assert_clean, run_suggested, suggested
from tests.logs.writing import BagWriter, ulog


@pytest.mark.parametrize(
    "pack", [gzip.compress, partial(bz2.compress, compresslevel=1), lzma.compress, zstd.compress]
)
def test_packed_text(read, folder, pack):
    packed = pack(CLEAN.write_csv().encode())
    (folder / "run").write_bytes(packed)
    assert_clean(read("run"))
    (folder / "run").write_bytes(packed[:-20])
    with pytest.raises(InputError, match="cut short"):
        read("run")


def test_text_that_a_browser_has_unpacked(read):
    CLEAN.write_csv("run.csv")
    Path("run.csv").rename("run.csv.gz")
    assert_clean(read("run.csv.gz"))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le"])
def test_a_byte_order_mark_gives_the_encoding(read, folder, encoding):
    text = "\ufeff" + CLEAN.rename({"x": "θ"}).write_csv(separator="\t", line_terminator="\r\n")
    (folder / "run.txt").write_bytes(text.encode(encoding))
    assert_clean(read("run.txt", state="θ", time="t"))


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

    for names in (
        {"motors": ["hip", "knee"]},
        {"knee": 1, "hip": 0},
        {"l": ["hip"], "r": ["knee"]},
    ):
        features = {"observation.state": {"shape": [2], "names": names}}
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


def npy(array):
    np.save(file := io.BytesIO(), array)
    return file.getvalue()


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
        ("a.mat", b"MATLAB 7.3 MAT-file" + bytes(200), "HDF5"),
        ("a.h5", b"\x89HDF\r\n\x1a\n" + bytes(200), "HDF5"),
        ("a.npy", npy(np.array([{"x": 1}])), "pickled objects.*never loaded.*plain arrays"),
        ("a.dat", "\n".join(["\t".join(["0.1234567"] * 20_000)] * 3).encode(), "lie in rows"),
        ("a.csv", f"t,{','.join(map(str, T))}\nx,{','.join(map(str, X))}".encode(), "lie in rows"),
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


@pytest.mark.parametrize("header", ["t,Key,Value", "t,signal,reading", "t,what,amount"])
@pytest.mark.parametrize("by_time", [True, False], ids=["by time", "by key"])
def test_rows_of_time_key_and_value(read, folder, header, by_time):
    rows = [(t, "u", u) for t, u in zip(T[::5], U[::5], strict=True)]
    rows += [(t, "x", x) for t, x in zip(T, X, strict=True)] + [(1.0, "mode", "auto")]
    lines = [",".join(map(str, row)) for row in (sorted(rows) if by_time else rows)]
    (folder / "run.csv").write_text("\n".join([header, *lines, ""]))
    _, key, value = header.split(",")
    if by_time or key != "what":
        assert_clean(read("run.csv", time="t"))
        with pytest.raises(InputError, match=f"Each name in '{key}' is a channel"):
            read("run.csv", state=value, action=None)
    steps = read("run.csv", state=value, action=None, where=[f"{key}=x"]).steps
    assert steps.states[:, 0].tolist() == X.tolist()


@pytest.mark.parametrize("count", [30, 150, 3000])
@pytest.mark.parametrize("setting", ['"gain_{0}",{0}', "gain_{0}: {0}", "# g{0} = 1;2;3;4;5"])
@pytest.mark.parametrize("first", [{}, {"label": "run"}], ids=["numbers", "a label"])
def test_settings_above_the_header(read, folder, count, setting, first):
    table = pl.DataFrame(first | CLEAN.to_dict()).write_csv()
    (folder / "run.csv").write_text("".join(setting.format(n) + "\n" for n in range(count)) + table)
    assert_clean(read("run.csv", time="t"))


def test_a_column_twice(read, folder):
    rows = [f"{x},{u},{x},{-u}\n" for x, u in zip(X, U, strict=True)]
    (folder / "run.csv").write_text("x,u,x,u\n" + "".join(rows))
    with pytest.raises(InputError, match=r"columns 2 and 4 are both called 'u'.*'u:1' or 'u:2'"):
        read("run.csv")
    assert_clean(read("run.csv", action="u:1"))
    assert_clean(read("run.csv", action="u:2"), actions=(-U,))


@pytest.mark.parametrize("name", ["run.MCAP", "run.mcap.active", "run", "run.mcap.gz"])
def test_a_bag_is_known_by_its_content(read, folder, name):
    bag = BagWriter(folder, "mcap")
    for time, x, u in zip(NS, X, U, strict=True):
        bag.command(time, u)
        bag.joints(time, ["hip"], [x])
    content = (bag.write() / "log.mcap").read_bytes()
    (folder / name).write_bytes(gzip.compress(content) if name.endswith("gz") else content)
    assert_clean(read(name, state="*.hip", action="*.linear.x"))

    foreign = content.replace(b"\4\0\0\0ros2", b"\4\0\0\0none").replace(
        b"\3\0\0\0cdr", b"\4\0\0\0json"
    )
    (folder / name).write_bytes(foreign)
    with pytest.raises(InputError, match=r"its messages are JSON.*--join"):
        read(name)
