"""What one node does for all its models together: commits, and a heartbeat."""

import asyncio
import logging
import time
from collections.abc import Iterable
from contextlib import suppress
from datetime import datetime

from oeelm.store.database import schema, statements
from oeelm.store.database.address import Address
from oeelm.store.database.claims import Claimant, Claims, new_id
from oeelm.store.database.connections import Connections, SetupError
from oeelm_client.core.errors import StorageError, UnavailableError

log = logging.getLogger("oeelm")

_BEAT_SECONDS = 0.5
_SILENT_SECONDS = 2.0  # without a heartbeat, after which the node is not ready
_PUBLISH_SECONDS = 1.0

# A statement costs the node as much as several samples. So statements are this far apart for each
# model beyond the first that is learning, up to the most, and a robot that is alone never waits.
_GATHER_SECONDS, _MOST_GATHER_SECONDS = 0.001, 0.01

# Seconds after a node becomes ready at which it invites streams: once for a router that knew its
# address, and once more for one that had to learn it from DNS.
_INVITE_AFTER = (1.5, 30.0)


class Node:
    """Appends use group commit: one statement at a time carries the entries of all models."""

    def __init__(self, address: Address, serving: bool) -> None:
        self.id = new_id()
        self.serving = serving
        self.claims = Claims()
        self.bulk = Connections(address, 3)
        self.is_first = False  # among the live nodes, by id
        self.reached = asyncio.Event()  # the database, for the first time
        self._urgent = Connections(address, 2)  # the appends and the heartbeat wait for no load
        self._learning: set[int] = set()  # the claims with entries since the last heartbeat
        self._gather = 0.0
        self._away: str | None = "the database has not been reached yet"
        self._heard = 0.0  # when the latest heartbeat succeeded
        self._invitations: list[float] = []  # this node's, when they are due
        self._invited: datetime | None = None  # the latest of another node's
        self._tasks: list[asyncio.Task[None]] = []

    @property
    def failure(self) -> str | None:
        if not self._away and time.monotonic() - self._heard > _SILENT_SECONDS:
            return f"the database has not answered for {_SILENT_SECONDS:g} s"
        return self._away

    def check_present(self) -> None:
        if self._away:
            raise StorageError(self._away)

    async def start(self) -> None:
        """A server starts without its database too, unless waiting for that would not help."""
        try:
            await schema.migrate(self.bulk)
            await self._beat() if self.serving else self._regain()
        except StorageError as error:
            if isinstance(error, SetupError) or not self.serving:
                raise
            self._lose_database(error)
        chores = [self._commit_forever()]
        chores += [self._beat_forever(), self._publish_forever()] if self.serving else []
        self._tasks = [asyncio.create_task(chore) for chore in chores]

    async def stop(self) -> None:
        self.close()
        if not self._away:
            with suppress(StorageError):
                await self._urgent.fetch(statements.LEAVE, self.id, seconds=1)
        self.close()

    def close(self) -> None:
        for task in self._tasks:
            task.cancel()
        self._urgent.drop_all()
        self.bulk.drop_all()

    # Commits

    async def _commit_forever(self) -> None:
        claims = self.claims
        while True:
            await claims.wake.wait()
            claims.wake.clear()
            began = time.monotonic()
            writers, claims.waiting = [w for w in claims.waiting if not w.lost], []
            try:
                await self._commit(writers)
            except StorageError as error:
                self._lose_database(error)
            if (left := began + self._gather - time.monotonic()) > 0:
                await asyncio.sleep(left)

    async def _commit(self, writers: list[Claimant]) -> None:
        if not writers:
            return
        rows = [row for writer in writers for row in writer.take_rows()]
        claims, segments, entries = zip(*rows, strict=True) if rows else ((), (), ())
        self._learning.update(claims)
        checked = [writer.claim for writer in writers]
        ((lost,),) = await self._urgent.fetch(statements.APPEND, checked, claims, segments, entries)
        for writer in writers:
            if writer.claim in lost:
                log.info("Dropped: %s", writer.loss.message)
                writer.lose(writer.loss)
            else:
                writer.committed()

    # The heartbeat

    async def _beat_forever(self) -> None:
        while True:
            await asyncio.sleep(_BEAT_SECONDS)
            self._gather = min(_GATHER_SECONDS * (len(self._learning) - 1), _MOST_GATHER_SECONDS)
            self._learning.clear()
            for writer in self.claims.held.values():
                writer.pending()  # so that an idle stream, too, hears that its model has moved
            try:
                if self._away:
                    await schema.migrate(self._urgent)
                await self._beat()
            except StorageError as error:
                self._lose_database(error)

    async def _beat(self) -> None:
        """A router places only new connections. So a node that has become ready invites streams,
        and the others then have theirs connect again. Most come straight back."""
        inviting = bool(self._invitations) and self._invitations[0] < time.monotonic()
        ((invited, self.is_first),) = await self._urgent.fetch(
            statements.HEARTBEAT, self.id, inviting
        )
        if self._away:
            await self._urgent.fetch(statements.PROBE)
        if self.failure:
            self._invitations = [time.monotonic() + seconds for seconds in _INVITE_AFTER]
        elif inviting:
            del self._invitations[0]
        self._regain()
        if invited and (self._invited is None or invited > self._invited):
            self._invited = invited
            for writer in self.claims.held.values():
                writer.holder.reconnect_streams()

    def _lose_database(self, error: StorageError) -> None:
        """It may come back as another server, with or without the last commit. Trust nothing."""
        if error.message != self._away:
            log.error("Storage fails: %s", error)
        self._away = error.message
        self._urgent.drop_all()
        self.bulk.drop_all()
        for writer in list(self.claims.held.values()):
            if not writer.lost:
                writer.lose(StorageError(error.message))

    def _regain(self) -> None:
        if self._away:
            log.log(logging.WARNING if self._heard else logging.INFO, "The database answers")
            for writer in [writer for writer in self.claims.held.values() if writer.lost]:
                writer.lose(UnavailableError(f"the model {writer.name!r} has to be loaded again"))
        self._away, self._heard = None, time.monotonic()
        self.reached.set()

    # Descriptions

    async def _publish_forever(self) -> None:
        while True:
            await asyncio.sleep(_PUBLISH_SECONDS)
            await self.publish(self.claims.held.values())

    async def publish(self, writers: Iterable[Claimant]) -> None:
        described = {}
        for writer in list(writers):
            if not writer.lost and writer.holder.is_served:
                described[writer.claim] = writer.description()
                await asyncio.sleep(0)  # a turn for the sockets
        if described:
            with suppress(StorageError):  # a listing is only older for it
                await self.bulk.fetch(statements.PUBLISH, [*described], [*described.values()])
