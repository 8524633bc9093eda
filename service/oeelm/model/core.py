"""The compiled calls that a model makes before and after each call of its learner."""

from typing import NamedTuple

from oeelm.kernels.compiled import Flags, Floats, Ints, entry_kernel, sample_kernel
from oeelm.kernels.handle import Handle
from oeelm.kernels.matrices import fetch
from oeelm.model import sources
from oeelm.model.encoding import Layout, advance, change, copy, encode, gap, shift, state_size
from oeelm.model.statistics import Statistics, is_moving, measure

_AHEAD = 4  # paths: the steps of a long rollout lie far apart in memory


class Counters(NamedTuple):
    samples: Ints
    observed: Ints
    episodes: Ints
    paused_glitches: Ints  # those that the learner did not see


class Core(NamedTuple):
    """The arrays of a model, apart from its learner's."""

    layout: Layout
    table: sources.Table
    statistics: Statistics
    counters: Counters
    spare: Floats  # (2, S) of working space


@sample_kernel
def before_update(handle: Handle[Core], rows: Floats, routes: Ints, x: Floats, y: Floats) -> None:
    """Take samples into their sources' episodes, and fill the learner's inputs and targets.

    Afterwards `routes` says which samples did start an episode.
    """
    layout, table, _, counters, _ = handle.state
    size = state_size(layout)
    for i in range(len(rows)):
        slot, step, next_state = routes[2 * i], rows[i, :-size], rows[i, -size:]
        routes[2 * i + 1] = sources.enter(layout, table, slot, routes[2 * i + 1], step)
        counters.episodes[0] += routes[2 * i + 1]
        encode(layout, table.windows[slot], x[i])
        change(layout, step, next_state, y[i])
        sources.leave(table, slot, next_state)


@sample_kernel
def after_update(
    handle: Handle[Core],
    rows: Floats,
    routes: Ints,
    changes: Floats,
    glitch: Flags,
    learning: bool,
    predicted: Floats,
) -> None:
    """Fill `predicted` from the learner's `changes`, and measure its errors."""
    layout, table, statistics, counters, spare = handle.state
    size = state_size(layout)
    moved, missed = spare[0], spare[1]
    for i in range(len(rows)):
        state, next_state, travel = rows[i, :size], rows[i, -size:], table.travel[routes[2 * i]]
        advance(layout, state, changes[i], predicted[i])
        if routes[2 * i + 1]:
            travel[:] = 0.0
        if not glitch[i]:
            gap(layout, state, next_state, moved)
            gap(layout, predicted[i], next_state, missed)
            measure(statistics, moved, missed, travel, learning)
        elif not learning:
            counters.paused_glitches[0] += 1
    counters.observed[0] += len(rows)
    if learning:
        counters.samples[0] += len(rows)


@entry_kernel
def recall(handle: Handle[Core], asked_for: int, windows: Floats, depth: Ints) -> tuple[int, int]:
    """Fill each window's past from the source whose latest next state is its present.

    Stops at the first row that has none, and returns it with `sources.find`'s answer.
    """
    layout, table, _, _, _ = handle.state
    size, slot = state_size(layout), 0
    for i in range(len(windows)):
        if i == 0 or not sources.same(windows[i, -1, :size], windows[i - 1, -1, :size]):
            slot = sources.find(layout, table, asked_for, windows[i, -1])
        if slot < 0:
            return i, slot
        for step in range(windows.shape[1] - 1):
            copy(table.windows[slot, step], windows[i, step])
        depth[i] = table.depth[slot]
    return len(windows), slot


@entry_kernel
def encode_all(handle: Handle[Core], windows: Floats, x: Floats) -> None:
    layout = handle.state.layout
    for i in range(len(windows)):
        encode(layout, windows[i], x[i])


@entry_kernel
def advance_all(handle: Handle[Core], windows: Floats, changes: Floats, states: Floats) -> None:
    layout = handle.state.layout
    for i in range(len(windows)):
        advance(layout, windows[i, -1], changes[i], states[i])


@entry_kernel
def roll_on(
    handle: Handle[Core],
    step: int,
    changes: Floats,
    plans: Floats,
    floor: Floats,
    ceiling: Floats,
    windows: Floats,
    x: Floats,
    paths: Floats,
) -> None:
    """Write one step of `paths`, and move `windows` and `x` on to the next.

    `plans` (rows, H, A) and the fence (rows, S) have one row for each path, or one for all.
    """
    layout = handle.state.layout
    size = state_size(layout)
    for i in range(len(windows)):
        window, state = windows[i], paths[i, step]
        fetch(paths[min(i + _AHEAD, len(paths) - 1), step : step + 1])
        fetch(plans[min(i + _AHEAD, len(plans) - 1), step + 1 : step + 2])
        advance(layout, window[-1], changes[i], state)
        if step > 0:
            low, high = floor[min(i, len(floor) - 1)], ceiling[min(i, len(ceiling) - 1)]
            for c in range(size):
                state[c] = min(max(state[c], low[c]), high[c])
        if step + 1 < paths.shape[1]:
            shift(window)
            copy(state, window[-1])
            copy(plans[min(i, len(plans) - 1), step + 1], window[-1, size:])
            encode(layout, window, x[i])


@entry_kernel
def moving(handle: Handle[Core]) -> bool:
    return is_moving(handle.state.statistics)
