"""From inputs to predictions and their spread. Nothing here changes the learner."""

from typing import NamedTuple

import numpy as np

from oeelm.kernels.compiled import Floats, Ints, Singles, entry_kernel, inlined, kernel
from oeelm.kernels.handle import Handle
from oeelm.kernels.matrices import dot, multiply_rows
from oeelm.kernels.simd import BLOCK, aligned_zeros
from oeelm.kernels.triangle import multiply_symmetric
from oeelm.learners.default.bodies import gains
from oeelm.learners.default.bodies.archive import Bodies, rival
from oeelm.learners.default.readout.least_squares import Covariance
from oeelm.learners.default.readout.linear import LinearFilter
from oeelm.learners.default.readout.uncertainty import spread, widening
from oeelm.learners.default.scales.normalisation import Normalisation, denormalise, normalise_softly
from oeelm.learners.default.tuning import Tuning
from oeelm.learners.default.units.features import Features
from oeelm.learners.default.units.lags import Lags
from oeelm.learners.layers import Sums, activate, new_sums
from oeelm.learners.packed import select

_ROWS = 12  # at a time: a multiple of the products' blocks that stays in the cache


class Fit(NamedTuple):
    """The parts of the learner's `State` that queries read, with a past or without."""

    inputs: Normalisation
    outputs: Normalisation
    ramps: Singles  # the layers' weights
    bumps: Singles
    features: Features
    bodies: Bodies
    linear: LinearFilter
    lags: Lags
    softness: Floats
    samples: Ints
    inputs_seen: int  # the others are blanked
    plain: int  # the first row of that readout in a body's
    steady: int
    linear_share: Floats
    steady_share: Floats
    covariance: Covariance
    usual_error: Floats
    calibration: Floats
    tuning: Tuning


class Forward(NamedTuple):
    """Working space for predicting some rows, in double precision."""

    used: Floats  # the inputs in use
    rows: Floats  # of activations
    sums: Sums
    plain: Floats  # standardised predictions
    steady: Floats
    linear: Floats


def new_forward(fit: Fit, rows: int) -> Forward:
    outputs, width = len(fit.calibration), len(fit.covariance.prior)
    lengths = len(fit.inputs.gain), width, *[outputs] * 3
    used, activations, *predictions = (aligned_zeros((rows, n), np.float64) for n in lengths)
    sums = new_sums(fit.ramps, fit.bumps, rows, np.float64)
    return Forward(used, activations, sums, *predictions)


@inlined
def speaker(s: Fit) -> int:
    """The slot of the body that predicts."""
    slot, share = leaning(s)
    return slot if share == 1 else int(s.bodies.current[0])


@inlined
def leaning(s: Fit) -> tuple[int, float]:
    """The rival and its share. Other gains give other activations, so then it has all or none."""
    slot = rival(s.bodies.favour)
    share = min(s.bodies.favour[slot] / s.tuning.full_favour, 1.0)
    if gains.differ(s.bodies.gains[slot], s.bodies.gains[s.bodies.current[0]]):
        share = 1.0 if share >= 0.5 else 0.0
    return slot, share


@kernel
def run(handle: Handle[Fit], work: Forward, x: Floats, slot: int) -> None:
    """Fill the first `len(x)` rows of `work`, for the body in that slot."""
    s, count, inputs = handle.state, len(x), handle.state.inputs_seen
    selection = s.lags.selection
    for b in range(count):
        used, row = work.used[b], work.rows[b]
        if inputs == len(used):
            select(selection, x[b], x[b, selection.direct :], used)
        else:
            for j in range(inputs):
                used[j] = x[b, j]
        normalise_softly(s.inputs, used[:inputs], row, s.softness[0])
        gains.apply(s.bodies.gains[slot], s.lags, s.inputs, row, inputs)
        row[len(used)] = 1.0
    activate(s.ramps, s.bumps, len(s.features.id), work.rows[:count], work.sums)
    readouts, outputs = s.bodies.readouts[slot], len(s.calibration)
    multiply_rows(work.rows, readouts[s.plain : s.plain + outputs], work.plain[:count])
    multiply_rows(work.rows, readouts[s.steady : s.steady + outputs], work.steady[:count])
    multiply_rows(work.rows, s.linear.weights, work.linear[:count])


@inlined
def blend(work: Forward, linear: Floats, steady: Floats, b: int, k: int) -> tuple[float, float]:
    """A standardised prediction, given the shares, and what it is without the steady readout."""
    plain = work.plain[b, k] + linear[k] * (work.linear[b, k] - work.plain[b, k])
    return plain + steady[k] * (work.steady[b, k] - plain), plain


@kernel
def read_out(handle: Handle[Fit], work: Forward, b: int, slot: int, out: Floats) -> None:
    """The prediction of row `b`, in the caller's units. The linear filter knows no rival."""
    s = handle.state
    other, share = leaning(s)
    for k in range(len(out)):
        value, _ = blend(work, s.linear_share, s.steady_share, b, k)
        if slot != s.bodies.current[0]:
            value = work.plain[b, k]
        elif 0 < share < 1:
            value += share * (dot(work.rows[b], s.bodies.readouts[other, s.plain + k]) - value)
        out[k] = denormalise(s.outputs, k, value, s.softness[0])


@entry_kernel
def predict(handle: Handle[Fit], x: Floats, out: Floats, want_std: bool) -> None:
    """Fill `out` with the predictions, or with their standard deviations."""
    s, tuning = handle.state, handle.state.tuning
    slot, width, outputs = speaker(s), len(s.covariance.prior), out.shape[1]
    size = min(len(x), _ROWS)
    work = Forward(
        np.zeros((size, len(s.inputs.gain))),
        np.zeros((size, width)),
        Sums(
            np.zeros((size, len(s.bumps) + BLOCK)),
            np.zeros((size, s.ramps.shape[1])),
            np.zeros((size, s.bumps.shape[1])),
        ),
        np.zeros((size, outputs)),
        np.zeros((size, outputs)),
        np.zeros((size, outputs)),
    )
    singles = np.zeros((2, width), np.float32)
    row, gain = singles[0], singles[1]
    for start in range(0, len(x), _ROWS):
        some = x[start : start + _ROWS]
        run(handle, work, some, slot)
        for b in range(len(some)):
            if not want_std:
                read_out(handle, work, b, slot, out[start + b])
                continue
            for i in range(width):
                row[i] = work.rows[b, i]
            multiply_symmetric(s.covariance.matrix, row, gain, None)
            variance = 1.0 + dot(row, gain) - dot(row, s.covariance.pending) ** 2
            widened = widening(s.inputs.seen, work.used[b, : s.inputs_seen], variance, tuning)
            for k in range(outputs):
                if s.outputs.gain[k] > 0:
                    std = spread(s.usual_error[slot, k], s.calibration[k], widened)
                    out[start + b, k] = std / s.outputs.gain[k]
                else:  # nothing is known before two samples; after them, a constant stays so
                    out[start + b, k] = widened * (1.0 if s.samples[0] < 2 else tuning.constant_std)
