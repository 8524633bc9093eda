"""Trial rollouts, which a model makes to find out how far ahead it can see.

A trial starts from one source's present, with a copy of the networks: later weights would have seen
the answer. It takes one step with each of that source's actions as it arrives, so that its cost is
spread evenly, and the outcome is at hand at once.
"""

from typing import NamedTuple

import numpy as np

from oeelm.kernels.compiled import Floats, Ints, kernel
from oeelm.learners import packed
from oeelm.learners.packed import Packed, evaluate
from oeelm.model import horizons
from oeelm.model.encoding import Layout, change, copy, encode, shift, state_size
from oeelm.model.horizons import BLEND, HOLD, STEPS, Record
from oeelm.model.rollout import Block, bounded, disagreement, new_block, set_fence, step_experts
from oeelm_client.encoding import Encoding
from oeelm_client.files import Arrays

EVERY = 31  # samples between chances to start one: prime, so as to meet every phase of a cycle
FIRST = 4 * EVERY  # before so many samples, a learner has hardly a scale
FEWEST = 30  # trials that are made whether or not the robot seems to move
NONE = -1
_PATIENCE = 100 * EVERY  # samples of other sources, after which a silent one's trial is given up


class Trial(NamedTuple):
    network: Packed
    slot: Ints  # of the source that it follows, or `NONE`
    step: Ints  # how many it has taken
    waited: Ints  # samples since the last one
    start: Floats
    start_inputs: Floats  # of the channels that are fenced
    block: Block  # of one path, whose `latest` are whole windows
    blend: Floats  # (S,)
    squares: Floats  # (5, outputs): the errors of a step, and the experts' disagreement


def new_trial(encoding: Encoding, network: Packed) -> Trial:
    size, outputs, steps = encoding.states, encoding.outputs, encoding.channels.history + 1
    block = new_block(network, 1, steps, size + encoding.actions, encoding.inputs, size)
    counts = np.full(1, NONE), np.zeros(1, np.int64), np.zeros(1, np.int64)
    spare = np.zeros(size), np.zeros((5, outputs))
    start = np.zeros(size), np.zeros(len(encoding.shown_plain))
    return Trial(network, *counts, *start, block, *spare)


def memory(encoding: Encoding, features: int) -> int:
    """About how many bytes a trial and the record take at most."""
    network = (features + encoding.inputs) * 2 * encoding.outputs + encoding.inputs * features
    return 4 * network + 8 * (11 * STEPS * encoding.outputs + 8 * encoding.inputs)


def named_arrays(trial: Trial) -> Arrays:
    """Views, as a model file names them. The source is stored by its place among the others."""
    network = {f"network.{name}": a for name, a in packed.named_arrays(trial.network).items()}
    own = {"step": trial.step, "waited": trial.waited, "start": trial.start}
    return network | own | {"windows": trial.block.latest, "start_inputs": trial.start_inputs}


def check(trial: Trial, inputs: int, sources: int) -> None:
    packed.check_selection(trial.network.selection, inputs)
    step, last = trial.step[0], STEPS - (trial.slot[0] != NONE)
    counted = 0 <= step <= last and 0 <= trial.waited[0] <= _PATIENCE
    if not (counted and NONE <= trial.slot[0] < sources):
        raise ValueError("the trial rollout's source or count of steps is out of range")


def begin(trial: Trial, slot: int, window: Floats) -> None:
    """Start from a source's window, once the networks have been copied."""
    trial.slot[0], trial.step[0], trial.waited[0] = slot, 0, 0
    trial.block.latest[:], trial.start[:] = window, window[-1, : len(trial.start)]


@kernel
def follow(
    layout: Layout,
    trial: Trial,
    record: Record,
    slot: int,
    row: Floats,
    broken: bool,
    learning: bool,
) -> None:
    """Take a step, if the sample `row` is of the trial's source. A `broken` run ends the trial."""
    if slot != trial.slot[0]:
        trial.waited[0] = min(trial.waited[0] + 1, _PATIENCE)
        if trial.waited[0] == _PATIENCE:
            trial.slot[0] = NONE
        return
    if broken:
        trial.slot[0] = NONE
        return
    size, step, block, squares = state_size(layout), trial.step[0], trial.block, trial.squares
    for expert in range(2):
        copy(row[size:-size], block.latest[expert, -1, size:])
        encode(layout, block.latest[expert], block.x[expert])
    if step == 0:
        copy(block.x[0, : len(trial.start_inputs)], trial.start_inputs)
    set_fence(layout, trial.network, trial.start_inputs, block.fences[0])
    evaluate(trial.network, block.x, block.space, block.changes)
    known = step
    while known > 0 and record.trials[known] == 0:
        known -= 1
    step_experts(layout, block, 0, 1, step, record.weights[known], trial.start, trial.blend)
    disagreement(block.apart, record.weights[known], squares[4])
    for expert in range(BLEND + 1):
        state = trial.blend if expert == BLEND else trial.start
        if expert < HOLD:
            state = block.states[expert]
        change(layout, state, row[-size:], squares[expert])
        for k in range(squares.shape[1]):
            squares[expert, k] = bounded(squares[expert, k]) ** 2
    horizons.enter(record, step, squares, squares[4], learning)
    for expert in range(2):
        shift(block.latest[expert])
        copy(block.states[expert], block.latest[expert, -1])
    trial.step[0], trial.waited[0] = step + 1, 0
    if step + 1 == STEPS:
        trial.slot[0] = NONE
