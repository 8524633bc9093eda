"""A model in memory, and the one way to change it: each change is journalled, then applied."""

import asyncio
import logging
import random
import secrets
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from typing import Protocol

import numpy as np

from oeelm.kernels.compiled import Floats
from oeelm.model import Samples, ServedModel, Snapshot
from oeelm.store.contents import Checkpoint, Contents, Entry, encode
from oeelm.store.positions import Feed, Position
from oeelm.store.state import ModelState
from oeelm.store.storage import Description, Writer
from oeelm_client.errors import (
    ModelDeletedError,
    ModelReplacedError,
    NotFoundError,
    OeelmError,
    StorageError,
    UnavailableError,
)
from oeelm_client.frames import Packed

log = logging.getLogger("oeelm")

_BATCH_PATIENCE = 0.05  # seconds that a checkpoint waits for a batch while others wait for it
_RECONNECT_SECONDS = 1.0  # over which the streams of all models connect again
_ALARMS = ("changed", "returned", "sensor_stuck")


def new_generation() -> str:
    return secrets.token_hex(8)


class Owner(Protocol):
    """The store, as its models see it."""

    models: dict[str, "StoredModel"]
    checkpoint_samples: int
    describe: Callable[["StoredModel"], Description]

    def schedule_checkpoint(self, stored: "StoredModel") -> None: ...

    def forget(self, stored: "StoredModel") -> None: ...


