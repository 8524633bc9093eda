"""A minibatch for one gradient step: fresh and stored samples of one body, and their errors.

Errors are clipped at a multiple of their usual size, which is the gradient of Huber's loss.
"""

import math
from typing import NamedTuple

import numpy as np

from oeelm.kernels.compiled import Flags, Floats, Ints, Singles, kernel
from oeelm.kernels.matrices import fetch, multiply_rows
from oeelm.kernels.rng import Generator, below, uniform
from oeelm.kernels.simd import aligned_zeros, padded
from oeelm.learners.default import tuning
from oeelm.learners.default.memory import MISSING, UNUSED, Memory, pick
from oeelm.learners.default.normalisation import Normalisation, normalise
from oeelm_client.limits import CLIP


class Batch(NamedTuple):
    """Working space, which holds nothing from one gradient step to the next."""

    places: Ints  # of the samples in the memory
    x: Floats  # one sample on its way in: the inputs in use
    y: Floats
    rows: Singles  # (samples, width) of activations
    sums: Singles  # (samples, padded features)
    targets: Singles  # (samples, outputs)
    known: Flags  # whether each target is
    errors: Singles


def new_batch(inputs: int, outputs: int, features: int, size: int) -> Batch:
    return Batch(
        places=np.zeros(size, np.int64),
        x=np.zeros(inputs),
        y=np.zeros(outputs),
        rows=aligned_zeros((size, padded(inputs + 1) + padded(features))),
        sums=aligned_zeros((size, padded(features))),
        targets=aligned_zeros((size, outputs)),
        known=np.ones((size, outputs), np.bool_),
        errors=aligned_zeros((size, outputs)),
    )


@kernel
def choose_slot(memory: Memory, current: int, generator: Generator) -> int:
    """The body to rehearse: the current one, or that of a random stored sample."""
    if memory.filled[0] == 0 or uniform(generator) < tuning.CURRENT_BODY_SHARE:
        return current
    slot = int(memory.slot[below(generator, memory.filled[0])])
    return current if slot == UNUSED or memory.held[slot] < tuning.ENOUGH_TO_REHEARSE else slot


@kernel
def choose_places(
    batch: Batch, memory: Memory, slot: int, current: int, generator: Generator
) -> None:
    """The current body's batch starts with the fresh samples."""
    places, fresh = batch.places, tuning.FRESH if slot == current else 0
    if fresh and memory.held[slot] < tuning.ENOUGH_TO_REHEARSE:
        fresh = len(places)
    for b in range(fresh):
        places[b] = b % tuning.FRESH
    pick(memory, slot, generator, places[fresh:])
    for place in places:
        fetch(memory.x[place : place + 1]), fetch(memory.y[place : place + 1])
        fetch(memory.past[place : place + 1])


@kernel
def put(batch: Batch, b: int, inputs: Normalisation, outputs: Normalisation) -> None:
    """Make `batch.x` and `batch.y` the sample `b`."""
    normalise(inputs, batch.x, batch.rows[b], CLIP)
    batch.rows[b, len(batch.x)] = 1.0
    normalise(outputs, batch.y, batch.targets[b], tuning.TARGET_CLIP)
    for k in range(len(batch.y)):
        batch.known[b, k] = batch.y[k] < MISSING


@kernel
def find_errors(batch: Batch, readout: Singles, noise: Floats, steps: int) -> None:
    """Fill in the errors, with outliers clipped, and track each output's mean square in `noise`."""
    errors, rate = batch.errors, max(tuning.NOISE_RATE, 1 / steps)
    multiply_rows(batch.rows, readout, errors)
    for k in range(len(noise)):
        squares, count = 0.0, 0
        for b in range(len(errors)):
            errors[b, k] = batch.targets[b, k] - errors[b, k] if batch.known[b, k] else 0.0
            count += batch.known[b, k]
            squares += errors[b, k] * errors[b, k]
        noise[k] += rate * (squares + count * (1e-10 - noise[k])) / len(errors)
        limit = np.float32(tuning.ERROR_CLIP * math.sqrt(noise[k]))
        for b in range(len(errors)):
            errors[b, k] = min(max(errors[b, k], -limit), limit)
