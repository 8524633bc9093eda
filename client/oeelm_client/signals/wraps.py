"""Noticing values that wrap, such as a heading at 360 or a servo's count at 4,096."""

import math
import re
from collections.abc import Iterator, Mapping

import numpy as np

from oeelm_client.core.errors import InputError
from oeelm_client.signals.selection import Selection
from oeelm_client.signals.steps import Floats

USUAL_PERIODS = (math.tau, math.pi, 360, 3600, 36000, *(2**bits for bits in range(8, 33)))
FEWEST_LEVELS = 12  # A channel with fewer different values jumps between them, as a switch does.
_DEGREES = re.compile(r"(?<![a-z])(c?deg|degrees?)(?![a-z])|(?<=[a-z])Deg|°")


def find_period(values: Floats) -> float | None:
    """The period at which the values wrap, if they do.

    A wrap is a jump across most of their range. Add the motion of the steps around it, and what
    remains is the period.
    """
    values = values[np.abs(values) < 1e30]
    if len(np.unique(values[:100_000])) < FEWEST_LEVELS:
        return None
    steps, extent = np.diff(values), np.ptp(values)
    jumps = np.abs(steps) > extent / 2
    if not jumps.any() or (np.abs(steps[~jumps]) > extent / 4).mean() > 0.05:
        return None
    around = np.pad(np.where(jumps, 0, steps), 1)
    motion = -np.sign(steps[jumps]) * np.array([around[:-2][jumps], around[2:][jumps]])
    sizes = np.abs(steps[jumps]) + motion.mean(axis=0)
    size = float(np.median(sizes))
    noise = np.abs(np.diff(steps[~jumps])).mean()
    if np.median(np.abs(sizes - size)) > 0.05 * size or noise > 0.15 * size:
        return None
    margin = 3 * noise / math.sqrt(len(sizes)) + 0.002 * size
    # At a period that no standard has, a step of the signal might pass for a wrap. But a wrap
    # comes while the values run the other way.
    rounded = [float(f"{size:.{digits}g}") for digits in (1, 2, 3)]
    others = rounded if np.mean(motion.min(axis=0) > noise) >= 0.5 else []
    for period in (*sorted(USUAL_PERIODS, key=lambda each: abs(each - size)), *others):
        low, high = values.min() / period, values.max() / period
        within = (low > -1e-3 and high < 1.001) or (low > -0.501 and high < 0.501)
        if within and abs(period - size) <= margin:
            return period
    return None


def angle_option(name: str, period: float) -> str:
    """As `--angles` takes it."""
    return name if period == math.tau else f"{name}={period:.12g}"


def check_wraps(states: Mapping[str, Floats], selection: Selection) -> Iterator[str]:
    """Gives a note for each doubt, and raises `InputError` for an angle that is not in radians."""
    turning = {name for four in selection.quaternions for name in four}
    for name, values in states.items():
        given, known = selection.period(name), values[np.isfinite(values)]
        found = None if name in turning or not len(known) else find_period(known)
        advice = f"pass --angles '{angle_option(name, found or 360)}'"
        # Counts may wrap after several turns.
        if found and not (
            given and abs(found / given - round(found / given)) < 0.01 < found / given - 0.9
        ):
            if given == math.tau:
                raise InputError(f"{name!r} wraps at {found:g}, so it is not in radians: {advice}")
            yield f"{name!r} wraps at {found:g}, which the model takes for a jump: {advice}."
        elif given == math.tau and not found and len(known):
            if _DEGREES.search(name) or _DEGREES.search(name.lower()):
                raise InputError(f"{name!r} seems to be in degrees, and not in radians: {advice}")
            if np.ptp(known) > 1.01 * math.tau or np.abs(known).max() > 2 * math.tau:
                yield (
                    f"{name!r} is taken for radians, though it runs from {known.min():.4g} to "
                    f"{known.max():.4g}. If it is in degrees, {advice}."
                )
