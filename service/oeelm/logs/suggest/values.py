"""What a column's values say of its role."""

import re
from collections.abc import Iterator, Sequence

import numpy as np

from oeelm_client.core.channels import UNIT_TOLERANCE
from oeelm_client.signals.steps import Floats, Ints, Signal

LAGS = 4  # steps, over which one channel may act on another
MOST_ROWS = 20_000
LEAST_EFFECT = 0.15  # of a driver: about the share of another channel's error that it removes
MOST_DRIVEN = 0.5  # A speed drives its position, but the others explain more of it than this.


def moving(names: list[str], signals: dict[str, Signal]) -> list[str]:
    """Those that are mostly known, that vary, and that are no counters. A vector stays whole."""
    known = [name for name in names if np.isfinite(signals[name].values).mean() >= 0.5]

    def moves(name: str) -> bool:
        values = _finite(signals[name])
        return bool(np.ptp(values) > 0) and not _counts(values)

    found = set(filter(moves, known))
    vectors = {name[:-1] for name in found if re.search(r"\.[xyz]$", name)}
    found.update(*(four for four in quaternions(known, signals) if found & set(four)))
    return [name for name in known if name in found or name[:-1] in vectors]


def is_flag(signal: Signal) -> bool:
    return np.array_equal(np.unique(_finite(signal)), [0, 1])


def is_checksum(signal: Signal, bits: int) -> bool:
    """Whole numbers that fill at least so many bits evenly, with no tie to the one before."""
    values = _finite(signal)
    if len(values) < 50 or (values % 1).any() or np.ptp(values) < 0.9 * 2**bits:
        return False
    return bool(values.std() > np.ptp(values) / 4 and _is_white(values))


def quaternions(names: Sequence[str], signals: dict[str, Signal]) -> Iterator[list[str]]:
    """Four channels with the usual names, the scalar first, that are of unit length."""
    for name in names:
        if name.endswith("w"):
            four = [name[:-1] + axis for axis in "wxyz"]
        elif re.search(r"^\w+[:\d]*\.q\[0\]$", name):  # as PX4 has it
            four = [f"{name[:-3]}[{index}]" for index in range(4)]
        else:
            continue
        if set(four) <= set(names) and len({len(signals[each].values) for each in four}) == 1:
            length = np.linalg.norm([signals[each].values for each in four], axis=0)
            if (np.abs(length - 1) <= UNIT_TOLERANCE).mean() >= 0.5:
                yield four


@np.errstate(all="ignore")
def drivers(values: Floats, ages: Ints, names: list[str]) -> list[str]:
    """The channels that act on others far more than others act on them: Granger's causality.

    Each channel's next value is fitted to the recent values of all. One channel's effect on another
    is the logarithm of how much worse that fit gets without it.
    """
    rows = np.flatnonzero(ages >= LAGS)[:MOST_ROWS]
    count = len(names)
    if len(rows) < 5 * LAGS * count:
        return []
    values = values - values[rows].mean(axis=0)
    values = np.nan_to_num(values / values[rows].std(axis=0), posinf=0, neginf=0)
    y = values[rows]
    x = np.stack([values[rows - lag] for lag in range(1, LAGS + 1)], axis=-1).reshape(len(y), -1)
    x = x - x.mean(axis=0)
    inverse = np.linalg.inv(x.T @ x + 1e-6 * np.eye(count * LAGS))
    weights = inverse @ x.T @ y
    floor = 1e-3 * np.square(y - values[rows - 1]).sum(axis=0) + 1e-9  # for an exact simulation
    errors = np.square(y - x @ weights).sum(axis=0) + floor

    def effect(inputs: Ints) -> Floats:
        block, own = inverse[np.ix_(inputs, inputs)], weights[inputs]
        lost = (own * np.linalg.solve(block, own)).sum(axis=0) / errors
        return np.asarray(np.log1p(lost) - len(inputs) / (len(y) - count * LAGS))  # less chance's

    found = []
    for place, name in enumerate(names):
        mine = np.arange(count * LAGS) // LAGS == place
        drives = np.delete(effect(np.flatnonzero(mine)), place).max(initial=0)
        driven = max(effect(np.flatnonzero(~mine))[place], 0)
        if drives > LEAST_EFFECT + 2 * driven and driven < MOST_DRIVEN:
            found.append(name)
    return found


def _finite(signal: Signal) -> Floats:
    return signal.values[np.isfinite(signal.values)]


def _counts(values: Floats) -> bool:
    """Whether they rise by one amount in nearly every row, but for jitter, or are a date."""
    if len(values) <= 20:
        return False
    steps = np.diff(values)
    usual = np.median(steps)
    steady = usual > 0 and (np.abs(steps - usual) <= 1e-3 * usual).mean() > 0.9
    ticks = (steps > 0).all() and not (steps % 1).any()
    return bool(
        steady or (ticks and _is_white(steps)) or (values.min() >= 1e9 and (steps >= 0).all())
    )


def _is_white(values: Floats) -> bool:
    centred = values - values.mean()
    return bool(centred[1:] @ centred[:-1] < 0.25 * (centred @ centred))
