"""Measures wear against the baseline: a copy of the network and of the inverse model.

The motors' gains are fitted to the latest few thousand samples, by Gauss-Newton steps on sums that
are kept in blocks. Their deviation has two parts. One is how much the estimate moves when a block
is left out (the jackknife). The other is a share of the error that the baseline still makes and a
fresher copy does not, since some of that error will have passed for a gain.

The inverse model gives a second estimate, which is taken where it is surer.
"""

import math
from typing import NamedTuple

import numpy as np

from oeelm.health.elimination import eliminate
from oeelm.health.gains import LEAST_GAIN, MOST_GAIN
from oeelm.health.probe import respond
from oeelm.health.regression import expect
from oeelm.health.residuals import FREEDOM, REFERENCE, miss
from oeelm.health.state import Robot, Watch
from oeelm.health.tuning import BLOCKS, RECENT, Tuning
from oeelm.health.usual import LEAST, WILD, bounded
from oeelm.kernels.compiled import Floats, Ints, inlined, kernel, sample_kernel
from oeelm.kernels.handle import Handle
from oeelm.kernels.simd import aligned_zeros
from oeelm.learners.packed import Packed

EVERY = 3  # samples between those that are fitted: neighbours say nearly the same
STEP = 0.1  # of the finite differences: in gain, or in an action's standard deviations
UNKNOWN = 1e3  # in place of a deviation
_BLOCK = 67  # samples that are fitted
SPAN = EVERY * _BLOCK * BLOCKS
_AGEING = 1e-6  # of an old estimate's deviation, a sample: wear goes on while nothing tells of it
_LEAST_BY_INVERSE = 0.4  # a smaller gain fits any action for which that model expects nothing
_LOOSE = 0.04  # the variance of a fit that is half trusted to say where to ask the network next

# A motor's sums. The first three are weighted by how much an output bears on the motor.
_BEARING, _OWN, _FRESHER = range(3)  # 1, and the baseline's and the reference's squared errors
_ACTION, _ACTION_SQUARED, _EXPECTED_SQUARED, _PRODUCT, _SUMS = range(3, 8)


class Wear(NamedTuple):
    weights: Floats  # of the baseline's inverse model,
    excitation: Floats  # and its `excitation`
    # A ring of blocks, and after them the one that is being filled.
    normal: Floats  # (BLOCKS + 1, motors, motors + 1): the normal equations of the gains
    sums: Floats  # (BLOCKS + 1, motors, _SUMS)
    filled: Ints  # samples in the last block
    blocks: Ints  # that were ever completed
    variance: Floats  # of each output's recent errors
    fresher: Floats  # the same for the reference
    applied: Floats  # the gains at which the network is asked
    gain: Floats  # the estimates,
    std: Floats  # and their deviations
    # The robot that the network is a copy of, relative to the first baseline; and what is best
    # known of the present one. Each has a row of gains and one of deviations.
    copied: Floats
    best: Floats
    outdated: Ints  # samples for which the baseline has lacked the robot's motion


def new_wear(watch: Watch) -> Wear:
    motors, outputs = watch.gains.effects.shape
    exact = np.stack((np.ones(motors), np.zeros(motors)))
    return Wear(
        weights=aligned_zeros(watch.inverse.weights.shape[1:], np.float64),
        excitation=np.ones(motors),
        normal=np.zeros((BLOCKS + 1, motors, motors + 1)),
        sums=np.zeros((BLOCKS + 1, motors, _SUMS)),
        filled=np.zeros(1, np.int64),
        blocks=np.zeros(1, np.int64),
        variance=np.zeros(outputs),
        fresher=np.zeros(outputs),
        applied=np.ones(motors),
        gain=np.ones(motors),
        std=np.full(motors, UNKNOWN),
        copied=exact,
        best=exact.copy(),
        outdated=np.zeros(1, np.int64),
    )


def start_over(wear: Wear) -> None:
    """Forget the samples so far, since the robot or the network is no longer the same."""
    wear.normal[:], wear.sums[:], wear.filled[0], wear.blocks[0] = 0.0, 0.0, 0, 0
    wear.std[:], wear.outdated[0] = UNKNOWN, 0


def carry_over(wear: Wear) -> None:
    """The baseline is now a copy of the present robot, which has the gains last known."""
    wear.copied[:], wear.applied[:] = wear.best, 1.0
    start_over(wear)


@sample_kernel
def add(
    robot: Handle[Robot], body: Handle[Watch], handle: Handle[Wear], network: Handle[Packed]
) -> bool:
    """Add the latest sample. Returns whether there are new estimates."""
    r, wear, probe, residuals = (
        robot.state,
        handle.state,
        robot.state.space.probe,
        body.state.residuals,
    )
    last, motors = (r.recent.total[0] - 1) % RECENT, len(wear.applied)
    trials, effects = r.space.motors[0], r.space.motors[1]
    normal, sums = wear.normal[BLOCKS], wear.sums[BLOCKS]
    for m in range(motors):
        trials[m] = wear.applied[m] - STEP
        action, expected = residuals.actions[m], expect(wear.weights[m], r.space.features)
        sums[m, _ACTION] += action
        sums[m, _ACTION_SQUARED] += action * action
        sums[m, _EXPECTED_SQUARED] += expected * expected
        sums[m, _PRODUCT] += action * expected
    respond(network.state, probe, r.recent.x[last], wear.applied, probe.motors, trials, probe.zeros)
    for k in range(len(wear.variance)):
        if not r.recent.known[last, k]:
            continue
        error = miss(r.recent.y[last, k], probe.predicted[0, k], True)
        fresher, precision = residuals.errors[REFERENCE, k], 1 / _follow(wear.variance, k, error)
        _follow(wear.fresher, k, fresher)
        weight, along = 1 / (FREEDOM * wear.variance[k] + error * error), error
        own, fresher = min(error**2 * precision, WILD), min(fresher**2 * precision, WILD)
        for m in range(motors):
            effects[m] = miss(probe.predicted[0, k], probe.predicted[1 + m, k], True) / STEP
            along += effects[m] * wear.applied[m]
        for m in range(motors):
            for other in range(motors):
                normal[m, other] += weight * effects[m] * effects[other]
            normal[m, motors] += weight * effects[m] * along
            bearing = effects[m] ** 2 * precision
            sums[m, _BEARING] += bearing
            sums[m, _OWN] += bearing * own
            sums[m, _FRESHER] += bearing * fresher
    wear.filled[0] += 1
    if wear.filled[0] < _BLOCK:
        return False
    _close_block(wear, r.tuning)
    _estimate(wear, r.space.normal, r.space.motors, r.tuning)
    return True


