"""A generation: the nursery's best replace the weakest features, and the nursery is refilled."""

from oeelm.kernels.compiled import Floats, Ints, Singles, kernel
from oeelm.kernels.rng import Generator
from oeelm.learners.default.bodies import Bodies
from oeelm.learners.default.breeding import mutate, tournament, weakest
from oeelm.learners.default.features import Features, draw
from oeelm.learners.default.nursery import CANDIDATES, Nursery, novelty, overlap, score
from oeelm.learners.default.readout import Covariance, remove, widen

_MOST_ADMITTED = 3  # a generation
_FEATURES_A_PLACE = 128  # a small population has no feature to spare, and admits fewer
_TRUST = 0.8  # a newborn starts with this share of the readout weight that its trial suggests
_SCEPTICISM = 20.0  # and with half of that where it explained this many times what chance would
_NEWBORN_VARIANCE = 0.03


@kernel
def admit_best(
    nursery: Nursery,
    features: Features,
    bodies: Bodies,
    covariance: Covariance,
    noise: Floats,
    replaced: Ints,
    time: int,
    scores: Floats,
    spare: Singles,
) -> None:
    for c in range(CANDIDATES):
        scores[c] = score(nursery, c, noise)
    for _ in range(min(1 + len(features.id) // _FEATURES_A_PLACE, _MOST_ADMITTED)):
        best = 0
        for c in range(CANDIDATES):
            if scores[c] > scores[best]:
                best = c
        parent = nursery.parent[best]
        loser = weakest(features, parent, time)
        if loser < 0 or not scores[best] > 0:
            return
        for c in range(CANDIDATES):  # the loser's children were tried against a feature now gone
            if c == best or nursery.parent[c] == loser:
                scores[c] = 0.0
        _inhabit(features, loser, nursery.weights[:, best], parent, replaced[0], time)
        first = len(spare) - features.weights.shape[1]
        _connect(nursery, best, bodies.readouts, covariance, first, loser, spare)
        replaced[0] += 1


@kernel
def _inhabit(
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
    nursery: Nursery,
    c: int,
    readouts: Singles,
    covariance: Covariance,
    first: int,
    place: int,
    spare: Singles,
) -> None:
    """Take the old feature out of every readout, and put the newborn's novelty in."""
    remove(covariance, readouts, first + place, spare)
    slope, offset, energy = novelty(nursery, c)
    places = (first + place, first + max(nursery.parent[c], 0), len(nursery.weights) - 1)
    direction = (1.0, -slope, -offset)
    for k in range(readouts.shape[1]):
        weight = overlap(nursery, c, k, slope, offset) / energy
        explained, chance = weight * weight * energy, nursery.errors[k, 1] / nursery.tried[0]
        weight *= _TRUST * explained / (explained + _SCEPTICISM * chance + 1e-30)
        for slot in range(len(readouts)):
            for q in range(3):
                readouts[slot, k, places[q]] += weight * direction[q]
    for q in range(3):
        for r in range(q + 1):
            widen(covariance, places[q], places[r], _NEWBORN_VARIANCE * direction[q] * direction[r])


@kernel
def refill(nursery: Nursery, features: Features, inheriting: bool, generator: Generator) -> None:
    """Breed candidates from useful parents, or draw them at random. Both are then mutated."""
    for c in range(CANDIDATES):
        child = nursery.weights[:, c]
        if inheriting:
            nursery.parent[c] = tournament(features.utility, generator)
            for j in range(len(child)):
                child[j] = features.weights[j, nursery.parent[c]]
        else:
            draw(child, generator)
        mutate(child, nursery.hard_inputs, generator)
