"""A model's past, for the live page: its latest samples, and readings of its error and health.

The samples are a ring buffer in memory, and each costs one copy into it. Whatever needs the model's
own arithmetic is done only now and then, and after the robot has had its reply.
"""

import asyncio
import struct
import time
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from oeelm.kernels.compiled import Floats
from oeelm.model import Samples, ServedModel
from oeelm.server.http.messages import Numbers
from oeelm.server.monitoring.history import History, Reading
from oeelm.server.monitoring.horizon import Horizon, horizon
from oeelm_client.core.errors import InputError
from oeelm_client.core.vectors import unknown_channel
from oeelm_client.wire.frames import Packed
from oeelm_client.wire.health import Motor

SAMPLE_BYTES = 512 * 1024  # for the ring of samples, within the two bounds below
FEWEST_SAMPLES, MOST_SAMPLES = 64, 4096

# The status covers about 200 samples, so a reading that often misses no burst of error.
_READING_SAMPLES, _READING_SECONDS = 200, 0.19
_LOOK_SECONDS = 0.1  # a push that is shorter may be missed
# While someone watches, a slow robot's `std` is kept fresh.
_WATCHED_STD_SECONDS = 0.05
_FAST_RATE = 400  # samples a second, from which a robot is not slow
_WATCH_SECONDS = 3.0  # for which one request counts as watching
_RATE_SECONDS = 1.0  # the shortest stretch over which samples are counted

_NO_MOTOR = Motor(None, None, None)  # of a context channel


class Signal(Struct, omit_defaults=True):
    """One channel at each sample. An action has only `measured`, which is its value."""

    measured: Numbers
    before: Numbers | None = None
    predicted: Numbers | None = None
    std: Numbers | None = None


class Readings(Struct):
    """The columns of `Reading` that concern the whole model."""

    sample: Numbers
    learned: Numbers
    time: Numbers
    body: Numbers
    features_replaced: Numbers
    skill: Numbers
    normalised_error: Numbers
    score: Numbers


class MotorReadings(Struct):
    """One motor at each reading. `offset` is the strongest since the reading before."""

    gain: Numbers
    gain_std: Numbers
    offset: Numbers


class Latest(Struct):
    """The newest sample's next state and action, whole: a point from which to ask a rollout."""

    state: Numbers
    action: Numbers


class Traced(Struct):
    """The samples and readings that are kept and numbered above `after`, oldest first."""

    observed: int
    sample: Numbers
    time: Numbers
    source: list[str]
    channels: dict[str, Signal]
    readings: Readings
    motors: dict[str, MotorReadings]
    horizon: Horizon
    latest: Latest | None

    @property
    def numbers(self) -> int:
        """About how many it holds."""
        signals = len(self.sample) * (2 + 4 * len(self.channels))
        return signals + len(self.readings.sample) * (8 + 3 * len(self.motors))


