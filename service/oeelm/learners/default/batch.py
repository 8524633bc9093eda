"""A minibatch for one gradient step: fresh and stored samples of one body, and their errors.

Errors are clipped at a multiple of their usual size, which is the gradient of Huber's loss.
"""

import math
from typing import NamedTuple

import numpy as np

from oeelm.kernels.compiled import Flags, Floats, Ints, Singles, kernel
from oeelm.kernels.matrices import multiply_rows
from oeelm.kernels.rng import Generator, below, uniform
from oeelm.kernels.simd import aligned_zeros
from oeelm.learners.default.bodies.archive import NONE, PLAIN
from oeelm.learners.default.bodies.memory import MISSING, UNUSED, Memory, pick
from oeelm.learners.default.scales.normalisation import Normalisation, normalise
from oeelm.learners.default.tuning import FRESH, LARGEST_BATCH, Tuning
from oeelm.learners.layers import Sums, new_sums, row_length
from oeelm_client.core.limits import CLIP


class Batch(NamedTuple):
    """Working space, which holds nothing from one gradient step to the next."""

    places: Ints  # of the samples in the memory
    x: Floats  # one sample on its way in: the inputs in use
    y: Floats
    rows: Singles  # (samples, width) of activations
    sums: Sums
    targets: Singles  # (samples, outputs)
    known: Flags  # whether each target is
    errors: Singles


def new_batch(ramps: Singles, bumps: Singles, outputs: int, size: int) -> Batch:
    return Batch(
        places=np.zeros(size, np.int64),
        x=np.zeros(len(ramps) - 1),
        y=np.zeros(outputs),
        rows=aligned_zeros((size, row_length(ramps, bumps))),
        sums=new_sums(ramps, bumps, size),
        targets=aligned_zeros((size, outputs)),
        known=np.ones((size, outputs), np.bool_),
        errors=aligned_zeros((size, outputs)),
    )


def schedule(rehearsals: int, has_past: bool, tuning: Tuning) -> tuple[Ints, Ints]:
    """For each readout: its turns in a cycle of `FRESH` samples, and the size of its batch.

    The plain readout's is the largest. More rehearsal goes mostly to it, and so to the layers.
    """
    plain = 1 + rehearsals
    steady = min(plain, math.sqrt(tuning.steady_rehearsals * plain))
    samples = FRESH * np.array([plain, steady, steady * tuning.pastless_share * has_past])
    turns = np.ceil(samples / LARGEST_BATCH)
    sizes = np.maximum(samples // np.maximum(turns, 1), FRESH)
    return turns.astype(np.int64), np.minimum(sizes, sizes[PLAIN]).astype(np.int64)


@kernel
def choose_slot(memory: Memory, current: int, generator: Generator, tuning: Tuning) -> int:
    """The body to rehearse: the current one, or that of a random stored sample."""
    if memory.filled[0] == 0 or uniform(generator) < tuning.current_body_share:
        return current
    slot = int(memory.slot[below(generator, memory.filled[0])])
    return current if slot == UNUSED or memory.held[slot] < tuning.enough_to_rehearse else slot


@kernel
def choose_places(
    places: Ints,
    fresh: int,
    memory: Memory,
    slot: int,
    lender: int,
    generator: Generator,
    tuning: Tuning,
) -> None:
    """First so many `fresh` samples, then the body's stored ones.

    While those are few, some are borrowed from the `lender`, if the body has one.
    """
    held, own = memory.held[slot], len(places) - fresh
    if lender != NONE and memory.held[lender] >= tuning.enough_to_rehearse:
        own = min(own, int(own * held / tuning.borrowed_until))
    elif held < tuning.enough_to_rehearse:
        fresh, own = len(places), 0
    for b in range(fresh):
        places[b] = b % FRESH
    pick(memory, slot, generator, places[fresh : fresh + own])
    pick(memory, lender, generator, places[fresh + own :])


@kernel
def put(
    batch: Batch, b: int, inputs: Normalisation, outputs: Normalisation, tuning: Tuning
) -> None:
    """Make `batch.x` and `batch.y` the sample `b`."""
    normalise(inputs, batch.x, batch.rows[b], CLIP)
    batch.rows[b, len(batch.x)] = 1.0
    normalise(outputs, batch.y, batch.targets[b], tuning.target_clip)
    for k in range(len(batch.y)):
        batch.known[b, k] = batch.y[k] < MISSING


@kernel
def find_errors(
    batch: Batch, size: int, readout: Singles, noise: Floats, steps: int, tuning: Tuning
) -> None:
    """Fill in the errors, with outliers clipped, and track each output's mean square in `noise`."""
    errors, rate = batch.errors[:size], max(tuning.noise_rate, 1 / steps)
    multiply_rows(batch.rows, readout, errors)
    for k in range(len(noise)):
        squares, count = 0.0, 0
        for b in range(len(errors)):
            errors[b, k] = batch.targets[b, k] - errors[b, k] if batch.known[b, k] else 0.0
            count += batch.known[b, k]
            squares += errors[b, k] * errors[b, k]
        noise[k] += rate * (squares + count * (1e-10 - noise[k])) / len(errors)
        limit = np.float32(tuning.error_clip * math.sqrt(noise[k]))
        for b in range(len(errors)):
            errors[b, k] = min(max(errors[b, k], -limit), limit)
