"""How good the recent predictions were, and whether the robot moves.

Sums are kept in rings of blocks rather than as fading means, so that even a huge error is
forgotten entirely after a known number of samples. The *recent* ring covers the last 200 samples.
The *usual* ring covers the last 20,000 in which the robot moved, and gives each channel a scale
that parking does not shrink.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from oeelm.kernels.compiled import Flags, Floats, Ints, inlined
from oeelm.model import skill

_BLOCK, _RECENT_BLOCKS = 20, 10
_BLOCKS_PER_USUAL, _USUAL_BLOCKS = 64, 16

# What a block sums for each channel.
SUMS = "count", "error_squared", "change", "change_squared", "travel_squared"
_COUNT, _ERROR_SQUARED, _CHANGE, _CHANGE_SQUARED, _TRAVEL_SQUARED = range(len(SUMS))

_FADE = 0.98  # of travel, per sample
_SLIGHT = 0.01  # of a usual square: a tenth of the size
_CEILING = 1e150  # on a value, so that sums of squares stay finite


class Statistics(NamedTuple):
    recent: Floats  # (blocks, sums, S)
    usual: Floats
    measured: Ints  # samples that have entered `recent`
    kept: Ints  # blocks that have entered `usual`


class Errors(NamedTuple):
    """See `Status`."""

    per_channel: list[float | None]
    normalised: float
    skill: float
    channel_skill: list[float | None]


def new_statistics(states: int) -> Statistics:
    return Statistics(
        np.zeros((_RECENT_BLOCKS, len(SUMS), states)),
        np.zeros((_USUAL_BLOCKS, len(SUMS), states)),
        np.zeros(1, np.int64),
        np.zeros(1, np.int64),
    )


def named_arrays(statistics: Statistics) -> dict[str, NDArray[Any]]:
    """Views, as a model file names them. To restore, write into them and call `check`."""
    arrays: dict[str, NDArray[Any]] = {"measured": statistics.measured, "kept": statistics.kept}
    for ring, sums in (("recent", statistics.recent), ("usual", statistics.usual)):
        arrays |= {f"{ring}.{name}": sums[:, place] for place, name in enumerate(SUMS)}
    return arrays


def check(statistics: Statistics) -> None:
    """Raise `ValueError` unless `measure` could have made these sums."""
    if not all(0 <= count[0] < 2**62 for count in (statistics.measured, statistics.kept)):
        raise ValueError("a count of errors is out of range")
    for ring in (statistics.recent, statistics.usual):
        if (np.delete(ring, _CHANGE, axis=1) < 0).any() or (np.abs(ring) > 1e306).any():
            raise ValueError("a sum of errors is out of range")
        if (np.abs(ring[:, _CHANGE]) > _CEILING * ring[:, _COUNT].clip(max=1e6) * 2).any():
            raise ValueError("a sum of changes is out of range")


def summarise(statistics: Statistics, moving: bool) -> Errors:
    """`moving` is the answer of `is_moving`."""
    recent = statistics.recent.sum(axis=0)
    usual = statistics.usual.sum(axis=0) + recent
    measured = recent[_COUNT] > 0  # which a channel that stays missing is not
    recent /= np.maximum(recent[_COUNT], 1)
    usual /= np.maximum(usual[_COUNT], 1)
    error, size = recent[_ERROR_SQUARED], usual[_CHANGE_SQUARED]
    variance = size - usual[_CHANGE] ** 2
    varies = measured & (variance > 1e-10 * size)  # neither a constant nor a clock does
    change, unread = recent[_CHANGE_SQUARED], ~measured & (statistics.measured[0] > 0)
    weighed = (varies if change[varies].any() else measured & (size > 0)) & moving
    compared = error[weighed], change[weighed], size[weighed]
    skills = np.zeros(len(error))
    skills[weighed] = skill.by_channel(*compared)
    normalised = np.append(skill.ratios(error[varies], variance[varies]), np.ones(unread.sum()))
    return Errors(
        per_channel=_where(~unread, np.sqrt(error)),
        normalised=float(normalised.mean()) if len(normalised) else 0.0,
        skill=skill.overall(*compared, int(unread.sum())),
        channel_skill=_where(weighed, skills),
    )


def _where(known: Flags, values: Floats) -> list[float | None]:
    return [value if ok else None for ok, value in zip(known, values.tolist(), strict=True)]


@inlined
def measure(
    statistics: Statistics, change: Floats, error: Floats, travel: Floats, learning: bool
) -> None:
    """Add one sample: its change of state, and the error of its prediction, NaN where missing."""
    count = statistics.measured[0]
    block = statistics.recent[_open(statistics.recent, count, _BLOCK)]
    for c in range(len(change)):
        if np.isnan(change[c]):
            continue
        moved, missed = min(max(change[c], -_CEILING), _CEILING), min(abs(error[c]), _CEILING)
        travel[c] = min(max(_FADE * travel[c] + moved, -_CEILING), _CEILING)
        block[_COUNT, c] += 1
        block[_ERROR_SQUARED, c] += missed * missed
        block[_CHANGE, c] += moved
        block[_CHANGE_SQUARED, c] += moved * moved
        block[_TRAVEL_SQUARED, c] += travel[c] * travel[c]
    statistics.measured[0] = count = count + 1
    # The first samples are left out, since a learner cannot yet tell a glitch among them.
    settled = count > _BLOCK * _RECENT_BLOCKS
    if learning and settled and count % _BLOCK == 0 and is_moving(statistics):
        usual = statistics.usual[_open(statistics.usual, statistics.kept[0], _BLOCKS_PER_USUAL)]
        for kind in range(len(block)):
            for c in range(len(change)):
                usual[kind, c] += block[kind, c]
        statistics.kept[0] += 1


@inlined
def is_moving(statistics: Statistics) -> bool:
    """Whether any channel has lately travelled by more than noise, and not far less than usual.

    The less it looks like noise, the smaller a motion counts.
    """
    recent, usual = statistics.recent, statistics.usual
    for c in range(recent.shape[2]):
        change, travel = _mean(recent, _CHANGE_SQUARED, c), _mean(recent, _TRAVEL_SQUARED, c)
        if change > 0:
            # White noise on a still channel has half its squared change as travel and least error.
            error = _mean(recent, _ERROR_SQUARED, c) + 1e-6 * change
            clarity = max(travel / (0.8 * change), 0.25 * change / error)
            if clarity > 1 and clarity * travel > _SLIGHT * _mean(usual, _TRAVEL_SQUARED, c):
                return True
    return False


@inlined
def is_parked(statistics: Statistics) -> bool:
    """Whether a robot that has moved stands still, and the model expects nothing else of it."""
    recent, usual = statistics.recent, statistics.usual
    if statistics.kept[0] == 0 or is_moving(statistics):
        return False
    for c in range(recent.shape[2]):
        least = max(
            2 * _mean(recent, _CHANGE_SQUARED, c), _SLIGHT * _mean(usual, _CHANGE_SQUARED, c)
        )
        if _mean(recent, _ERROR_SQUARED, c) > least:
            return False
    return True


@inlined
def _mean(ring: Floats, kind: int, channel: int) -> float:
    total = count = 0.0
    for block in range(len(ring)):
        total += ring[block, kind, channel]
        count += ring[block, _COUNT, channel]
    return total / max(count, 1.0)


@inlined
def _open(ring: Floats, entries: int, per_block: int) -> int:
    """The block that takes the next entry, emptied if that entry is its first."""
    block = entries // per_block % len(ring)
    if entries % per_block == 0:
        ring[block] = 0.0
    return block
