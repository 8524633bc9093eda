"""A model's recent past, for the live page: its latest samples, and its error over a longer time.

Both are ring buffers in memory. A sample costs one copy into its ring. Whatever needs the model's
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
from oeelm.model import ForwardModel, Samples
from oeelm.server.messages import Numbers
from oeelm_client.errors import InputError
from oeelm_client.frames import Packed
from oeelm_client.vectors import unknown_channel

SAMPLE_BYTES = 512 * 1024  # for the ring of samples, within the two bounds below
FEWEST_SAMPLES, MOST_SAMPLES = 64, 4096
MOST_READINGS = 3000

_READING = np.dtype(
    [
        ("sample", "i8"),
        ("learned", "i8"),  # less than `sample` by those that came while learning was paused
        ("time", "f8"),
        ("skill", "f8"),
        ("normalised_error", "f8"),
        ("body", "i8"),
        ("features_replaced", "i8"),
    ]
)

# The status covers about 200 samples, so a reading that often misses no burst of error.
_READING_SAMPLES, _READING_SECONDS = 200, 0.19
# While someone watches, a slow robot gets readings sooner, and `std` is kept fresh.
_WATCHED_READING_SAMPLES, _WATCHED_READING_SECONDS = 20, 0.5
_WATCHED_STD_SECONDS = 0.05
_FAST_RATE = 400  # samples a second, from which the usual readings are frequent enough
_WATCH_SECONDS = 3.0  # for which one request counts as watching
_RATE_SECONDS = 1.0  # the shortest stretch over which samples are counted


class Signal(Struct, omit_defaults=True):
    """One channel at each sample. An action has only `measured`, which is its value."""

    measured: Numbers
    before: Numbers | None = None
    predicted: Numbers | None = None
    std: Numbers | None = None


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
    readings: dict[str, Numbers]
    latest: Latest | None


class Trace:
    """Used on the event loop only. A sample's number is the model's `observed` just after it."""

    def __init__(self, model: ForwardModel) -> None:
        self.model = model
        states, row = len(model.spec.state), model.channels.sample_size
        self._layout = struct.Struct(f"=qd{8 * row}s{8 * states}s{8 * states}s")
        self._length = min(max(SAMPLE_BYTES // self._layout.size, FEWEST_SAMPLES), MOST_SAMPLES)
        fields: list[Any] = [("sample", "i8"), ("time", "f8"), ("row", "f8", (row,))]
        fields += [("predicted", "f8", (states,)), ("std", "f8", (states,))]
        self._samples = np.zeros(self._length, fields)  # sample N is at N % length
        self._bytes = self._samples.view(np.uint8).data
        self._sources = [""] * self._length
        self._std = np.full(states, np.nan).tobytes()
        self._readings = np.zeros(MOST_READINGS, _READING)
        self._readings_taken = 0
        self._last_reading = model.observed, 0.0  # its sample and time
        self._counted = model.observed, time.monotonic()
        self._rate = self._rate_expires = 0.0
        self._watched_until = self._next_look = 0.0

    @property
    def samples_per_second(self) -> float:
        """Over the latest second or so of arrivals, and 0 once they have stopped."""
        return self._rate if time.monotonic() < self._rate_expires else 0.0

    def add_one(self, row: Packed, source: str, predicted: Packed) -> None:
        """Keep the sample that the model has just taken."""
        number = self.model.observed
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
        last = self.model.observed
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
        places = _places_after(self._samples, after)
        readings = self._readings[_places_after(self._readings, after)]
        return Traced(
            observed=self.model.observed,
            sample=self._samples["sample"][places],
            time=self._samples["time"][places],
            source=[self._sources[place] for place in places.tolist()],
            channels={name: self._signal(names.index(name), places) for name in channels},
            readings={name: readings[name] for name in _READING.names or ()},
            latest=self._latest(),
        )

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
        newest = self._samples[self.model.observed % self._length]
        if not 0 < newest["sample"] == self.model.observed:
            return None
        _, action, next_state = self.model.channels.split(newest["row"].copy())
        return Latest(next_state, action)

    def _look(self, number: int, now: float) -> None:
        """Count the arrivals, and put what is due behind the reply that is about to be sent."""
        watched = now < self._watched_until and self._rate < _FAST_RATE
        self._next_look = now + (_WATCHED_STD_SECONDS if watched else _READING_SECONDS)
        if (seconds := now - self._counted[1]) >= _RATE_SECONDS:
            self._rate = (number - self._counted[0]) / seconds
            self._rate_expires, self._counted = now + 2 * seconds + 1, (number, now)
        samples, seconds = number - self._last_reading[0], now - self._last_reading[1]
        reading_due = samples >= _READING_SAMPLES and seconds >= _READING_SECONDS
        if watched:
            reading_due |= (
                samples >= _WATCHED_READING_SAMPLES and seconds >= _WATCHED_READING_SECONDS
            )
        if reading_due:
            self._last_reading = number, now
            asyncio.get_running_loop().call_soon(self._take_reading)
        if reading_due or watched:
            asyncio.get_running_loop().call_soon(self._ask_std)

    def _take_reading(self) -> None:
        status = self.model.status()
        self._readings[self._readings_taken % MOST_READINGS] = (
            status.observed,
            status.samples,
            time.time(),
            status.skill if status.moving else np.nan,
            status.normalised_error,
            status.body,
            status.features_replaced,
        )
        self._readings_taken += 1

    def _ask_std(self) -> None:
        """The `std` of the step to come, were the action held. It stands until the next call."""
        if latest := self._latest():
            source = self._sources[self.model.observed % self._length]
            with suppress(InputError):  # the source has gone, and its history with it
                answer = self.model.predict(
                    latest.state, latest.action, return_std=True, source=source
                )
                self._std = answer[1].tobytes()


def _places_after(ring: NDArray[np.void], after: int) -> NDArray[np.intp]:
    """Where the entries numbered above `after` are, oldest first. An unused place has 0."""
    numbers = ring["sample"]
    places = np.flatnonzero(numbers > max(after, 0))
    return places[np.argsort(numbers[places], kind="stable")]
