"""The reference: the network as it was a little while ago, before it could learn a new fault.

It is a whole copy, with its lags, features and units, so nothing that the learner does changes it.
This is the only file of the package that knows how the network computes.
"""

from typing import NamedTuple

import numpy as np

from oeelm.kernels.compiled import Floats, Ints, Singles, inlined, kernel
from oeelm.kernels.matrices import Matrix, add_scaled, multiply_rows
from oeelm.kernels.simd import BLOCK, aligned_zeros, load, padded, store
from oeelm.learners.default.bodies import NONE
from oeelm.learners.default.diagnosis.wiring import Wiring
from oeelm.learners.default.normalisation import Normalisation
from oeelm.learners.default.state import State
from oeelm_client.limits import CLIP

_CENTRE, _GAIN = 0, 1
FIRST, COUNT = 0, 1


class Reference(NamedTuple):
    """Two copies: one is in use, and the other is a newer one that will take its place."""

    input_units: Floats  # (2 copies, centre and gain, inputs)
    output_units: Floats
    lags: Ints  # (2 copies, first and count, lags): see `Selection`
    weights: Singles  # of the features
    readout: Singles
    taken_at: Ints  # 0 before the first
    in_use: Ints


class Trials(NamedTuple):
    """Working space. Row 0 is for the sample as logged, and row 1 + m for motor m scaled."""

    used: Floats  # the inputs in use
    rows: Singles  # of activations
    sums: Singles
    predicted: Singles  # in the reference's units


def new_reference(inputs: int, lags: int, outputs: int, features: int) -> Reference:
    return Reference(
        input_units=np.zeros((2, 2, inputs)),
        output_units=np.zeros((2, 2, outputs)),
        lags=np.zeros((2, 2, lags), np.int64),
        weights=aligned_zeros((2, inputs + 1, padded(features))),
        readout=aligned_zeros((2, outputs, padded(inputs + 1) + padded(features))),
        taken_at=np.zeros(2, np.int64),
        in_use=np.zeros(1, np.int64),
    )


def new_trials(inputs: int, outputs: int, features: int, motors: int) -> Trials:
    widths = padded(inputs + 1) + padded(features), padded(features), outputs
    return Trials(np.zeros(inputs), *(aligned_zeros((1 + motors, width)) for width in widths))


@kernel
def renew(reference: Reference, s: State, time: int) -> None:
    """Take the newer copy into use, and overwrite the other with the network as it is."""
    copy, selection, outputs = reference.in_use[0], s.lags.selection, len(s.noise)
    reference.in_use[0], reference.taken_at[copy] = 1 - copy, time
    _copy_units(s.inputs, reference.input_units[copy])
    _copy_units(s.outputs, reference.output_units[copy])
    for j in range(len(selection.first)):
        reference.lags[copy, FIRST, j] = selection.first[j]
        reference.lags[copy, COUNT, j] = selection.terms[j]
    for j in range(len(s.features.weights)):
        _copy(s.features.weights[j], reference.weights[copy, j])
    readouts = s.bodies.readouts[s.bodies.current[0]]
    for k in range(outputs):  # blended as the predictions are
        row, steady = reference.readout[copy, k], s.steady.share[k]
        linear = (1 - steady) * s.linear.share[k]
        _copy(readouts[k], row)
        add_scaled(row, -steady - linear, row)
        add_scaled(row, steady, readouts[outputs + k])
        for j in range(len(s.features.weights)):
            row[j] += linear * s.linear.weights[k, j]


@kernel
def predict(
    reference: Reference, trials: Trials, wiring: Wiring, x: Floats, gains: Floats, motors: int
) -> None:
    """Predict from `x`, and from `x` with each motor in turn scaled by its gain, in the past too.

    With `motors` 0, and not their number, only the first row of `trials` is filled.
    """
    copy, count, used = reference.in_use[0], 1 + motors, trials.used
    units, weights, lags = (
        reference.input_units[copy],
        reference.weights[copy],
        reference.lags[copy],
    )
    rows, sums, outputs = trials.rows[:count], trials.sums[:count], trials.predicted.shape[1]
    direct, stride = len(used) - lags.shape[1], outputs + len(wiring.motor_of_action)
    _copy(weights[len(used)], sums[0])
    rows[0, len(used)] = 1.0
    for j in range(len(used)):
        used[j] = x[j] if j < direct else 0.0
        for term in range(0 if j < direct else lags[COUNT, j - direct]):
            used[j] += x[direct + lags[FIRST, j - direct] + term * stride]
        rows[0, j] = _standard(units, j, used[j])
        if rows[0, j] != 0:
            add_scaled(sums[0], rows[0, j], weights[j])
    first = rows.shape[1] - sums.shape[1]
    for b in range(1, count):
        _copy(rows[0, :first], rows[b])
        _copy(sums[0], sums[b])
    for j in range(wiring.first_action, len(used) if count > 1 else 0):
        action = j - wiring.first_action
        if j >= wiring.present:
            lag = j - wiring.present if j < direct else lags[FIRST, j - direct]
            action = lag % stride - outputs
        motor = wiring.motor_of_action[action] if action >= 0 else NONE
        if motor != NONE and used[j] != 0:
            rows[1 + motor, j] = _standard(units, j, gains[motor] * used[j])
            add_scaled(sums[1 + motor], rows[1 + motor, j] - rows[0, j], weights[j])
    one = np.float32(1)
    for b in range(count):
        a, hidden = sums[b], rows[b, first:]
        for i in range(len(a)):
            hidden[i] = one / (one + a[i] * a[i])
    multiply_rows(rows, reference.readout[copy], trials.predicted[:count])


@inlined
def output(reference: Reference, k: int, value: float) -> float:
    """A value of output `k` in the units of the predictions."""
    units = reference.output_units[reference.in_use[0]]
    return float(min(max((value - units[_CENTRE, k]) * units[_GAIN, k], -1e6), 1e6))


@inlined
def gain_into_range(reference: Reference, j: int, value: float) -> float:
    """The gain that makes input `j` its mean, if it lies where the network is blind; or else 1."""
    units = reference.input_units[reference.in_use[0]]
    blind = abs(value - units[_CENTRE, j]) * units[_GAIN, j] > CLIP and value != 0
    return float(units[_CENTRE, j] / value) if blind else 1.0


@inlined
def taken_at(reference: Reference) -> int:
    return int(reference.taken_at[reference.in_use[0]])


@inlined
def _standard(units: Floats, j: int, value: float) -> float:
    return float(min(max((value - units[_CENTRE, j]) * units[_GAIN, j], -CLIP), CLIP))


@kernel
def _copy_units(units: Normalisation, target: Floats) -> None:
    for j in range(len(units.gain)):
        target[_CENTRE, j], target[_GAIN, j] = units.centre[j], units.gain[j]


@inlined
def _copy(source: Matrix, target: Matrix) -> None:
    for i in range(0, len(source), BLOCK):
        store(target, i, load(source, i, target))
