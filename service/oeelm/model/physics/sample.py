"""The physics' part in learning a sample.

The learner gets the residual. Health gets the robot's whole change, and the guess's slopes by each
action: it asks what a weaker or a pushed motor would do, and most of that answer lies in the
physics. The slopes are finite differences, for which the interpreter has lanes to spare.
"""

import math
from typing import NamedTuple

import numpy as np

from oeelm.kernels.compiled import Flags, Floats, Singles, kernel
from oeelm.model import coverage
from oeelm.model.coverage import Coverage
from oeelm.model.encoding import Layout, copy, wrap
from oeelm.model.physics.interpreter import new_lanes
from oeelm.model.physics.residual import add_guess, guess

_NUDGE = 1e-6  # relative to 1 plus the action's size


class Sample(NamedTuple):
    """Working space. It is all empty in a model without a physics."""

    steps: Floats  # (1 + A, S + A): the sample's, and then with each action nudged
    guessed: Floats  # for each of those, the start of an input, which ends with the guess
    failed: Flags  # (outputs,)
    lanes: Floats
    standardised: Singles
    distance: Floats  # one number: from the data
    change: Floats  # (1, outputs): that is predicted
    # The arguments of `Monitor.observe`. `oeelm.health.probe.Probe` has the layout of the first.
    watched_x: Floats
    watched_y: Floats
    watched_prediction: Floats


def new_sample(layout: Layout, inputs: int) -> Sample:
    outputs, actions = layout.described - layout.guessed, layout.present - layout.described
    rows = (1 + actions) * bool(outputs)
    return Sample(
        np.zeros((rows, len(layout.physics.result) + actions)),
        np.zeros((rows, layout.described)),
        np.zeros(outputs, np.bool_),
        new_lanes(layout.physics),
        coverage.new_space(layout.present, min(rows, 1)),
        np.zeros(1),
        np.zeros((1, outputs)),
        np.zeros(inputs * bool(outputs) + actions * outputs),
        *np.zeros((2, outputs)),
    )


@kernel
def subtract_guess(layout: Layout, s: Sample, step: Floats, x: Floats, y: Floats) -> None:
    """Put the guess at `step` into `x`, and make the robot's change `y` the residual.

    That is unknown where the physics has failed. The whole change would be an outlier there.
    """
    actions, first = len(s.steps) - 1, layout.guessed
    size = len(step) - actions
    for row in range(1 + actions):
        copy(step, s.steps[row])
    for a in range(actions):
        s.steps[1 + a, size + a] += _NUDGE * (1 + abs(step[size + a]))
    s.failed[:] = False
    guess(layout, s.steps, s.guessed, s.lanes, s.failed)
    for k in range(len(y)):
        x[first + k] = own = s.guessed[0, first + k]
        y[k] = math.nan if s.failed[k] else y[k] - own
        for a in range(actions):
            slope = (s.guessed[1 + a, first + k] - own) / (_NUDGE * (1 + abs(step[size + a])))
            s.watched_x[len(x) + a * len(y) + k] = 0.0 if s.failed[k] else slope
    for k in range(len(layout.plain), len(layout.plain) + len(layout.angles)):
        y[k] = wrap(y[k], math.tau)


@kernel
def predict(layout: Layout, data: Coverage, s: Sample, x: Floats, residual: Floats) -> None:
    """Fill `change` and `distance`, from the one row of `x` and what the learner makes of it."""
    copy(residual, s.change[0])
    add_guess(layout, data, x, s.standardised, s.distance, s.change)


@kernel
def show_health(layout: Layout, s: Sample, x: Floats, y: Floats, residual: Floats) -> None:
    copy(x, s.watched_x)
    for k in range(len(y)):
        s.watched_y[k] = x[layout.guessed + k] + y[k]
        s.watched_prediction[k] = x[layout.guessed + k] + residual[k]
