"""Faults that are written into a healthy robot's log, and what a model then reports."""

from collections import Counter
from collections.abc import Iterator

import numpy as np

from benchmarks.accuracy.product import ALARMS
from oeelm import ForwardModel

ONSETS = 4000, 7000
PATIENCE = 300  # samples within which a report counts
GAINS = {"weak": 0.5, "dead": 0.1, "strong": 2.0, "reversed": -1.0}
Samples = tuple[np.ndarray, np.ndarray, np.ndarray]


def part(samples: Samples, start: int, stop: int | None) -> Samples:
    return tuple(array[start:stop].copy() for array in samples)


def faults(samples: Samples, onset: int) -> Iterator[tuple[str, str, Samples]]:
    """Each fault's kind, channel and samples, for the channels that move enough to show it.

    A motor with a gain of g makes the logged motion from 1 / g times the logged action.
    """
    window = part(samples, onset, onset + PATIENCE)
    moves = [np.flatnonzero(window[i].std(0) > 0.25 * samples[i].std(0)) for i in range(2)]
    for motor in moves[1]:
        for kind, gain in GAINS.items():
            faulty = part(window, 0, None)
            faulty[1][:, motor] /= gain
            yield kind, f"a{motor}", faulty
    for sensor in moves[0]:
        faulty = part(window, 0, None)
        faulty[0][:, sensor] = faulty[2][:, sensor] = window[0][0, sensor]
        yield "stuck", f"s{sensor}", faulty


def examine(samples: Samples, history: int | str) -> tuple[Counter, list[float]]:
    """Counts of cases, of those named, of names and of false alarms; and the weak motors' gains."""
    model = ForwardModel(state=samples[0].shape[1], action=samples[1].shape[1], history=history)
    counts, gains = Counter(), []
    for onset in ONSETS:
        model.learn_many(*part(samples, model.samples, onset))
        for kind, channel, faulty in faults(samples, onset):
            damaged = model.copy()
            damaged.learn_many(*faulty)
            new = [e for e in damaged.events() if e.kind in ALARMS and e.sample > onset]
            named = bool(new) and new[-1].channel == channel
            counts.update({kind: 1, f"{kind} named": named})
            counts.update("right" if e.channel == channel else "wrong" for e in new if e.channel)
            gains += [new[-1].gain] if named and kind == "weak" else []
    model.learn_many(*part(samples, model.samples, None))
    counts["false alarms"] = sum(event.kind in ALARMS for event in model.events())
    return counts, gains
