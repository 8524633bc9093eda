"""Which features are useful, which breed, and how a child differs from its parent.

Utility is the saliency of Optimal Brain Surgeon: a weight's square over its variance is the error
that removing it would add, after the other weights have made up for it. Parents are chosen by
tournament selection.
"""

import math

import numpy as np

from oeelm.kernels.compiled import Floats, Singles, kernel
from oeelm.kernels.rng import Generator, below, normal, uniform
from oeelm.kernels.triangle import entry
from oeelm.learners.default import tuning
from oeelm.learners.default.bodies import Bodies
from oeelm.learners.default.features import Features


@kernel
def rank(
    features: Features, bodies: Bodies, covariance: Singles, noise: Floats, own: Singles
) -> None:
    """Set each feature's utility: the error that its removal would add, over all known bodies.

    With an archive, those far above the mean for any one body are marked: at most half of all.
    `own` is working space, for the utility to one body.
    """
    count, first = len(features.id), len(own) - features.weights.shape[1]
    known = 0
    for slot in range(len(bodies.number)):
        known += bodies.number[slot] >= 0
    for i in range(count):
        features.utility[i], features.archived[i] = 0.0, False
    for slot in range(len(bodies.number)):
        if bodies.number[slot] < 0:
            continue
        for i in range(count):
            own[i] = 0.0
        for k in range(len(noise)):
            weights, scale = bodies.readouts[slot, k, first:], np.float32(noise[k] ** -0.5)
            for i in range(count):
                own[i] += weights[i] * weights[i] * scale
        mean = 0.0
        for i in range(count):
            own[i] /= max(entry(covariance, first + i, first + i), 1e-9)
            mean += own[i] / count
        for i in range(count):
            features.utility[i] += own[i]
            if len(bodies.number) > 1 and own[i] > 2 * max(known, 2) * mean:
                features.archived[i] = True


@kernel
def weakest(features: Features, spared: int, time: int) -> int:
    """The mature feature of least utility outside the archive, or -1."""
    loser = -1
    for i in range(len(features.id)):
        mature = time - features.birth[i] > tuning.MATURITY
        exposed = mature and i != spared and not features.archived[i]
        if exposed and (loser < 0 or features.utility[i] < features.utility[loser]):
            loser = i
    return loser


@kernel
def tournament(utility: Floats, generator: Generator) -> int:
    winner = below(generator, len(utility))
    for _ in range(tuning.TOURNAMENT - 1):
        rival = below(generator, len(utility))
        if utility[rival] > utility[winner]:
            winner = rival
    return winner


@kernel
def mutate(child: Singles, hard_inputs: Singles, generator: Generator) -> None:
    """Make the leaps that gradient steps do not: far sharper, on fewer inputs, somewhere else."""
    bias, largest, squares = len(child) - 1, 0.0, 1e-12
    for j in range(bias + 1):
        if child[j] != 0:
            child[j] *= 1.0 + tuning.WEIGHT_JITTER * math.sqrt(12.0) * (uniform(generator) - 0.5)
    for j in range(bias):
        largest, squares = max(largest, abs(child[j])), squares + child[j] * child[j]
    factor = math.exp(tuning.SHARPENING + tuning.SHARPENING_SPREAD * normal(generator))
    factor = min(factor, tuning.SHARPEST / math.sqrt(squares))
    least = largest * uniform(generator) if uniform(generator) < tuning.PRUNING_CHANCE else 0.0
    for j in range(bias):
        child[j] = child[j] * factor if abs(child[j]) >= least else 0.0
    centre = child[bias] * factor
    if uniform(generator) < tuning.CENTRING_CHANCE:  # on a sample that was predicted badly
        z, centre = hard_inputs[below(generator, len(hard_inputs))], 0.0
        for j in range(bias):
            centre -= child[j] * z[j]
    farthest = 10 * tuning.SHARPEST
    child[bias] = min(max(centre, -farthest), farthest) + tuning.BIAS_JITTER * normal(generator)
