"""Whether the actions in a log are those that acted, at the steps at which they acted.

Both checks compare how much of the state's change a linear fit leaves unexplained. They find what
is plain in the data, and may miss the same fault on a very noisy robot.
"""

import math
from typing import Any

import numpy as np

from oeelm_client.core.errors import InputError
from oeelm_client.core.geometry import wrap
from oeelm_client.signals.selection import Patterns, Selection
from oeelm_client.signals.steps import Floats, Ints, Steps

MOST_ROWS = 5_000  # of one fit
MOST_CHANNELS = 200  # A larger robot is not checked.
ROWS_PER_INPUT = 5  # that a fit needs
FEWEST_ROWS = 30
MOST_LEAD = 3  # steps by which an action is tried earlier
CLEAR = 3.0  # One fit is clearly worse than another if it leaves so many times as much,
NEGLIGIBLE = 0.01  # and more than this share.


class TimingError(InputError):
    def __init__(self, message: str, **remedy: Any) -> None:
        super().__init__(message)
        self.remedy = remedy  # the options that it proposes


def check_timing(
    steps: Steps, selection: Selection, rate: float | None, said: Patterns
) -> list[str]:
    """Raises `TimingError` for a plain fault, and notes a doubt, unless the user has settled it."""
    if said.action_shift is None and (lead := find_lead(steps, selection)):
        raise TimingError(
            f"the action seems to be stamped {lead} step{'s' * (lead > 1)} late: the state moves "
            f"before the command that explains it. Pass --action-shift {lead} to pair them so, or "
            "--action-shift 0 if the command only answers the motion",
            action_shift=lead,
        )
    return [] if said.hold_actions else check_held(steps, selection, rate)


def check_held(steps: Steps, selection: Selection, rate: float | None) -> list[str]:
    """Raises `TimingError` if the action changed between its samples, and notes if it may have."""
    measured = selection.context or ()
    commands = steps.actions[:, [name not in measured for name in selection.action]]
    changes = np.flatnonzero(np.diff(commands, axis=0).any(axis=1) | steps.first[1:]) + 1
    holds = np.diff(changes)
    hold = int(np.median(holds)) if len(holds) else 1
    regular = np.abs(holds - hold) <= hold // 3
    kept = regular & ~steps.first[changes[:-1]] & ~steps.first[changes[1:]]
    if hold < 2 or regular.mean() < 0.6 or kept.sum() < FEWEST_ROWS:
        return []
    seen, slower, remedy = f"every {hold} rows", "--time and a lower --rate", {}
    if rate:
        own = float(f"{rate / hold:.3g}")
        seen = f"at {own:g} Hz and the steps at {rate:g} Hz"
        slower, remedy = f"--rate {own:g}", {"rate": own}
    ways_on = (
        "Log every command (in PX4, set the high-rate bit of SDLOG_PROFILE), or get a rougher "
        f"model with {slower}. If the command really is that slow, pass --hold-actions"
    )
    changed, explained = _within_holds(steps, selection, changes[:-1][kept], changes[1:][kept])
    if changed:
        raise TimingError(
            f"the action comes {seen}, but the state shows that it changed in between: it was "
            f"logged more slowly than it was applied. {ways_on}",
            **remedy,
        )
    doubt = f"The action comes {seen}. If the robot got commands in between, the model is wrong."
    return [] if explained else [f"{doubt} {ways_on}."]


@np.errstate(all="ignore")
def _within_holds(
    steps: Steps, selection: Selection, starts: Ints, ends: Ints
) -> tuple[bool, bool]:
    """Whether the action plainly changed within its holds, and whether it explains all motion.

    One that is really held explains the motion as well when it is old as when it is new. One that
    went on changing explains less, and its next sample knows part of what is missing.
    """
    states, actions, _ = steps
    # The last step of a hold may already feel the next command, which arrives during it.
    oldest = int((ends - starts).min()) - 2
    shares, variances = [], []
    for age in (0, min(oldest // 3, MOST_LEAD), max(oldest, 1)):
        change = _change(steps, selection, starts + age)
        inputs = states[starts + age], actions[starts], actions[starts - 1]
        with_next = unexplained(change, *inputs, actions[ends])
        shares.append(unexplained(change, *inputs) if oldest else with_next)
        variances.append(np.ma.masked_invalid(change).var(axis=0).filled(np.nan))
    errors = np.array(shares) * variances
    worse = np.minimum(shares[-1] / np.array(shares), errors[-1] / errors).max(axis=0)
    left = errors[-1] / np.max(variances, axis=0)
    chance = max(math.exp(12 / math.sqrt(len(starts))), 1.5)
    plain = (worse > 4 * chance) | ((worse > chance) & (with_next < 0.8 * shares[-1]))
    return bool((plain & (left > NEGLIGIBLE)).any()), not (left > 5 * NEGLIGIBLE).any()


def find_lead(steps: Steps, selection: Selection) -> int:
    """By how many steps the actions are stamped late: a later one explains the motion far better.

    So does a controller's answer to a disturbance. But that follows from the new state alone,
    whereas a command that caused a change shows in the difference from the old one.
    """
    states, actions, _ = steps
    ages = steps.ages()
    rows = np.flatnonzero(ages > MOST_LEAD) - MOST_LEAD
    rows = rows[:: len(rows) // MOST_ROWS + 1]
    change, past = _change(steps, selection, rows), (states[rows], states[rows - 1])
    on_time = unexplained(change, *past, actions[rows], actions[rows - 1])
    best, lead = CLEAR, 0
    for ahead in range(1, MOST_LEAD + 1) if actions.shape[1] else ():
        later = actions[rows + ahead]
        early = unexplained(change, *past, later)
        ratios = np.nan_to_num((on_time + NEGLIGIBLE) / (early + NEGLIGIBLE), nan=1)
        if ratios.max() > best and ratios.min() > 1 / CLEAR:
            answer = unexplained(later, states[rows + 1], actions[rows])
            cause = unexplained(later, states[rows + 1], actions[rows], *past)
            if (answer > CLEAR * cause + NEGLIGIBLE).any():
                best, lead = ratios.max(), ahead
    return lead


@np.errstate(all="ignore")
def unexplained(targets: Floats, *inputs: Floats) -> Floats:
    """The share of each target's variation that least squares leaves; NaN if it cannot be known.

    Residuals count by their size and not their square, so that a few impacts decide nothing.
    """
    table = np.column_stack([targets, *inputs])[:: len(targets) // MOST_ROWS + 1]
    table = table[np.isfinite(table).all(axis=1)]
    count, width = len(table), table.shape[1] - targets.shape[1]
    if count < max(ROWS_PER_INPUT * width, FEWEST_ROWS) or width > 2 * MOST_CHANNELS:
        return np.full(targets.shape[1], np.nan)
    table = np.nan_to_num((table - table.mean(axis=0)) / table.std(axis=0), posinf=0, neginf=0)
    y, x = np.split(table, [targets.shape[1]], axis=1)
    residuals = y - x @ np.linalg.solve(x.T @ x + 1e-9 * count * np.eye(width), x.T @ y)
    shares = np.square(np.abs(residuals).mean(axis=0) / np.abs(y).mean(axis=0))
    return np.asarray(shares * count / (count - width))


@np.errstate(all="ignore")
def _change(steps: Steps, selection: Selection, rows: Ints) -> Floats:
    change = steps.states[rows + 1] - steps.states[rows]
    places, periods = selection.angle_places()
    change[:, places] = wrap(change[:, places], periods)
    return change
