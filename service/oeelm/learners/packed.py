"""A learner's plain and steady network in single precision, laid out for rollouts.

This is the compiled twin of `oeelm_client.network`, which has the formula.
"""

from typing import NamedTuple

import numpy as np

from oeelm.kernels.compiled import Floats, Ints, Singles, inlined, kernel
from oeelm.kernels.handle import Handle
from oeelm.kernels.matrices import multiply, multiply_rows
from oeelm.kernels.simd import aligned_zeros, padded
from oeelm_client.files import Arrays
from oeelm_client.limits import CLIP, FARTHEST, INPUT_SLACK, OUTPUT_SLACK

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
    weights: Singles  # (used + 1, padded features); the last row is the bias
    readouts: Singles  # (2, outputs, width), on rows of `[used inputs, 1, padding | features]`
    outputs: Floats  # (4, outputs): centre, scale, and the limits
    softness: Floats  # one number
    features: int
    threshold: bool  # whether the features are thresholds, and not bumps


class Space(NamedTuple):
    """Working space, with a row for each input that is evaluated at once."""

    used: Floats  # (used,)
    rows: Singles
    sums: Singles
    outputs: Singles


def new_packed(
    selection: Selection, outputs: int, features: int, threshold: bool
) -> Handle[Packed]:
    used = selection.direct + len(selection.first)
    network = Packed(
        selection._replace(first=selection.first.copy(), terms=selection.terms.copy()),
        np.zeros((4, used)),
        aligned_zeros((used + 1, padded(features))),
        aligned_zeros((2, outputs, padded(used + 1) + padded(features))),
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
    lengths = width, network.weights.shape[1], outputs
    return Space(np.zeros(network.inputs.shape[1]), *(aligned_zeros((rows, n)) for n in lengths))


def named_arrays(network: Packed) -> Arrays:
    """Views without padding, as a model file names them."""
    used, first = len(network.weights), padded(len(network.weights))
    return {
        "lags.first": network.selection.first,
        "lags.count": network.selection.terms,
        "inputs": network.inputs,
        "weights": network.weights[:, : network.features],
        "linear": network.readouts[..., :used],
        "readouts": network.readouts[..., first : first + network.features],
        "outputs": network.outputs,
        "softness": network.softness,
    }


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
        total = 0.0
        for term in range(selection.terms[j]):
            total += past[selection.first[j] + term * selection.stride]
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
    """Fill `changes`: the first half of the rows by the plain network, the rest by the steady."""
    count, used, softness = len(x), space.used, network.softness[0]
    centre, gain = network.inputs[0], network.inputs[1]
    for b in range(count):
        row = space.rows[b]
        select(network.selection, x[b], x[b, network.selection.direct :], used)
        inside = True
        for j in range(len(used)):  # without a branch, so that it runs on vectors
            row[j] = used[j] = (used[j] - centre[j]) * gain[j]
            inside &= abs(used[j]) <= CLIP
        for j in range(0 if inside else len(used)):
            row[j] = saturate(used[j], -CLIP, CLIP, softness * INPUT_SLACK)
        row[len(used)] = 1.0
    activate(network.weights, network.features, space.rows[:count], space.sums[:count])
    if network.threshold:
        _step(network.features, space.rows[:count], space.sums)
    half = count // 2
    multiply_rows(space.rows, network.readouts[PLAIN], space.outputs[:half])
    multiply_rows(space.rows[half:], network.readouts[STEADY], space.outputs[half:count])
    centre, scale = network.outputs[0], network.outputs[1]
    low, high = network.outputs[2], network.outputs[3]
    for b in range(count):
        for k in range(len(centre)):
            value, slack = centre[k] + scale[k] * space.outputs[b, k], softness * OUTPUT_SLACK
            changes[b, k] = saturate(value, low[k], high[k], slack * (high[k] - low[k]))


@kernel
def activate(weights: Singles, count: int, rows: Floats | Singles, sums: Floats | Singles) -> None:
    """Complete rows of activations whose inputs are in place. `sums` receives each `a`."""
    first = rows.shape[1] - weights.shape[1]
    multiply(rows, weights, sums)
    one = np.float32(1)
    for b in range(len(rows)):
        a, hidden = sums[b], rows[b, first:]
        for i in range(count):
            hidden[i] = one / (one + a[i] * a[i])


@kernel
def _step(count: int, rows: Singles, sums: Singles) -> None:
    """Put thresholds in the place of the bumps."""
    first = rows.shape[1] - sums.shape[1]
    for b in range(len(rows)):
        for i in range(count):
            rows[b, first + i] = sums[b, i] > 0
