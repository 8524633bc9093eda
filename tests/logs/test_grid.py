import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from oeelm.logs.options import LogOptions
from oeelm.logs.reading import read_logs
from oeelm_client.core.errors import InputError
from oeelm_client.signals.grid import Grid
from oeelm_client.signals.selection import Selection
from oeelm_client.signals.steps import Signal


@pytest.fixture
def read(tmp_path):
    def read(columns, **options):
        pl.DataFrame(columns).write_csv(tmp_path / "log.csv")
        options = {"state": ["q"], "time": "t"} | options
        return read_logs([tmp_path / "log.csv"], LogOptions(**options))

    return read


def episodes(recording):
    steps = recording.steps
    return [
        part.round(5).tolist()
        for part in np.split(steps.states[:, 0], np.flatnonzero(steps.first)[1:])
    ]


def test_jittered_states_are_interpolated_and_commands_held(read):
    t = np.cumsum(np.random.default_rng(0).uniform(0.001, 0.003, 1000)).round(6)
    steps = read({"t": t, "q": 3 * t, "u": t}, action=["u"], rate=100).steps
    ticks = (t[0] + np.arange(len(steps.states)) / 100).round(6)
    assert t[-1] - 0.01 < ticks[-1] <= t[-1]
    np.testing.assert_allclose(steps.states[:, 0], 3 * ticks)
    assert steps.actions[:, 0].tolist() == [t[t <= tick][-1] for tick in ticks]


def test_the_last_of_a_repeated_time_counts(read):
    columns = {"t": [0.1, 0.1, 0.2, 0.2, 0.2, 0.3], "q": [9, 1, 9, 9, 2, 3]}
    assert episodes(read(columns, rate=10)) == [[1, 2, 3]]


def test_a_gap_or_a_clock_that_goes_back_starts_an_episode(read):
    t = [0.0, 0.1, 0.2, 5.03, 5.13, 5.23, 0.1, 0.2]
    assert episodes(read({"t": t, "q": t}, rate=10)) == [t[:3], t[3:6], t[6:]]
    assert read({"t": t, "q": t}, rate=10, max_gap=5).steps.episodes() == 2


def test_a_bad_row_between_two_steps_parts_them(read):
    t = np.arange(12) / 10
    q = np.where(np.arange(12) == 4, np.nan, t)
    assert episodes(read({"t": t, "q": q}, rate=10 / 3)) == [[0, 0.3], [0.5, 0.8, 1.1]]


def test_a_rate_that_is_no_whole_number_of_microseconds_does_not_drift(read):
    t = np.arange(3000) / 30
    steps = read({"t": t, "q": t, "u": t}, action=["u"], rate=30).steps
    assert steps.states[:, 0].tolist() == steps.actions[:, 0].tolist() == t.tolist()


@pytest.mark.parametrize(
    ("t", "rate"),
    [
        (np.arange(3000, dtype=np.float32) / 30, 30),
        ((np.arange(3000) / 30).round(3), 30),
        (np.arange(3000) * 0.020004, 50),
    ],
    ids=["single precision", "whole milliseconds", "drift"],
)
def test_regular_rows_keep_their_own_actions(read, t, rate):
    rows = np.arange(3000)
    for asked, every in ((None, 1), (rate, 1), (rate / 2, 2)):
        recording = read({"t": t, "q": rows, "u": rows}, action=["u"], rate=asked)
        assert recording.rate == rate / every
        assert recording.steps.actions[:, 0].tolist() == rows[::every].tolist()


@pytest.mark.parametrize("time", ["t", None])
def test_missing_states_stay_in_their_episode_and_missing_actions_do_not(read, time):
    q, v, u = ([float(n) for n in range(12)] for _ in range(3))
    q[2], q[3], v[3], v[4], u[8] = None, np.inf, None, np.nan, None
    columns = {"t": np.arange(12) / 10, "q": q, "v": v, "u": u}
    recording = read(columns, state=["q", "v"], action=["u"], time=time, missing="predict")
    expected = [[0, 0], [1, 1], [np.nan, 2], [np.nan, np.nan], [4, np.nan], [5, 5]]
    np.testing.assert_equal(recording.steps.states[:6], expected)
    assert np.flatnonzero(recording.steps.first).tolist() == [0, 8]
    assert recording.skipped == 1


