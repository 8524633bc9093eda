"""Rollouts, compiled. Their twin, `oeelm_client.predictor.rollout`, describes the experts.

Each kernel takes a step for a whole block of paths, since a call costs about as much as one path.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from oeelm.kernels.compiled import Flags, Floats, Singles, inlined, kernel, sample_kernel
from oeelm.kernels.handle import Handle
from oeelm.kernels.threads import abandoned, share_rows
from oeelm.learners import packed
from oeelm.learners.packed import PLAIN, STEADY, Packed, Selection, Space
from oeelm.model import coverage
from oeelm.model.coverage import Coverage
from oeelm.model.encoding import Layout, add, advance, change, confine, copy, encode, shift
from oeelm.model.horizons import BLEND, HOLD
from oeelm.model.physics.interpreter import new_lanes
from oeelm.model.physics.residual import add_guess, guess, has_physics
from oeelm_client.core.limits import FARTHEST, FENCE_MARGIN, LARGEST
from oeelm_client.predictor.horizons import HALFWAY, Rolled

_BLOCK = 12  # paths that take all their steps together, so that their numbers stay in the cache


class Block(NamedTuple):
    """Working space for some paths. The plain expert's rows come first, then the steady one's."""

    latest: Floats  # (rows, 2 or 1, S + A): the last steps
    x: Floats  # their encoding
    # A lag is a sum of changes, and so the difference of two running totals.
    totals: Floats  # (rows, (history + 1) lag_size): a ring of steps, from the latest back
    changes: Floats
    states: Floats  # after those changes
    distance: Floats  # of each row's input from the data
    origins: Floats  # (paths, S)
    fences: Floats  # (paths, 2, S)
    actions: Floats  # (paths, A): for `act`
    blends: Floats  # (paths, S): of the experts' states
    rolled: Floats  # (paths, 2, outputs): their disagreement, and the blend's squared motion
    apart: Floats  # (4, outputs): from the plain expert's state to each expert's, and to the blend
    ends: NDArray[np.uint32]  # (lags in use, 2): the places of their totals at this step
    space: Space
    standardised: Singles
    lanes: Floats  # for the physics


def new_block(layout: Layout, network: Packed, paths: int, history: int, size: int) -> Block:
    rows, outputs, lags = 2 * paths, network.outputs.shape[1], min(history, 1) * layout.lag_size
    actions = layout.lag_size - outputs
    shapes = (
        (rows, min(history + 1, 2), size + actions),
        *((rows, n) for n in (layout.present + lags, (history + 1) * lags, outputs, size)),
        *((rows,), (paths, size), (paths, 2, size), (paths, actions), (paths, size)),
        *((paths, 2, outputs), (4, outputs)),
    )
    spaces = packed.new_space(network, rows), coverage.new_space(layout.present, rows)
    ends = np.zeros((network.inputs.shape[1] - layout.present, 2), np.uint32)
    return Block._make((*map(np.zeros, shapes), ends, *spaces, new_lanes(layout.physics)))


def roll_out(
    layout: Handle[Layout],
    network: Handle[Packed],
    data: Handle[Coverage],
    weights: Floats,
    windows: Floats,
    x: Floats,
    first: Floats,
    plans: Floats,
    with_std: bool,
) -> tuple[Floats, Rolled]:
    """The states after `plans`, (B, H, S), and `with_std` what their `std` is made from.

    `plans` are (B or 1, H, A). The windows hold their first actions, `x` is the windows' encoding,
    and `first` is what `predict` makes of it. `weights` are the experts', for one step or more.
    """
    (count, steps, width), (_, horizon, actions) = windows.shape, plans.shape
    size, described = width - actions, (count, horizon * with_std)
    paths = np.empty((count, horizon, size))
    rolled = Rolled._make((*np.zeros((2, *described, first.shape[1])), np.zeros(described)))

    def run(some: slice) -> None:
        block = Handle(
            new_block(layout.state, network.state, max(min(count, _BLOCK), 1), steps - 1, size)
        )
        starts = windows[some], x[some], first[some], plans[some] if len(plans) > 1 else plans
        outputs = paths[some], rolled.disagreement[some], rolled.motion[some], rolled.distance[some]
        _roll_out(layout, network, data, block, weights, *(*starts, *outputs), abandoned.get())

    share_rows(
        run, count, work=count * horizon * (network.state.ramps.size + network.state.weights.size)
    )
    return paths, rolled


@sample_kernel
def _roll_out(
    layout_handle: Handle[Layout],
    network_handle: Handle[Packed],
    data_handle: Handle[Coverage],
    block_handle: Handle[Block],
    weights: Floats,
    windows: Floats,
    x: Floats,
    first: Floats,
    plans: Floats,
    paths: Floats,
    disagreement: Floats,
    motion: Floats,
    distance: Floats,
    stop: Flags,
) -> None:
    layout, network, block = layout_handle.state, network_handle.state, block_handle.state
    with_std = distance.shape[1] > 0
    for offset in range(0, len(windows), len(block.origins)):
        count = min(len(block.origins), len(windows) - offset)
        for i in range(count):
            start(layout, network, block, i, count, windows[offset + i, -1], x[offset + i])
        for step in range(paths.shape[1]):
            if stop[0]:
                return
            if step:
                for i in range(count):
                    copy(plans[min(offset + i, len(plans) - 1), step], block.actions[i])
                act(layout, block, count, step)
            predict(layout, network, data_handle.state, block, count, step, with_std)
            for i in range(0 if step else count):
                copy(first[offset + i], block.changes[i])
            blend(layout, block, count, step, weights[min(step, len(weights) - 1)], with_std)
            for i in range(count):
                copy(block.blends[i], paths[offset + i, step])
            for i in range(count if with_std else 0):
                copy(block.rolled[i, 0], disagreement[offset + i, step])
                copy(block.rolled[i, 1], motion[offset + i, step])
                distance[offset + i, step] = block.distance[count + i]


@kernel
def start(
    layout: Layout, network: Packed, block: Block, i: int, count: int, step: Floats, x: Floats
) -> None:
    """Put both networks of path `i` of `count` at its first step, whose input begins `x`."""
    ring, lag = block.totals.shape[1], layout.lag_size
    for row in (i, count + i):
        copy(x[: layout.present], block.x[row])
        copy(step, block.latest[row, -1])
        totals, lags = block.totals[row], x[layout.present :]
        for c in range(min(lag, ring)):
            totals[c] = step[c] if _is_plain(layout, block) else 0.0
        for j in range(ring - lag):
            totals[j + lag] = add(totals[j], -lags[j])
    copy(step[: block.origins.shape[1]], block.origins[i])

    # Bounds around the range learned and the start, as `Encoding.fence`. A physics needs none.
    floor, ceiling = block.fences[i, 0], block.fences[i, 1]
    floor[:], ceiling[:] = -LARGEST, LARGEST
    for j in range(0 if has_physics(layout) else len(layout.shown_plain)):
        c, low, high = layout.shown_plain[j], network.inputs[2, j], network.inputs[3, j]
        width = high * FENCE_MARGIN - low * FENCE_MARGIN
        floor[c], ceiling[c] = add(min(low, x[j]), -width), add(max(high, x[j]), width)


@kernel
def act(layout: Layout, block: Block, count: int, step: int) -> None:
    """Make the inputs of a later step, from each network's own state and its path's action."""
    size, ring = block.states.shape[1], block.totals.shape[1]
    now, then = _latest(layout, block, step), _latest(layout, block, step - 1)
    for row in range(2 * count):
        window, x, totals = block.latest[row], block.x[row], block.totals[row, now:]
        state, action = block.states[row], block.actions[row if row < count else row - count]
        if _is_plain(layout, block):  # then the state is the input, and its own running total
            latest, totals = window[-1], totals if ring else window[-1]
            for c in range(size):
                latest[c] = x[c] = totals[c] = state[c]
            latest, x, totals = latest[size:], x[layout.described :], totals[size:]
            for c in range(len(action)):
                latest[c] = x[c] = totals[c] = action[c]
            continue
        shift(window)
        copy(state, window[-1])
        copy(action, window[-1, size:])
        encode(layout, window, x)
        before, lag = block.totals[row, then:], x[layout.present :]
        for c in range(len(lag)):
            totals[c] = add(before[c], lag[c])


@kernel
def predict(
    layout: Layout,
    network: Packed,
    data: Coverage,
    block: Block,
    count: int,
    step: int,
    with_std: bool,
) -> None:
    """The changes of `count` paths, and perhaps the distances of their steady rows."""
    x, used, ends = block.x[: 2 * count], block.space.used, block.ends
    if has_physics(layout):
        guess(layout, block.latest[: 2 * count, -1], x, block.lanes, None)
    _find_ends(layout, network.selection, block, step)
    lags = used[layout.present :]
    for row in range(2 * count):
        copy(x[row, : layout.present], used)
        totals = block.totals[row]
        for j in range(len(lags)):
            lags[j] = totals[ends[j, 0]] - totals[ends[j, 1]]
        packed.standardise(network, used, block.space.rows[row])
    packed.read_out(network, block.space, block.changes[: 2 * count], count)
    if has_physics(layout):
        add_guess(layout, data, x, block.standardised, block.distance, block.changes)
    elif with_std:
        coverage.measure(data, x[count:], block.standardised, block.distance[count:])


@kernel
def blend(
    layout: Layout, block: Block, count: int, step: int, weights: Floats, with_std: bool
) -> None:
    """Apply the changes of `count` paths. Fill `blends`, and `with_std` also `rolled`."""
    to_steady, to_start, mean = block.apart[STEADY], block.apart[HOLD], block.apart[BLEND]
    for i in range(count):
        near = 1 / (1 + (block.distance[count + i] / HALFWAY) ** 2) if has_physics(layout) else 1.0
        if step > 0 and _is_plain(layout, block):
            _blend_plainly(block, i, count, weights, near)
        else:
            _blend(layout, block, i, count, step, weights, near)
        for k in range(len(mean) if with_std else 0):
            block.rolled[i, 1, k] = motion = (to_start[k] - mean[k]) ** 2
            networks = weights[PLAIN, k] * mean[k] ** 2
            networks += weights[STEADY, k] * (to_steady[k] - mean[k]) ** 2
            block.rolled[i, 0, k] = networks + weights[HOLD, k] * motion


@inlined
def _blend(
    layout: Layout, block: Block, i: int, count: int, step: int, weights: Floats, near: float
) -> None:
    for row in (i, count + i):
        advance(layout, block.latest[row, -1], block.changes[row], block.states[row])
        if step > 0:
            confine(layout, block.states[row], block.fences[i, 0], block.fences[i, 1])
    plain, steady, held = block.states[i], block.apart[STEADY], block.apart[HOLD]
    mean = block.apart[BLEND]
    change(layout, plain, block.states[count + i], steady)
    change(layout, plain, block.origins[i], held)
    for k in range(len(mean)):
        steady[k], held[k] = bounded(steady[k]), bounded(held[k])
        mean[k] = weights[STEADY, k] * steady[k] + near * weights[HOLD, k] * held[k] if step else 0
    if step > 0:
        advance(layout, plain, mean, block.blends[i])
    else:  # the first state is `predict`'s, to the last bit
        copy(plain, block.blends[i])


@inlined
def _blend_plainly(block: Block, i: int, count: int, weights: Floats, near: float) -> None:
    """The same in one pass, which is several times quicker."""
    j, apart, floor, ceiling = count + i, block.apart, block.fences[i, 0], block.fences[i, 1]
    plains, steadies, out = block.latest[i, -1], block.latest[j, -1], block.blends[i]
    for c in range(len(out)):
        plain = min(max(plains[c] + block.changes[i, c], floor[c]), ceiling[c])
        steady = min(max(steadies[c] + block.changes[j, c], floor[c]), ceiling[c])
        block.states[i, c], block.states[j, c] = plain, steady
        apart[STEADY, c] = to_steady = bounded(steady - plain)
        apart[HOLD, c] = to_start = bounded(block.origins[i, c] - plain)
        apart[BLEND, c] = mean = weights[STEADY, c] * to_steady + near * weights[HOLD, c] * to_start
        out[c] = add(plain, mean)


@inlined
def _is_plain(layout: Layout, block: Block) -> bool:
    """Whether the state has no rotations."""
    return bool(len(layout.plain) == block.states.shape[1])


@inlined
def _latest(layout: Layout, block: Block, step: int) -> int:
    """Where that step's totals stand in the ring."""
    return -step * layout.lag_size % max(int(block.totals.shape[1]), 1)


@inlined
def _find_ends(layout: Layout, selection: Selection, block: Block, step: int) -> None:
    now, ring = _latest(layout, block, step), block.totals.shape[1]
    singles = selection.direct - layout.present  # the lags of a fixed history
    for j in range(len(block.ends)):
        newer = now + (j if j < singles else singles + selection.first[j - singles])
        older = newer + layout.lag_size * (1 if j < singles else selection.terms[j - singles])
        block.ends[j, 0] = newer if newer < ring else newer - ring
        block.ends[j, 1] = older if older < ring else older - ring


@inlined
def bounded(distance: float) -> float:
    """A NaN, which marks a missing value, stays."""
    return math.copysign(FARTHEST, distance) if abs(distance) > FARTHEST else distance
