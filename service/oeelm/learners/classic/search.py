"""Generate and test: judge the features, archive the best, and replace the worst."""

import math

import numpy as np

from oeelm.kernels.compiled import Floats, entry_kernel
from oeelm.kernels.handle import Handle
from oeelm.kernels.rng import Generator, below, uniform
from oeelm.learners.classic.arithmetic import count_bits, inlined
from oeelm.learners.classic.order import Ranking, key, lowest, median
from oeelm.learners.classic.state import MAGNITUDE, TRACE, Lives, Rules, State, Units
from oeelm.learners.classic.units import is_positive, set_threshold

NO_PARENT = -1
ROUNDING = 1e-9  # step sizes this close are equal


@entry_kernel
def populate(handle: Handle[State]) -> None:
    """Draw the first features."""
    state = handle.state
    for i in range(len(state.lives.id)):
        _conceive(state.rules, state.units, state.generator, i, NO_PARENT)
        _register(state.lives, i, NO_PARENT)


@inlined
def track_utility(utility: Floats, w: Floats, decay: float) -> None:
    """Equation 5, on weights summed over the outputs. With no decay, the plain magnitude."""
    for k in range(len(w)):
        weights, kept = w[k], decay if k == 0 else 1.0
        for i in range(len(utility)):
            utility[i] = kept * utility[i] + (1 - decay) * abs(weights[i])


@inlined
def search(state: State) -> None:
    """End a sample: perhaps archive a feature, and replace those that are due."""
    rules, generator = state.rules, state.generator
    state.lives.samples[0] += 1
    if rules.archive_chance > 0 and uniform(generator) < rules.archive_chance:
        _archive_best(state.lives, rules.archive_limit)
    if rules.replacements >= 1 or (rules.replacements and uniform(generator) < rules.replacements):
        _replace_worst(state, math.ceil(rules.replacements))


@inlined
def _archive_best(lives: Lives, limit: int) -> None:
    best = oldest = -1
    for i in range(len(lives.utility)):
        if not lives.archived[i]:
            if best < 0 or lives.utility[i] > lives.utility[best]:
                best = i
        elif oldest < 0 or lives.archived_at[i] < lives.archived_at[oldest]:
            oldest = i
    if best < 0:
        return
    lives.archived[best], lives.archived_at[best] = True, lives.samples[0]
    if lives.archive_size[0] < limit:
        lives.archive_size[0] += 1
    else:
        lives.archived[oldest] = False


@inlined
def _replace_worst(state: State, count: int) -> None:
    rules, readout, lives, ranking = state.rules, state.readout, state.lives, state.ranking
    if lives.archive_size[0] == len(lives.utility):
        return
    utility = step = 0.0  # of a newborn
    if rules.tester == TRACE:
        utility = _median_unarchived(lives.utility, lives, ranking)
        eligible = len(lives.utility) - lives.archive_size[0]  # and their keys are in place
    elif rules.tester == MAGNITUDE:
        eligible = _rank_mature(lives, rules.maturity, ranking)
    else:
        step = _median_unarchived(readout.step, lives, ranking)
        eligible = _rank_confident(lives, readout.step, step * (1 - ROUNDING), ranking)
    count = min(count, eligible)
    if count > 0:
        lowest(ranking, count)
    for place in range(count):
        i = ranking.found[place]
        parent = _tournament(lives.utility, state.generator) if rules.breeds else NO_PARENT
        _conceive(rules, state.units, state.generator, i, parent)
        _register(lives, i, parent)
        lives.utility[i] = utility
        for k in range(len(readout.weights)):
            readout.weights[k, i] = 0.0
        if len(readout.step):
            readout.step[i], readout.memory[i], readout.normaliser[i] = step, 0.0, 0.0


@inlined
def _median_unarchived(values: Floats, lives: Lives, ranking: Ranking) -> float:
    for i in range(len(lives.archived)):
        ranking.keys[i] = key(values[i], not lives.archived[i])
    return median(ranking, len(lives.archived) - lives.archive_size[0])


@inlined
def _rank_mature(lives: Lives, maturity: int, ranking: Ranking) -> int:
    """Key the features that the magnitude tester may replace, and count them."""
    count, latest = 0, lives.samples[0] - maturity
    for i in range(len(lives.utility)):
        eligible = (lives.born[i] <= latest) & (not lives.archived[i])
        ranking.keys[i] = key(lives.utility[i], eligible)
        count += eligible
    return count


@inlined
def _rank_confident(lives: Lives, step: Floats, limit: float, ranking: Ranking) -> int:
    """Likewise for the step-size tester, which trusts a weight whose step is under `limit`."""
    count = 0
    for i in range(len(lives.utility)):
        eligible = (step[i] < limit) & (not lives.archived[i])
        ranking.keys[i] = key(lives.utility[i], eligible)
        count += eligible
    return count


@inlined
def _tournament(utility: Floats, generator: Generator) -> int:
    first, second = below(generator, len(utility)), below(generator, len(utility))
    return first if utility[first] >= utility[second] else second


@inlined
def _conceive(rules: Rules, units: Units, generator: Generator, i: int, parent: int) -> None:
    """Give feature `i` its weights, mutated from the parent's or at random, and its threshold."""
    flip_chance = 0.5 if parent == NO_PARENT else rules.mutation_rate
    inherits_training = rules.lamarckian and parent != NO_PARENT
    negative = rules.inputs
    for byte in range(len(units.prototype)):
        first, flips = 8 * byte, 0
        bits = min(8, rules.inputs - first)
        for bit in range(bits):
            flips |= (uniform(generator) < flip_chance) << bit
        signs = flips if parent == NO_PARENT else int(units.prototype[byte, parent]) ^ flips
        if inherits_training:
            signs = 0
            for bit in range(bits):
                weight = units.trained[first + bit, parent]
                units.trained[first + bit, i] = -weight if flips >> bit & 1 else weight
                signs |= is_positive(units, first + bit, i) << bit
        elif len(units.trained):
            for bit in range(bits):
                units.trained[first + bit, i] = 2.0 * (signs >> bit & 1) - 1
        units.prototype[byte, i] = signs
        negative -= count_bits(np.int64(signs))

    threshold = rules.least_threshold - (negative if rules.binary else 0)
    if rules.threshold_range > 0:
        threshold += rules.threshold_range * uniform(generator)
    set_threshold(units, i, threshold)
    if len(units.frequency):
        units.frequency[i] = rules.target_frequency


@inlined
def _register(lives: Lives, i: int, parent: int) -> None:
    lives.parent[i] = NO_PARENT if parent == NO_PARENT else lives.id[parent]
    lives.id[i], lives.born[i] = lives.births[0], lives.samples[0]
    lives.births[0] += 1
