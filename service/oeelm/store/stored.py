"""A journalled model as a whole: its checkpoints, its versions, its replacement and its end."""

import asyncio
import logging
import random
import secrets
import time
from collections.abc import Awaitable, Callable
from contextlib import nullcontext
from typing import Protocol

from oeelm.model import Snapshot
from oeelm.store.contents import Contents, why_unloadable
from oeelm.store.journalled import JournalledModel
from oeelm.store.state import ModelState
from oeelm.store.storage import Description, Writer
from oeelm.store.versions import ALARM, DELETE, PERIOD, PERIODIC, Versions
from oeelm_client.core.errors import (
    ModelDeletedError,
    ModelReplacedError,
    OeelmError,
    StorageError,
    UnavailableError,
)

log = logging.getLogger("oeelm")

_BATCH_PATIENCE = 0.05  # seconds that a checkpoint waits for a batch while others wait for it
_RECONNECT_SECONDS = 1.0  # over which the streams of all models connect again
_ONSET_DOUBT = 100  # samples by which a change may have begun earlier than its alarm says


def new_generation() -> str:
    return secrets.token_hex(8)


class Owner(Protocol):
    """The store, as its models see it."""

    models: dict[str, "StoredModel"]
    checkpoint_samples: int
    versions: Versions
    describe: Callable[["StoredModel"], Description]

    def schedule_checkpoint(self, stored: "StoredModel") -> None: ...

    def forget(self, stored: "StoredModel") -> None: ...


class StoredModel(JournalledModel):
    def __init__(self, contents: Contents, writer: Writer, owner: Owner) -> None:
        super().__init__(contents, writer, owner.checkpoint_samples)
        self.checkpoints = 0
        self.earlier = contents.description  # what its last node said of it, if it had one
        self.last_used = time.monotonic()
        self._owner = owner
        self._saved_samples = contents.model.samples  # those of the checkpoint in storage
        self._attempted = time.monotonic()  # the latest checkpoint
        self._unloadable: str | None = None  # why that was not written
        self._dropped = False
        self._saving = asyncio.Lock()  # the checkpoint in storage; taken after `_writing`
        writer.holder = self

    @property
    def failure(self) -> str | None:
        """Why storage fails, if it does."""
        return self.writer.failure or self._unloadable

    @property
    def failures(self) -> int:
        return self.writer.failures

    # Checkpoints

    async def snapshot(self) -> tuple[Snapshot, str, int]:
        """The state between two frames, with its generation and its count of samples."""
        async with self._writing:
            if self._batch:  # which was given up half way
                self._check_open()
            return self.model.snapshot(), self.generation, self.model.samples

    @property
    def checkpoint_due(self) -> bool:
        is_old = self.journalled and time.monotonic() - self._attempted > PERIOD
        wanted = self.journalled >= self._checkpoint_samples or is_old
        return bool(wanted or self.writer.failure) and not self.ended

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
        self._take_notes()
        snapshot, covered, failures = self.model.snapshot(), self.journalled, self.failures
        head, samples = self.head(self.writer.rotate()), self.model.samples
        self._attempted = time.monotonic()
        await self._keep_for_alarms()
        if why := await asyncio.to_thread(why_unloadable, snapshot):
            self._unloadable = (
                f"a checkpoint of model {self.name!r} could not be loaded, so the last one and"
                f" the journal stay: {why}"
            )
            log.error("A fault in oeelm: %s", self._unloadable)
            self.writer.failures += 1
            self.journalled -= covered  # which puts the next attempt off
            return
        try:
            await self.writer.save(head, snapshot)
        except StorageError:
            return
        self.journalled -= covered
        self.checkpoints += 1
        self._saved_samples, self._unloadable = samples, None
        if self.failures == failures:
            self.writer.recovered()
        if not self.ended:
            await self._keep_if_possible(samples, PERIODIC)

    # Versions

    async def keep_for_alarms(self) -> None:
        """On return, each alarm so far has its version."""
        async with self._saving:
            await self._keep_for_alarms()

    async def _keep_for_alarms(self) -> None:
        onsets, self.onsets = self.onsets, []
        for onset in onsets if not self._dropped else ():
            await self._keep_if_possible(max(onset - _ONSET_DOUBT, self._saved_samples), ALARM)

    async def _keep(self, samples: int, reason: str) -> None:
        if self.writer.distrusted:
            raise StorageError(self.failure or "")
        await self._owner.versions.keep(self.writer, self.generation, samples, reason)

    async def _keep_if_possible(self, samples: int, reason: str) -> None:
        try:
            await self._keep(samples, reason)
        except StorageError as error:
            log.warning("No %s version of %r is kept: %s", reason, self.name, error)

    # Its replacement and its end

    async def replace(self, new: ModelState, snapshot: Snapshot, reason: str) -> None:
        """Keep a version, become `new`, whose model's state is `snapshot`, and end every stream.

        The one write of the checkpoint decides which of the two a crash leaves.
        """
        if why := await asyncio.to_thread(why_unloadable, snapshot):
            raise StorageError(f"the model {self.name!r} could not be loaded afterwards: {why}")
        async with self._command(), self._saving:
            self._check_open()
            await self._keep_for_alarms()
            await self._keep(self.model.samples, reason)
            head = new.head(self.writer.rotate())
            head.entries = self._entries
            try:
                await self.writer.save(head, snapshot)
            except StorageError as error:  # either checkpoint may be there now
                self.writer.distrust(error)
                raise
            self.positions.end_all(
                ModelReplacedError(f"the model {self.name!r} was replaced ({reason})")
            )
            self._become(new.model, head)
            self._saved_samples = new.model.samples
            self.notes_source = self._unloadable = None
            self.writer.recovered()

    async def delete(self, remove: Callable[[str], Awaitable[None]], keep: bool) -> None:
        """To `keep` a version, it waits for a batch. Otherwise the batch is given up."""
        async with self._writing if keep else nullcontext(), self._saving:
            self._check_open()
            if keep:
                await self._keep_for_alarms()
                await self._keep(self.model.samples, DELETE)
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
