"""Resampling samples as they arrive gives what resampling the whole log gives."""

import numpy as np
import pytest

from oeelm_client.signals.grid import Grid
from oeelm_client.signals.live import LiveGrid
from oeelm_client.signals.selection import Selection
from oeelm_client.signals.tracks import Tracks

START = 1_700_000_000_000_000


def troubled_messages(random, missing):
    """Three topics with jitter, delays, gaps, repeated times, failed readings and clock resets."""
    messages = []
    for _ in range(3):
        arrivals = []
        for names, interval, delay in (("ab", 2000, 0), ("c", 7000, 30_000), ("u", 20_000, 90_000)):
            count = 1_500_000 // interval
            steps = random.integers(0.8 * interval, 1.2 * interval, count)
            steps[random.random(count) < 0.02] = 0
            steps[20:][random.random(count - 20) < 0.003] = random.choice([200_000, 3_000_000])
            if (
                missing
            ):  # Before a channel's first sample, only a whole log knows that it will come.
                steps[0] = 0
            for time in (START + np.cumsum(steps)).tolist():
                values = np.where(random.random(2) < 0.005, np.nan, random.uniform(-3, 3, 2))
                samples = [(name, time, value) for name, value in zip(names, values, strict=False)]
                arrivals.append((time + delay, samples))
        messages += [samples for _, samples in sorted(arrivals, key=lambda each: each[0])]
    return messages


@pytest.mark.parametrize("missing", [None, "predict"])
@pytest.mark.parametrize(("seed", "rate"), list(enumerate([30, 100, 500, 333, 1000, 70])))
def test_live_transitions_equal_those_of_the_whole_log(seed, rate, missing):
    random = np.random.default_rng(seed)
    selection = Selection(["a", "b", "c"], ["u"], ["b"], [], missing=missing)
    whole, live, given = Tracks("abcu"), LiveGrid(selection, rate), []
    for samples in troubled_messages(random, missing):
        whole.add(samples)
        live.add(samples)
        if random.random() < 0.03:
            given += live.take()
    given += live.take(wait=False)

    steps = Grid(whole.signals(), selection, rate).steps()
    rows = steps.transitions()
    assert steps.episodes() >= 3
    expected = steps.states[rows], steps.actions[rows], steps.states[rows + 1], steps.first[rows]
    for column, right in zip(zip(*given, strict=True), expected, strict=True):
        np.testing.assert_array_equal(column, right)


@pytest.mark.parametrize("silent", ["q", "u"])
def test_a_silent_topic_does_not_fill_the_memory(silent):
    live, given = LiveGrid(Selection(["q"], ["u"], [], []), 10), 0
    for n in range(1000):
        names = [name for name in "qu" if name != silent or n < 20]
        live.add([(name, START + n * 100_000, n) for name in names])
        given += len(live.take())
    assert max(map(len, live._tracks.times.values())) < 30
    assert given == (19 if silent == "q" else 988)  # A command holds; a state does not.
