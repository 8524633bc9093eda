"""The kernels of `scaled.py`: standardise, run the papers' learner, and scale its answer back."""

from typing import NamedTuple

import numpy as np

from oeelm.kernels.compiled import Flags, Floats, Ints, entry_kernel
from oeelm.kernels.handle import Handle
from oeelm.learners.classic.arithmetic import inlined
from oeelm.learners.classic.readout import delta_rule, normalised_rate, output
from oeelm.learners.classic.search import search, track_utility
from oeelm.learners.classic.state import Activity, State
from oeelm.learners.classic.uncertainty import (
    Uncertainty,
    calibrate,
    remoteness,
    usual_std,
)
from oeelm.learners.classic.units import activate
from oeelm.learners.glitches import Doubt, is_glitch
from oeelm.learners.scaling import Scaling, observe, standardise


class Space(NamedTuple):
    """Working space for one sample."""

    z: Floats  # the standardised input
    fit: Floats  # the network's standardised outputs
    target: Floats  # what they should have been


class ScaledState(NamedTuple):
    core: State
    inputs: Scaling
    outputs: Scaling
    doubt: Doubt
    uncertainty: Uncertainty
    glitches: Ints
    space: Space


@inlined
def _forward(state: ScaledState, x: Floats, space: Space, activity: Activity, y: Floats) -> None:
    """Fill `y` with the prediction, held within the range of the targets so far."""
    outputs = state.outputs
    standardise(state.inputs, x, space.z)
    activate(state.core.units, space.z, activity)
    for k in range(len(y)):
        space.fit[k] = output(state.core.readout.weights[k], activity.firing)
        change = space.fit[k] / outputs.gain[k] if outputs.gain[k] > 0 else 0.0
        y[k] = min(max(outputs.centre[k] + change, outputs.low[k]), outputs.high[k])


@inlined
def _update(state: ScaledState, x: Floats, y: Floats, predicted: Floats) -> None:
    core, space, firing = state.core, state.space, state.core.activity.firing
    remote = remoteness(state.inputs, x)
    observe(state.inputs, x)
    observe(state.outputs, y)
    standardise(state.outputs, y, space.target)
    rate = normalised_rate(core.rules, core.readout.norm, firing)
    for k in range(len(y)):
        delta_rule(core.readout.weights[k], firing, rate * (space.target[k] - space.fit[k]))
        calibrate(state.uncertainty, k, y[k] - predicted[k], remote, state.outputs.samples[0])
    track_utility(core.lives.utility, core.readout.weights, core.rules.utility_decay)
    search(core)


@entry_kernel
def learn_rows(
    handle: Handle[ScaledState], x: Floats, y: Floats, predicted: Floats, glitch: Flags
) -> None:
    state = handle.state
    for row in range(len(x)):
        _forward(state, x[row], state.space, state.core.activity, predicted[row])
        glitch[row] = is_glitch(state.doubt, state.inputs, state.outputs, x[row], y[row], False)
        if glitch[row]:
            state.glitches[0] += 1
        else:
            _update(state, x[row], y[row], predicted[row])


@entry_kernel
def predict_rows(handle: Handle[ScaledState], x: Floats) -> Floats:
    state = handle.state
    outputs, n = len(state.space.fit), len(state.core.lives.id)
    space = Space(np.empty(x.shape[1]), np.empty(outputs), np.empty(outputs))
    activity = Activity(np.empty(n), np.empty(0, np.int8), np.ones(n + 1, np.bool_))
    y = np.empty((len(x), outputs))
    for row in range(len(x)):
        _forward(state, x[row], space, activity, y[row])
    return y


@entry_kernel
def std_rows(handle: Handle[ScaledState], x: Floats) -> Floats:
    state = handle.state
    std = np.empty((len(x), len(state.space.fit)))
    for row in range(len(x)):
        remote = remoteness(state.inputs, x[row])
        for k in range(std.shape[1]):
            std[row, k] = remote * usual_std(state.uncertainty, k)
    return std
