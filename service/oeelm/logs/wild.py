"""Finding values and times that a faulty sensor, link or logger wrote.

The main test is for a gap in the sorted values, not for a distance from the mean: impacts and fast
moves are rare too, but the values below them fill the way up.
"""

import numpy as np

from oeelm_client.signals.steps import Flags, Floats, Ints

GAP = 20  # A wild value is over so many times as far from the median as any ordinary one.
MOST_SHARE = 0.05  # of a channel's values. More of them are a way in which the robot works,
LONGEST_RUN = 10  # and so are more than this in a row, such as a gripper that stays closed.
# A channel that moves smoothly shows its own scale, so the test can be bolder there.
SMOOTH_GAP = 1000  # Beyond such a gap, values are wild in runs of any length,
SMOOTH_SHARE = 0.25  # and up to this share.
SPIKE = 100  # Short runs that reach so many times the ordinary range need no gap below them.
HUGE = 1e30  # Programs write such values for "none"; no unit makes them a measurement.
FEWEST_VALUES = 40
TIME_GAP = 100  # usual intervals between wild times and the times around them


def wild_values(values: Floats, period: float | None = None) -> Flags:
    """An angle with a `period` may be anywhere within a turn."""
    finite = np.isfinite(values)
    wild = finite & (np.abs(values) >= HUGE)
    if wild.sum() == finite.sum():
        return np.zeros_like(wild)
    for test in (_beyond_wide_gap, _spikes, _beyond_gap):
        rest = np.flatnonzero(finite & ~wild)
        if len(rest) < FEWEST_VALUES:
            break
        wild[rest] = test(values[rest], np.abs(values[rest] - np.median(values[rest])))
    if period and wild.any():
        wild &= np.abs(values - np.median(values[finite])) > period
    return wild


def _beyond_gap(values: Floats, distance: Floats) -> Flags:
    farthest = _farthest(distance, MOST_SHARE)
    # A channel that is nearly always at one value, as a trigger is, has no ordinary range.
    if farthest[0] > 1e-9 * farthest[-1] or len(np.unique(values)) >= FEWEST_VALUES:
        for below in np.flatnonzero(farthest[1:] > GAP * farthest[:-1]):
            wild: Flags = distance > farthest[below]
            if _are_short_runs(wild):
                return wild
    return np.zeros(len(values), dtype=bool)


def _beyond_wide_gap(values: Floats, distance: Floats) -> Flags:
    farthest = _farthest(distance, SMOOTH_SHARE)
    for below in np.flatnonzero(farthest[1:] > SMOOTH_GAP * farthest[:-1]):
        wild: Flags = distance > farthest[below]
        if _is_smooth(values[~wild]):
            return wild
    return np.zeros(len(values), dtype=bool)


def _spikes(values: Floats, distance: Floats) -> Flags:
    ordinary = _farthest(distance, MOST_SHARE)[0]
    wild: Flags = distance > GAP * ordinary
    # A move from rest goes as far, but is on its way for longer.
    found = distance.max() > SPIKE * ordinary and _are_short_runs(wild)
    return wild if found and _is_smooth(values[~wild]) else np.zeros_like(wild)


def _farthest(distance: Floats, share: float) -> Floats:
    """That share of the distances and the next one, in rising order."""
    count = int(len(distance) * share) + 1
    return np.sort(np.partition(distance, -count)[-count:])


def _are_short_runs(flags: Flags) -> bool:
    edges = np.flatnonzero(np.diff(flags, prepend=False, append=False))
    return bool((edges[1::2] - edges[::2]).max() <= LONGEST_RUN)


def _is_smooth(values: Floats) -> bool:
    """Whether they are a signal, and neither the noise of a sensor at rest nor a few levels."""
    step, spread = np.median(np.abs(np.diff(values))), np.median(np.abs(values - np.median(values)))
    return bool(step < spread / 2) and len(np.unique(values)) >= FEWEST_VALUES


def wild_times(times: Ints, regular: bool) -> Flags:
    """Short runs of times far out of order. Of a `regular` log, also a far first or last time."""
    wild = np.zeros(len(times), dtype=bool)
    steps = np.diff(times)
    if len(rising := steps[steps > 0]) < 3:
        return wild
    limit = TIME_GAP * np.median(rising)
    far = np.abs(steps) > limit
    for before in np.flatnonzero(far):
        following = times[before + 1 : before + LONGEST_RUN + 2]
        back = np.flatnonzero(np.abs(following - times[before]) <= limit)
        if len(back) and not wild[before] and far[before + back[0]]:
            wild[before + 1 : before + 1 + back[0]] = True
    if regular:
        wild[0], wild[-1] = far[0] and not far[1], far[-1] and not far[-2]
    return wild


def wild_note(count: str, where: str) -> str:
    return (
        f"Wild values, far beyond the others of their channel, were left out of {count}: "
        f"{where}. Pass --keep-wild if they are real."
    )
