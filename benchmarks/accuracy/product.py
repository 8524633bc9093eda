"""oeelm as a contender, through its public interface."""

import numpy as np

from benchmarks.accuracy.scoring import (
    FIRST_SCORED,
    MOVING,
    WARM_UP,
    at_horizons,
    rollout_errors,
    rollout_starts,
)
from oeelm import ForwardModel

QUANTILE = 1.645  # 90% of a normal variable's values are within this many deviations
ALARMS = "changed", "returned", "sensor_stuck"
PATIENCE = 500  # samples within which a report counts as that of a true change of body


class Product:
    def __init__(self, log, history, **settings):
        self.log = log
        self.model = ForwardModel(
            state=log.state.shape[1], action=log.action.shape[1], history=history, **settings
        )

    def learn(self, rows):
        log = self.log
        samples = log.state[rows], log.action[rows], log.next_state[rows]
        return self.model.learn_many(*samples, first=log.age[rows] == 0)

    def rollout(self, row, steps):
        return self.model.rollout(self.log.state[row], self.log.action[row : row + steps])


def diagnose(log, history, **settings):
    """How well `std` covers the outcomes, how iterating `predict` fares, and the events."""
    model, starts = Product(log, history, **settings).model, rollout_starts(log)
    covered, paths, stds, iterated = [], {}, {}, {}
    for row, (state, action, reached, age) in enumerate(zip(*log[1:5], strict=True)):
        if row >= WARM_UP and age >= FIRST_SCORED:
            predicted, std = model.predict(state, action, return_std=True)
            covered.append(np.abs(reached - predicted) <= QUANTILE * std)
        if row in starts:
            plan = log.action[row : row + starts[row]]
            paths[row], stds[row] = model.rollout(state, plan, return_std=True)
            iterated[row] = _iterate(model, log, row, starts[row])
        model.learn(state, action, reached, first=bool(age == 0))
    moving = (log.next_state - log.state).var(axis=0) > MOVING
    coverage = {"step": np.mean(covered, axis=0)[moving].mean()}
    for (name, _, ends, reached), (_, _, std, _) in zip(
        at_horizons(log, paths), at_horizons(log, stds), strict=True
    ):
        coverage[name] = (np.abs(reached - ends) <= QUANTILE * std)[:, moving].mean()
    return {
        "coverage": coverage,
        "rollouts": rollout_errors(log, paths),
        "iterated": rollout_errors(log, iterated),
        **detection(log.body_changes(), *alarms(model, len(log.age))),
    }


def alarms(model, rows):
    """The rows at which the model reported a change, and those at which it was a return."""
    reported, as_return = np.zeros((2, rows), bool)
    for event in model.events():
        reported[event.sample - 1] |= event.kind in ALARMS
        as_return[event.sample - 1] |= event.kind == "returned"
    return reported, as_return


def _iterate(model, log, row, steps):
    """The path that a planner gets by feeding `predict` its own results."""
    depth, first = model.channels.history, row - log.age[row]
    states = list(log.state[max(row - depth, first) : row + 1])
    for now in range(row, row + steps):
        since = max(now - depth, first)
        past = states[len(states) - 1 - (now - since) : -1], log.action[since:now]
        states.append(model.predict(states[-1], log.action[now], past=past))
    return np.array(states[-steps:])


def detection(changes, reported, as_return):
    """Match the true changes with the rows at which one was `reported`, or one `as_return`.

    A delay counts the new body's samples up to the report, and is None if none came. A new body
    that is soon taken for a known one is one event; any other report is a false alarm.
    """
    delays, return_delays, unexplained = [], [], reported.copy()
    following = [row for row, _ in changes[1:]] + [len(reported)]
    for (start, known), end in zip(changes, following, strict=False):
        window = slice(start, min(end, start + PATIENCE))
        for flags, found in [(reported, delays)] + [(as_return, return_delays)] * bool(known):
            found.append(int(flags[window].argmax()) + 1 if flags[window].any() else None)
            if found[-1]:
                unexplained[start + found[-1] - 1] = False
    false_alarms = 10_000 * unexplained.sum() / len(reported)
    return {"delays": delays, "return_delays": return_delays, "false_alarms": false_alarms}
