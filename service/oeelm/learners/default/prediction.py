"""From inputs to predictions and their spread. Nothing here changes the learner."""

from typing import NamedTuple

import numpy as np

from oeelm.kernels.compiled import Floats, Ints, entry_kernel, inlined, kernel
from oeelm.kernels.handle import Handle
from oeelm.kernels.matrices import dot, multiply_rows
from oeelm.kernels.simd import aligned_zeros
from oeelm.kernels.triangle import multiply_symmetric
from oeelm.learners.default import tuning
from oeelm.learners.default.bodies import Bodies, rival
from oeelm.learners.default.features import Features
from oeelm.learners.default.lags import Lags
from oeelm.learners.default.linear import LinearFilter
from oeelm.learners.default.normalisation import Normalisation, denormalise, normalise_softly
from oeelm.learners.default.readout import Covariance
from oeelm.learners.default.uncertainty import spread, widening
from oeelm.learners.packed import activate, select

_ROWS = 12  # at a time: a multiple of the products' blocks that stays in the cache


class Fit(NamedTuple):
    """The parts of the learner's `State` that queries read."""

    inputs: Normalisation
    outputs: Normalisation
    features: Features
    bodies: Bodies
    covariance: Covariance
    linear: LinearFilter
    lags: Lags
    steady_share: Floats
    softness: Floats
    calibration: Floats
    samples: Ints


class Forward(NamedTuple):
    """Working space for predicting some rows, in double precision."""

    used: Floats  # the inputs in use
    rows: Floats  # of activations
    sums: Floats
    network: Floats  # standardised predictions: of the plain readout, and then of the steady one
    linear: Floats


def new_forward(fit: Fit, rows: int) -> Forward:
    outputs, width = len(fit.calibration), len(fit.covariance.prior)
    lengths = len(fit.inputs.gain), width, fit.features.weights.shape[1], 2 * outputs, outputs
    return Forward(*(aligned_zeros((rows, length), np.float64) for length in lengths))


@kernel
def run(handle: Handle[Fit], work: Forward, x: Floats) -> None:
    """Fill the first `len(x)` rows of `work`."""
    s, count = handle.state, len(x)
    selection = s.lags.selection
    for b in range(count):
        select(selection, x[b], x[b, selection.direct :], work.used[b])
        normalise_softly(s.inputs, work.used[b], work.rows[b], s.softness[0])
        work.rows[b, work.used.shape[1]] = 1.0
    activate(s.features.weights, len(s.features.id), work.rows[:count], work.sums[:count])
    multiply_rows(work.rows, s.bodies.readouts[s.bodies.current[0]], work.network[:count])
    multiply_rows(work.rows, s.linear.weights, work.linear[:count])


@inlined
def blend(work: Forward, linear: Floats, steady: Floats, b: int, k: int) -> tuple[float, float]:
    """A standardised prediction, given the shares, and what it is without the steady readout."""
    plain = work.network[b, k] + linear[k] * (work.linear[b, k] - work.network[b, k])
    return plain + steady[k] * (work.network[b, len(steady) + k] - plain), plain


@kernel
def read_out(handle: Handle[Fit], work: Forward, b: int, out: Floats, alone: bool) -> None:
    """The prediction of row `b`, in the caller's units: with the rival, or `alone`."""
    s = handle.state
    slot, share = rival(s.bodies.favour)
    for k in range(len(out)):
        value, _ = blend(work, s.linear.share, s.steady_share, b, k)
        if share > 0 and not alone:
            value += share * (dot(work.rows[b], s.bodies.readouts[slot, k]) - value)
        out[k] = denormalise(s.outputs, k, value, s.softness[0])


@entry_kernel
def predict(handle: Handle[Fit], x: Floats, out: Floats, want_std: bool) -> None:
    """Fill `out` with the predictions, or with their standard deviations."""
    s = handle.state
    slot, width, outputs = s.bodies.current[0], len(s.covariance.prior), out.shape[1]
    size = min(len(x), _ROWS)
    work = Forward(
        np.zeros((size, len(s.inputs.gain))),
        np.zeros((size, width)),
        np.zeros((size, s.features.weights.shape[1])),
        np.zeros((size, 2 * outputs)),
        np.zeros((size, outputs)),
    )
    singles = np.zeros((2, width), np.float32)
    row, gain = singles[0], singles[1]
    for start in range(0, len(x), _ROWS):
        some = x[start : start + _ROWS]
        run(handle, work, some)
        for b in range(len(some)):
            if not want_std:
                read_out(handle, work, b, out[start + b], False)
                continue
            for i in range(width):
                row[i] = work.rows[b, i]
            multiply_symmetric(s.covariance.matrix, row, gain, None)
            variance = 1.0 + dot(row, gain) - dot(row, s.covariance.pending) ** 2
            widened = widening(s.inputs.seen, work.used[b], variance)
            for k in range(outputs):
                if s.outputs.gain[k] > 0:
                    std = spread(s.bodies.usual_error[slot, k], s.calibration[k], widened)
                    out[start + b, k] = std / s.outputs.gain[k]
                else:  # nothing is known before two samples; after them, a constant stays so
                    out[start + b, k] = widened * (1.0 if s.samples[0] < 2 else tuning.CONSTANT_STD)
