"""Feeding a log to a model, in process or through a server, and scoring it as it learns."""

from collections.abc import Callable, Collection
from itertools import pairwise, product
from typing import NamedTuple, Protocol

import numpy as np

from oeelm.kernels.compiled import Flags, Floats, Ints
from oeelm.logs.reading import Recording
from oeelm.replay.linear import FORGETTING, SHORT_HISTORIES, LinearModels
from oeelm.replay.scores import Errors, Tally
from oeelm_client import Predictor
from oeelm_client.signals.steps import windows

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
    recording: Recording,
    model: Model,
    history: int,
    advance: Callable[[int], None],
    auto: bool = False,
    stops: Collection[int] = (),
    physics: Predictor | None = None,
) -> Outcome:
    """Every prediction is made before the model has seen its outcome.

    `advance` gets the count of transitions learned, now and then and at each of the `stops`. With
    `auto`, the model itself chooses how much of `history` it uses.
    """
    steps, channels = recording.steps, recording.channels
    states, actions, first = steps
    rows, ages = steps.transitions(), steps.ages()
    warm_up = min(WARM_UP, len(rows) // 2)
    starts = _rollout_starts(rows, warm_up, states)
    alone, held = [physics] if physics else [], steps.held()
    histories = [*SHORT_HISTORIES, history] if auto else [history]
    linears = [LinearModels(steps, channels, each) for each in histories]
    filters = list(product(histories, FORGETTING))
    one_step, ten_steps = (
        Tally(channels, len(rows), warm_up, filters, physics is not None) for _ in range(2)
    )

    for begin, end in pairwise(sorted({*range(0, len(rows), BATCH), *starts, *stops, len(rows)})):
        batch, numbers = rows[begin:end], np.arange(begin, end)
        seen = windows(batch, ages, history)
        if begin in starts:
            now = batch[0]
            past = slice(seen[0, 0], now)
            plan = actions[now : now + HORIZON]
            ten_steps.add(
                numbers[:1],
                states[[now]],
                states[[now + HORIZON]],
                model.rollout(states[now], plan, past=(states[past], actions[past]))[-1:],
                np.concatenate([each.rollout(seen[0], HORIZON) for each in linears])[:, None],
                *(each.rollout(states[now], plan)[-1:] for each in alone),
            )
        before, after = states[batch], states[batch + 1]
        predicted = model.learn_many(before, actions[batch], after, first=first[batch])
        rival = np.concatenate([each.learn(seen) for each in linears])
        # A reply that was lost with its connection leaves NaN, though the sample was learned.
        came = ~np.isnan(predicted[:, 0])
        guesses = (each.predict(held[batch], actions[batch])[came] for each in alone)
        one_step.add(
            numbers[came], before[came], after[came], predicted[came], rival[:, came], *guesses
        )
        advance(end)
    return Outcome(len(rows), warm_up, one_step.errors(), ten_steps.errors(), one_step.curve())


def _rollout_starts(rows: Ints, warm_up: int, states: Floats) -> set[int]:
    """Among the complete states. They are random, as even spacing could fall in with a gait."""
    span = HORIZON - 1
    possible = warm_up + np.flatnonzero(rows[warm_up + span :] - rows[warm_up:-span] == span)
    possible = possible[~np.isnan(states.sum(axis=1))[rows[possible]]]
    count = min(ROLLOUTS, -(-len(possible) // 5))
    return set(np.random.default_rng(0).choice(possible, count, replace=False).tolist())
