"""The compiled calls that a model makes before and after each call of its learner."""

from typing import NamedTuple

import numpy as np

from oeelm.kernels.compiled import Flags, Floats, Ints, entry_kernel, sample_kernel
from oeelm.kernels.handle import Handle
from oeelm.model import excitation, sources, trials
from oeelm.model.encoding import Layout, advance, change, encode, gap, state_size
from oeelm.model.horizons import Record
from oeelm.model.statistics import Statistics, is_moving, measure


class Counters(NamedTuple):
    samples: Ints
    observed: Ints
    episodes: Ints
    paused_glitches: Ints  # those that the learner did not see
    rescalings: Ints  # the learner's, when the errors were last forgotten


class Core(NamedTuple):
    """The arrays of a model, apart from its learner's."""

    layout: Layout
    table: sources.Table
    statistics: Statistics
    counters: Counters
    trial: trials.Trial
    record: Record
    moments: excitation.Moments
    spare: Floats  # (2, S) of working space


@sample_kernel
def before_update(handle: Handle[Core], rows: Floats, routes: Ints, x: Floats, y: Floats) -> None:
    """Take samples into their sources' episodes, and fill the learner's inputs and targets.

    Afterwards `routes` says which samples did start an episode.
    """
    layout, table, counters = handle.state.layout, handle.state.table, handle.state.counters
    size = state_size(layout)
    for i in range(len(rows)):
        slot, step, next_state = routes[2 * i], rows[i, :-size], rows[i, -size:]
        routes[2 * i + 1] = sources.enter(layout, table, slot, routes[2 * i + 1], step)
        counters.episodes[0] += routes[2 * i + 1]
        encode(layout, table.windows[slot], x[i])
        change(layout, step, next_state, y[i])
        sources.leave(table, slot, next_state)


@sample_kernel
def foresee(handle: Handle[Core], rows: Floats, changes: Floats, predicted: Floats) -> None:
    """The part of `after_update` that fills `predicted`, for one sample."""
    advance(handle.state.layout, rows[0], changes[0], predicted[0])


@sample_kernel
def after_update(
    handle: Handle[Core],
    rows: Floats,
    routes: Ints,
    x: Floats,
    changes: Floats,
    glitch: Flags,
    learning: bool,
    predicted: Floats,
) -> None:
    """Fill `predicted` from the learner's `changes`, measure its errors, and step the trial."""
    s = handle.state
    layout, table, statistics, counters = s.layout, s.table, s.statistics, s.counters
    size = state_size(layout)
    moved, missed = s.spare[0], s.spare[1]
    for i in range(len(rows)):
        state, next_state, travel = rows[i, :size], rows[i, -size:], table.travel[routes[2 * i]]
        advance(layout, state, changes[i], predicted[i])
        if routes[2 * i + 1]:
            travel[:] = 0.0
        if not glitch[i]:
            gap(layout, state, next_state, moved)
            gap(layout, predicted[i], next_state, missed)
            measure(statistics, moved, missed, travel, learning)
            if (counters.observed[0] + i) % excitation.EVERY == 0:
                excitation.observe(s.moments, x[i])
        elif not learning:
            counters.paused_glitches[0] += 1
        if s.trial.slot[0] != trials.NONE:
            broken = glitch[i] or routes[2 * i + 1] != 0
            trials.follow(layout, s.trial, s.record, routes[2 * i], rows[i], broken, learning)
    counters.observed[0] += len(rows)
    if learning:
        counters.samples[0] += len(rows)


@entry_kernel
def starts_episode(handle: Handle[Core], slot: int, first: int, state: Floats) -> bool:
    """What `before_update` would decide."""
    return sources.starts_episode(handle.state.layout, handle.state.table, slot, first, state)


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
