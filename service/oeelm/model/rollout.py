"""Rollouts, compiled. This is the twin of `oeelm_client.rollout`, which describes the experts."""

import math
from typing import NamedTuple

import numpy as np

from oeelm.kernels.compiled import Floats, inlined, kernel, sample_kernel
from oeelm.kernels.handle import Handle
from oeelm.kernels.threads import share_rows
from oeelm.learners.packed import PLAIN, STEADY, Packed, Space, evaluate, new_space
from oeelm.model.encoding import Layout, add, advance, change, confine, copy, encode_next, shift
from oeelm.model.horizons import BLEND, HOLD, Record
from oeelm_client.limits import FARTHEST, FENCE_MARGIN

_BLOCK = 12  # paths that take all their steps together, so that their numbers stay in the cache


class Block(NamedTuple):
    """Working space for some paths. The plain expert's rows come first, then the steady one's."""

    latest: Floats  # (rows, 2 or 1, S + A): the last steps; the earlier live on as the lags in `x`
    x: Floats
    changes: Floats
    states: Floats  # after those changes
    fences: Floats  # (paths, 2, S)
    apart: Floats  # (4, outputs): from the plain expert's state to each expert's, and to the blend
    space: Space


def new_block(network: Packed, paths: int, steps: int, width: int, inputs: int, size: int) -> Block:
    rows, outputs = 2 * paths, network.outputs.shape[1]
    shapes = (rows, steps, width), (rows, inputs), (rows, outputs), (rows, size), (paths, 2, size)
    latest, x, changes, states, fences = map(np.zeros, shapes)
    apart, space = np.zeros((4, outputs)), new_space(network, rows)
    return Block(latest, x, changes, states, fences, apart, space)


def roll_out(
    layout: Handle[Layout],
    network: Handle[Packed],
    record: Record,
    windows: Floats,
    x: Floats,
    first: Floats,
    plans: Floats,
    want_spread: bool,
) -> tuple[Floats, Floats]:
    """The states after `plans`, (B, H, S), and the variance among the experts, (B, H, outputs).

    `plans` are (B or 1, H, A). The windows hold their first actions, `x` is the windows' encoding,
    and `first` is what `predict` makes of it.
    """
    (count, steps, width), (_, horizon, actions) = windows.shape, plans.shape
    size, weights = width - actions, record.weights[: max(np.count_nonzero(record.trials), 1)]
    paths = np.empty((count, horizon, size))
    spread = np.empty((count, horizon * want_spread, first.shape[1]))

    def run(some: slice) -> None:
        block = new_block(network.state, min(count, _BLOCK), min(steps, 2), width, x.shape[1], size)
        starts = windows[some], x[some], first[some], plans[some] if len(plans) > 1 else plans
        _roll_out(layout, network, Handle(block), weights, *starts, paths[some], spread[some])

    share_rows(run, count, work=count * horizon * network.state.weights.size)
    return paths, spread


@sample_kernel
def _roll_out(
    layout_handle: Handle[Layout],
    network_handle: Handle[Packed],
    block_handle: Handle[Block],
    weights: Floats,
    windows: Floats,
    x: Floats,
    first: Floats,
    plans: Floats,
    paths: Floats,
    spread: Floats,
) -> None:
    layout, network, block = layout_handle.state, network_handle.state, block_handle.state
    for start in range(0, len(windows), _BLOCK):
        count = min(_BLOCK, len(windows) - start)
        for i in range(count):
            _start(layout, network, block, i, count, windows[start + i], x[start + i])
        for step in range(paths.shape[1]):
            evaluate(network, block.x[: 2 * count], block.space, block.changes)
            shares = weights[min(step, len(weights) - 1)]
            for i in range(count):
                path = start + i
                if step == 0:
                    copy(first[path], block.changes[i])
                blend = paths[path, step]
                step_experts(layout, block, i, count, step, shares, windows[path, -1], blend)
                if spread.shape[1]:
                    disagreement(block.apart, shares, spread[path, step])
                if step + 1 < paths.shape[1]:
                    _act(layout, block, i, count, plans[min(path, len(plans) - 1), step + 1])