class Trace:
    """Used on the event loop only. A sample's number is the model's `observed` just after it."""

    def __init__(self, model: ServedModel, stored_history: bytes) -> None:
        self.model = model
        states, actions = len(model.spec.state), len(model.spec.action)
        self.history = History(actions)
        if stored_history:
            self.history.restore(stored_history, model.observed)
        row = model.channels.sample_size
        self._layout = struct.Struct(f"=qd{8 * row}s{8 * states}s{8 * states}s")
        self._length = min(max(SAMPLE_BYTES // self._layout.size, FEWEST_SAMPLES), MOST_SAMPLES)
        fields: list[Any] = [("sample", "i8"), ("time", "f8"), ("row", "f8", (row,))]
        fields += [("predicted", "f8", (states,)), ("std", "f8", (states,))]
        self._samples = np.zeros(self._length, fields)  # sample N is at N % length
        self._bytes = self._samples.view(np.uint8).data
        self._sources = [""] * self._length
        self._std = np.full(states, np.nan).tobytes()
        self._pushes = np.full(actions, np.nan)  # the strongest since the last reading
        self._newest = model.observed  # the model is ahead of it while it learns a batch
        self._last_reading = model.observed, -np.inf  # its sample and time
        self._counted = model.observed, time.monotonic()
        self._rate = self._rate_expires = 0.0
        self._watched_until = self._next_look = 0.0

    @property
    def samples_per_second(self) -> float:
        """Over the latest second or so of arrivals, and 0 once they have stopped."""
        return self._rate if time.monotonic() < self._rate_expires else 0.0

    def add_one(self, row: Packed, source: str, predicted: Packed) -> None:
        """Keep the sample that the model has just taken."""
        number = self._newest = self.model.observed
        place = number % self._length
        self._layout.pack_into(
            self._bytes, place * self._layout.size, number, time.time(), row, predicted, self._std
        )
        self._sources[place] = source
        if (now := time.monotonic()) >= self._next_look:
            self._look(number, now)

    def add_many(self, samples: Samples, predicted: Floats) -> None:
        """Keep the batch that the model has just taken, or as much of its end as fits."""
        if not (count := min(len(predicted), self._length)):
            return
        last = self._newest = self.model.observed
        numbers = np.arange(last - count + 1, last + 1)
        places, ring = numbers % self._length, self._samples
        ring["sample"][places], ring["time"][places] = numbers, time.time()
        ring["row"][places], ring["predicted"][places] = samples.rows[-count:], predicted[-count:]
        ring["std"][places] = np.frombuffer(self._std)
        for place, source in zip(places.tolist(), samples.sources[-count:], strict=True):
            self._sources[place] = source
        if (now := time.monotonic()) >= self._next_look:
            self._look(last, now)

    def read(self, after: int, channels: Sequence[str]) -> Traced:
        """Raises `InputError` for a channel that the model does not have."""
        names = (*self.model.spec.state, *self.model.spec.action)
        for name in channels:
            if name not in names:
                raise unknown_channel("channel", name, names)
        self._watched_until = time.monotonic() + _WATCH_SECONDS
        self._take_reading()  # now, since the next request asks only for what comes after this one
        places, readings = self._places_after(after), self.history.after(after)
        return Traced(
            observed=self._newest,
            sample=self._samples["sample"][places],
            time=self._samples["time"][places],
            source=[self._sources[place] for place in places.tolist()],
            channels={name: self._signal(names.index(name), places) for name in channels},
            readings=Readings(*(readings[name] for name in Readings.__struct_fields__)),
            motors={
                name: MotorReadings(*(readings[of][:, i] for of in MotorReadings.__struct_fields__))
                for i, name in enumerate(self.model.spec.action)
            },
            horizon=horizon(self.model, channels),
            latest=self._latest(),
        )

    def _places_after(self, after: int) -> NDArray[np.intp]:
        """Where the samples numbered above `after` are, oldest first. An unused place has 0."""
        numbers = self._samples["sample"]
        places = np.flatnonzero(numbers > after)
        return places[np.argsort(numbers[places], kind="stable")]

    def _signal(self, column: int, places: NDArray[np.intp]) -> Signal:
        ring, states = self._samples, len(self.model.spec.state)
        if column >= states:
            return Signal(ring["row"][places, column])
        return Signal(
            measured=ring["row"][places, column - states],
            before=ring["row"][places, column],
            predicted=ring["predicted"][places, column],
            std=ring["std"][places, column],
        )

    def _latest(self) -> Latest | None:
        newest = self._samples[self._newest % self._length]
        if not newest["sample"]:
            return None
        _, action, next_state = self.model.channels.split(newest["row"].copy())
        return Latest(next_state, action)

    def _look(self, number: int, now: float) -> None:
        """Count the arrivals, and put what is due behind the reply that is about to be sent."""
        watched = now < self._watched_until and self._rate < _FAST_RATE
        self._next_look = now + (_WATCHED_STD_SECONDS if watched else _LOOK_SECONDS)
        if (seconds := now - self._counted[1]) >= _RATE_SECONDS:
            self._rate = (number - self._counted[0]) / seconds
            self._rate_expires, self._counted = now + 2 * seconds + 1, (number, now)
        sample, then = self._last_reading
        due = self._newest - sample >= _READING_SAMPLES and now - then >= _READING_SECONDS
        loop = asyncio.get_running_loop()
        loop.call_soon(self._take_reading if due else self._feel_pushes)
        if due or watched:
            loop.call_soon(self._ask_std)

    def _feel_pushes(self) -> None:
        offsets = self.model.offsets()
        stronger = np.isnan(self._pushes) | (np.abs(offsets) > np.abs(self._pushes))
        self._pushes[stronger] = offsets[stronger]

    def _take_reading(self) -> None:
        if self._newest == self._last_reading[0]:  # there is nothing new
            return
        self._feel_pushes()
        self._last_reading = self._newest, time.monotonic()
        status, health = self.model.status(), self.model.health()
        motors = [health.motors.get(name, _NO_MOTOR) for name in self.model.spec.action]
        reading = Reading(
            sample=self._newest,
            learned=min(status.samples, self._newest),
            time=self._samples["time"][self._newest % self._length],
            body=status.body,
            features_replaced=status.features_replaced,
            skill=status.skill if status.moving else np.nan,
            normalised_error=status.normalised_error,
            score=np.nan if health.state == "undiagnosed" else health.score,
            gain=np.array([motor.gain for motor in motors], float),  # None becomes NaN
            gain_std=np.array([motor.gain_std for motor in motors], float),
            offset=self._pushes,
        )
        self.history.add(reading)
        self._pushes[:] = np.nan

    def _ask_std(self) -> None:
        """The `std` of the step to come, were the action held. It stands until the next call."""
        if latest := self._latest():
            source = self._sources[self._newest % self._length]
            with suppress(InputError):  # the source has gone, and its history with it
                answer = self.model.predict(
                    latest.state, latest.action, return_std=True, source=source
                )
                self._std = answer[1].tobytes()
