"""A learner's plain and steady network in single precision, laid out for rollouts.

This is the compiled twin of `oeelm_client.predictor.network`, which has the formula.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from oeelm.kernels.compiled import Floats, Ints, Singles, inlined, kernel
from oeelm.kernels.handle import Handle
from oeelm.kernels.matrices import multiply_rows
from oeelm.kernels.simd import aligned_zeros, padded
from oeelm.learners.layers import Sums, activate, new_layers, new_sums, row_length
from oeelm_client.core.files import Arrays
from oeelm_client.core.limits import CLIP, FARTHEST, INPUT_SLACK, OUTPUT_SLACK
from oeelm_client.predictor.network import Network

PLAIN, STEADY = 0, 1


class Selection(NamedTuple):
    """The inputs in use: the first `direct` ones, and then sums of one channel's past changes."""

    direct: int
    stride: int  # from one of a channel's changes to the one before it
    first: Ints  # of each sum, counted from the end of the direct inputs
    terms: Ints  # how many it has; 0 where there is no sum at present


class Packed(NamedTuple):
    selection: Selection
    inputs: Floats  # (4, used): centre, gain, and the least and greatest value learned
    ramps: Singles  # the weights of the two `layers`
    weights: Singles
    readouts: Singles  # (2, outputs, the length of a row of activations)
    outputs: Floats  # (4, outputs): centre, scale, and the limits
    softness: Floats  # one number
    features: int
    threshold: bool  # whether the features are thresholds, and not bumps


class Space(NamedTuple):
    """Working space, with a row for each input that is evaluated at once."""

    used: Floats  # (used,)
    rows: Singles
    sums: Sums
    outputs: Singles


def new_packed(
    selection: Selection,
    present: int,
    ramps: int,
    features: int,
    outputs: int,
    threshold: bool = False,
    precision: DTypeLike = np.float32,
) -> Handle[Packed]:
    """Only one of single `precision` can be evaluated."""
    used = selection.direct + len(selection.first)
    layers = new_layers(used, present, ramps, features, precision)
    network = Packed(
        selection._replace(first=selection.first.copy(), terms=selection.terms.copy()),
        np.zeros((4, used)),
        *layers,
        aligned_zeros((2, outputs, row_length(*layers)), precision),
        np.zeros((4, outputs)),
        np.zeros(1),
        features,
        threshold,
    )
    return Handle(network)


def all_inputs(inputs: int) -> Selection:
    return Selection(inputs, 1, np.zeros(0, np.int64), np.zeros(0, np.int64))


def selection_matrix(selection: Selection, inputs: int) -> Floats | None:
    """As `Network` has it."""
    if selection.direct == inputs:
        return None
    matrix = np.eye(selection.direct + len(selection.first), inputs)
    matrix[selection.direct :] = 0.0
    for j, (first, count) in enumerate(zip(selection.first, selection.terms, strict=True)):
        matrix[selection.direct + j, selection.direct + first :: selection.stride][:count] = 1.0
    return matrix


def new_space(network: Packed, rows: int) -> Space:
    _, outputs, width = network.readouts.shape
    return Space(
        np.zeros(network.inputs.shape[1]),
        aligned_zeros((rows, width)),
        new_sums(network.ramps, network.weights, rows),
        aligned_zeros((rows, outputs)),
    )


def named_arrays(network: Packed) -> Arrays:
    """Views without padding, as a model file names them."""
    used, first = len(network.ramps), padded(len(network.ramps))
    units = network.ramps.shape[1] + network.features
    return {
        **({"ramps": network.ramps} if network.ramps.size else {}),
        "lags.first": network.selection.first,
        "lags.count": network.selection.terms,
        "inputs": network.inputs,
        "weights": network.weights[:, : network.features],
        "linear": network.readouts[..., :used],
        "readouts": network.readouts[..., first : first + units],
        "outputs": network.outputs,
        "softness": network.softness,
    }


