"""Each source's latest steps, its *trail*, and the search for a query's state among them.

A query need not come from a source's very latest state. The robot may have sent a few more samples
while its planner thought, and the state may have been through single precision or through text.
"""

from typing import NamedTuple

import numpy as np

from oeelm.kernels.compiled import Floats, Ints, entry_kernel, inlined, kernel
from oeelm.kernels.handle import Handle
from oeelm.model.encoding import Layout, add, copy, gap, same_state, shift, state_size
from oeelm_client.core.sources import AMBIGUOUS, UNKNOWN

RECENT = 16  # samples by which a query's state may be behind its source's latest

# Whether a sample starts an episode, as the kernels take it.
CONTINUES, STARTS, UNSAID = 0, 1, 2
# How a slot stands.
FREE, ENDED, RUNNING = 0, 1, 2

_SINGLE = 1e-6  # of a value: what a few operations in single precision may change
_NUDGE = 1e-5  # of a state's size, up to 1: so that a finite difference keeps its past
_DECIMALS = 3, 10  # a value with so many may be a rounded one; one with fewer counts as the first


class Table(NamedTuple):
    """One row for each slot."""

    standing: Ints
    depth: Ints  # how many of the trail's past steps are real, and not padding
    # (slots, steps, S + A). Between samples, the last step holds the latest next state.
    trails: Floats
    travel: Floats  # (slots, S): a fading sum of the changes of state, for the statistics


def length(history: int) -> int:
    """The steps in a trail."""
    return history + 1 + RECENT * (history > 0)


@inlined
def window(table: Table, back: int) -> slice:
    """The steps of a trail that were its window so many samples ago."""
    steps = table.trails.shape[1]
    return slice(RECENT * (steps > 1) - back, steps - back)


@inlined
def had_whole_past(table: Table, slot: int) -> bool:
    """Whether the window of a source's latest sample was free of padding."""
    return bool(table.trails.shape[1] == 1 or table.depth[slot] + RECENT >= table.trails.shape[1])


@inlined
def starts_episode(layout: Layout, table: Table, slot: int, first: int, state: Floats) -> bool:
    if table.standing[slot] != RUNNING or first == STARTS:
        return True
    return first == UNSAID and not same_state(layout, table.trails[slot, -1], state)


@inlined
def enter(layout: Layout, table: Table, slot: int, first: int, step: Floats) -> bool:
    """Make `step` the present of a source's trail. Returns whether it starts an episode."""
    trail, starts = table.trails[slot], starts_episode(layout, table, slot, first, step)
    copy(step, trail[-1])
    if starts or table.depth[slot] == 0:  # after a glitch, the padding still has its action
        table.standing[slot] = RUNNING
        drop_past(table, slot)
    return starts


@kernel
def drop_past(table: Table, slot: int) -> None:
    """Make all of a source's past steps padding, which repeats its present."""
    trail, table.depth[slot] = table.trails[slot], 0
    for past in range(len(trail) - 1):
        copy(trail[-1], trail[past])


@inlined
def leave(table: Table, slot: int, next_state: Floats) -> None:
    """Move a source's trail on to `next_state`."""
    trail = table.trails[slot]
    shift(trail)
    copy(next_state, trail[-1])
    table.depth[slot] = min(table.depth[slot] + 1, len(trail) - 1)


@entry_kernel
def recall(
    layout_handle: Handle[Layout],
    table_handle: Handle[Table],
    used: int,
    asked_for: int,
    windows: Floats,
) -> Ints:
    """See `Histories.recall`. Only the first `used` slots are searched."""
    layout, table = layout_handle.state, table_handle.state
    size, slot, back = state_size(layout), UNKNOWN, 0
    depth, slack, apart = np.empty(len(windows), np.int64), np.empty(size), np.empty(size)
    for i in range(len(windows)):
        state = windows[i, -1, :size]
        if i == 0 or not _same(state, windows[i - 1, -1, :size]):
            slot, back = _find(layout, table, used, asked_for, state, slack, apart)
        depth[i] = slot if slot < 0 else min(table.depth[slot] - back, windows.shape[1] - 1)
        if slot >= 0:
            _fill(layout, table.trails[slot][window(table, back)], depth[i], windows[i], apart)
    return depth


@kernel
def _fill(layout: Layout, found: Floats, depth: int, asked: Floats, apart: Floats) -> None:
    """Give the `asked` window the past of the one `found`, and the values that it lacks."""
    for c in range(len(apart)):
        if np.isnan(asked[-1, c]):
            asked[-1, c] = found[-1, c]
    gap(layout, found[-1], asked[-1], apart)
    for step in range(len(asked) - 1):
        copy(found[step] if depth else asked[-1], asked[step])
        # The past moves with the rounding, which would otherwise look like a jerk of the robot.
        for c in layout.plain[: len(layout.plain) * (depth > 0)]:
            asked[step, c] = add(asked[step, c], apart[c])


@kernel
def _find(
    layout: Layout,
    table: Table,
    used: int,
    asked_for: int,
    state: Floats,
    slack: Floats,
    apart: Floats,
) -> tuple[int, int]:
    """The slot that was lately at `state`, or `UNKNOWN` or `AMBIGUOUS`; and how long ago.

    An exact match goes first, then the source asked for, then the later, then a running episode.
    """
    _set_slack(state, slack)
    found, found_back, best, tied = UNKNOWN, 0, (False, False, -RECENT - 1, FREE), False
    for slot in range(used):
        for back in range(
            0 if table.standing[slot] == FREE else min(table.depth[slot], RECENT) + 1
        ):
            other = table.trails[slot, -1 - back]
            if not _is_near(layout, other, state, slack, apart):
                continue
            rank = same_state(layout, other, state), slot == asked_for, -back, table.standing[slot]
            if rank > best:
                found, found_back, best, tied = slot, back, rank, False
            elif rank == best:
                steps = window(table, back)
                tied |= not _same_past(table.trails[slot][steps], table.trails[found][steps], state)
    return AMBIGUOUS if tied else found, found_back


@kernel
def _set_slack(state: Floats, slack: Floats) -> None:
    """By how much each value may have been rounded. A state of zeros is meant as it is."""
    size = 0.0
    for value in state:
        size = min(abs(value), 1.0) if abs(value) > size else size
    for c, value in enumerate(state):
        slack[c] = _SINGLE * abs(value) + _NUDGE * size
        for decimals in range(_DECIMALS[0], _DECIMALS[1] * (size > 0)):
            digits = value * 10.0**decimals
            if abs(digits - np.rint(digits)) < 1e-7:
                slack[c] += 0.5 / 10.0**decimals
                break


@inlined
def _is_near(layout: Layout, other: Floats, state: Floats, slack: Floats, apart: Floats) -> bool:
    """A missing value is near to any."""
    for c in layout.plain:
        if abs(state[c] - other[c]) > slack[c]:
            return False
    gap(layout, other, state, apart)
    far = False
    for c in range(len(slack)):
        far |= abs(apart[c]) > slack[c]
    return not far or same_state(layout, other, state)


@inlined
def _same(a: Floats, b: Floats) -> bool:
    differences = 0
    for i in range(len(a)):
        differences += a[i] != b[i]
    return differences == 0


@inlined
def _same_past(a: Floats, b: Floats, state: Floats) -> bool:
    """Whether two windows agree in all that they would add to a query's `state`."""
    equal = True
    for step in range(len(a) - 1):
        equal &= _same(a[step], b[step])
    for c in range(len(state)):
        equal &= a[-1, c] == b[-1, c] or not np.isnan(state[c])
    return equal
