"""A generation: the best candidates replace the weakest features, and new candidates are bred.

This is a steady-state evolutionary algorithm, since only a few of the population change at once.
It is Lamarckian: a child inherits the weights that gradient steps gave its parent.
"""

from oeelm.kernels.compiled import Singles, kernel
from oeelm.kernels.handle import Handle
from oeelm.learners.default.bodies.archive import PASTLESS, STEADY
from oeelm.learners.default.evolution.breeding import mutate, tournament, weakest
from oeelm.learners.default.evolution.candidates import novelty, overlap, score
from oeelm.learners.default.readout.least_squares import remove, widen
from oeelm.learners.default.state import State, Work
from oeelm.learners.default.tuning import CANDIDATES
from oeelm.learners.default.units.features import draw


@kernel
def admit_best(state: Handle[State], work: Handle[Work], time: int) -> None:
    s, scores, tuning = state.state, work.state.scores, state.state.tuning
    for c in range(CANDIDATES):
        scores[c] = score(s.candidates, c, s.noise, tuning)
    places = 1 + len(s.features.id) // tuning.features_an_admission
    for _ in range(min(places, tuning.most_admitted)):
        best = 0
        for c in range(CANDIDATES):
            if scores[c] > scores[best]:
                best = c
        loser = weakest(s.features, s.candidates.parent[best], time, tuning)
        if loser < 0 or not scores[best] > 0:
            return
        # The loser's children were tried against a feature that is now gone.
        for c in range(CANDIDATES):
            if c == best or s.candidates.parent[c] == loser:
                scores[c] = 0.0
        _replace(s, best, loser, time)
        _connect(s, best, loser, work.state.gain)


@kernel
def _replace(s: State, c: int, place: int, time: int) -> None:
    features, layer, parent = s.features, s.bumps, s.candidates.parent[c]
    for j in range(len(layer.weights)):
        layer.weights[j, place], layer.momentum[j, place] = s.candidates.weights[j, c], 0.0
    features.parent[place] = features.id[parent] if parent >= 0 else -1
    features.id[place], features.birth[place] = len(features.id) + s.replaced[0], time
    features.utility[place] = 0.0
    if parent >= 0:
        layer.power[place] = layer.power[parent]
    s.replaced[0] += 1


@kernel
def _connect(s: State, c: int, place: int, space: Singles) -> None:
    """Take the old feature out of every readout, and put the newborn's novelty in the current one.

    The novelty is a sum of the newborn, its parent and the constant, so three weights change.
    Other bodies have other errors, and learn what it is worth to them in rehearsal.
    """
    candidates, readouts, tuning = s.candidates, s.bodies.readouts, s.tuning
    outputs, first = len(s.noise), len(space) - len(s.bumps.power)
    for head, other in ((STEADY, s.steady.covariance), (PASTLESS, s.pastless.covariance)):
        remove(other, readouts, head * outputs, outputs, first + place, space)
        widen(other, first + place, first + place, other.prior[first + place])
    remove(s.covariance, readouts, 0, outputs, first + place, space)
    slope, offset, energy = novelty(candidates, c, tuning)
    places = (first + place, first + max(candidates.parent[c], 0), len(s.inputs.gain))
    direction = (1.0, -slope, -offset)
    for k in range(outputs):
        weight = overlap(candidates, c, k, slope, offset) / energy
        explained, luck = weight * weight * energy, candidates.errors[k, 1] / candidates.tried[0]
        against = tuning.newborn_evidence * luck
        weight *= tuning.newborn_share * explained / (explained + against + 1e-30)
        for slot in (s.bodies.current[0], len(readouts) - 1):  # and its backup
            for q in range(3):
                readouts[slot, k, places[q]] += weight * direction[q]
    for q in range(3):
        for r in range(q + 1):
            variance = tuning.newborn_variance * direction[q] * direction[r]
            widen(s.covariance, places[q], places[r], variance)


@kernel
def refill(state: Handle[State], inheriting: bool) -> None:
    """Breed candidates from useful parents, or draw them at random. Both are then mutated."""
    s, candidates, tuning = state.state, state.state.candidates, state.state.tuning
    for c in range(CANDIDATES):
        child = candidates.weights[:, c]
        if inheriting:
            candidates.parent[c] = tournament(s.features.utility, s.generator, tuning)
            for j in range(len(child)):
                child[j] = s.bumps.weights[j, candidates.parent[c]]
        else:
            draw(child, s.lags.present, len(s.ramps.power), s.generator, tuning)
        mutate(child, candidates.hard_inputs, s.generator, tuning)
