"""The demo's run: healthy, failed, repaired. It records what the model made of each sample."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import islice

import numpy as np

from oeelm.demo.pace import paced
from oeelm.demo.robot import DT, SETTINGS, Arm
from oeelm_client import Client
from oeelm_client.predictor.network import Floats
from oeelm_client.wire.events import Event

FAILS, REPAIRED, END = 4000, 6500, 9000  # samples
CHANNEL = 4  # the elbow's speed
_EVENTS_EVERY = 50  # samples


@dataclass
class Record:
    """Each array has the elbow's change of speed in one step, in rad/s, for each sample so far."""

    actual: list[float] = field(default_factory=list)
    learning: list[float] = field(default_factory=list)  # predicted before each update
    frozen: list[float] = field(default_factory=list)  # by a copy from just before the failure
    events: list[Event] = field(default_factory=list)  # what the model diagnosed

    def error(self, predicted: list[float], start: int, stop: int) -> float:
        """The root mean square over these samples."""
        return _rms(np.subtract(predicted[start:stop], self.actual[start:stop]))

    def size(self, start: int, stop: int) -> float:
        """The error of "nothing changes"."""
        return _rms(np.array(self.actual[start:stop]))


def run(client: Client, name: str, speed: float, show: Callable[[Record], None]) -> Record:
    arm, model, record = Arm(), client.model(name, **SETTINGS), Record()
    frozen = None
    states, actions = (deque[Floats](maxlen=model.channels.history) for _ in range(2))
    for step in islice(paced(DT / speed), END):
        if step == FAILS:
            frozen = model.predictor()
        arm.failed = FAILS <= step < REPAIRED
        state, action, next_state = arm.step()
        predicted = model.learn(state, action, next_state)
        past = list(states), list(actions)  # so that the frozen copy is told as much as the model
        unaware = frozen.predict(state, action, past=past) if frozen else predicted
        states.append(state)
        actions.append(action)
        record.actual.append(next_state[CHANNEL] - state[CHANNEL])
        record.learning.append(predicted[CHANNEL] - state[CHANNEL])
        record.frozen.append(unaware[CHANNEL] - state[CHANNEL])
        if (step + 1) % _EVENTS_EVERY == 0:
            record.events += model.events(after=record.events[-1].id if record.events else 0)
            show(record)
    return record


def verdict(event: Event) -> str:
    """What the model does, in a few words."""
    if event.severity == "warning":
        return f"blames {event.channel}" if event.channel else "notices a change"
    return "recognises the healthy arm" if event.kind == "returned" else f"says {event.title!r}"


def _rms(values: Floats) -> float:
    return float(np.sqrt(np.mean(values**2)))
