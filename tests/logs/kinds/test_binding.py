"""Values are bound by the names that a log carries, and never mixed silently."""

import numpy as np
import polars as pl
import pytest

from oeelm_client.core.errors import InputError
from tests.logs.kinds.clean import CLEAN, NS, U, X, assert_clean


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


def test_joints_that_swap_in_a_file_without_a_header_are_reported(read):
    columns = dict(zip("abcd", [*swapping("hip", "knee"), *swapping(X, -X)], strict=True))
    pl.DataFrame(columns).write_csv("echo.csv", include_header=False)
    notes = read("echo.csv", state="column_3", action=None).notes
    assert "take turns between 'column_1' = knee, hip" in " ".join(notes)
