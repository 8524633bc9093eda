"""Copies the networks that predict into the form that rollouts and exports use."""

from oeelm.kernels.compiled import Singles, inlined, kernel, sample_kernel
from oeelm.kernels.handle import Handle
from oeelm.kernels.matrices import Matrix, add_scaled
from oeelm.learners.default.bodies.gains import effect, has_any
from oeelm.learners.default.prediction import Fit, leaning, speaker
from oeelm.learners.default.scales.normalisation import PREDICTION_MARGIN
from oeelm.learners.layers import shown
from oeelm.learners.packed import PLAIN, STEADY, Packed


@sample_kernel
def pack(handle: Handle[Fit], target: Handle[Packed], alone: bool) -> None:
    """The plain network is `predict`'s: the readouts and the linear filter, each by its share.

    `alone` is the current body's, without leaning on a rival. Without a past, the target
    has no place for the lags.
    """
    s, out = handle.state, target.state
    selection, seen, inputs = s.lags.selection, s.inputs.seen, s.inputs_seen
    slot = s.bodies.current[0] if alone else speaker(s)
    for j in range(len(out.selection.first)):
        out.selection.first[j], out.selection.terms[j] = selection.first[j], selection.terms[j]
    for j in range(inputs):
        out.inputs[0, j], out.inputs[1, j] = s.inputs.centre[j], s.inputs.gain[j]
        out.inputs[2, j], out.inputs[3, j] = seen.low[j], seen.high[j]
    direct = shown(out.ramps, out.weights)
    _copy_layer(s.ramps, out.ramps, inputs)
    _copy_layer(s.bumps, out.weights, direct)
    readouts, own = s.bodies.readouts[slot], slot == s.bodies.current[0]
    other, lean = leaning(s)
    for k in range(len(s.calibration)):
        plain, steady = out.readouts[PLAIN, k], out.readouts[STEADY, k]
        share = own * s.steady_share[k]
        linear = own * (1 - share) * s.linear_share[k]
        for i in range(len(plain)):
            plain[i] = steady[i] = 0.0
        _add(s, plain, 1 - share - linear, readouts[s.plain + k])
        _add(s, plain, share, readouts[s.steady + k])
        _add(s, steady, 1.0, readouts[s.steady + k])
        for j in range(inputs + 1 if linear else 0):
            plain[j] += linear * s.linear.weights[k, j]
        if 0 < lean < 1 and not alone:
            for row, first in ((plain, s.plain), (steady, s.steady)):
                for i in range(len(row)):
                    row[i] *= 1 - lean
                _add(s, row, lean, s.bodies.readouts[other, first + k])
        low, high, gain = s.outputs.seen.low[k], s.outputs.seen.high[k], s.outputs.gain[k]
        margin = PREDICTION_MARGIN * (high - low)
        out.outputs[0, k], out.outputs[1, k] = s.outputs.centre[k], 1 / gain if gain > 0 else 0.0
        out.outputs[2, k], out.outputs[3, k] = low - margin, high + margin
    out.softness[0] = s.softness[0]
    for j in range(inputs if has_any(s.bodies.gains[slot]) else 0):
        ratio, shift = effect(s.bodies.gains[slot], s.lags, s.inputs, j)
        _fold(out.ramps, j, inputs, ratio, shift)
        if j < direct:
            _fold(out.weights, j, len(out.weights) - 1, ratio, shift)
        for readout in out.readouts:
            for row in readout:
                row[inputs], row[j] = row[inputs] + shift * row[j], ratio * row[j]


@kernel
def _copy_layer(source: Singles, target: Matrix, inputs: int) -> None:
    """The first so many rows, and the last ones."""
    for j in range(len(target)):
        row, weights = target[j], source[j if j < inputs else j + len(source) - len(target)]
        for i in range(len(row)):
            row[i] = weights[i]


@inlined
def _add(s: Fit, row: Matrix, factor: float, readout: Singles) -> None:
    units = s.ramps.shape[1] + s.bumps.shape[1]
    for j in range(s.inputs_seen):
        row[j] += factor * readout[j]
    row[s.inputs_seen] += factor * readout[len(s.inputs.gain)]
    add_scaled(row[-units:], factor, readout[-units:])


@inlined
def _fold(weights: Matrix, j: int, bias: int, ratio: float, shift: float) -> None:
    add_scaled(weights[bias], shift, weights[j])
    add_scaled(weights[j], ratio - 1, weights[j])
