"""The archive of bodies, and how one takes over from another.

A *body* is one condition of the robot, such as healthy, or with a weak motor. Each has a readout
of its own over the shared features. Users know a body by its *number*, which is never used again.
The arrays hold it in a *slot*, which is.

To declare a return takes tens of samples, since a wrong one spoils two bodies. A wrong prediction
is soon forgotten, so predictions do not wait: within a sample or two they are made by a *rival*, an
archived body that has lately predicted far better.
"""

import math
from typing import NamedTuple

import numpy as np

from oeelm.kernels.compiled import Flags, Floats, Ints, Singles, kernel, sample_kernel
from oeelm.kernels.simd import aligned_zeros, lane_count, load, store
from oeelm.learners.default.tuning import MOST_FAVOUR, NAMED_BODIES, Tuning

NONE = -1  # in place of a slot or a number
PLAIN, STEADY, PASTLESS, HEADS = range(4)  # a body's readouts, each with a row for each output


class Bodies(NamedTuple):
    readouts: Singles  # (slots + 1, heads * outputs, width); the last backs up the current one
    number: Ints  # of the body in each slot; `NONE` where there is none
    named: Flags  # those that are never displaced
    samples: Ints  # that came while each was current
    left_at: Ints  # the count of all samples when each was last current
    usual_error: Floats  # (slots, outputs): the mean logarithm of its squared error
    gains: Floats  # (slots, actions): the strength of each motor, see `gains.py`
    origin: Ints  # the slot of the body that each differs from by a gain alone, or `NONE`
    motor: Ints  # whose gain is still being fitted for the current body, or `NONE`
    information: Floats  # the inverse variance of that gain
    favour: Floats  # recent evidence that each predicts better than the current one
    surprise: Floats  # the current one's latest squared errors, over their usual size
    current: Ints  # a slot
    standing_in: Ints  # the slot that the current one is a passing copy of, or `NONE`
    newest_at: Ints  # when the latest new body appeared, on the learner's clock
    numbered: Ints  # the highest number ever given
    changes: Ints  # that were noticed: to a new body or to a known one
    returns: Ints


def slots_for(archive: bool) -> int:
    """One more than can be named, so that a change can always begin a body."""
    return NAMED_BODIES + 1 if archive else 1


def new_bodies(outputs: int, actions: int, width: int, slots: int) -> Bodies:
    number = np.full(slots, NONE, np.int64)
    number[0] = 0
    return Bodies(
        readouts=aligned_zeros((slots + 1, HEADS * outputs, width)),
        number=number,
        named=np.zeros(slots, np.bool_),
        samples=np.zeros(slots, np.int64),
        left_at=np.zeros(slots, np.int64),
        usual_error=np.zeros((slots, outputs)),
        gains=np.ones((slots, actions)),
        origin=np.full(slots, NONE, np.int64),
        motor=np.full(1, NONE, np.int64),
        information=np.zeros(1),
        favour=np.zeros(slots),
        surprise=np.zeros(1),
        current=np.zeros(1, np.int64),
        standing_in=np.full(1, NONE, np.int64),
        newest_at=np.zeros(1, np.int64),
        numbered=np.zeros(1, np.int64),
        changes=np.zeros(1, np.int64),
        returns=np.zeros(1, np.int64),
    )


@kernel
def add_favour(bodies: Bodies, slot: int, errors: Floats, known: Flags, tuning: Tuning) -> None:
    """Favour an archived body as far as its `errors` on a sample were below the current one's."""
    current, live, own = bodies.current[0], 1e-12, 1e-12
    for k in range(len(known)):
        usual = known[k] * math.exp(bodies.usual_error[current, k])
        live, own = live + usual + errors[current, k] ** 2, own + usual + errors[slot, k] ** 2
    favour = bodies.favour[slot] + math.log(live / own) - tuning.favour_slack
    bodies.favour[slot] = min(max(favour, 0.0), MOST_FAVOUR)


@sample_kernel
def rival(favour: Floats) -> int:
    """The slot of the most favoured body."""
    best = 0
    for slot in range(len(favour)):
        best = slot if favour[slot] > favour[best] else best
    return best


@kernel
def back_up(bodies: Bodies, errors: Floats, time: int, tuning: Tuning) -> None:
    """Now and then keep the current readout as it is, unless its errors suggest a change."""
    current, surprise = bodies.current[0], 0.0
    for k in range(len(errors)):
        surprise += errors[k] ** 2 * math.exp(-bodies.usual_error[current, k]) / len(errors)
    bodies.surprise[0] += tuning.surprise_rate * (min(surprise, 1e6) - bodies.surprise[0])
    if time % tuning.backup_every == 0 and bodies.surprise[0] < tuning.surprise:
        source, target = bodies.readouts[current], bodies.readouts[-1]
        for k in range(len(source)):
            for i in range(0, source.shape[1], lane_count(source)):
                store(target[k], i, load(source[k], i, source))
