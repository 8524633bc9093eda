"""Copies the current body's networks into the form that rollouts use."""

import numpy as np

from oeelm.kernels.compiled import Singles, kernel, sample_kernel
from oeelm.kernels.handle import Handle
from oeelm.kernels.matrices import add_scaled
from oeelm.learners.default import tuning
from oeelm.learners.default.bodies import rival
from oeelm.learners.default.prediction import Fit
from oeelm.learners.packed import PLAIN, STEADY, Packed


@sample_kernel
def pack(handle: Handle[Fit], target: Handle[Packed]) -> None:
    """The plain network is `predict`'s: the readouts and the linear filter, each by its share."""
    s, out = handle.state, target.state
    selection, seen, outputs = s.lags.selection, s.inputs.seen, len(s.calibration)
    for j in range(len(selection.first)):
        out.selection.first[j], out.selection.terms[j] = selection.first[j], selection.terms[j]
    for j in range(len(s.inputs.gain)):
        out.inputs[0, j], out.inputs[1, j] = s.inputs.centre[j], s.inputs.gain[j]
        out.inputs[2, j], out.inputs[3, j] = seen.low[j], seen.high[j]
    for j in range(len(out.weights)):
        row, weights = out.weights[j], s.features.weights[j]
        for i in range(len(row)):
            row[i] = weights[i]
    readouts = s.bodies.readouts[s.bodies.current[0]]
    slot, rival_share = rival(s.bodies.favour)
    for k in range(outputs):
        plain, steady = out.readouts[PLAIN, k], out.readouts[STEADY, k]
        own, other, share = readouts[k], readouts[outputs + k], s.steady_share[k]
        linear, rest = (1 - share) * s.linear.share[k], (1 - share) * (1 - s.linear.share[k])
        for i in range(len(plain)):
            plain[i], steady[i] = np.float32(rest) * own[i], other[i]
        add_scaled(plain, share, other)
        for j in range(len(out.weights)):
            plain[j] += linear * s.linear.weights[k, j]
        if rival_share > 0:
            _lean(plain, s.bodies.readouts[slot, k], rival_share)
            _lean(steady, s.bodies.readouts[slot, outputs + k], rival_share)
        low, high, gain = s.outputs.seen.low[k], s.outputs.seen.high[k], s.outputs.gain[k]
        margin = tuning.PREDICTION_MARGIN * (high - low)
        out.outputs[0, k], out.outputs[1, k] = s.outputs.centre[k], 1 / gain if gain > 0 else 0.0
        out.outputs[2, k], out.outputs[3, k] = low - margin, high + margin
    out.softness[0] = s.softness[0]


@kernel
def _lean(row: Singles, other: Singles, share: float) -> None:
    add_scaled(row, -share, row)
    add_scaled(row, share, other)
