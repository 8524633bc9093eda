"""How a learner's kernels report what they find out about the body."""

import math
from typing import NamedTuple

import numpy as np

from oeelm.kernels.compiled import Floats, Ints, kernel

KINDS = ("changed", "returned", "told", "withdrawn", "sensor_stuck", "sensor_recovered")
CHANGED, RETURNED, TOLD, WITHDRAWN, SENSOR_STUCK, SENSOR_RECOVERED = range(len(KINDS))
NO_CHANNEL = -1
KEPT = 256  # findings in an outbox, and events in a model


class Finding(NamedTuple):
    """An event in a learner's terms. Times count back from the latest sample."""

    kind: str
    noticed_ago: int
    onset_ago: int
    body: int
    channel: int | None  # an output for a sensor's finding, and otherwise an action
    gain: float | None


class KnownBody(NamedTuple):
    number: int
    samples: int
    left_ago: int  # 0 for the current body


class Outbox(NamedTuple):
    """A ring of the latest findings. It is emptied after every call, so no file holds it."""

    waiting: Ints  # findings since it was emptied, those that were overwritten included
    rows: Ints  # (KEPT, 5): kind, sample, onset, body, channel
    gains: Floats  # NaN for none


def new_outbox() -> Outbox:
    return Outbox(np.zeros(1, np.int64), np.zeros((KEPT, 5), np.int64), np.zeros(KEPT))


@kernel
def post(
    outbox: Outbox, kind: int, sample: int, onset: int, body: int, channel: int, gain: float
) -> None:
    place = outbox.waiting[0] % KEPT
    row = outbox.rows[place]
    row[0], row[1], row[2], row[3], row[4] = kind, sample, onset, body, channel
    outbox.gains[place] = gain
    outbox.waiting[0] += 1


def take(outbox: Outbox, samples: int) -> list[Finding]:
    """Empty the outbox of a learner that has had `samples`. The oldest finding comes first."""
    count, found = int(outbox.waiting[0]), []
    for index in range(max(count - KEPT, 0), count):
        kind, sample, onset, body, channel = outbox.rows[index % KEPT].tolist()
        gain = float(outbox.gains[index % KEPT])
        blamed = None if channel == NO_CHANNEL else channel, None if math.isnan(gain) else gain
        found.append(Finding(KINDS[kind], samples - sample, samples - onset, body, *blamed))
    outbox.waiting[0] = 0
    return found