def as_network(network: Packed, readout: int, inputs: int) -> Network:
    """The NumPy twin of one of the two, for rows of so many `inputs`."""
    arrays, (centre, scale, low, high) = named_arrays(network), network.outputs
    ramps, weights = network.ramps.shape[1], arrays["weights"]
    linear, units = (arrays[name][readout] * scale[:, None] for name in ("linear", "readouts"))
    return Network(
        unit="smooth",
        centre=network.inputs[0],
        gain=network.inputs[1],
        weights=np.roll(weights[:-1], ramps, axis=0).T.copy(),
        bias=weights[-1].copy(),
        readout=units[:, ramps:].copy(),
        linear=np.hstack((units[:, :ramps], linear[:, :-1])),
        offset=centre + linear[:, -1],
        low=low,
        high=high,
        softness=network.softness.item(),
        selection=selection_matrix(network.selection, inputs),
        ramp_weights=arrays["ramps"][:-1].T.copy() if ramps else None,
        ramp_bias=arrays["ramps"][-1].copy() if ramps else None,
    )


def check_selection(selection: Selection, inputs: int) -> None:
    """Raise `ValueError` if `select` would read outside so many inputs."""
    room, first, count = inputs - selection.direct, selection.first, selection.terms
    if ((first < 0) | (first >= room) | (count < 0) | (count > room)).any() or (
        first + (count - 1) * selection.stride >= room
    ).any():
        raise ValueError("a lag reaches outside the history")


@inlined
def select(selection: Selection, direct: Floats, past: Floats | Singles, out: Floats) -> None:
    """Fill `out` with the inputs in use, given the direct inputs and those after them."""
    sums = out[selection.direct :]
    for j in range(selection.direct):
        out[j] = direct[j]
    for j in range(len(selection.first)):
        at, terms = np.uint64(selection.first[j]), selection.terms[j]
        total = np.float64(past[at]) if terms else 0.0
        while (terms := terms - 1) > 0:  # most have one term, which a `for` is slow to set up for
            at += np.uint64(selection.stride)
            total += past[at]
        sums[j] = total


@inlined
def saturate(value: float, low: float, high: float, slack: float) -> float:
    """`value` within its limits. Past one it bends, and stays within `slack` of it."""
    if low <= value <= high:
        return value
    if value > high:
        excess = min(value - high, FARTHEST)
        return high + excess * (slack / (slack + excess))
    excess = min(low - value, FARTHEST) if value < low else FARTHEST  # which also catches a NaN
    return low - excess * (slack / (slack + excess))


@kernel
def evaluate(network: Packed, x: Floats, space: Space, changes: Floats) -> None:
    """Fill `changes` by the plain network."""
    for b in range(len(x)):
        select(network.selection, x[b], x[b, network.selection.direct :], space.used)
        standardise(network, space.used, space.rows[b])
    read_out(network, space, changes[: len(x)], len(x))


@inlined
def standardise(network: Packed, used: Floats, row: Singles) -> None:
    """Begin a row of activations with the inputs in use, which it spoils."""
    centre, gain, outside = network.inputs[0], network.inputs[1], 0
    for j in range(len(used)):  # without a branch, so that it runs on vectors
        row[j] = used[j] = (used[j] - centre[j]) * gain[j]
        outside += not abs(used[j]) <= CLIP
    for j in range(len(used) if outside else 0):
        row[j] = saturate(used[j], -CLIP, CLIP, network.softness[0] * INPUT_SLACK)
    row[len(used)] = 1.0


@kernel
def read_out(network: Packed, space: Space, changes: Floats, plain: int) -> None:
    """Finish standardised rows: so many by the plain network, and the rest by the steady one."""
    count, softness = len(changes), network.softness[0]
    activate(network.ramps, network.weights, network.features, space.rows[:count], space.sums)
    if network.threshold:
        _step(network.features, space.rows[:count], space.sums.features)
    multiply_rows(space.rows, network.readouts[PLAIN], space.outputs[:plain])
    multiply_rows(space.rows[plain:], network.readouts[STEADY], space.outputs[plain:count])
    centre, scale = network.outputs[0], network.outputs[1]
    low, high = network.outputs[2], network.outputs[3]
    for b in range(count):
        for k in range(len(centre)):
            value, slack = centre[k] + scale[k] * space.outputs[b, k], softness * OUTPUT_SLACK
            changes[b, k] = saturate(value, low[k], high[k], slack * (high[k] - low[k]))


@kernel
def _step(count: int, rows: Singles, sums: Singles) -> None:
    """Put thresholds in the place of the bumps."""
    first = rows.shape[1] - sums.shape[1]
    for b in range(len(rows)):
        for i in range(count):
            rows[b, first + i] = sums[b, i] > 0
