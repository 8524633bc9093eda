"""A random generator (SplitMix64) whose whole state is one stored integer."""

import math

import numpy as np
from numpy.typing import NDArray

from oeelm.kernels.compiled import kernel

Generator = NDArray[np.uint64]


def new_generator(seed: int) -> Generator:
    return np.asarray(np.random.SeedSequence(seed).generate_state(1, np.uint64), np.uint64)


@kernel
def uniform(generator: Generator) -> float:
    """A number in [0, 1)."""
    generator[0] += np.uint64(0x9E3779B97F4A7C15)
    bits = generator[0]
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    bits ^= bits >> np.uint64(31)
    return float(bits >> np.uint64(11)) * 2.0**-53


@kernel
def below(generator: Generator, count: int) -> int:
    """An integer in [0, count)."""
    return int(uniform(generator) * count)


@kernel
def normal(generator: Generator) -> float:
    """A standard normal number, by the Box-Muller transform."""
    radius = math.sqrt(-2.0 * math.log(1.0 - uniform(generator)))
    return radius * math.cos(2.0 * math.pi * uniform(generator))
