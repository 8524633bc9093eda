"""Notices that a channel has gone over to far smaller units, as from degrees to radians.

No scale shrinks by itself, so a robot that rests or turns to fine work keeps what it knows of large
motions. With new units, a channel's value *collapses* within one sample, which starts a review, and
then goes on moving smoothly on the small scale. `_is_unexplained` rules out the robot's own doing.
"""

from typing import NamedTuple

import numpy as np

from oeelm.kernels.compiled import Floats, Ints, inlined, kernel
from oeelm.learners.default.tuning import Tuning
from oeelm.learners.inputs import Inputs
from oeelm.learners.scaling import Scaling
from oeelm_client.core.files import Arrays

NONE = -1


class Review(NamedTuple):
    """Each array runs over the present inputs, and describes the time since a collapse."""

    output: Ints  # the one that is the input's step, or `NONE`
    last: Floats  # the previous value
    ceiling: Floats  # the review ends if the value's size reaches this; 0 while there is none
    since: Ints  # the time of the collapse
    steps: Ints  # samples in which the value changed
    low: Floats  # the range, but for the first third of them, in which a real stop may still ring
    high: Floats
    roughness: Floats  # the sum of squared steps
    errors: Floats  # the same of their errors; for an action, the model's error at the collapse
    anchor: Floats  # an action's value when it had last moved by a standard deviation
    moved_at: Ints  # the time of that
    arrears: Ints  # one number: stored samples still to be learned again in the new units
    first_motor: int


def new_review(inputs: Inputs) -> Review:
    output, plain = np.full(inputs.present, NONE), inputs.displacement[:, 2] < 0
    output[inputs.displacement[plain, 0]] = inputs.displacement[plain, 1]
    last, ceiling, *sums = np.zeros((7, inputs.present))
    since, steps, moved_at = np.zeros((3, inputs.present), np.int64)
    arrears = np.zeros(1, np.int64)
    arrays = output, last, ceiling, since, steps, *sums, moved_at, arrears
    return Review._make((*arrays, inputs.motors.start))


@kernel
def rescaled_input(
    review: Review,
    seen: Scaling,
    x: Floats,
    y: Floats,
    predicted: Floats,
    usual: Floats,
    parked: bool,
    tuning: Tuning,
) -> int:
    """Add a sample, and return an input whose review has just found new units, or `NONE`.

    `usual` holds each output's recent squared error, standardised.
    """
    found, error = NONE, 0.0
    for k in range(len(usual)):
        error += usual[k]
    _watch_actions(review, seen, x, tuning)
    for j in range(len(review.last)):
        value, last, k = x[j], review.last[j], review.output[j]
        review.last[j] = value
        collapses, ended = tuning.collapse * abs(value) < abs(last), abs(value) >= review.ceiling[j]
        if ended:
            review.ceiling[j] = collapses * abs(last) / tuning.collapse
        if ended or (collapses and (value - last) ** 2 > review.roughness[j]):
            review.since[j], review.steps[j], review.roughness[j] = seen.samples[0], 0, 0.0
            review.errors[j] = 0.0 if j < review.first_motor else error
        elif value != last:
            _note(review, j, value, value - last, tuning)
            if k != NONE and not np.isnan(y[k]):
                review.errors[j] += (y[k] - predicted[k]) ** 2
            if review.steps[j] >= tuning.review_steps:
                small = _moves_on_a_small_scale(review, seen, j, tuning)
                if small and _is_unexplained(review, j, usual, error, parked, tuning):
                    found = j
                elif not small or not _resting(review, j, tuning):  # or it waits for that action
                    review.ceiling[j] = 0.0
    for j in range(0 if found == NONE else len(review.last)):
        review.ceiling[j] = 0.0
    return found


@inlined
def _watch_actions(review: Review, seen: Scaling, x: Floats, tuning: Tuning) -> None:
    for i in range(review.first_motor, len(review.last)):
        if abs(x[i] - review.anchor[i]) * seen.gain[i] > 1:
            for j in range(review.first_motor):
                if review.moved_at[i] <= review.since[j]:  # its axis needs time to follow
                    review.steps[j] = min(review.steps[j], 2 * tuning.review_steps // 3)
            review.anchor[i], review.moved_at[i] = x[i], seen.samples[0]
        elif seen.gain[i] == 0:
            review.anchor[i], review.moved_at[i] = x[i], seen.samples[0]


@inlined
def _has_collapsed(review: Review, j: int, tuning: Tuning) -> bool:
    return bool(2 * review.steps[j] > tuning.review_steps)


@kernel
def _resting(review: Review, j: int, tuning: Tuning) -> int:
    """How many actions have not moved since input `j` collapsed, on their old scale or a new."""
    count = 0
    for i in range(review.first_motor, len(review.last)):
        count += review.moved_at[i] <= review.since[j] and not _has_collapsed(review, i, tuning)
    return count


@kernel
def _is_unexplained(
    review: Review, j: int, usual: Floats, error: float, parked: bool, tuning: Tuning
) -> bool:
    """Whether the small motions of input `j` are not just those of an axis or a robot at rest."""
    states = actions = 0  # that have collapsed
    shrunk = 0  # states whose steps are far smaller too, which those of a reset odometry are not
    for i, k in enumerate(review.output):
        if i >= review.first_motor:
            actions += _has_collapsed(review, i, tuning)
        elif k != NONE and _has_collapsed(review, i, tuning):
            states += 1
            shrunk += review.errors[i] > tuning.narrower * usual[k] * review.roughness[i]
    if j >= review.first_motor:  # none of its steps is predicted, so all errors must have risen
        return bool(states == 0 and not parked and error > tuning.useless * review.errors[j])
    useless = review.errors[j] > tuning.useless * review.roughness[j]
    resting = _resting(review, j, tuning) / max(len(review.last) - review.first_motor, 1)
    if actions:
        everything = 2 * (states + actions) > len(review.last)
        return bool(useless and everything and not (resting or parked))
    # Actions that rest explain as large a share of the state, and no more.
    return bool((useless and not resting) or shrunk / review.first_motor > (1 + resting) / 2)


@inlined
def _note(review: Review, j: int, value: float, step: float, tuning: Tuning) -> None:
    review.steps[j] += 1
    review.roughness[j] += step * step
    ringing = 3 * review.steps[j] < tuning.review_steps
    review.low[j] = value if ringing else min(review.low[j], value)
    review.high[j] = value if ringing else max(review.high[j], value)


@inlined
def _moves_on_a_small_scale(review: Review, seen: Scaling, j: int, tuning: Tuning) -> bool:
    span, step = review.high[j] - review.low[j], review.roughness[j] / review.steps[j]
    ever, lately = sizes(review, seen, j)
    return bool(span**2 > tuning.smoothness * step > 0 and ever > tuning.narrower * lately)


@inlined
def sizes(review: Review, seen: Scaling, j: int) -> tuple[float, float]:
    """The greatest size that an input ever had, and that in its review."""
    return max(seen.high[j], -seen.low[j]), max(review.high[j], -review.low[j])


def stored(review: Review) -> Arrays:
    """Its arrays, not copied, under their names in a model file."""
    return {f"review.{name}": getattr(review, name) for name in Review._fields[1:-1]}
