"""The protocol: every prediction is made before its transition is learned.

An error is squared, divided by the variance of the true change over the same horizon, and
averaged over the channels that move. Predicting the mean change scores 1.
"""

import numpy as np

WARM_UP = 500  # transitions that are not scored
FIRST_SCORED = 2  # transition of an episode, whatever a learner's history
HORIZONS = {"rollout": 10, "long_rollout": 30}
FEWEST_ROLLOUTS = 30  # a log whose episodes give fewer has no such figure
ROLLOUT_STRIDE = 23  # prime, so that it falls into step with no episode
RECALL = 200  # transitions scored after a known body returns
CURVE_BLOCK = 250
MOVING = 1e-18  # the least variance of a channel's change


def score(contender, log):
    """`step`, the `HORIZONS`, `recall` if a body returns, and the learning `curve`.

    `contender.learn(rows)` learns a slice of the log and returns the next states that it predicted.
    `contender.rollout(row, steps)` is the path of states that it expects after that row.
    """
    rows = np.arange(len(log.age))
    scored = (rows >= WARM_UP) & (log.age >= FIRST_SCORED)
    predicted, paths, learned = [], {}, 0
    for start, steps in rollout_starts(log).items():
        predicted.append(contender.learn(slice(learned, start)))
        paths[start], learned = contender.rollout(start, steps), start
    predicted.append(contender.learn(slice(learned, len(rows))))

    variance = (log.next_state - log.state)[scored].var(axis=0)
    step = _normalised(np.concatenate(predicted) - log.next_state, variance)
    figures = {"step": step[scored].mean(), **rollout_errors(log, paths)}
    returned = np.zeros(len(rows), bool)
    for row, known in log.body_changes():
        returned[row : row + RECALL] |= known
    if (returned & scored).any():
        figures["recall"] = step[returned & scored].mean()
    blocks = step[: len(step) // CURVE_BLOCK * CURVE_BLOCK].reshape(-1, CURVE_BLOCK)
    return {**figures, "curve": blocks.mean(axis=1).tolist()}


def rollout_starts(log):
    """Row -> the steps of the rollout from there, which stays within its episode."""
    rows, ends = np.arange(len(log.age)), np.r_[np.flatnonzero(log.age == 0)[1:], len(log.age)]
    steps = np.minimum(ends[np.searchsorted(ends, rows, "right")] - rows, max(HORIZONS.values()))
    chosen = (rows >= WARM_UP) & (log.age >= FIRST_SCORED) & (rows % ROLLOUT_STRIDE == 0)
    chosen &= steps >= min(HORIZONS.values())
    return dict(zip(rows[chosen].tolist(), steps[chosen].tolist(), strict=True))


def at_horizons(log, paths):
    """For each horizon with enough paths: its name, their first and last states, and the truth."""
    for name, steps in HORIZONS.items():
        starts = np.array([start for start, path in paths.items() if len(path) >= steps])
        if len(starts) >= FEWEST_ROLLOUTS:
            ends = np.array([paths[start][steps - 1] for start in starts])
            yield name, log.state[starts], ends, log.next_state[starts + steps - 1]


def rollout_errors(log, paths):
    return {
        name: _normalised(ends - reached, (reached - origins).var(axis=0)).mean()
        for name, origins, ends, reached in at_horizons(log, paths)
    }


def _normalised(errors, variance):
    """A learner that diverges scores infinity."""
    moving = variance > MOVING
    with np.errstate(over="ignore", invalid="ignore"):
        rows = (errors[:, moving] ** 2 / variance[moving]).mean(axis=1)
    return np.where(np.isnan(rows), np.inf, rows)
