import numpy as np
import pytest

from oeelm.server.monitoring.history import MOST_BYTES, History, Reading
from oeelm.server.monitoring.horizon import judgement

HOUR = 3_600_000  # samples at 1 kHz


def reading(sample, actions=2, **changes):
    calm = np.full(actions, 0.01)
    usual = Reading(sample, sample, sample / 1000, 0, 0, 0.99, 0.01, 0.1, calm + 1, calm, calm)
    return usual._replace(**changes)


def test_a_night_at_1_khz_keeps_its_worst_moment_and_its_last_minute():
    history, knock = History(2), 3 * HOUR
    bad = {"skill": -1, "normalised_error": 9, "score": 7, "offset": np.array([np.nan, -5])}
    calm = reading(0)[1:]
    for sample in range(200, 12 * HOUR + 1, 200):
        history.add(reading(sample, **bad) if sample == knock else Reading(sample, *calm))

    rows = history.after(0)
    assert (rows["sample"][0], rows["sample"][-1]) == (200, 12 * HOUR)
    assert 0 < np.diff(rows["sample"]).min() <= np.diff(rows["sample"]).max() < HOUR / 6
    assert np.diff(history.after(12 * HOUR - 60_000)["sample"]).max() <= 600
    [worst] = rows[rows["score"] > 1]
    assert 0 <= worst["sample"] - knock < HOUR / 6
    assert (worst["skill"], worst["normalised_error"], worst["offset"][1]) == (-1, 9, -5)
    assert worst["offset"][0] == pytest.approx(0.01)


@pytest.mark.parametrize("actions", [0, 6, 500])
def test_it_is_stored_whole_within_its_bound(actions):
    history, again = History(actions), History(actions)
    for sample in range(1, 2001):
        history.add(reading(300 * sample, actions, skill=np.nan))
        if sample % 500 == 0:
            assert len(history.to_bytes()) < MOST_BYTES + 2000
    again.restore(history.to_bytes(), observed=600_000)
    assert again.after(0).tobytes() == history.after(0).tobytes()


def test_what_the_model_has_lost_or_cannot_be_read_is_left_out():
    history, behind, damaged, other = History(2), History(2), History(2), History(3)
    for sample in (200, 400, 600):
        history.add(reading(sample))
    behind.restore(history.to_bytes(), observed=450)
    assert behind.after(0)["sample"].tolist() == [200, 400]
    damaged.restore(history.to_bytes()[:-1] + b"?", observed=600)
    other.restore(history.to_bytes(), observed=600)
    assert len(damaged.after(0)) == len(other.after(0)) == 0


@pytest.mark.parametrize(
    ("skill", "words"),
    [
        ([], "Cannot tell"),
        ([0.3, 0.95], "Do not plan with it"),
        ([0.8, 0.6, 0.4], "only roughly, for 2 steps (0.02 s), and no further"),
        ([0.95, 0.7, 0.95, 0.2], "for 1 step (0.01 s), roughly for 3 steps (0.03 s), and no"),
        ([0.95] * 30, "for 30 steps (0.3 s), which is as far as was tried"),
    ],
)
def test_a_plan_holds_up_to_the_first_step_that_falls_short(skill, words):
    assert words in judgement(np.array(skill), 0.01)
