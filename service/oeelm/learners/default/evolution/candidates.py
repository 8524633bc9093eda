"""Offspring are tried on the errors of a few batches, and only the best join the population.

A candidate is scored on its novelty: what is left of its activation after a constant and its
parent's activation are regressed out. Until it is admitted it changes no prediction. Like the
candidate pool of cascade-correlation, the best is the one that correlates most with the errors.
"""

from typing import NamedTuple

import numpy as np

from oeelm.kernels.compiled import Floats, Ints, Singles, kernel
from oeelm.kernels.matrices import add_products, add_scaled, multiply
from oeelm.kernels.rng import Generator, uniform
from oeelm.kernels.simd import aligned_zeros
from oeelm.learners.default.batch import Batch
from oeelm.learners.default.tuning import CANDIDATES, HARD_SAMPLES, Tuning
from oeelm.learners.layers import bump


class Candidates(NamedTuple):
    """Sums run over the trial's samples: `g` is a candidate, `p` its parent and `e` an error."""

    weights: Singles  # (inputs + 1, candidates)
    parent: Ints  # its place among the features, or -1
    tried: Ints  # samples in this trial
    moments: Floats  # (5, candidates): sums of g, g², p, p², p g
    child_errors: Floats  # (outputs, candidates): sums of e g
    parent_errors: Floats  # sums of e p
    errors: Floats  # (outputs, 2): sums of e, e²
    hard_inputs: Singles  # of samples with a large error
    hardness: Floats


class Trial(NamedTuple):
    """Working space, which holds nothing from one batch to the next."""

    children: Singles  # (samples, candidates)
    parents: Singles
    products: Singles  # (outputs, candidates)


def new_candidates(inputs: int, outputs: int) -> Candidates:
    return Candidates(
        weights=aligned_zeros((inputs + 1, CANDIDATES)),
        parent=np.full(CANDIDATES, -1, np.int64),
        tried=np.zeros(1, np.int64),
        moments=np.zeros((5, CANDIDATES)),
        child_errors=np.zeros((outputs, CANDIDATES)),
        parent_errors=np.zeros((outputs, CANDIDATES)),
        errors=np.zeros((outputs, 2)),
        hard_inputs=np.zeros((HARD_SAMPLES, inputs), np.float32),
        hardness=np.zeros(HARD_SAMPLES),
    )


def new_trial(outputs: int, size: int) -> Trial:
    return Trial(*(aligned_zeros((rows, CANDIDATES)) for rows in (size, size, outputs)))


@kernel
def try_out(candidates: Candidates, trial: Trial, batch: Batch) -> None:
    """Add a batch to the trial."""
    first, moments = batch.rows.shape[1] - batch.sums.features.shape[1], candidates.moments
    multiply(batch.sums.seen, candidates.weights, trial.children)
    for b in range(len(batch.rows)):
        g, p, hidden = trial.children[b], trial.parents[b], batch.rows[b, first:]
        for c in range(CANDIDATES):
            p[c] = hidden[candidates.parent[c]] if candidates.parent[c] >= 0 else 0.0
        for c in range(len(g)):
            g[c] = bump(g[c])
        add_scaled(moments[0], 1.0, g), add_products(moments[1], g, g)
        add_scaled(moments[2], 1.0, p), add_products(moments[3], p, p)
        add_products(moments[4], p, g)
        for k in range(len(candidates.errors)):
            candidates.errors[k, 0] += batch.errors[b, k]
            candidates.errors[k, 1] += batch.errors[b, k] * batch.errors[b, k]
    candidates.tried[0] += len(batch.rows)
    _correlate(candidates.child_errors, batch.errors, trial.children, trial.products)
    _correlate(candidates.parent_errors, batch.errors, trial.parents, trial.products)


@kernel
def _correlate(sums: Floats, errors: Singles, activations: Singles, products: Singles) -> None:
    multiply(errors.T, activations, products)
    for k in range(len(sums)):
        add_scaled(sums[k], 1.0, products[k])


@kernel
def note_hard_samples(
    candidates: Candidates, batch: Batch, noise: Floats, generator: Generator
) -> None:
    """Keep the inputs of a few samples, drawn with a strong bias towards large errors."""
    for b in range(len(batch.rows)):
        hardness, place = 0.0, b % HARD_SAMPLES
        for k in range(len(noise)):
            hardness += batch.errors[b, k] * batch.errors[b, k] / noise[k]
        hardness *= uniform(generator)
        if hardness > candidates.hardness[place]:
            candidates.hardness[place] = hardness
            for j in range(candidates.hard_inputs.shape[1]):
                candidates.hard_inputs[place, j] = batch.sums.seen[b, j]


@kernel
def novelty(candidates: Candidates, c: int, tuning: Tuning) -> tuple[float, float, float]:
    """`(slope, offset, energy)`: the novelty `g - slope p - offset`, and its sum of squares."""
    sums, count = candidates.moments[:, c], candidates.tried[0]
    shared = sums[4] - sums[0] * sums[2] / count
    slope = shared / (max(sums[3] - sums[2] ** 2 / count, 0.0) + 1e-3)
    energy = max(sums[1] - sums[0] ** 2 / count - slope * shared, 0.0) + tuning.novelty_ridge
    return slope, (sums[0] - slope * sums[2]) / count, energy


@kernel
def overlap(candidates: Candidates, c: int, k: int, slope: float, offset: float) -> float:
    """The sum of the candidate's novelty times the error of output `k`."""
    inherited = slope * candidates.parent_errors[k, c] + offset * candidates.errors[k, 0]
    return float(candidates.child_errors[k, c] - inherited)


@kernel
def score(candidates: Candidates, c: int, noise: Floats, tuning: Tuning) -> float:
    """The share of each output's error that the candidate explains; large errors count more."""
    slope, offset, energy = novelty(candidates, c, tuning)
    explained = 0.0
    for k in range(len(noise)):
        share = overlap(candidates, c, k, slope, offset) ** 2 / (candidates.errors[k, 1] + 1e-9)
        explained += share * np.sqrt(noise[k])
    return explained / energy


@kernel
def clear(candidates: Candidates) -> None:
    """Start a new trial."""
    candidates.tried[0] = 0
    for place in range(HARD_SAMPLES):
        candidates.hardness[place] = 0.0
    c = candidates
    for sums in (c.moments, c.child_errors, c.parent_errors, c.errors):
        for i in range(sums.shape[0]):
            for j in range(sums.shape[1]):
                sums[i, j] = 0.0
