"""Actions that a log has too slowly or too late, and honest logs that look like them."""

import numpy as np
import polars as pl
import pytest

from oeelm_client.core.errors import InputError
from tests.logs.kinds.clean import run_suggested, suggested
from tests.logs.writing import ulog

ROWS = np.arange(1200)


def wheel(hold=1, delay=0, feedback=0.0, gusts=0.002, dither=1.0):
    """Its speed, and the voltage that was commanded at each step."""
    random = np.random.default_rng(3)
    x, u, wish = np.zeros(1201), np.zeros(1200), 0.0
    for t in ROWS:
        wish = 0.8 * wish + random.normal() * dither if t % hold == 0 else wish
        u[t] = u[t - 1] if t % hold else wish - feedback * x[t]
        x[t + 1] = 0.9 * x[t] + 0.3 * np.tanh(u[max(t - delay, 0)] / 4) + random.normal(0, gusts)
    return x[:-1], u


def write(x, u):
    pl.DataFrame({"t": ROWS / 100, "x": x, "u": u}).write_csv("run.csv")


@pytest.mark.parametrize("every", [2, 4, 10])
def test_a_command_that_was_thinned_is_refused_with_both_rates(read, folder, every):
    x, u = wheel()
    times = 10**6 + ROWS * 10_000
    topics = [
        ("gyro", 0, "x", times, x[:, None]),
        ("motors", 0, "u", times[::every], u[::every, None]),
    ]
    (folder / "run.ulg").write_bytes(ulog(topics))
    write(x, u[ROWS // every * every])
    for name, options in (
        ("run.ulg", {"state": "gyro", "action": "motors"}),
        ("run.csv", {"time": "t"}),
    ):
        with pytest.raises(InputError, match=rf"at {100 // every} Hz .* 100 Hz.*--hold-actions"):
            read(name, **options)
        assert len(read(name, **options, hold_actions=True).steps.transitions()) == 1199
    assert f"--action u --time t --rate {100 // every}" in suggested(folder, "run.csv")


def test_where_noise_hides_it_a_note_says_that_it_may_be_so(read):
    x, u = wheel(gusts=0.3)
    write(x, u[ROWS // 5 * 5])
    assert "If the robot got commands in between" in read("run.csv").notes[0]


@pytest.mark.parametrize("hold", [1, 2, 5, 20])
@pytest.mark.parametrize(
    "robot",
    [{}, {"delay": 3}, {"feedback": 4, "gusts": 0.1}, {"feedback": 4, "gusts": 0.1, "dither": 0}],
    ids=str,
)
def test_an_honest_log_is_read(read, hold, robot):
    write(*wheel(hold, **robot))
    recording = read("run.csv")
    assert len(recording.steps.transitions()) == 1199
    assert robot or not recording.notes


@pytest.mark.parametrize("late", [1, 3])
@pytest.mark.parametrize("robot", [{}, {"hold": 5}, {"feedback": 4}], ids=str)
def test_a_late_stamp_is_refused_and_can_be_mended(read, folder, late, robot):
    x, u = wheel(**robot)
    write(x, np.roll(u, late))
    with pytest.raises(InputError, match=f"late.*--action-shift {late}"):
        read("run.csv")
    steps = read("run.csv", action_shift=late).steps
    rows = steps.transitions()
    assert rows.tolist() == ROWS[:-late].tolist()
    np.testing.assert_array_equal(np.c_[steps.states, steps.actions][rows], np.c_[x, u][rows])
    assert read("run.csv", action_shift=0, hold_actions=True).steps.actions[late, 0] == u[0]
    assert run_suggested(folder, "run.csv")["one_step"]["normalised_error"]["linear"] < 0.1
