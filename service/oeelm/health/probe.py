"""Asks a held copy of the network what it would predict if a motor were weaker, or pushed."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from oeelm.health.usual import LARGEST
from oeelm.kernels.compiled import Floats, Ints, kernel, sample_kernel
from oeelm.kernels.handle import Handle
from oeelm.learners import packed
from oeelm.learners.inputs import Inputs
from oeelm.learners.packed import Packed, Space

NONE = -1  # in place of an index


class Names(NamedTuple):
    """The user's words for a learner's channels."""

    actions: Sequence[str]
    outputs: Sequence[str]
    units: Floats  # from each output to its channel's own units


class Probe(NamedTuple):
    """A *motor* is an action that is commanded, and not context.

    With a physics, the inputs before the action are its guess at the change, to which the network
    adds. A row of inputs then ends with that guess's slopes by each action, (actions, outputs).
    """

    actions: Ints  # of each motor, its index in the action
    first_action: int  # among the inputs
    present: int  # how many inputs come before the lags
    inputs: int  # and before the slopes
    guesses: int  # as many as the outputs, or 0
    x: Floats  # (1 + motors, inputs): the inputs to try,
    predicted: Floats  # and what comes of them
    space: Space
    motors: Ints  # all of them: 0, 1, 2...
    ones: Floats  # (motors,)
    zeros: Floats


def new_probe(inputs: Inputs, outputs: int, guesses: int, network: Packed) -> Probe:
    actions = np.delete(np.arange(len(inputs.motors), dtype=np.int64), list(inputs.context))
    rows = 1 + len(actions)
    return Probe(
        actions,
        inputs.motors.start,
        inputs.present,
        inputs.count(outputs),
        guesses,
        np.zeros((rows, inputs.count(outputs) + guesses * len(inputs.motors))),
        np.zeros((rows, outputs)),
        packed.new_space(network, rows),
        np.arange(len(actions), dtype=np.int64),
        np.ones(len(actions)),
        np.zeros(len(actions)),
    )


@kernel
def spread(network: Packed, probe: Probe, motor: int) -> float:
    """The standard deviation of a motor's action; 0 if it has never changed."""
    gain = network.inputs[1, probe.first_action + probe.actions[motor]]
    return min(1 / gain, LARGEST) if gain > 0 else 0.0


@kernel
def respond(
    network: Packed,
    probe: Probe,
    x: Floats,
    gains: Floats,
    motors: Ints,
    trials: Floats,
    shifts: Floats,
) -> None:
    """Fill `probe.predicted`: first with all the `gains`, and then a row for each of `motors`.

    In its own row a motor has its gain of `trials`, and its effort is moved by its `shifts`.
    """
    for row in range(1 + len(motors)):
        _copy(x, probe.x[row])
        for m in range(len(gains)):
            own = row > 0 and motors[row - 1] == m
            _vary(probe, probe.x[row], m, trials[m] if own else gains[m], own * shifts[m])
    evaluate(network, probe, probe.x[: 1 + len(motors)], probe.predicted)


@sample_kernel
def predict(
    network: Handle[Packed],
    handle: Handle[Probe],
    x: Floats,
    motor: int,
    gain: float,
    shift: float,
    out: Floats,
) -> None:
    """Fill `out` for any number of rows, with one motor changed, or `NONE`."""
    probe = handle.state
    for start in range(0, len(x), len(probe.x)):
        count = min(len(probe.x), len(x) - start)
        for row in range(count):
            _copy(x[start + row], probe.x[row])
            if motor != NONE:
                _vary(probe, probe.x[row], motor, gain, shift)
        evaluate(network.state, probe, probe.x[:count], out[start : start + count])


@kernel
def evaluate(network: Packed, probe: Probe, x: Floats, out: Floats) -> None:
    """The robot's changes for the rows of `x`."""
    packed.evaluate(network, x, probe.space, out)
    for k in range(probe.guesses):
        for row in range(len(x)):
            out[row, k] += x[row, probe.first_action - probe.guesses + k]


@kernel
def _vary(probe: Probe, x: Floats, motor: int, gain: float, shift: float) -> None:
    """Make `x` the input of a robot that gets `gain * action + shift`, in the past steps too."""
    if gain == 1 and shift == 0:
        return
    action, outputs = probe.actions[motor], probe.predicted.shape[1]
    moved, slopes = (gain - 1) * x[probe.first_action + action] + shift, x[probe.inputs :]
    for k in range(probe.guesses):
        x[probe.first_action - outputs + k] += moved * slopes[action * outputs + k]
    x[probe.first_action + action] = gain * x[probe.first_action + action] + shift
    stride = outputs + probe.present - probe.first_action
    for j in range(probe.present + outputs + action, probe.inputs, stride):
        x[j] *= gain  # a change, which no shift has


@kernel
def _copy(source: Floats, target: Floats) -> None:
    for j in range(len(source)):
        target[j] = source[j]