class StoredModel(ModelState):
    """Used on the event loop only, where `model` is whole at every `await`: queries need no lock.

    A method that raises has changed nothing, unless it raises the model's `ended`.
    """

    def __init__(self, contents: Contents, writer: Writer, owner: Owner) -> None:
        super().__init__(contents.model, contents.checkpoint)
        self.name = writer.name
        self.writer = writer
        self.checkpoints = 0
        self.earlier = contents.description  # what its last node said of it, if it had one
        self.ended: OeelmError | None = None  # why this copy takes no more changes
        self.last_used = time.monotonic()
        self._owner = owner
        self._dropped = False
        self._writing = asyncio.Lock()  # held for a whole batch
        self._saving = asyncio.Lock()  # the checkpoint in storage; taken after `_writing`
        self._batch: asyncio.Task[None] | None = None  # until the model has all of its samples
        writer.holder = self

    @property
    def failure(self) -> str | None:
        """Why storage fails, if it does."""
        return self.writer.failure

    @property
    def failures(self) -> int:
        return self.writer.failures

    # Samples

    async def attach(self, stream: str | None, on_end: Callable[[OeelmError], None]) -> Feed:
        """On return, all that the feed's position counts is safely stored."""
        async with self._writing:
            self._check_open()
            feed = self.positions.attach(stream, on_end)
        try:
            await self._committed()
        except BaseException:
            self.positions.detach(feed)
            raise
        return feed

    def is_ready(self) -> bool:
        """Whether `learn_one` may be called: nothing else writes, and storage keeps up."""
        return not (self._writing.locked() or self.writer.overdue())

    async def until_ready(self) -> None:
        """`learn_one` may be called from now until the next `await`."""
        async with self._writing:
            await self.writer.catch_up()

    def pending(self) -> asyncio.Future[bool] | None:
        """What a stream's reply must wait for, if anything. Never cancel it: replies share it.

        Its result is False if the model has ended first. The reply is then dropped.
        """
        return self.writer.pending()

    def learn_one(
        self,
        feed: Feed,
        seq: int,
        row: Packed,
        source: str,
        first: bool | None,
        early: Callable[[Packed], None] | None = None,
    ) -> Packed:
        """Journal and learn a checked sample. Returns what was predicted before the update.

        `early` may be given that between the two steps. See `Engine.apply_one`.
        """
        self._enter(feed, seq, row, [source], [first])
        began = time.perf_counter()
        predicted = self.model.apply_one(row, source, first, early)
        self.update_seconds = time.perf_counter() - began
        self._notice_events()
        return predicted

    async def learn_many(self, feed: Feed, seq: int, samples: Samples) -> Floats:
        """The same for a frame of samples, in slices, with a turn for other sockets between.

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
        self._journal(Entry(self._entries, stored, ends, rows, sources, first))
        feed.position = after
        for source in ends:
            self.model.end_episode(source)

    def _journal(self, entry: Entry) -> None:
        self.writer.append(entry.number, encode(entry))
        self._entries += 1
        self.journalled += len(entry.sources) or 1
        if self.journalled >= self._owner.checkpoint_samples:
            self.want_checkpoint()

    # Commands, which are safely stored on return

    async def set_learning(self, learning: bool) -> None:
        async with self._command():
            if learning != self.model.learning:
                self._carry_out(Entry(self._entries, learning=learning))

    async def set_body(self, name: str) -> None:
        async with self._command():
            self.model.check_set_body(name)
            self._carry_out(Entry(self._entries, set_body=name))

    async def rename_body(self, number: int, name: str) -> None:
        async with self._command():
            self.model.check_rename_body(number, name)
            self._carry_out(Entry(self._entries, rename_body=(number, name)))

    def _carry_out(self, entry: Entry) -> None:
        self._journal(entry)
        self._obey(entry)
        self._notice_events()

    @asynccontextmanager
    async def _command(self) -> AsyncIterator[None]:
        async with self._writing:
            self._check_open()
            yield
        await self._committed()
        await self.writer.publish()

    async def _committed(self) -> None:
        if (commit := self.pending()) and not await asyncio.shield(commit):
            self._check_open()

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
                level = logging.WARNING if event.kind in _ALARMS else logging.INFO
                log.log(level, "Model %r, %s: %r", self.name, event.kind, event.summary)

    # The model as a whole

    async def replay(self, journal: list[Entry], turn: asyncio.Lock) -> None:
        await super().replay(journal, turn)
        self._notice_events()  # those that a crash cut off from their time

    async def snapshot(self) -> tuple[Snapshot, str, int]:
        """The state between two frames, with its generation and its count of samples."""
        async with self._writing:
            if self._batch:  # which was given up half way
                self._check_open()
            return self.model.snapshot(), self.generation, self.model.samples

    @property
    def checkpoint_due(self) -> bool:
        wanted = self.journalled >= self._owner.checkpoint_samples or self.failure is not None
        return wanted and not self.ended

    async def checkpoint(self, slots: asyncio.Semaphore) -> None:
        """Learning goes on while it is written, in one of `slots`. A failure shows in `failure`."""
        await self._take_slot_and_model(slots)
        try:
            async with self._saving:
                self._writing.release()  # the snapshot comes before the next `await`
                await self._save()
        finally:
            slots.release()

    async def _take_slot_and_model(self, slots: asyncio.Semaphore) -> None:
        """Neither waits long with the other in hand: a batch holds up no other model's slot."""
        await slots.acquire()
        try:
            await asyncio.wait_for(self._writing.acquire(), _BATCH_PATIENCE)
        except TimeoutError:
            slots.release()
            await self._writing.acquire()
            await slots.acquire()

    async def _save(self) -> None:
        if self._batch or self._dropped:
            return
        snapshot, covered, failures = self.model.snapshot(), self.journalled, self.failures
        try:
            await self.writer.save(self.head(self.writer.rotate()), snapshot)
        except StorageError:
            return
        self.journalled -= covered
        self.checkpoints += 1
        if self.failures == failures:
            self.writer.recovered()

    async def replace(self, model: ServedModel, snapshot: Snapshot) -> None:
        """Become `model`, which was restored from `snapshot`, and end every stream."""
        async with self._command(), self._saving:
            head = Checkpoint(new_generation(), self.writer.rotate(), self._entries)
            try:
                await self.writer.save(head, snapshot)
            except StorageError as error:  # either checkpoint may be there now
                self.writer.distrust(error)
                raise
            self.positions.end_all(
                ModelReplacedError(f"a snapshot was imported over the model {self.name!r}")
            )
            self._become(model, head)
            self.writer.recovered()

    async def delete(self, remove: Callable[[str], Awaitable[None]]) -> None:
        """It does not wait for a batch, which is given up."""
        async with self._saving:
            self._check_open()
            try:
                await remove(self.name)
            except StorageError as error:  # it may be gone, or half gone
                self.writer.distrust(self.writer.failed("finish the deletion", error))
                raise
            self.drop(ModelDeletedError(f"the model {self.name!r} was deleted"))
        await self.writer.close()

    async def close(self) -> None:
        """Leave memory, once a checkpoint in progress is written."""
        async with self._saving:
            self._dropped = True
            await self.writer.close()
            self.drop(self.ended or UnavailableError(f"the model {self.name!r} was let go"))

    # For the writer

    @property
    def is_served(self) -> bool:
        return self._owner.models.get(self.name) is self

    def reconnect_streams(self) -> None:
        cause = UnavailableError("connect again, since a node has joined")
        delay = random.uniform(0, _RECONNECT_SECONDS)
        asyncio.get_running_loop().call_later(delay, self.positions.end_resumable, cause)

    def describe(self) -> Description:
        return self._owner.describe(self)

    def want_checkpoint(self) -> None:
        self._owner.schedule_checkpoint(self)

    def end(self, cause: OeelmError) -> None:
        self.ended = cause
        self.positions.end_all(cause)

    def drop(self, cause: OeelmError) -> None:
        self.end(cause)
        self._dropped = True
        self._owner.forget(self)
