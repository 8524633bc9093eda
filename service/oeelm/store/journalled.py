"""A model in memory, and the one way to change it: each change is journalled, then applied."""

import asyncio
import logging
import time
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from typing import Any

import msgspec
import numpy as np

from oeelm.kernels.compiled import Floats
from oeelm.model import Samples
from oeelm.store.contents import Contents, Entry, encode
from oeelm.store.positions import Feed, Position
from oeelm.store.state import ModelState
from oeelm.store.storage import Writer
from oeelm.store.versions import MOST_OF_A_KIND
from oeelm_client.core.errors import (
    LimitError,
    ModelDeletedError,
    NotFoundError,
    OeelmError,
    StorageError,
)
from oeelm_client.wire.frames import Packed

log = logging.getLogger("oeelm")

_NOTES_SECONDS = 60.0  # between two notes in the journal
_LARGEST_COMMAND = 2**16  # bytes; even one that the model refuses is in the journal
_ENTRY_BYTES = 1024  # of notes, that bring the next checkpoint as much nearer as a sample does
_ALARMING = ("warning", "critical")


class JournalledModel(ModelState, ABC):
    """Used on the event loop only, where `model` is whole at every `await`: queries need no lock.

    A method that raises has changed nothing, unless it raises the model's `ended`.
    """

    def __init__(self, contents: Contents, writer: Writer, checkpoint_samples: int) -> None:
        super().__init__(contents.model, contents.checkpoint)
        self.name = writer.name
        self.writer = writer
        self.ended: OeelmError | None = None  # why this copy takes no more changes
        self.onsets: list[int] = []  # of the alarms that have no version yet
        self.notes_source: Callable[[], bytes] | None = None  # see `_take_notes`
        self._notes_due = time.monotonic() + _NOTES_SECONDS
        self._checkpoint_samples = checkpoint_samples
        self._writing = asyncio.Lock()  # held for a whole batch
        self._batch: asyncio.Task[None] | None = None  # until the model has all of its samples

    @abstractmethod
    def want_checkpoint(self) -> None:
        """Have a checkpoint or a version written, if one is due."""

    # Samples

    async def attach(self, stream: str | None, on_end: Callable[[OeelmError], None]) -> Feed:
        """On return, all that the feed's position counts survives this process."""
        async with self._writing:
            self._check_open()
            feed = self.positions.attach(stream, on_end)
        try:
            await self.writer.confirm()
            self._check_open()
        except BaseException:
            self.positions.detach(feed)
            raise
        return feed

    def is_ready(self) -> bool:
        """Whether `learn_now` may be called: nothing else writes, and storage keeps up."""
        return not (self._writing.locked() or self.writer.overdue())

    async def until_ready(self) -> None:
        """`learn_now` may be called from now until the next `await`."""
        async with self._writing:
            await self.writer.catch_up()

    def pending(self) -> asyncio.Future[bool] | None:
        """What a stream's reply must wait for, if anything. Never cancel it: replies share it.

        Its result is False if the model has ended first. The reply is then dropped.
        """
        return self.writer.pending()

    def synced_seq(self, feed: Feed) -> int:
        """For a reply: up to which `seq` the stream survives a power cut."""
        return feed.synced_seq(self._entries, self.writer.synced)

    async def sync(self) -> None:
        """Wait until every change so far survives a power cut."""
        await self.writer.sync()
        self._check_open()

    def learn_now(
        self,
        feed: Feed,
        seq: int,
        rows: list[Packed],
        sources: list[str],
        first: list[bool | None],
        each: Callable[[Packed, str, Packed], None] = lambda *_: None,
        early: Callable[[Packed], None] | None = None,
    ) -> Packed:
        """Journal and learn a few checked samples. Returns what was predicted before each update.

        `each` is given a row, its source and its prediction, once that row is learned. `early` may
        be given a prediction before its update: see `Engine.apply_one`.
        """
        self._enter(feed, seq, b"".join(rows), sources, first)
        began, predictions = time.perf_counter(), b""
        for row, source, flag in zip(rows, sources, first, strict=True):
            each(row, source, predicted := self.model.apply_one(row, source, flag, early))
            predictions += predicted
        self.update_seconds = (time.perf_counter() - began) / len(rows)
        self._notice_events()
        return predictions

    async def learn_many(self, feed: Feed, seq: int, samples: Samples) -> Floats:
        """The same for any number, in slices, with a turn for other sockets between.

        Once the journal has the frame, learning goes on even if the caller is cancelled.
        """
        predicted = np.empty((len(samples.rows), len(self.model.spec.state)))
        await self._writing.acquire()
        try:
            await self.writer.catch_up()
            self._enter(feed, seq, samples.rows.tobytes(), samples.sources, samples.first)
            done = self._apply_slice(samples, 0, predicted)
            self._notice_events()
        except BaseException:
            self._writing.release()
            raise
        if done >= len(predicted):
            self._writing.release()
            return predicted
        self._batch = asyncio.create_task(self._finish_batch(samples, done, predicted))
        await asyncio.shield(self._batch)
        if self.ended:
            raise self.ended
        return predicted

    async def _finish_batch(self, samples: Samples, done: int, predicted: Floats) -> None:
        try:
            while not self.ended:
                done = self._apply_slice(samples, done, predicted)
                self._notice_events()
                if done >= len(predicted):
                    self._batch = None
                    return
                await asyncio.sleep(0)
        finally:
            self._writing.release()

    async def skip(self, feed: Feed, seq: int) -> None:
        """Use up the `seq` of a frame that was refused."""
        async with self._writing:
            await self.writer.catch_up()
            if feed.ended:
                raise feed.ended
            before = feed.position
            after = Position(before.stream, before.slot, seq, before.fresh, feed.gap_before(seq))
            if after.stream:
                self._journal(Entry(self._entries, after))
            feed.position = after

    def _enter(
        self, feed: Feed, seq: int, rows: Packed, sources: list[str], first: list[bool | None]
    ) -> None:
        """Journal a frame, move its stream on, and end the episodes that a gap has broken."""
        if feed.ended:
            raise feed.ended
        before, gap, ends = feed.position, feed.gap_before(seq), []
        if before.fresh or gap:
            ends = [feed.source, *(dict.fromkeys(sources) if gap else ())]
        after = Position(before.stream, before.slot, seq, False, gap and not sources)
        stored = after if after.stream else None
        if minute_is_over := time.monotonic() > self._notes_due:
            self._journal_notes()
        now = time.time() if sources else self.last_sample_time
        self._journal(Entry(self._entries, stored, ends, rows, sources, first, time=now))
        feed.position, self.last_sample_time = after, now
        for source in ends:
            self.model.end_episode(source)
        if minute_is_over:  # a slow robot's checkpoint comes by age
            self.want_checkpoint()

    def _journal_notes(self) -> None:
        self._notes_due = time.monotonic() + _NOTES_SECONDS
        if self._take_notes():
            self._journal(Entry(self._entries, notes=self.notes))
            self.journalled += len(self.notes) // _ENTRY_BYTES

    def _take_notes(self) -> bool:
        """Ask `notes_source`, at each checkpoint and once a minute while samples come.

        Returns whether the notes have changed. The store does not read them.
        """
        before = self.notes
        if self.notes_source:
            try:
                self.notes = self.notes_source()
            except Exception:  # which must not cost the model its checkpoints
                log.exception("Cannot take the notes on the model %r", self.name)
        return self.notes != before

    def _journal(self, entry: Entry) -> None:
        self.writer.append(entry.number, encode(entry))
        self._entries += 1
        self.journalled += len(entry.sources) or 1
        if self.journalled >= self._checkpoint_samples:
            self.want_checkpoint()

    # Commands, which are safely stored on return

    async def set_learning(self, learning: bool) -> None:
        async with self._command():
            if learning != self.model.learning:
                self._carry_out(Entry(self._entries, learning=learning))

    async def command(self, verb: str, arguments: dict[str, Any]) -> None:
        """Call a method of the model that changes it, in order with its samples.

        The journal holds the method's name and its arguments' names, so those are stored formats.
        """
        if (size := len(encoded := msgspec.json.encode(arguments))) > _LARGEST_COMMAND:
            raise LimitError(f"the limit is {_LARGEST_COMMAND} bytes for {verb}, and {size} came")
        async with self._command():
            self._carry_out(Entry(self._entries, command=(verb, encoded)))

    def _carry_out(self, entry: Entry) -> None:
        self._journal(entry)
        self._obey(entry)
        self._notice_events()

    @asynccontextmanager
    async def _command(self) -> AsyncIterator[None]:
        async with self._writing:
            self._check_open()
            yield
        await self.sync()
        await self.writer.publish()

    def _check_open(self) -> None:
        if isinstance(self.ended, ModelDeletedError):
            raise NotFoundError(self.ended.message)
        if self.ended:
            raise type(self.ended)(self.ended.message)

    # Events

    def _notice_events(self) -> None:
        """Time and log the new ones."""
        if (known := self._times.last_id) < (latest := self.model.last_event_id):
            self._times.stamp(latest, now := time.time())
            with suppress(StorageError):  # the checkpoint that mends storage will have the time
                self._journal(Entry(self._entries, noticed=(latest, now)))
            for event in self.model.events(known):
                level = logging.WARNING if event.severity in _ALARMING else logging.INFO
                log.log(level, "Model %r, %s: %r", self.name, event.kind, event.summary)
            self._want_versions(known)

    def _want_versions(self, after: int) -> None:
        """Have one kept from before each alarm, before a checkpoint drops the journal."""
        self.onsets += [e.onset for e in self.model.events(after) if e.severity in _ALARMING]
        del self.onsets[MOST_OF_A_KIND // 2 : -MOST_OF_A_KIND // 2]
        self.want_checkpoint()

    async def replay(self, journal: list[Entry], turn: asyncio.Lock) -> None:
        known = self.model.last_event_id
        await super().replay(journal, turn)
        self._want_versions(known)
        self._notice_events()  # those that a crash cut off from their time
