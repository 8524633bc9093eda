"""Order statistics of numbers that change little from one sample to the next.

The testers need a median and the lowest few of n numbers at every sample. One vectorised pass
keeps the numbers near the previous answer, and quickselect finishes among those. The previous
answer affects only the time taken.
"""

import sys
from typing import NamedTuple

import numpy as np

from oeelm.kernels.compiled import Floats, Ints, kernel
from oeelm.learners.classic.arithmetic import BLOCK, bits_at_most, count_bits, inlined

EXCLUDED = np.inf  # the key of a feature that takes no part
LARGEST = sys.float_info.max

# Each question that is asked again and again has its own hint. As plain integers, these
# would each have `ranked` compiled anew.
LOWEST, MEDIAN, PROTECTION = map(np.int64, range(3))


class Ranking(NamedTuple):
    """Working space. The caller writes one key a feature, then asks."""

    keys: Floats  # padded with EXCLUDED to whole blocks
    found: Ints  # the features whose keys are near the hint, in ascending order
    near: Floats  # their keys
    hint: Floats  # (questions,): the previous answer
    reach: Floats  # (questions,): how far from it to look


def new_ranking(features: int) -> Ranking:
    size = -(-features // BLOCK) * BLOCK
    return Ranking(
        np.full(size, EXCLUDED), np.zeros(size, np.int64), np.zeros(size), np.zeros(3), np.ones(3)
    )


@inlined
def key(value: float, takes_part: bool) -> float:
    """The key of a value, which ranks last if it has overflowed."""
    return (value if value < LARGEST else LARGEST) if takes_part else EXCLUDED


@inlined
def median(ranking: Ranking, count: int) -> float:
    """The median of the `count` keys that take part."""
    middle, above, _ = ranked(ranking, MEDIAN, (count - 1) // 2, count // 2)
    return middle if count % 2 else (middle + above) / 2


@inlined
def lowest(ranking: Ranking, count: int) -> None:
    """Put the `count` features of lowest key at the start of `found`. The first wins a tie."""
    keys, found = ranking.keys, ranking.found
    cutoff, _, candidates = ranked(ranking, LOWEST, count - 1, count - 1)
    ties, kept = count, 0
    for i in range(candidates):
        ties -= keys[np.uint64(found[i])] < cutoff
    for i in range(candidates):
        value = keys[np.uint64(found[i])]
        found[np.uint64(kept)] = found[i]
        kept += (value < cutoff) | ((value == cutoff) & (ties > 0))
        ties -= value == cutoff


@kernel
def ranked(ranking: Ranking, question: np.int64, rank: int, last: int) -> tuple[float, float, int]:
    """The keys at `rank` and at `last`, which is the same or the next; and how many were found.

    Ranks count from 0, and more than `last` keys must take part.
    """
    hint, reach = ranking.hint[question], ranking.reach[question]
    under = count = 0
    for width in (1.2 * reach, 5 * reach, 50 * reach, np.inf):
        low = -np.inf if question == LOWEST else hint - width
        under, count = _gather(ranking, low, min(hint + width, LARGEST))
        if under <= rank and last < under + count:
            break
    value, above = _quickselect(ranking.near, count, rank - under)
    above = above if last > rank else value
    needed = max(hint - value, above - hint, 1e-9 * abs(value) + 1e-99)
    ranking.hint[question], ranking.reach[question] = value, max(0.95 * reach, needed)
    return value, above, count


@inlined
def _gather(ranking: Ranking, low: float, high: float) -> tuple[int, int]:
    """Copy out the keys above `low`, up to `high`. Returns how many are under and within."""
    keys, under, count = ranking.keys, 0, 0
    for start in range(0, len(keys), BLOCK):
        before = bits_at_most(keys, start, low)
        within = bits_at_most(keys, start, high) & ~before
        under += count_bits(before)
        while within:
            i = np.uint64(start + count_bits(~within & (within - 1)))  # that of the lowest bit
            ranking.found[np.uint64(count)], ranking.near[np.uint64(count)] = i, keys[i]
            count += 1
            within &= within - 1
    return under, count


@inlined
def _quickselect(values: Floats, count: int, rank: int) -> tuple[float, float]:
    """The values at `rank` and `rank + 1` among the first `count`, which it overwrites."""
    above = np.inf
    while True:
        pivot = values[count // 2]
        less = equal = kept = 0
        for i in range(count):
            less += values[i] < pivot
            equal += values[i] == pivot
        if less <= rank < less + equal:
            break
        go_down = rank < less
        for i in range(count):
            value = values[np.uint64(kept)] = values[i]
            kept += (value < pivot) if go_down else (value > pivot)
        count = kept
        above, rank = (pivot, rank) if go_down else (above, rank - less - equal)
    for i in range(count):
        above = min(above, values[i] if values[i] > pivot else np.inf)
    return pivot, pivot if rank + 1 < less + equal else above
