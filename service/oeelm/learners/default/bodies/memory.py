"""A bounded store of samples to rehearse (experience replay), shared evenly by the known bodies.

When it is full, a new sample overwrites a random one of the body that has the most. So old samples
thin out gradually, and an archived body keeps its share however long it stays away.
"""

from typing import NamedTuple

import numpy as np

from oeelm.kernels.compiled import Floats, Ints, Singles, kernel
from oeelm.kernels.rng import Generator, below
from oeelm.kernels.simd import aligned_zeros
from oeelm.learners.default.tuning import FRESH

UNUSED = -1  # in place of a slot: the row's body was dropped
MISSING = 1e300  # a model file holds no NaN
_LARGEST_SINGLE = 1e38


class Memory(NamedTuple):
    """The first `FRESH` rows wait for the next gradient step. The others are kept to rehearse."""

    x: Floats  # in the caller's units, which never move
    past: Singles  # the inputs after those, if the learner chooses among them
    y: Floats  # `MISSING` where a value was
    slot: Ints  # of the body that each kept row belongs to
    time: Ints
    held: Ints  # rows of each body
    filled: Ints  # kept rows that were ever written


def new_memory(inputs: int, past: int, outputs: int, capacity: int, slots: int) -> Memory:
    return Memory(
        x=aligned_zeros((FRESH + capacity, inputs), np.float64),
        past=aligned_zeros((FRESH + capacity, past)),
        y=aligned_zeros((FRESH + capacity, outputs), np.float64),
        slot=np.full(capacity, UNUSED, np.int64),
        time=np.zeros(capacity, np.int64),
        held=np.zeros(slots, np.int64),
        filled=np.zeros(1, np.int64),
    )


@kernel
def keep(memory: Memory, x: Floats, y: Floats, slot: int, time: int, generator: Generator) -> None:
    _write(memory, time % FRESH, x, y)
    if len(memory.slot) == 0:
        return
    place = memory.filled[0]
    if place < len(memory.slot):
        memory.filled[0] += 1
    else:
        place = _make_room(memory, generator)
    _write(memory, FRESH + place, x, y)
    memory.slot[place], memory.time[place] = slot, time
    memory.held[slot] += 1


@kernel
def _write(memory: Memory, row: int, x: Floats, y: Floats) -> None:
    past = x[memory.x.shape[1] :]
    for j in range(memory.x.shape[1]):
        memory.x[row, j] = x[j]
    for j in range(len(past)):
        memory.past[row, j] = past[j] if abs(past[j]) < _LARGEST_SINGLE else 0.0
    for k in range(len(y)):
        memory.y[row, k] = MISSING if np.isnan(y[k]) else y[k]


@kernel
def _make_room(memory: Memory, generator: Generator) -> int:
    """Free a random row that is unused, or of the body with the most."""
    largest = 0
    for slot in range(len(memory.held)):
        if memory.held[slot] > memory.held[largest]:
            largest = slot
    while True:
        place = below(generator, len(memory.slot))
        if memory.slot[place] == UNUSED:
            return place
        if memory.slot[place] == largest:
            memory.held[largest] -= 1
            return place


@kernel
def pick(memory: Memory, slot: int, generator: Generator, rows: Ints) -> None:
    """Fill in random rows of `x` and `y` that belong to the body, which must hold some."""
    found = 0
    while found < len(rows):
        place = below(generator, memory.filled[0])
        rows[found] = FRESH + place
        found += memory.slot[place] == slot


@kernel
def hand_over(memory: Memory, giver: int, taker: int, start: int, end: int) -> None:
    """Give the rows from the times `start` to `end` to another body, or make them `UNUSED`."""
    for place in range(memory.filled[0]):
        if memory.slot[place] == giver and start <= memory.time[place] < end:
            memory.slot[place] = taker
            memory.held[giver] -= 1
            if taker != UNUSED:
                memory.held[taker] += 1


def recount(memory: Memory) -> None:
    """Rebuild `held`, by which `pick` and `keep` know that their searches will end."""
    memory.held[:] = np.bincount(memory.slot[memory.slot != UNUSED], minlength=len(memory.held))
