"""Finding values and times that a faulty sensor, link or logger wrote.

The test is for a gap in the sorted values, not for a distance from the mean: impacts and fast moves
are rare too, but the values below them fill the way up.
"""

import numpy as np

from oeelm_client.signals.steps import Flags, Floats, Ints

GAP = 20  # A wild value is over so many times as far from the median as any ordinary one.
MOST_SHARE = 0.05  # of a channel's values. More of them are a way in which the robot works,
LONGEST_RUN = 10  # and so are more than this in a row, such as a gripper that stays closed.
HUGE = 1e30  # Programs write such values for "none"; no unit makes them a measurement.
FEWEST_VALUES = 40
TIME_GAP = 100  # usual intervals between a wild time and both its neighbours


def wild_values(values: Floats) -> Flags:
    finite = np.isfinite(values)
    huge = finite & (np.abs(values) >= HUGE)
    if huge.sum() == finite.sum():
        return np.zeros_like(huge)
    ordinary = finite & ~huge
    count = int(ordinary.sum())
    if count < FEWEST_VALUES:
        return huge
    distance = np.where(ordinary, np.abs(values - np.median(values[ordinary])), 0)
    most = int(count * MOST_SHARE)
    farthest = np.sort(np.partition(distance, -most - 1)[-most - 1 :])
    # A channel that is nearly always at one value, as a trigger is, has no ordinary range.
    if farthest[0] <= 1e-9 * farthest[-1] and len(np.unique(values[ordinary])) < FEWEST_VALUES:
        return huge
    for below in np.flatnonzero(farthest[1:] > GAP * farthest[:-1]):
        wild = distance > farthest[below]
        edges = np.flatnonzero(np.diff(wild, prepend=False, append=False))
        if (edges[1::2] - edges[::2]).max() <= LONGEST_RUN:
            return np.asarray(huge | wild)
    return huge


def wild_times(times: Ints, regular: bool) -> Flags:
    """Single times far out of their order. Of a `regular` log, also a far first or last one."""
    wild = np.zeros(len(times), dtype=bool)
    steps = np.diff(times)
    if len(rising := steps[steps > 0]) < 3:
        return wild
    far = np.abs(steps) > TIME_GAP * np.median(rising)
    wild[1:-1] = far[1:] & far[:-1] & ((steps[1:] > 0) != (steps[:-1] > 0))
    wild[1:-1] &= np.abs(steps[1:] + steps[:-1]) <= TIME_GAP * np.median(rising)
    if regular:
        wild[0], wild[-1] = far[0] and not far[1], far[-1] and not far[-2]
    return wild


def wild_note(count: str, where: str) -> str:
    return (
        f"Wild values, over {GAP} times as far out as all others, were left out of {count}: "
        f"{where}. Pass --keep-wild if they are real."
    )
