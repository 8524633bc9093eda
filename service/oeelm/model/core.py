"""The compiled calls that a model makes before and after each call of its learner."""

from typing import NamedTuple

import numpy as np

from oeelm.kernels.compiled import Flags, Floats, Ints, entry_kernel, inlined, sample_kernel
from oeelm.kernels.handle import Handle
from oeelm.model import backtests, excitation, trails
from oeelm.model.backtests import Backtests
from oeelm.model.encoding import Layout, advance, change, encode, gap, state_size
from oeelm.model.physics import residual, sample
from oeelm.model.physics.residual import has_physics
from oeelm.model.statistics import Statistics, is_moving, is_parked, measure
from oeelm_client.core.encoding import Encoding


class Counters(NamedTuple):
    samples: Ints
    observed: Ints
    episodes: Ints
    paused_glitches: Ints  # those that the learner did not see
    rescalings: Ints  # the learner's, when the errors were last forgotten


class Sample(NamedTuple):
    """The one on its way through the learner, which takes its arrays as batches of one row."""

    row: Floats  # state, action and next state
    route: Ints  # as `Sources.route` gives it
    x: Floats  # the learner's inputs
    y: Floats  # and targets
    changes: Floats  # that it predicted
    glitch: Flags
    predicted: Floats  # the next state


class Core(NamedTuple):
    """The arrays of a model, apart from its learner's."""

    layout: Layout
    table: trails.Table
    statistics: Statistics
    counters: Counters
    backtests: Backtests
    moments: excitation.Moments
    spare: Floats  # (2, S) of working space
    physics: sample.Sample
    sample: Sample


def new_sample(encoding: Encoding) -> Sample:
    row, route = np.empty(encoding.channels.sample_size), np.empty(2, np.int64)
    x, (y, changes) = np.empty((1, encoding.inputs)), np.empty((2, 1, encoding.outputs))
    return Sample(row, route, x, y, changes, np.empty(1, np.bool_), np.empty(encoding.states))


@sample_kernel
def before_update(handle: Handle[Core]) -> bool:
    """Take the sample into its source's episode, and fill the learner's inputs and targets.

    Afterwards its route says whether it did start an episode. Returns `is_parked`.
    """
    s, one = handle.state, handle.state.sample
    layout, table, size = s.layout, s.table, state_size(s.layout)
    slot, step, next_state = one.route[0], one.row[:-size], one.row[-size:]
    one.route[1] = trails.enter(layout, table, slot, one.route[1], step)
    s.counters.episodes[0] += one.route[1]
    encode(layout, table.trails[slot][trails.window(table, 0)], one.x[0])
    change(layout, step, next_state, one.y[0])
    if has_physics(layout):
        sample.subtract_guess(layout, s.physics, step, one.x[0], one.y[0])
    trails.leave(table, slot, next_state)
    return is_parked(s.statistics)


@sample_kernel
def foresee(handle: Handle[Core]) -> None:
    """The part of `after_update` that fills `predicted`."""
    _predict(handle.state)


@inlined
def _predict(s: Core) -> None:
    one, changes = s.sample, s.sample.changes[0]
    if has_physics(s.layout):
        sample.predict(s.layout, s.backtests.coverage, s.physics, one.x, changes)
        changes = s.physics.change[0]
    advance(s.layout, one.row, changes, one.predicted)


@sample_kernel
def after_update(handle: Handle[Core], learning: bool, last_read: Floats) -> None:
    """Fill `predicted` from the learner's `changes`, measure its errors, and step the backtests.

    `last_read` is the sample's state, with each missing value's last reading in its place.
    """
    s, one = handle.state, handle.state.sample
    row, slot, starts, glitch = one.row, one.route[0], one.route[1] != 0, one.glitch[0]
    x, y, changes = one.x[0], one.y[0], one.changes[0]
    layout, counters, size = s.layout, s.counters, state_size(s.layout)
    moved, missed, travel = s.spare[0], s.spare[1], s.table.travel[slot]
    _predict(s)
    if starts:
        travel[:] = 0.0
    if not glitch:
        gap(layout, last_read, row[-size:], moved)
        gap(layout, one.predicted, row[-size:], missed)
        measure(s.statistics, moved, missed, travel, learning)
        if counters.observed[0] % excitation.EVERY == 0:
            excitation.observe(s.moments, x, excitation.RATE)
        informed, learned = trails.had_whole_past(s.table, slot), counters.samples[0]
        backtests.note(s.backtests, x, y, changes, informed, learned, learning)
        if learning and has_physics(layout):
            residual.judge(s.backtests.coverage, y, changes, s.physics.distance[0])
            sample.show_health(layout, s.physics, x, y, changes)
    else:
        trails.drop_past(s.table, slot)  # or the wild value would go on as a lag
        counters.paused_glitches[0] += not learning
    counters.observed[0] += 1
    counters.samples[0] += learning
    if backtests.is_due(s.backtests.schedule, slot, starts, glitch):
        backtests.follow(layout, s.backtests, row, x, counters.observed[0], learning)


@entry_kernel
def starts_episode(handle: Handle[Core], slot: int, first: int, state: Floats) -> bool:
    """What `before_update` would decide."""
    return trails.starts_episode(handle.state.layout, handle.state.table, slot, first, state)


@entry_kernel
def encode_all(handle: Handle[Layout], windows: Floats) -> Floats:
    layout = handle.state
    x = np.empty((len(windows), layout.present + (windows.shape[1] - 1) * layout.lag_size))
    for i in range(len(windows)):
        encode(layout, windows[i], x[i])
    return x


@entry_kernel
def advance_all(handle: Handle[Layout], windows: Floats, changes: Floats) -> Floats:
    layout = handle.state
    states = np.empty((len(windows), state_size(layout)))
    for i in range(len(windows)):
        advance(layout, windows[i, -1], changes[i], states[i])
    return states


@entry_kernel
def moving(handle: Handle[Core]) -> bool:
    return is_moving(handle.state.statistics)
