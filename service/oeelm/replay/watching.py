"""The robot's health along a replay, and how the last log differs from those before it."""

from typing import NamedTuple, Protocol

import numpy as np

from oeelm.kernels.compiled import Floats, Ints
from oeelm.logs.reading import Recording
from oeelm.replay.scores import difference
from oeelm_client import Predictor
from oeelm_client.signals.steps import windows
from oeelm_client.wire.events import Event
from oeelm_client.wire.health import Health

READINGS = 120  # of the health, besides one at the end of each log
FEWEST_ROWS = 50  # that are compared
MOST_ROWS = 4000


class Watched(Protocol):
    def health(self) -> Health: ...

    def set_baseline(self) -> None: ...

    def events(self, after: int = 0) -> list[Event]: ...

    def predictor(self) -> Predictor: ...


class Comparison(NamedTuple):
    """The errors of one frozen copy of the model, on steps that it has not learned.

    The live model adapts within a log, which hides a change. The copy is from shortly before the
    end of the earlier logs, so that the rest of those can show its usual error.
    """

    start: int  # the transition at which the last log begins
    numbers: Ints  # of the transitions that were predicted, on both sides of that
    errors: Floats  # (numbers, S); NaN where a value is missing
    unfamiliar: float  # the share of the last log's steps beyond the range of the earlier ones
    before: Health  # at `start`

    def rms(self) -> Floats:
        """(2, S): in the earlier logs, and in the last."""
        parts = np.split(np.ma.masked_invalid(self.errors), [(self.numbers < self.start).sum()])
        return np.sqrt([np.ma.filled(np.square(part).mean(axis=0), np.nan) for part in parts])


class Story(NamedTuple):
    readings: dict[int, Health]  # by the transitions learned
    events: list[Event]  # of this replay
    samples_before: int  # that the model had, and that its events count on from
    comparison: Comparison | None

    @property
    def health(self) -> Health:
        return self.readings[max(self.readings)]


class Watcher:
    """`look` is called at each of the `stops`. With `baseline`, the earlier logs are healthy."""

    def __init__(self, recording: Recording, model: Watched, samples: int, baseline: bool) -> None:
        self._recording, self._model, self._samples = recording, model, samples
        self._last_event = max((event.id for event in model.events()), default=0)
        self._readings: dict[int, Health] = {}
        ends = np.cumsum([count for _, count in recording.logs]).tolist()
        self._start = ends[-2] if len(ends) > 1 else 0
        self._copied_at = self._start - min(self._start // 4, MOST_ROWS)
        self._copy: Predictor | None = None
        self._baseline = baseline
        regular = np.linspace(0, ends[-1], READINGS + 1).astype(int).tolist()
        self.stops = {*regular, *ends, self._copied_at} - {0}

    def look(self, learned: int) -> None:
        if learned == self._copied_at:
            self._copy = self._model.predictor()
        if learned == self._start and self._baseline:
            self._model.set_baseline()
        if learned in self.stops:
            self._readings[learned] = self._model.health()

    def story(self) -> Story:
        events = self._model.events(self._last_event)
        return Story(self._readings, events, self._samples, self._compare())

    @np.errstate(all="ignore")
    def _compare(self) -> Comparison | None:
        steps, start = self._recording.steps, self._start
        rows = steps.transitions()
        if self._copy is None or min(start - self._copied_at, len(rows) - start) < FEWEST_ROWS:
            return None
        later = np.arange(start, len(rows), (len(rows) - start) // MOST_ROWS + 1)
        numbers = np.append(np.arange(self._copied_at, start), later)
        seen = windows(rows[numbers], steps.ages(), self._copy.channels.history)
        states, actions = steps.held()[seen], steps.actions[seen]
        past = states[:, :-1], actions[:, :-1]
        predicted = self._copy.predict(states[:, -1], actions[:, -1], past=past)
        errors = difference(steps.states[rows[numbers] + 1], predicted, self._recording.channels)
        errors[np.isnan(steps.states[rows[numbers]]).any(axis=1)] = np.nan
        unfamiliar = self._unfamiliar(rows[: self._copied_at], rows[later])
        return Comparison(start, numbers, errors, unfamiliar, self._readings[start])

    def _unfamiliar(self, learned: Ints, later: Ints) -> float:
        """A model with a pose is at home in any place and at any heading."""
        channels, steps = self._recording.channels, self._recording.steps
        free = [name for names in (channels.pose or {}).values() for name in names]
        states = steps.held()[:, [name not in free for name in channels.state]]
        beyond = np.zeros(len(later), dtype=bool)
        for values in (*states.T, *steps.actions.T):
            low, high = values[learned].min(), values[learned].max()
            beyond |= np.abs(values[later] - (low + high) / 2) > 0.55 * (high - low)
        return float(beyond.mean())
