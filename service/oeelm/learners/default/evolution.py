"""A generation: the best candidates replace the weakest features, and new candidates are bred.

This is a steady-state evolutionary algorithm, since only a few of the population change at once.
It is Lamarckian: a child inherits the weights that gradient steps gave its parent.
"""

from oeelm.kernels.compiled import Floats, Ints, Singles, kernel
from oeelm.kernels.rng import Generator
from oeelm.learners.default import tuning
from oeelm.learners.default.bodies import Bodies
from oeelm.learners.default.breeding import mutate, tournament, weakest
from oeelm.learners.default.candidates import Candidates, novelty, overlap, score
from oeelm.learners.default.features import Features, draw
from oeelm.learners.default.readout import Covariance, remove, widen


@kernel
def admit_best(
    candidates: Candidates,
    features: Features,
    bodies: Bodies,
    covariance: Covariance,
    steady: Covariance,
    noise: Floats,
    replaced: Ints,
    time: int,
    scores: Floats,
    work: Singles,
) -> None:
    for c in range(tuning.CANDIDATES):
        scores[c] = score(candidates, c, noise)
    places = 1 + len(features.id) // tuning.FEATURES_AN_ADMISSION
    for _ in range(min(places, tuning.MOST_ADMITTED)):
        best = 0
        for c in range(tuning.CANDIDATES):
            if scores[c] > scores[best]:
                best = c
        parent = candidates.parent[best]
        loser = weakest(features, parent, time)
        if loser < 0 or not scores[best] > 0:
            return
        # The loser's children were tried against a feature that is now gone.
        for c in range(tuning.CANDIDATES):
            if c == best or candidates.parent[c] == loser:
                scores[c] = 0.0
        _replace(features, loser, candidates.weights[:, best], parent, replaced[0], time)
        first = len(work) - features.weights.shape[1]
        _connect(candidates, best, bodies.readouts, covariance, first, loser, work)
        # The steady readout finds the newborn's weight by itself.
        remove(steady, bodies.readouts, len(noise), len(noise), first + loser, work)
        widen(steady, first + loser, first + loser, tuning.STEADY_FILTER.feature_prior)
        replaced[0] += 1


@kernel
def _replace(
    features: Features, place: int, genome: Singles, parent: int, replaced: int, time: int
) -> None:
    for j in range(len(genome)):
        features.weights[j, place], features.momentum[j, place] = genome[j], 0.0
    features.parent[place] = features.id[parent] if parent >= 0 else -1
    features.id[place], features.birth[place] = len(features.id) + replaced, time
    features.utility[place] = 0.0
    if parent >= 0:
        features.power[place] = features.power[parent]


@kernel
def _connect(
    candidates: Candidates,
    c: int,
    readouts: Singles,
    covariance: Covariance,
    first: int,
    place: int,
    work: Singles,
) -> None:
    """Take the old feature out of every plain readout, and put the newborn's novelty in.

    The novelty is a sum of the newborn, its parent and the constant, so three weights change.
    """
    outputs = len(candidates.errors)
    remove(covariance, readouts, 0, outputs, first + place, work)
    slope, offset, energy = novelty(candidates, c)
    places = (first + place, first + max(candidates.parent[c], 0), len(candidates.weights) - 1)
    direction = (1.0, -slope, -offset)
    for k in range(outputs):
        weight = overlap(candidates, c, k, slope, offset) / energy
        explained, luck = weight * weight * energy, candidates.errors[k, 1] / candidates.tried[0]
        against = tuning.NEWBORN_EVIDENCE * luck
        weight *= tuning.NEWBORN_SHARE * explained / (explained + against + 1e-30)
        for slot in range(len(readouts)):
            for q in range(3):
                readouts[slot, k, places[q]] += weight * direction[q]
    for q in range(3):
        for r in range(q + 1):
            variance = tuning.NEWBORN_VARIANCE * direction[q] * direction[r]
            widen(covariance, places[q], places[r], variance)


@kernel
def refill(
    candidates: Candidates, features: Features, present: int, inheriting: bool, generator: Generator
) -> None:
    """Breed candidates from useful parents, or draw them at random. Both are then mutated."""
    for c in range(tuning.CANDIDATES):
        child = candidates.weights[:, c]
        if inheriting:
            candidates.parent[c] = tournament(features.utility, generator)
            for j in range(len(child)):
                child[j] = features.weights[j, candidates.parent[c]]
        else:
            draw(child, present, generator)
        mutate(child, candidates.hard_inputs, generator)
