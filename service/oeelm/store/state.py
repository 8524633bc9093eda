"""A model with its streams and event times, and what a journal's entries do to them. No I/O."""

import asyncio
import time
from collections.abc import Iterator
from contextlib import suppress

import msgspec
import numpy as np

from oeelm.kernels.compiled import Floats
from oeelm.model import Samples, ServedModel
from oeelm.store.contents import Checkpoint, Entry
from oeelm.store.events import EventTimes
from oeelm.store.positions import Positions
from oeelm_client.core.errors import InputError
from oeelm_client.wire.events import Event
from oeelm_client.wire.frames import unpack

_SLICE_SECONDS = 0.002  # how long a batch or a replay holds the event loop at a time
_SLICE_SAMPLES = 16  # at most, since a paused or parked robot's samples say little of the next
_TURN_SECONDS = 0.25  # how long one model replays while others wait to


class ModelState:
    """All that a checkpoint holds, brought up to date by the entries after it."""

    def __init__(self, model: ServedModel, checkpoint: Checkpoint) -> None:
        self._become(model, checkpoint)

    def _become(self, model: ServedModel, checkpoint: Checkpoint) -> None:
        self.model, self.memory = model, ServedModel.memory(model.spec)
        self.generation = checkpoint.generation
        self.journalled = 0  # samples since the checkpoint
        self.update_seconds = _SLICE_SECONDS  # for one sample, when it was last measured
        self.last_sample_time = checkpoint.last_sample_time  # in Unix seconds
        self.notes = checkpoint.notes  # the server's own about the model, as last stored
        self._entries = checkpoint.entries
        self._times = EventTimes(model, checkpoint.event_times)
        self.positions = Positions()
        for position in checkpoint.positions:
            self.positions.restore(position)

    def head(self, segment: int) -> Checkpoint:
        """What a checkpoint holds besides the model's file."""
        return Checkpoint(
            self.generation,
            segment,
            self._entries,
            self.positions.stored(),
            self._times.times,
            self.last_sample_time,
            self.notes,
        )

    def fits_a_slice(self, samples: int) -> bool:
        """Whether so many can be learned with no turn for the other sockets between."""
        return samples <= self._slice_length()

    def _slice_length(self) -> int:
        return min(int(_SLICE_SECONDS / self.update_seconds) + 1, _SLICE_SAMPLES)

    def events(self, after: int = 0) -> list[Event]:
        """The model's, each with its time."""
        return self._times.events(after)

    async def replay(self, journal: list[Entry], turn: asyncio.Lock) -> None:
        """Apply a journal in slices. Models take turns, so that a long one delays no short one."""
        steps, unfinished = self._replay_steps(journal), bool(journal)
        while unfinished:
            async with turn:
                turn_ends = time.monotonic() + _TURN_SECONDS
                while unfinished and (now := time.monotonic()) < turn_ends:
                    unfinished = any(time.monotonic() - now > _SLICE_SECONDS for _ in steps)
                    await asyncio.sleep(0)

    def _replay_steps(self, journal: list[Entry]) -> Iterator[None]:
        for entry in journal:
            with suppress(InputError):  # a command that was refused at the time, too
                self._obey(entry)
            if (count := len(entry.sources)) == 1:
                self.model.apply_one(entry.rows, entry.sources[0], entry.first[0])
            elif count:
                samples = Samples(unpack(entry.rows).reshape(count, -1), entry.sources, entry.first)
                predicted, done = np.empty((count, len(self.model.spec.state))), 0
                while (done := self._apply_slice(samples, done, predicted)) < count:
                    yield
            self._entries += 1
            self.journalled += count or 1
            yield

    def _obey(self, entry: Entry) -> None:
        """Apply all of an entry but its samples."""
        if entry.position:
            self.positions.restore(entry.position)
        if entry.learning is not None:
            self.model.learning = entry.learning
        if entry.command:
            verb, arguments = entry.command
            getattr(self.model, verb)(**msgspec.json.decode(arguments))
        if entry.time:
            self.last_sample_time = entry.time
        if entry.notes is not None:
            self.notes = entry.notes
        if entry.noticed:
            self._times.stamp(*entry.noticed)
        for source in entry.ends:
            self.model.end_episode(source)

    def _apply_slice(self, samples: Samples, start: int, predicted: Floats) -> int:
        """Learn for about `_SLICE_SECONDS` from row `start`. Returns the row to go on from."""
        began, stop = time.perf_counter(), start + self._slice_length()
        part = predicted[start:stop] = self.model.apply(samples.part(start, stop))
        if len(part):
            self.update_seconds = (time.perf_counter() - began) / len(part)
        return stop
