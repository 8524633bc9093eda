"""Backtests: the rollouts that a model makes as it learns, to find out how far ahead it can see.

A backtest starts from a sample's state, with a copy of the networks: later weights would have seen
the answer. It takes one step with each of that source's actions as it arrives, so that its cost is
spread evenly, and the outcome is at hand at once. With `history="auto"` two run side by side, one
with the past and one without. `Foresight` owns these arrays.
"""

from typing import NamedTuple

from oeelm.kernels.compiled import Floats, Ints, inlined, kernel, sample_kernel
from oeelm.kernels.handle import Handle
from oeelm.learners.packed import STEADY, Packed
from oeelm.model import coverage, excitation, horizons, rollout, surprise
from oeelm.model.coverage import Coverage
from oeelm.model.encoding import Layout, change, copy, state_size
from oeelm.model.horizons import BLEND, HOLD, STEPS, Record
from oeelm.model.surprise import Surprise

EVERY = 31  # samples between chances to start one: prime, so as to meet every phase of a cycle
IDLE, READY = -1, -2  # in place of a source's slot. One that is ready starts at the next sample
MOST_PATIENCE = 2**20
STALE = 32  # times the patience, in samples: an older outcome says nothing of the present


class Backtest(NamedTuple):
    network: Packed
    record: Record
    block: rollout.Block  # of one path
    distance: Floats  # one number: the sum of its steps' distances from the data
    squares: Floats  # (4, outputs): the errors of a step


class Schedule(NamedTuple):
    """One number each."""

    slot: Ints  # of the source that is followed
    step: Ints  # how many have been taken
    waited: Ints  # samples of other sources since the last one
    patience: Ints  # so many of those end it. It adapts to how the sources take turns
    moving: Ints  # whether the robot did at the last chance to start


class Backtests(NamedTuple):
    with_past: Backtest
    without_past: Backtest
    both: bool  # whether the second is one of its own
    schedule: Schedule
    surprise_then: Floats  # at the start
    surprise: Surprise
    moments: excitation.Moments  # of the inputs, over a long time
    coverage: Coverage
    factor: Floats  # working space for fitting that


@sample_kernel
def fit_coverage(handle: Handle[Backtests], low: Floats, high: Floats) -> None:
    coverage.fit(handle.state.coverage, handle.state.moments, low, high, handle.state.factor)


@inlined
def note(
    s: Backtests,
    x: Floats,
    y: Floats,
    predicted: Floats,
    informed: bool,
    learned: int,
    learning: bool,
) -> None:
    """Add a sample that is no glitch to what a rollout's `std` rests on.

    Early in an episode the model is not `informed` of commands that are still on their way, so its
    errors there tell of no change. They count only where no episode gets far beyond its start.
    """
    record = s.with_past.record
    telling = len(y) if informed or not record.learned[STEPS - 1, 0] else 0
    surprise.note(s.surprise, record, y[:telling], predicted, learned, learning)
    if learning and s.schedule.moving[0] and learned % excitation.EVERY == 0:
        excitation.observe(s.moments, x, coverage.RATE)


@inlined
def is_due(schedule: Schedule, slot: int, starts: bool, glitch: bool) -> bool:
    """Whether a sample is the next step of the running backtests. It may end them instead."""
    if schedule.slot[0] == READY:
        schedule.slot[0], starts = slot, False
    if schedule.slot[0] == slot and (starts or glitch):
        schedule.slot[0] = IDLE
    elif schedule.slot[0] not in (slot, IDLE):
        schedule.waited[0] += 1
        if schedule.waited[0] >= schedule.patience[0]:
            schedule.slot[0] = IDLE
            schedule.patience[0] = min(2 * schedule.patience[0], MOST_PATIENCE)
    return bool(schedule.slot[0] == slot)


@kernel
def follow(
    layout: Layout, s: Backtests, row: Floats, x: Floats, observed: int, learning: bool
) -> None:
    """Take a step with the sample `row`, whose input is `x`."""
    schedule = s.schedule
    _step(layout, s, s.with_past, row, x, learning)
    if s.both:
        _step(layout, s, s.without_past, row, x, learning)
    test, stale = s.with_past, STALE * schedule.patience[0]
    horizons.watch(test.record, schedule.step[0], test.squares, observed, stale)
    schedule.step[0], schedule.waited[0] = schedule.step[0] + 1, 0
    if schedule.step[0] == STEPS:
        schedule.slot[0] = IDLE
        schedule.patience[0] = max(schedule.patience[0] * 15 // 16, EVERY)


@kernel
def _step(
    layout: Layout, s: Backtests, test: Backtest, row: Floats, x: Floats, learning: bool
) -> None:
    size, step, block, record = state_size(layout), s.schedule.step[0], test.block, test.record
    if step == 0:
        test.distance[0] = 0.0
        rollout.start(layout, test.network, block, 0, 1, row[:-size], x)
    else:
        copy(row[size:-size], block.actions[0])
        rollout.act(layout, block, 1, step)
    rollout.predict(layout, test.network, s.coverage, block, 1, step, True)
    test.distance[0] += block.distance[STEADY]
    rollout.blend(layout, block, 1, step, record.weights[step], True)
    for expert in range(BLEND + 1):
        state = block.blends[0] if expert == BLEND else block.origins[0]
        if expert < HOLD:
            state = block.states[expert]
        change(layout, state, row[-size:], test.squares[expert])
        for k in range(test.squares.shape[1]):
            test.squares[expert, k] = rollout.bounded(test.squares[expert, k]) ** 2
    if learning:
        distance = test.distance[0] / (step + 1)
        horizons.learn(record, step, test.squares, block.rolled[0], distance, s.surprise_then)
