"""Evolution of the lags, which is a choice that gradient steps cannot make.

A few channels at a time are on trial. Their past changes are correlated with the errors of some
batches. Every span of steps is then a candidate, scored by the error that it would explain beyond
that channel's present lags: forward selection, as in stepwise regression. The best takes a free
place, or that of the least useful lag.
"""

import math
from typing import NamedTuple

import numpy as np

from oeelm.kernels.compiled import Floats, Ints, Singles, kernel
from oeelm.kernels.matrices import add_scaled, multiply
from oeelm.kernels.simd import aligned_zeros, padded
from oeelm.learners.default.batch import Batch
from oeelm.learners.default.readout.linear import LinearFilter
from oeelm.learners.default.scales.normalisation import Normalisation
from oeelm.learners.default.tuning import CHANNELS_ON_TRIAL, FIRST_LAGS, LAG_MATTERS, Tuning
from oeelm.learners.default.units.lags import Lags
from oeelm_client.core.limits import CLIP


class LagTrial(NamedTuple):
    turn: Ints  # the first channel on trial; the others follow it
    tried: Ints  # samples
    sums: Floats  # (channels, steps, steps + outputs): of each change times each change and error
    errors: Floats  # (outputs,): their sums of squares


class LagSpace(NamedTuple):
    rows: Singles  # (samples, steps + outputs)
    products: Singles
    energies: Floats  # (steps, steps): the sums before the present lags were taken out
    line: Floats  # (steps + outputs,)


class Candidate(NamedTuple):
    score: float  # the share of the error that it explains
    channel: int
    newer: int
    older: int
    deviation: float  # in its channel's units


def new_lag_trial(steps: int, channels: int, outputs: int) -> LagTrial:
    shape = min(channels, CHANNELS_ON_TRIAL), steps, padded(steps + outputs)
    turn, tried = np.zeros((2, 1), np.int64)
    return LagTrial(turn, tried, np.zeros(shape), np.zeros(outputs))


def new_lag_space(trial: LagTrial, samples: int) -> LagSpace:
    _, steps, width = trial.sums.shape
    singles = aligned_zeros((samples, width)), aligned_zeros((steps, width))
    return LagSpace(*singles, np.zeros((steps, steps)), np.zeros(width))


@kernel
def try_out(
    trial: LagTrial,
    space: LagSpace,
    lags: Lags,
    batch: Batch,
    past: Singles,
    inputs: Normalisation,
    outputs: Normalisation,
) -> None:
    """Add a batch to the trial. `past` holds the lags of all stored samples."""
    steps, stride = trial.sums.shape[1], lags.selection.stride
    for b in range(len(space.rows)):
        for k in range(len(trial.errors)):
            space.rows[b, steps + k] = batch.errors[b, k]
            trial.errors[k] += batch.errors[b, k] ** 2
    for turn in range(len(trial.sums)):
        channel = (trial.turn[0] + turn) % stride
        gain = _gain(lags, channel, inputs, outputs)
        for b in range(len(space.rows)):
            for step in range(steps):
                change = past[batch.places[b], step * stride + channel] * gain
                space.rows[b, step] = min(max(change, -2 * CLIP), 2 * CLIP)
        multiply(space.rows.T, space.rows, space.products)
        for step in range(steps):
            add_scaled(trial.sums[turn, step], 1.0, space.products[step])
    trial.tried[0] += len(space.rows)


@kernel
def _gain(lags: Lags, channel: int, inputs: Normalisation, outputs: Normalisation) -> float:
    action = channel - len(outputs.gain)
    return float(outputs.gain[channel] if action < 0 else inputs.gain[lags.first_motor + action])


@kernel
def rank(lags: Lags, linear: LinearFilter, noise: Floats, time: int, tuning: Tuning) -> None:
    """Update each lag's utility: the error that its removal would add to the linear filter's."""
    total, recalled = _total(noise), min(time, 1 / tuning.filter_forgetting)
    for place in range(len(lags.utility)):
        j, added = lags.selection.direct + place, 0.0
        for k in range(len(noise)):
            added += linear.weights[k, j] ** 2 / math.sqrt(noise[k])
        precision = max(1 / linear.covariance[j, j] - 1 / tuning.filter_prior, 0.0)
        utility = added * precision / (recalled * total)
        lags.utility[place] += tuning.lag_utility_rate * (utility - lags.utility[place])


@kernel
def _total(noise: Floats) -> float:
    """An output's share of its error counts by that error's size, as a feature's does."""
    total = 0.0
    for k in range(len(noise)):
        total += math.sqrt(noise[k])
    return total


