"""From inputs to predictions and their spread. Nothing here changes the learner."""

from typing import NamedTuple

import numpy as np

from oeelm.kernels.compiled import Floats, Ints, Singles, entry_kernel, kernel
from oeelm.kernels.handle import Handle
from oeelm.kernels.matrices import dot, multiply_rows
from oeelm.kernels.triangle import multiply_symmetric
from oeelm.learners.default import tuning
from oeelm.learners.default.bodies import Bodies
from oeelm.learners.default.features import Features, activate
from oeelm.learners.default.linear import LinearFilter
from oeelm.learners.default.normalisation import Normalisation, denormalise, normalise
from oeelm.learners.default.readout import Covariance
from oeelm.learners.default.uncertainty import spread, widening
from oeelm_client.limits import CLIP

_ROWS = 12  # at a time: a multiple of the products' blocks that stays in the cache


class Fit(NamedTuple):
    """The parts of the learner's `State` that queries read, under the same names."""

    inputs: Normalisation
    outputs: Normalisation
    features: Features
    bodies: Bodies
    covariance: Covariance
    linear: LinearFilter
    calibration: Floats
    samples: Ints


class Forward(NamedTuple):
    """Working space for predicting some rows, in double precision."""

    rows: Floats  # of activations
    sums: Floats
    network: Floats  # standardised predictions
    linear: Floats


@kernel
def run(
    work: Forward,
    x: Floats,
    units: Normalisation,
    features: Features,
    readout: Singles,
    linear: Floats,
) -> None:
    """Fill the first `len(x)` rows of `work`."""
    count = len(x)
    for b in range(count):
        normalise(units, x[b], work.rows[b], CLIP)
        work.rows[b, x.shape[1]] = 1.0
    activate(features.weights, len(features.id), work.rows[:count], work.sums[:count])
    multiply_rows(work.rows, readout, work.network[:count])
    multiply_rows(work.rows, linear, work.linear[:count])


@kernel
def blend(work: Forward, linear: LinearFilter, b: int, k: int) -> float:
    return float(work.network[b, k] + linear.share[k] * (work.linear[b, k] - work.network[b, k]))


@entry_kernel
def predict(handle: Handle[Fit], x: Floats, out: Floats, want_std: bool) -> None:
    """Fill `out` with the predictions, or with their standard deviations."""
    s = handle.state
    slot, width, outputs = s.bodies.current[0], len(s.covariance.prior), out.shape[1]
    size = min(len(x), _ROWS)
    work = Forward(
        np.zeros((size, width)),
        np.zeros((size, s.features.weights.shape[1])),
        np.zeros((size, outputs)),
        np.zeros((size, outputs)),
    )
    singles = np.zeros((2, width), np.float32)
    row, gain = singles[0], singles[1]
    for start in range(0, len(x), _ROWS):
        some = x[start : start + _ROWS]
        run(work, some, s.inputs, s.features, s.bodies.readouts[slot], s.linear.weights)
        for b in range(len(some)):
            if not want_std:
                for k in range(outputs):
                    out[start + b, k] = denormalise(s.outputs, k, blend(work, s.linear, b, k))
                continue
            for i in range(width):
                row[i] = work.rows[b, i]
            multiply_symmetric(s.covariance.matrix, row, gain, None)
            variance = 1.0 + dot(row, gain) - dot(row, s.covariance.pending) ** 2
            widened = widening(s.inputs.seen, some[b], variance)
            for k in range(outputs):
                if s.outputs.gain[k] > 0:
                    std = spread(s.bodies.usual_error[slot, k], s.calibration[k], widened)
                    out[start + b, k] = std / s.outputs.gain[k]
                else:  # nothing is known before two samples; after them, a constant stays so
                    out[start + b, k] = widened * (1.0 if s.samples[0] < 2 else tuning.CONSTANT_STD)
