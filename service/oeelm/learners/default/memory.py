"""A bounded store of samples to rehearse, shared evenly by the known bodies."""

from typing import NamedTuple

import numpy as np

from oeelm.kernels.compiled import Floats, Ints, kernel
from oeelm.kernels.rng import Generator, below

CAPACITY = 8192
FRESH = 8  # samples between gradient steps
NOBODY = -1


class Memory(NamedTuple):
    """The first `FRESH` rows wait for the next gradient step. The others are kept to rehearse."""

    x: Floats  # in the caller's units, which never move
    y: Floats
    body: Ints  # the slot of the body that each kept row belongs to
    time: Ints
    held: Ints  # rows of each body
    filled: Ints  # kept rows that were ever written


def new_memory(inputs: int, outputs: int, capacity: int, bodies: int) -> Memory:
    return Memory(
        x=np.zeros((FRESH + capacity, inputs)),
        y=np.zeros((FRESH + capacity, outputs)),
        body=np.full(capacity, NOBODY, np.int64),
        time=np.zeros(capacity, np.int64),
        held=np.zeros(bodies, np.int64),
        filled=np.zeros(1, np.int64),
    )


@kernel
def keep(memory: Memory, x: Floats, y: Floats, body: int, time: int, generator: Generator) -> None:
    _write(memory, time % FRESH, x, y)
    if len(memory.body) == 0:
        return
    place = memory.filled[0]
    if place < len(memory.body):
        memory.filled[0] += 1
    else:
        place = _make_room(memory, generator)
    _write(memory, FRESH + place, x, y)
    memory.body[place], memory.time[place] = body, time
    memory.held[body] += 1


@kernel
def _write(memory: Memory, row: int, x: Floats, y: Floats) -> None:
    for j in range(len(x)):
        memory.x[row, j] = x[j]
    for k in range(len(y)):
        memory.y[row, k] = y[k]


@kernel
def _make_room(memory: Memory, generator: Generator) -> int:
    """Free a random row that is nobody's, or of the body with the most."""
    largest = 0
    for body in range(len(memory.held)):
        if memory.held[body] > memory.held[largest]:
            largest = body
    while True:
        place = below(generator, len(memory.body))
        if memory.body[place] == NOBODY:
            return place
        if memory.body[place] == largest:
            memory.held[largest] -= 1
            return place


@kernel
def pick(memory: Memory, body: int, generator: Generator) -> int:
    """A random row of `x` and `y` that belongs to the body, which must hold some."""
    while True:
        place = below(generator, memory.filled[0])
        if memory.body[place] == body:
            return FRESH + place


@kernel
def hand_over(memory: Memory, giver: int, taker: int, start: int, end: int) -> None:
    """Give the rows from the times `start` to `end` to another body, or to `NOBODY`."""
    for place in range(memory.filled[0]):
        if memory.body[place] == giver and start <= memory.time[place] < end:
            memory.body[place] = taker
            memory.held[giver] -= 1
            if taker != NOBODY:
                memory.held[taker] += 1


def is_consistent(memory: Memory) -> bool:
    """Whether `pick` and `keep` would stay in bounds, and end."""
    filled, bodies = memory.filled[0], np.arange(len(memory.held))
    return bool(
        0 <= filled <= len(memory.body)
        and np.isin(memory.body, [NOBODY, *bodies]).all()
        and (memory.body[filled:] == NOBODY).all()
        and ((memory.body == bodies[:, None]).sum(axis=1) == memory.held).all()
    )