@kernel
def _start(
    layout: Layout, network: Packed, block: Block, i: int, count: int, window: Floats, x: Floats
) -> None:
    """Put both networks of path `i` of `count` at its start."""
    for row in (i, count + i):
        copy(x, block.x[row])
        for back in range(1, block.latest.shape[1] + 1):
            copy(window[-back], block.latest[row, -back])
    set_fence(layout, network, x, block.fences[i])


@kernel
def _act(layout: Layout, block: Block, i: int, count: int, action: Floats) -> None:
    """Make the inputs of the next step, from each network's own state and this action."""
    for row in (i, count + i):
        window = block.latest[row]
        if len(window) == 1 and len(layout.plain) == block.states.shape[1]:
            copy(block.states[row], window[0])  # without history and rotations, it is the input
            copy(block.states[row], block.x[row])
            copy(action, block.x[row, len(layout.plain) :])
            continue
        shift(window)
        copy(block.states[row], window[-1])
        copy(action, window[-1, block.states.shape[1] :])
        encode_next(layout, window, block.x[row])


@kernel
def set_fence(layout: Layout, network: Packed, x: Floats, fence: Floats) -> None:
    """Bounds around the range learned and the start, whose input is `x`. See `Encoding.fence`."""
    for c in range(fence.shape[1]):
        fence[0, c], fence[1, c] = -np.inf, np.inf
    for j, c in enumerate(layout.shown_plain):
        low, high = network.inputs[2, j], network.inputs[3, j]
        width = high * FENCE_MARGIN - low * FENCE_MARGIN
        fence[0, c], fence[1, c] = add(min(low, x[j]), -width), add(max(high, x[j]), width)


@kernel
def step_experts(
    layout: Layout,
    block: Block,
    i: int,
    count: int,
    step: int,
    weights: Floats,
    start: Floats,
    out: Floats,
) -> None:
    """Apply the changes of path `i` of `count`, and write the blend of the experts' states."""
    if step > 0 and len(layout.plain) == len(out):
        _step_plainly(block, i, count, weights, start, out)
        return
    for row in (i, count + i):
        advance(layout, block.latest[row, -1], block.changes[row], block.states[row])
        if step > 0:
            confine(layout, block.states[row], block.fences[i, 0], block.fences[i, 1])
    plain, steady, held = block.states[i], block.apart[STEADY], block.apart[HOLD]
    mean = block.apart[BLEND]
    change(layout, plain, block.states[count + i], steady)
    change(layout, plain, start, held)
    for k in range(len(mean)):
        steady[k], held[k] = bounded(steady[k]), bounded(held[k])
        mean[k] = weights[STEADY, k] * steady[k] + weights[HOLD, k] * held[k] if step else 0.0
    if step > 0:
        advance(layout, plain, mean, out)
    else:  # the first state is `predict`'s, to the last bit
        copy(plain, out)


@inlined
def _step_plainly(
    block: Block, i: int, count: int, weights: Floats, start: Floats, out: Floats
) -> None:
    """The same in one pass, which is several times quicker, for a state without rotations."""
    j, apart, floor, ceiling = count + i, block.apart, block.fences[i, 0], block.fences[i, 1]
    plains, steadies = block.latest[i, -1], block.latest[j, -1]
    for c in range(len(out)):
        plain = min(max(plains[c] + block.changes[i, c], floor[c]), ceiling[c])
        steady = min(max(steadies[c] + block.changes[j, c], floor[c]), ceiling[c])
        block.states[i, c], block.states[j, c] = plain, steady
        apart[STEADY, c] = to_steady = bounded(steady - plain)
        apart[HOLD, c] = to_start = bounded(start[c] - plain)
        apart[BLEND, c] = mean = weights[STEADY, c] * to_steady + weights[HOLD, c] * to_start
        out[c] = add(plain, mean)


@kernel
def disagreement(apart: Floats, weights: Floats, out: Floats) -> None:
    """The weighted variance of the experts' states around their blend."""
    for k in range(len(out)):
        out[k] = 0.0
        for expert in (PLAIN, STEADY, HOLD):
            out[k] += weights[expert, k] * (apart[expert, k] - apart[BLEND, k]) ** 2


@inlined
def bounded(distance: float) -> float:
    """A NaN, which marks a missing value, stays."""
    return math.copysign(FARTHEST, distance) if abs(distance) > FARTHEST else distance