def test_a_sensor_that_falls_silent_is_missing_and_not_interpolated(read):
    t = np.arange(100) / 100
    columns = {"t": t, "q": t, "v": [each if not 0.2 < each < 0.7 else None for each in t]}
    states = read(columns, state=["q", "v"], missing="predict").steps.states
    np.testing.assert_equal(states, np.c_[t, np.array(columns["v"], float)])


def test_columns_with_their_own_rates(read):
    fast = pl.DataFrame({"t": np.arange(101) / 100}).with_columns(q="t")
    slow = pl.DataFrame({"t": np.arange(11) / 10 + 0.005}).with_columns(v=2 * pl.col("t"))
    commands = pl.DataFrame({"t": [0.0, 0.502], "u": [1.0, 2.0]})
    table = pl.concat([fast, slow, commands], how="diagonal").sort("t")
    recording = read(table, state=["q", "v"], action=["u"], rate=50)
    ticks = 0.01 + np.arange(50) / 50
    np.testing.assert_allclose(recording.steps.states, np.c_[ticks, 2 * ticks])
    assert recording.steps.actions[:, 0].tolist() == [1] * 25 + [2] * 25
    assert recording.skipped == 0
    assert "v (10 Hz)" in recording.notes[-1]


def test_an_angle_takes_the_short_way(read):
    states = read({"t": [0.0, 0.1], "q": [3.1, -3.1]}, angles=["q"], rate=20).steps.states
    np.testing.assert_allclose(states[:, 0], [3.1, np.pi, -3.1])


def test_a_quaternion_turns_evenly_whatever_its_sign(read):
    def about_z(angle):
        return np.c_[np.cos(angle / 2), 0 * angle, 0 * angle, np.sin(angle / 2)]

    w, x, y, z = (about_z(np.array([0.0, 2.0, 4.0, 0.0])) * np.c_[[1, -1, 1, 0]]).T
    columns = {"t": [0.0, 0.1, 0.2, 0.3], "qx": x, "qy": y, "qz": z, "qw": w}
    recording = read(columns, state=["q*"], quaternions=["q*"], rate=40)
    assert recording.channels.quaternions == [["qw", "qx", "qy", "qz"]]
    agreement = (recording.steps.states[:, [3, 0, 1, 2]] * about_z(np.arange(9) / 2)).sum(axis=1)
    np.testing.assert_allclose(np.abs(agreement), 1)
    assert recording.skipped == 1


def test_without_a_rate_the_log_has_its_own(read):
    t = np.arange(100) / 250
    recording = read({"t": t, "q": t})
    assert recording.rate == 250
    assert episodes(recording) == [t.tolist()]


def test_a_clock_that_stands_still_is_refused(read):
    with pytest.raises(InputError, match="rising times"):
        read({"t": [0.5] * 3, "q": [1, 2, 3]}, rate=10)


samples = st.lists(st.tuples(st.integers(1, 30), st.integers(0, 9)), min_size=2, max_size=40)


@settings(derandomize=True, max_examples=150, deadline=None, database=None)
@given(samples, samples, st.integers(5, 40))
def test_no_step_sees_a_later_command_or_crosses_a_failed_reading(states, commands, step):
    def signal(samples):
        times = np.cumsum([interval for interval, _ in samples])
        values = np.where([luck for _, luck in samples], times, np.nan)
        return Signal(values, times, np.array([0, len(times)]))

    q, u = signal(states), signal(commands)
    steps = Grid({"q": q, "u": u}, Selection(["q"], ["u"], [], []), 1e6 / step).steps()
    ticks = steps.states[:, 0].round()
    assert steps.actions[:, 0].tolist() == [u.times[u.times <= tick][-1] for tick in ticks]
    failed = np.r_[q.times[np.isnan(q.values)], u.times[np.isnan(u.values)]]
    for row in steps.transitions():
        assert ticks[row + 1] - ticks[row] == step
        assert not ((ticks[row] <= failed) & (failed <= ticks[row + 1])).any()
