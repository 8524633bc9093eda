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


class Counters(NamedTuple):
    samples: Ints
    observed: Ints
    episodes: Ints
    paused_glitches: Ints  # those that the learner did not see
    rescalings: Ints  # the learner's, when the errors were last forgotten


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


@sample_kernel
def before_update(handle: Handle[Core], rows: Floats, routes: Ints, x: Floats, y: Floats) -> bool:
    """Take samples into their sources' episodes, and fill the learner's inputs and targets.

    Afterwards `routes` says which samples did start an episode. Returns `is_parked`.
    """
    layout, table, counters = handle.state.layout, handle.state.table, handle.state.counters
    size = state_size(layout)
    for i in range(len(rows)):
        slot, step, next_state = routes[2 * i], rows[i, :-size], rows[i, -size:]
        routes[2 * i + 1] = trails.enter(layout, table, slot, routes[2 * i + 1], step)
        counters.episodes[0] += routes[2 * i + 1]
        encode(layout, table.trails[slot][trails.window(table, 0)], x[i])
        change(layout, step, next_state, y[i])
        if has_physics(layout):
            sample.subtract_guess(layout, handle.state.physics, step, x[i], y[i])
        trails.leave(table, slot, next_state)
    return is_parked(handle.state.statistics)


@sample_kernel
def foresee(
    handle: Handle[Core], rows: Floats, x: Floats, changes: Floats, predicted: Floats
) -> None:
    """The part of `after_update` that fills `predicted`, for one sample."""
    _predict(handle.state, rows[0], x, changes[0], predicted[0])


@inlined
def _predict(s: Core, row: Floats, x: Floats, learned: Floats, predicted: Floats) -> None:
    if has_physics(s.layout):
        sample.predict(s.layout, s.backtests.coverage, s.physics, x, learned)
    advance(s.layout, row, s.physics.change[0] if has_physics(s.layout) else learned, predicted)


@sample_kernel
def after_update(
    handle: Handle[Core],
    rows: Floats,
    routes: Ints,
    x: Floats,
    y: Floats,
    changes: Floats,
    glitch: Flags,
    learning: bool,
    last_read: Floats,
    predicted: Floats,
) -> None:
    """Fill `predicted` from the learner's `changes`, measure its errors, and step the backtests.

    `last_read` is the sample's state, with each missing value's last reading in its place.
    """
    s, row, slot, starts = handle.state, rows[0], routes[0], routes[1] != 0
    layout, counters, size = s.layout, s.counters, state_size(s.layout)
    moved, missed, travel = s.spare[0], s.spare[1], s.table.travel[slot]
    _predict(s, row, x, changes[0], predicted[0])
    if starts:
        travel[:] = 0.0
    if not glitch[0]:
        gap(layout, last_read, row[-size:], moved)
        gap(layout, predicted[0], row[-size:], missed)
        measure(s.statistics, moved, missed, travel, learning)
        if counters.observed[0] % excitation.EVERY == 0:
            excitation.observe(s.moments, x[0], excitation.RATE)
        informed, learned = trails.had_whole_past(s.table, slot), counters.samples[0]
        backtests.note(s.backtests, x[0], y[0], changes[0], informed, learned, learning)
        if learning and has_physics(layout):
            residual.judge(s.backtests.coverage, y[0], changes[0], s.physics.distance[0])
            sample.show_health(layout, s.physics, x[0], y[0], changes[0])
    else:
        trails.drop_past(s.table, slot)  # or the wild value would go on as a lag
        counters.paused_glitches[0] += not learning
    counters.observed[0] += 1
    counters.samples[0] += learning
    if backtests.is_due(s.backtests.schedule, slot, starts, glitch[0]):
        backtests.follow(layout, s.backtests, row, x[0], counters.observed[0], learning)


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