@inlined
def _follow(variances: Floats, k: int, error: float) -> float:
    square, variance = error * error + LEAST, variances[k]
    if variance <= 2 * LEAST:
        variances[k] = square
    else:
        variances[k] += (min(square, WILD * variance) - variance) / _BLOCK
    return float(variances[k])


@kernel
def _close_block(wear: Wear, tuning: Tuning) -> None:
    for ring in (wear.normal, wear.sums):
        closed, last = ring[wear.blocks[0] % BLOCKS], ring[BLOCKS]
        for m in range(len(last)):
            for i in range(last.shape[1]):
                closed[m, i], last[m, i] = last[m, i], 0.0
    wear.filled[0] = 0
    wear.blocks[0] += 1
    lacking = 0.0
    for k in range(len(wear.variance)):
        lacking += math.log(
            (wear.variance[k] + LEAST) / (wear.fresher[k] + LEAST) / tuning.outdated
        )
    wear.outdated[0] = max(wear.outdated[0] + EVERY * _BLOCK * (1 if lacking > 0 else -1), 0)


@kernel
def _estimate(wear: Wear, system: Floats, fits: Floats, tuning: Tuning) -> None:
    motors, count = len(wear.gain), min(wear.blocks[0], BLOCKS)
    for left_out in range(BLOCKS + 1):  # the last is empty
        _solve(wear, left_out, system)
        for m in range(motors):
            fits[left_out, m] = bounded(system[m, motors], UNKNOWN)
    for m in range(motors):
        gain, loose, variance = fits[BLOCKS, m], abs(system[m, motors + 1 + m]) / FREEDOM, 0.0
        for block in range(count):
            variance += (fits[block, m] - gain) ** 2 * (count - 1) / count
        needless = _total(wear, m, _OWN) - _total(wear, m, _FRESHER)
        needless = max(needless, 0.0) / (_total(wear, m, _BEARING) + LEAST)
        variance = bounded(variance + loose * (1 + tuning.needless * needless * count * _BLOCK))
        applied = wear.applied[m] + _LOOSE / (_LOOSE + abs(variance)) * (gain - wear.applied[m])
        wear.applied[m] = min(max(applied, LEAST_GAIN), MOST_GAIN)
        if count < BLOCKS // 2:
            continue
        second, share = _by_inverse(wear, m, count * _BLOCK)
        if tuning.unexplained * share < variance and second > _LEAST_BY_INVERSE:
            gain, variance = second, tuning.unexplained * share
        if wear.excitation[m] < tuning.excited or not variance >= 0:
            variance = UNKNOWN**2
        wear.gain[m] = bounded(gain * wear.copied[0, m], UNKNOWN)
        wear.std[m] = min(math.sqrt(variance + wear.copied[1, m] ** 2), UNKNOWN)
        wear.best[1, m] += _AGEING * EVERY * _BLOCK
        if wear.std[m] < wear.best[1, m] + tuning.widest / 2:
            wear.best[0, m], wear.best[1, m] = wear.gain[m], wear.std[m]


@kernel
def _solve(wear: Wear, left_out: int, system: Floats) -> None:
    """The gains without one block, and the inverse. A weak prior holds one that nothing tells."""
    motors = len(system)
    for m in range(motors):
        for i in range(system.shape[1]):
            system[m, i] = i == motors + 1 + m
        for block in range(BLOCKS):
            for i in range(motors + 1 if block != left_out else 0):
                system[m, i] += wear.normal[block, m, i]
        prior = 1 + 1e-9 * system[m, m]
        system[m, m] += prior
        system[m, motors] += prior * wear.applied[m]
    eliminate(system, 0, motors)


@kernel
def _by_inverse(wear: Wear, m: int, samples: int) -> tuple[float, float]:
    """The gain that makes an action the expected one, and the share of its variance left."""
    action, actions = _total(wear, m, _ACTION), _total(wear, m, _ACTION_SQUARED)
    square, product = _total(wear, m, _EXPECTED_SQUARED), _total(wear, m, _PRODUCT)
    variance = actions - action**2 / samples
    if not (variance > LEAST and square > LEAST and product != 0):
        return 1.0, math.inf
    gain = square / product
    return gain, abs(actions - product / gain) / variance


@inlined
def _total(wear: Wear, m: int, which: int) -> float:
    total = 0.0
    for block in range(BLOCKS):
        total += wear.sums[block, m, which]
    return total
