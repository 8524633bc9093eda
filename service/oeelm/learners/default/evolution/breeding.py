"""Which features are useful, which breed, and how a child differs from its parent.

Utility is the saliency of Optimal Brain Surgeon: a weight's square over its variance is the error
that removing it would add, after the other weights have made up for it. Parents are chosen by
tournament selection.
"""

import math

import numpy as np

from oeelm.kernels.compiled import Floats, Singles, kernel
from oeelm.kernels.rng import Generator, below, normal, uniform
from oeelm.kernels.simd import BLOCK
from oeelm.kernels.triangle import entry
from oeelm.learners.default.bodies.archive import Bodies
from oeelm.learners.default.tuning import Tuning
from oeelm.learners.default.units.features import Features


@kernel
def rank(
    features: Features, bodies: Bodies, covariance: Singles, noise: Floats, own: Singles
) -> None:
    """Set each feature's utility: the error that its removal would add, over all known bodies.

    With an archive, those far above the mean for any one body are marked: at most half of all.
    `own` is working space, for the utility to one body.
    """
    count = len(features.id)
    first = (len(own) - count) // BLOCK * BLOCK  # the first feature's place in a row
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
def weakest(features: Features, spared: int, time: int, tuning: Tuning) -> int:
    """The mature feature of least utility outside the archive, or -1."""
    loser = -1
    for i in range(len(features.id)):
        mature = time - features.birth[i] > tuning.maturity
        exposed = mature and i != spared and not features.archived[i]
        if exposed and (loser < 0 or features.utility[i] < features.utility[loser]):
            loser = i
    return loser


@kernel
def tournament(utility: Floats, generator: Generator, tuning: Tuning) -> int:
    winner = below(generator, len(utility))
    for _ in range(tuning.tournament - 1):
        rival = below(generator, len(utility))
        if utility[rival] > utility[winner]:
            winner = rival
    return winner


@kernel
def mutate(child: Singles, hard_inputs: Singles, generator: Generator, tuning: Tuning) -> None:
    """Make the leaps that gradient steps do not: far sharper, on fewer inputs, somewhere else."""
    bias, largest, squares = len(child) - 1, 0.0, 1e-12
    for j in range(bias):
        largest, squares = max(largest, abs(child[j])), squares + child[j] * child[j]
    factor = math.exp(tuning.sharpening + tuning.sharpening_spread * normal(generator))
    factor = min(factor, tuning.sharpest / math.sqrt(squares))
    least = largest * uniform(generator) if uniform(generator) < tuning.pruning_chance else 0.0
    for j in range(bias):
        child[j] = child[j] * factor if abs(child[j]) >= least else 0.0
    centre = child[bias] * factor
    if uniform(generator) < tuning.centring_chance:  # on a sample that was predicted badly
        z, centre = hard_inputs[below(generator, len(hard_inputs))], 0.0
        for j in range(bias):
            centre -= child[j] * z[j]
    farthest = 10 * tuning.sharpest
    child[bias] = min(max(centre, -farthest), farthest)
