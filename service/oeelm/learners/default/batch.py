"""A batch of fresh and remembered samples of one body, with the network's errors on them."""

import math
from typing import NamedTuple

import numpy as np

from oeelm.kernels.compiled import Floats, Singles, kernel
from oeelm.kernels.matrices import multiply_rows
from oeelm.kernels.rng import Generator, below, uniform
from oeelm.kernels.simd import aligned_zeros, padded
from oeelm.learners.default.frame import Frame, enter
from oeelm.learners.default.memory import FRESH, NOBODY, Memory, pick
from oeelm_client.network import CLIP

TARGET_CLIP = 30.0  # standardised targets are held within this
_CURRENT_SHARE = 0.3  # of batches go to the current body, besides its share of the memory
_ENOUGH = 32  # samples of a body, before any is rehearsed
_NOISE_RATE = 0.02
_OUTLIER = 4.0  # errors count up to this many times their usual size


class Batch(NamedTuple):
    """Working space, which holds nothing from one gradient step to the next."""

    rows: Singles  # (samples, width) of activations
    sums: Singles  # (samples, padded features)
    targets: Singles  # (samples, outputs)
    errors: Singles


def new_batch(inputs: int, outputs: int, features: int, size: int) -> Batch:
    return Batch(
        rows=aligned_zeros((size, padded(inputs + 1) + padded(features))),
        sums=aligned_zeros((size, padded(features))),
        targets=aligned_zeros((size, outputs)),
        errors=aligned_zeros((size, outputs)),
    )


@kernel
def choose_body(memory: Memory, current: int, generator: Generator) -> int:
    if memory.filled[0] == 0 or uniform(generator) < _CURRENT_SHARE:
        return current
    body = int(memory.body[below(generator, memory.filled[0])])
    return current if body == NOBODY or memory.held[body] < _ENOUGH else body


@kernel
def gather(
    batch: Batch,
    memory: Memory,
    inputs: Frame,
    outputs: Frame,
    body: int,
    current: int,
    generator: Generator,
) -> None:
    """Fill in the inputs and targets. The current body's batch starts with the fresh samples."""
    for b in range(len(batch.rows)):
        fresh = body == current and (b < FRESH or memory.held[body] < _ENOUGH)
        row = b % FRESH if fresh else pick(memory, body, generator)
        enter(inputs, memory.x[row], batch.rows[b], CLIP)
        batch.rows[b, memory.x.shape[1]] = 1.0
        enter(outputs, memory.y[row], batch.targets[b], TARGET_CLIP)


@kernel
def find_errors(batch: Batch, readout: Singles, noise: Floats, steps: int) -> None:
    """Fill in the errors, with outliers clipped, and track each output's mean square in `noise`."""
    errors = batch.errors
    multiply_rows(batch.rows, readout, errors)
    for k in range(len(noise)):
        squares = 0.0
        for b in range(len(errors)):
            errors[b, k] = batch.targets[b, k] - errors[b, k]
            squares += errors[b, k] * errors[b, k]
        noise[k] += max(_NOISE_RATE, 1 / steps) * (squares / len(errors) + 1e-10 - noise[k])
        limit = np.float32(_OUTLIER * math.sqrt(noise[k]))
        for b in range(len(errors)):
            errors[b, k] = min(max(errors[b, k], -limit), limit)