@kernel
def best(
    trial: LagTrial,
    space: LagSpace,
    lags: Lags,
    noise: Floats,
    inputs: Normalisation,
    outputs: Normalisation,
    tuning: Tuning,
) -> Candidate:
    """This uses up the trial's sums: call `clear` next."""
    steps, total, winner = trial.sums.shape[1], _total(noise), Candidate(0.0, 0, 0, 0, 0.0)
    for turn in range(len(trial.sums)):
        channel, sums = (trial.turn[0] + turn) % lags.selection.stride, trial.sums[turn]
        for i in range(steps):
            for j in range(steps):
                space.energies[i, j] = sums[i, j]
        for j in range(lags.present, len(lags.channel)):
            if lags.channel[j] == channel:
                _take_out(sums, space, lags.newer[j], lags.older[j], tuning)
        gap, worth = _gap(lags, channel) if channel >= len(noise) else ((0, 0), 0.0)
        for newer in range(steps):
            for older in range(newer + 1, steps + 1):
                whole, novel = _energy(space, sums, newer, older, tuning)
                score = worth if (newer, older) == gap else 0.0
                for k in range(len(noise)):
                    share = space.line[steps + k] ** 2 / (novel * trial.errors[k] + 1e-30)
                    score += share * math.sqrt(noise[k]) / total
                if score > winner.score:
                    deviation = math.sqrt(whole / trial.tried[0])
                    gain = _gain(lags, channel, inputs, outputs)
                    if deviation > 0 and gain > 0:
                        winner = Candidate(score, channel, newer, older, deviation / gain)
    return winner


@kernel
def _gap(lags: Lags, channel: int) -> tuple[tuple[int, int], float]:
    """A span of steps that cuts a useful lag off from the present, and that lag's utility.

    A delayed action is the present one less all its changes since. One step's error hardly shows
    a missing span, but a rollout's does. So the span inherits the worth of the lag behind it.
    """
    direct, reached = lags.selection.direct, 1  # a bit for each step whose value can be told
    for _ in range(FIRST_LAGS):  # the lags are in no order
        for j in range(lags.present, len(lags.channel)):
            ends = 1 << lags.newer[j] | 1 << lags.older[j]
            if lags.channel[j] == channel and reached & ends:
                reached |= ends
    newer, older, worth = 0, 0, LAG_MATTERS
    for j in range(direct, len(lags.channel)):
        cut_off = lags.channel[j] == channel and not reached >> lags.newer[j] & 1
        if cut_off and lags.utility[j - direct] > worth:
            older, worth = lags.newer[j], lags.utility[j - direct]
    for step in range(older):
        newer = step if reached >> step & 1 else newer
    return (newer, older), worth


@kernel
def _energy(
    space: LagSpace, sums: Floats, newer: int, older: int, tuning: Tuning
) -> tuple[float, float]:
    """A span's sum of squares, and that of its novelty. Leaves its other sums in `space.line`."""
    whole = novel = 0.0
    for column in range(len(space.line)):
        space.line[column] = 0.0
    for i in range(newer, older):
        add_scaled(space.line, 1.0, sums[i])
        for j in range(newer, older):
            whole += space.energies[i, j]
    for i in range(newer, older):
        novel += space.line[i]
    return whole, max(novel, 0.0) + tuning.lag_ridge * whole + 1e-20


@kernel
def _take_out(sums: Floats, space: LagSpace, newer: int, older: int, tuning: Tuning) -> None:
    """Regress a span out of the changes."""
    _, energy = _energy(space, sums, newer, older, tuning)
    for i in range(len(sums)):
        add_scaled(sums[i], -space.line[i] / energy, space.line)


@kernel
def place_for(
    candidate: Candidate, trial: LagTrial, lags: Lags, stored: int, time: int, tuning: Tuning
) -> int:
    """The place that the candidate has earned, or -1.

    Luck explains about one sample's worth of error, both among the trial's samples and among the
    `stored` ones from which those were drawn. A needless lag costs accuracy, so the bar is high.
    """
    luck = 1 / trial.tried[0] + (1 / stored if stored else 0.0)
    if candidate.score < luck * (1 + tuning.lag_evidence / math.sqrt(len(trial.errors))):
        return -1
    loser, least = -1, candidate.score - luck
    for place in range(len(lags.utility)):
        if lags.selection.terms[place] == 0:
            return place
        if time - lags.born_at[place] > tuning.lag_maturity and lags.utility[place] < least:
            loser, least = place, lags.utility[place]
    return loser


@kernel
def install(candidate: Candidate, place: int, lags: Lags, inputs: Normalisation, time: int) -> None:
    """Select the candidate, and give it a scale."""
    selection, seen, j = lags.selection, inputs.seen, lags.selection.direct + place
    selection.first[place] = candidate.newer * selection.stride + candidate.channel
    selection.terms[place] = candidate.older - candidate.newer
    lags.channel[j] = candidate.channel
    lags.newer[j], lags.older[j] = candidate.newer, candidate.older
    lags.born_at[place], lags.utility[place] = time, candidate.score
    deviation = candidate.deviation
    seen.centre[j], seen.variance[j], seen.gain[j] = 0.0, deviation**2, 1 / deviation
    seen.low[j], seen.high[j], seen.age[j] = -3 * deviation, 3 * deviation, time
    inputs.centre[j], inputs.gain[j] = 0.0, inputs.emphasis[j] / deviation


@kernel
def clear(trial: LagTrial, channels: int) -> None:
    """Start the trial of the next channels."""
    trial.turn[0], trial.tried[0] = (trial.turn[0] + len(trial.sums)) % channels, 0
    for k in range(len(trial.errors)):
        trial.errors[k] = 0.0
    for sums in trial.sums:
        for i in range(sums.shape[0]):
            for j in range(sums.shape[1]):
                sums[i, j] = 0.0
