"""A node's claims on models, and each one's entries on their way to the database."""

import asyncio
import secrets
import sys

import msgspec

from oeelm.store.contents import encode
from oeelm.store.storage import Writer
from oeelm_client.core.errors import OeelmError, StorageError, UnavailableError

_MOST_QUEUED = 2**20  # bytes of entries that wait for a statement, before appends wait


def new_id() -> int:
    return secrets.randbits(63)


class Claims:
    """Those that a node holds, and those that wait for its next statement."""

    def __init__(self) -> None:
        self.held: dict[int, Claimant] = {}
        self.waiting: list[Claimant] = []
        self.wake = asyncio.Event()


class Claimant(Writer):
    """The model in memory runs ahead of the database by the entries that await their commit.

    So when a commit fails, or its outcome is unknown, that copy is of no more use. It is ended,
    and whoever is asked for the model next loads it from the database.

    Every answer waits for a statement that began after the request and found the claim. So no
    node answers from a model of which another has acknowledged a sample, whatever their clocks do.
    """

    synced = sys.maxsize  # no reply leaves before the commit

    def __init__(self, name: str, claims: Claims) -> None:
        super().__init__(name)
        self.claim = new_id()
        self.segment = 1  # the next; each row of the journal is one
        self.loss: OeelmError = UnavailableError(f"the model {name!r} has moved to another node")
        self.lost = False
        self._claims = claims
        self._entries: list[bytes] = []  # of the next segment
        self._segments: list[tuple[int, int, bytes]] = []  # whole ones, as rows to add
        self._queued = 0  # bytes in both
        self._next: asyncio.Future[bool] | None = None  # their commit
        self._sent: asyncio.Future[bool] | None = None  # the commit in progress

    def append(self, number: int, entry: bytes) -> None:
        if self.lost or self.distrusted:
            raise StorageError(self.failure or self.loss.message)
        self._entries.append(entry)
        self._queued += len(entry)
        self.pending()

    def pending(self) -> asyncio.Future[bool]:
        """Be part of the node's next statement. With no entries, that only checks the claim."""
        if self._next is None:
            self._next = asyncio.get_running_loop().create_future()
            if self.lost:
                self._next.set_result(False)
            else:
                self._claims.waiting.append(self)
                self._claims.wake.set()
        return self._next

    async def sync(self) -> None:
        if commit := self._next or self._sent:
            await asyncio.shield(commit)

    def overdue(self) -> bool:
        return self._queued > _MOST_QUEUED

    async def catch_up(self) -> None:
        if self.overdue():
            await self.sync()

    def rotate(self) -> int:
        """The number rises even with no entries, so that checkpoints have an order."""
        if self._entries:
            self._segments.append((self.claim, self.segment, encode(self._entries)))
            self._entries = []
        self.segment += 1
        return self.segment

    def description(self) -> bytes:
        return msgspec.json.encode(self.holder.describe())

    # For the node's statement

    def take_rows(self) -> list[tuple[int, int, bytes]]:
        """Their outcome then comes to `committed` or `lose`."""
        if self._entries:
            self.rotate()
        rows, self._segments, self._queued = self._segments, [], 0
        self._sent, self._next = self._next, None
        return rows

    def committed(self) -> None:
        if self._sent:
            self._sent.set_result(True)
            self._sent = None

    def lose(self, cause: OeelmError) -> None:
        """End the copy in memory. While the database is away it stays there, to say why."""
        self.lost = True
        if isinstance(cause, StorageError):
            self.failure, self.failures = cause.message, self.failures + 1
            self.holder.end(cause)
        else:
            self._claims.held.pop(self.claim, None)
            self.holder.drop(cause)
        for commit in (self._sent, self._next):
            if commit and not commit.done():
                commit.set_result(False)
        self._sent, self._next, self._entries, self._segments, self._queued = None, None, [], [], 0

    def distrust(self, error: StorageError) -> None:
        self.lose(UnavailableError(error.message))
