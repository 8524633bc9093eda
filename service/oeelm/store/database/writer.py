"""One model's claim in the database, and its entries on their way there."""

import asyncio
import secrets
import time
from contextlib import suppress
from typing import TYPE_CHECKING

import msgspec

from oeelm.model import Snapshot
from oeelm.store.contents import Checkpoint, encode
from oeelm.store.database import statements
from oeelm.store.database.connections import STATEMENT_SECONDS
from oeelm.store.storage import Writer
from oeelm_client.errors import OeelmError, StorageError, UnavailableError

if TYPE_CHECKING:
    from oeelm.store.database.node import Node

# Seconds for which a node answers for a model after the database last confirmed its claim. So this
# is how long a node that was cut off may answer from a model that has moved on elsewhere.
LEASE = 2.0
_MOST_QUEUED = 2**20  # bytes of entries that wait for a statement, before appends wait
_SLOWEST_TRANSFER = 5e6  # bytes a second, for the time that a checkpoint is allowed


def new_id() -> int:
    return secrets.randbits(63)


class DatabaseWriter(Writer):
    """The model in memory runs ahead of the database by the entries that await their commit.

    So when a commit fails, or its outcome is unknown, that copy is of no more use. It is ended,
    and whoever is asked for the model next loads it from the database.
    """

    def __init__(self, name: str, node: "Node") -> None:
        super().__init__(name)
        self.claim = new_id()
        self.confirmed = time.monotonic()  # when a statement began that found the claim
        self.segment = 1  # the next; each row of the journal is one
        self.loss: OeelmError = UnavailableError(f"the model {name!r} has moved to another node")
        self.lost = False
        self._node = node
        self._entries: list[bytes] = []  # of the next segment
        self._segments: list[tuple[int, int, bytes]] = []  # whole ones, as rows to add
        self._queued = 0  # bytes in both
        self._next: asyncio.Future[bool] | None = None  # their commit
        self._sent: asyncio.Future[bool] | None = None  # the commit in progress

    async def create(self, checkpoint: Checkpoint, snapshot: Snapshot) -> None:
        self.segment, node = checkpoint.segment, self._node
        node.check_present()
        values = self.name, self.claim, node.id, self.segment, encode(checkpoint)
        file = await asyncio.to_thread(snapshot.to_bytes)
        if not await node.bulk.fetch(
            statements.CREATE, *values, file, self.description(), seconds=_time_for(file)
        ):
            raise UnavailableError(f"another node has just created the model {self.name!r}")
        node.writers[self.claim] = self

    # The journal

    def append(self, number: int, entry: bytes) -> None:
        if self.lost or self.distrusted:
            raise StorageError(self.failure or self.loss.message)
        self._entries.append(entry)
        self._queued += len(entry)
        self.ask_for_commit()

    def ask_for_commit(self) -> asyncio.Future[bool]:
        """Be part of the node's next statement. With no entries, that only checks the claim."""
        if self._next is None:
            self._next = asyncio.get_running_loop().create_future()
            if self.lost:
                self._next.set_result(False)
            else:
                self._node.enqueue(self)
        return self._next

    def pending(self) -> asyncio.Future[bool] | None:
        return self._next or (self.ask_for_commit() if self._is_stale() else self._sent)

    def _is_stale(self) -> bool:
        return self.lost or time.monotonic() - self.confirmed > LEASE

    async def confirm(self) -> None:
        if self._is_stale():
            await asyncio.shield(self.ask_for_commit())

    def overdue(self) -> bool:
        return self._queued > _MOST_QUEUED

    async def catch_up(self) -> None:
        if self.overdue():
            await asyncio.shield(self.ask_for_commit())

    def take_rows(self) -> list[tuple[int, int, bytes]]:
        """For the node's statement, whose outcome then comes to `committed` or `lose`."""
        if self._entries:
            self.rotate()
        rows, self._segments, self._queued = self._segments, [], 0
        self._sent, self._next = self._next, None
        return rows

    def committed(self, began: float) -> None:
        if self._sent:
            self.confirmed = began
            self._sent.set_result(True)
            self._sent = None

    def lose(self, cause: OeelmError) -> None:
        """End the copy in memory. While the database is away it stays there, to say why."""
        self.lost = True
        if isinstance(cause, StorageError):
            self.failure, self.failures = cause.message, self.failures + 1
            self.holder.end(cause)
        else:
            self._node.writers.pop(self.claim, None)
            self.holder.drop(cause)
        for commit in (self._sent, self._next):
            if commit and not commit.done():
                commit.set_result(False)
        self._sent, self._next, self._entries, self._segments, self._queued = None, None, [], [], 0

    def distrust(self, error: StorageError) -> None:
        self.lose(UnavailableError(error.message))

    # Checkpoints and descriptions

    def rotate(self) -> int:
        """The number rises even with no entries, so that checkpoints have an order."""
        if self._entries:
            self._segments.append((self.claim, self.segment, encode(self._entries)))
            self._entries = []
        self.segment += 1
        return self.segment

    async def save(self, checkpoint: Checkpoint, snapshot: Snapshot) -> None:
        file = await asyncio.to_thread(snapshot.to_bytes)
        await self._flush()  # or the rows that it covers would arrive after it
        if self.lost:
            raise StorageError(self.failure or self.loss.message)
        values = self.claim, checkpoint.segment, encode(checkpoint), file
        try:
            saved = await self._node.bulk.fetch(statements.SAVE, *values, seconds=_time_for(file))
        except StorageError as error:
            raise self.failed("write a checkpoint", error) from None
        if not saved:
            self.lose(self.loss)
            raise StorageError(self.loss.message)

    async def _flush(self) -> None:
        if commit := self._next or self._sent:
            await asyncio.shield(commit)

    def description(self) -> bytes:
        return msgspec.json.encode(self.holder.describe())

    async def publish(self) -> None:
        await self._node.publish([self])

    async def close(self) -> None:
        await self._flush()
        if self._node.writers.pop(self.claim, None) and not self.lost:
            await self.publish()
            with suppress(StorageError):  # then it is taken over, like a dead node's
                await self._node.bulk.fetch(statements.RELEASE, self.claim)


def _time_for(file: bytes) -> float:
    return STATEMENT_SECONDS + len(file) / _SLOWEST_TRANSFER
