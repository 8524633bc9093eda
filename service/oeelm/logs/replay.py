"""Feeding a log to a model, in process or through a server, and scoring it as it learns."""

from collections.abc import Callable
from itertools import pairwise
from typing import NamedTuple, Protocol

import numpy as np

from oeelm.kernels.compiled import Flags, Floats, Ints
from oeelm.logs.linear import LinearModels
from oeelm.logs.reading import Recording
from oeelm.logs.scores import Errors, Tally

WARM_UP = 500  # transitions that are learned but not scored; at most half of a short log
HORIZON = 10
ROLLOUTS = 1000  # at most, and at most one for every few transitions
BATCH = 1024


class Model(Protocol):
    """What a local and a remote model have in common."""

    def learn_many(
        self, states: Floats, actions: Floats, next_states: Floats, *, first: Flags
    ) -> Floats: ...

    def rollout(self, state: Floats, actions: Floats, *, past: tuple[Floats, Floats]) -> Floats: ...


class Outcome(NamedTuple):
    transitions: int
    warm_up: int
    one_step: Errors
    ten_steps: Errors
    curve: tuple[Floats, Floats]  # of the one-step errors; see `Tally.curve`


# A wild value may overflow a score, and a log may have nothing to score. Both end as NaN.
@np.errstate(all="ignore")
def replay(
    recording: Recording, model: Model, history: int, advance: Callable[[int], None]
) -> Outcome:
    """Every prediction is made before the model has seen its outcome. `advance` gets progress."""
    steps, channels = recording.steps, recording.channels
    states, actions, first = steps
    rows, ages = steps.transitions(), steps.ages()
    warm_up = min(WARM_UP, len(rows) // 2)
    starts = _rollout_starts(rows, warm_up)
    linear = LinearModels(steps, channels, history)
    one_step, ten_steps = Tally(channels, len(rows), warm_up), Tally(channels, len(rows), warm_up)

    for begin, end in pairwise(sorted({*range(0, len(rows), BATCH), *starts, len(rows)})):
        batch, numbers = rows[begin:end], np.arange(begin, end)
        # At an episode's start its oldest step is repeated, as in the model.
        windows = batch[:, None] - np.minimum(np.arange(history, -1, -1), ages[batch, None])
        if begin in starts:
            now = batch[0]
            past = slice(windows[0, 0], now)
            plan = actions[now : now + HORIZON]
            ten_steps.add(
                numbers[:1],
                states[[now]],
                states[[now + HORIZON]],
                model.rollout(states[now], plan, past=(states[past], actions[past]))[-1:],
                linear.rollout(windows[0], HORIZON)[:, None],
            )
        before, after = states[batch], states[batch + 1]
        predicted = model.learn_many(before, actions[batch], after, first=first[batch])
        rival = linear.learn(windows)
        # A reply that was lost with its connection leaves NaN, though the sample was learned.
        came = ~np.isnan(predicted[:, 0])
        one_step.add(numbers[came], before[came], after[came], predicted[came], rival[:, came])
        advance(len(batch))
    return Outcome(len(rows), warm_up, one_step.errors(), ten_steps.errors(), one_step.curve())


def _rollout_starts(rows: Ints, warm_up: int) -> set[int]:
    """Drawn at random, since even spacing could fall in step with a gait."""
    span = HORIZON - 1
    possible = warm_up + np.flatnonzero(rows[warm_up + span :] - rows[warm_up:-span] == span)
    count = min(ROLLOUTS, -(-len(possible) // 5))
    return set(np.random.default_rng(0).choice(possible, count, replace=False).tolist())
