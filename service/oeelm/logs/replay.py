"""Feeding a log to a model, in process or through a server, and scoring it as it learns."""

from collections.abc import Callable, Sequence
from itertools import pairwise, product
from typing import NamedTuple, Protocol

import numpy as np

from oeelm.kernels.compiled import Flags, Floats, Ints
from oeelm.logs.linear import FORGETTING, SHORT_HISTORIES, LinearModels
from oeelm.logs.reading import Recording
from oeelm.logs.scores import Errors, Tally
from oeelm_client.events import Event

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
    events: Sequence[Event] = ()  # of the model, during the replay
    samples_before: int = 0  # that the model had, and that its events count on from


# A wild value may overflow a score, and a log may have nothing to score. Both end as NaN.
@np.errstate(all="ignore")
def replay(
    recording: Recording,
    model: Model,
    history: int,
    advance: Callable[[int], None],
    auto: bool = False,
) -> Outcome:
    """Every prediction is made before the model has seen its outcome. `advance` gets progress.

    With `auto`, the model itself chooses how much of `history` it uses.
    """
    steps, channels = recording.steps, recording.channels
    states, actions, first = steps
    rows, ages = steps.transitions(), steps.ages()
    warm_up = min(WARM_UP, len(rows) // 2)
    starts = _rollout_starts(rows, warm_up, states)
    histories = [*SHORT_HISTORIES, history] if auto else [history]
    linears = [LinearModels(steps, channels, each) for each in histories]
    filters = list(product(histories, FORGETTING))
    one_step, ten_steps = (Tally(channels, len(rows), warm_up, filters) for _ in range(2))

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
                np.concatenate([each.rollout(windows[0], HORIZON) for each in linears])[:, None],
            )
        before, after = states[batch], states[batch + 1]
        predicted = model.learn_many(before, actions[batch], after, first=first[batch])
        rival = np.concatenate([each.learn(windows) for each in linears])
        # A reply that was lost with its connection leaves NaN, though the sample was learned.
        came = ~np.isnan(predicted[:, 0])
        one_step.add(numbers[came], before[came], after[came], predicted[came], rival[:, came])
        advance(len(batch))
    return Outcome(len(rows), warm_up, one_step.errors(), ten_steps.errors(), one_step.curve())


def _rollout_starts(rows: Ints, warm_up: int, states: Floats) -> set[int]:
    """Among the complete states. They are random, as even spacing could fall in with a gait."""
    span = HORIZON - 1
    possible = warm_up + np.flatnonzero(rows[warm_up + span :] - rows[warm_up:-span] == span)
    possible = possible[~np.isnan(states.sum(axis=1))[rows[possible]]]
    count = min(ROLLOUTS, -(-len(possible) // 5))
    return set(np.random.default_rng(0).choice(possible, count, replace=False).tolist())
