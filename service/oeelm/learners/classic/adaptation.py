"""Sutton and Whitehead's two unsupervised rules, as Mahmood and Sutton describe them."""

from oeelm.kernels.compiled import Flags, Floats
from oeelm.kernels.rng import below, uniform
from oeelm.learners.classic.arithmetic import inlined
from oeelm.learners.classic.order import LARGEST, PROTECTION, key, ranked
from oeelm.learners.classic.state import OFF, Lives, Rules, State, Units
from oeelm.learners.classic.units import is_positive, set_threshold

TOLERANCE = 0.05  # around the target frequency and the target density


@inlined
def adapt(state: State, x: Floats) -> None:
    """Apply the rules that are on, to the features that saw `x` and are not protected."""
    rules, utility = state.rules, state.lives.utility
    cutoff = LARGEST
    if rules.adaptable < len(utility):
        for i in range(len(utility)):
            state.ranking.keys[i] = key(utility[i], True)
        cutoff, _, _ = ranked(state.ranking, PROTECTION, rules.adaptable - 1, rules.adaptable - 1)
    if rules.target_frequency != OFF:
        _adapt_frequency(rules, state.units, state.lives, state.activity.firing, cutoff)
    if rules.target_density != OFF and uniform(state.generator) < rules.density_rate:
        _adapt_density(state, x, cutoff)


@inlined
def _adapt_frequency(
    rules: Rules, units: Units, lives: Lives, firing: Flags, cutoff: float
) -> None:
    """Raise the threshold of a unit that fires too often, and lower that of a quiet one."""
    now, step = lives.samples[0], rules.threshold_step
    for i in range(len(units.frequency)):
        rate = 1 - rules.frequency_decay if lives.born[i] < now else 0.0
        units.frequency[i] += rate * ((1.0 if firing[i] else 0.0) - units.frequency[i])
        excess = units.frequency[i] - rules.target_frequency
        change = step if excess > TOLERANCE else -step if excess < -TOLERANCE else 0.0
        set_threshold(units, i, units.threshold[i] + change * (lives.utility[i] <= cutoff))


@inlined
def _adapt_density(state: State, x: Floats, cutoff: float) -> None:
    """Move a quiet unit's prototype one bit towards `x`, or a firing unit's one bit away."""
    lives, firing = state.lives, state.activity.firing
    features, fired = len(lives.utility), 0
    for i in range(features):
        fired += firing[i]
    excess = fired - state.rules.target_density * features
    if abs(excess) <= TOLERANCE * features + 1e-9:
        return
    too_dense, candidates, count = excess > 0, state.ranking.found, 0
    for i in range(features):
        if (
            firing[i] == too_dense
            and lives.utility[i] <= cutoff
            and lives.born[i] < lives.samples[0]
        ):
            candidates[count] = i
            count += 1
    if count > 0:
        _flip_one(state, x, candidates[below(state.generator, count)], too_dense)


@inlined
def _flip_one(state: State, x: Floats, i: int, matching: bool) -> None:
    """Flip one of feature `i`'s weights that match `x`, or one of those that do not."""
    units, count = state.units, 0
    for j in range(len(x)):
        count += (is_positive(units, j, i) == (x[j] > 0)) == matching
    if count == 0:
        return
    j, skip = -1, below(state.generator, count)
    while skip >= 0:
        j += 1
        skip -= (is_positive(units, j, i) == (x[j] > 0)) == matching
    units.prototype[j // 8, i] ^= 1 << j % 8
    if len(units.trained):
        units.trained[j, i] *= -1
    set_threshold(units, i, units.threshold[i] + (1 if matching else -1))
