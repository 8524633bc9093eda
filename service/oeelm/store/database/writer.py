"""What a node writes of one model besides its journal: checkpoints, versions, descriptions."""

import asyncio
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from oeelm.model import ServedModel, Snapshot
from oeelm.store.contents import Checkpoint, encode
from oeelm.store.database import statements
from oeelm.store.database.claims import Claimant
from oeelm.store.database.connections import COPY_SECONDS
from oeelm.store.database.node import Node
from oeelm_client.core.errors import StorageError, UnavailableError
from oeelm_client.core.files import Parts
from oeelm_client.wire.versions import Version

# Bytes of a model's file in one row. The driver copies a row on the event loop, and `pg_dump`
# fails on a value of half a gigabyte.
PIECE = 2**21


class DatabaseWriter(Claimant):
    def __init__(self, name: str, node: Node, tenure: float) -> None:
        super().__init__(name, node.claims)
        self._node, self._tenure = node, tenure

    async def create(self, checkpoint: Checkpoint, snapshot: Snapshot) -> None:
        """Its row is not `whole` until the last statement, and no model to anyone before."""
        self.segment, node = checkpoint.segment, self._node
        node.check_present()
        values = self.name, self.claim, node.id, not node.serving, self._tenure
        try:
            made = (
                await node.bulk.fetch(statements.BEGIN_MODEL, *values)
                and await self._write(checkpoint, snapshot)
                and await node.bulk.fetch(statements.FINISH_MODEL, self.claim, self.description())
            )
        except StorageError:
            with suppress(StorageError):  # or the next of this name takes the row's place
                await node.bulk.fetch(statements.ABANDON_MODEL, self.claim)
            raise
        if not made:
            raise UnavailableError(f"another node is creating the model {self.name!r}")
        node.claims.held[self.claim] = self

    async def save(self, checkpoint: Checkpoint, snapshot: Snapshot) -> None:
        await self._flush()  # or the rows that it covers would arrive after it
        try:
            saved = await self._write(checkpoint, snapshot)
        except StorageError as error:
            raise self.failed("write a checkpoint", error) from None
        self._check_claim(saved)

    async def _write(self, checkpoint: Checkpoint, snapshot: Snapshot) -> bool:
        """The file's pieces, then the row that makes them count. False if the claim is lost."""
        fetch, place, count = self._node.bulk.fetch, (self.claim, checkpoint.segment), 0
        for piece in _pieces(await asyncio.to_thread(snapshot.to_parts)):
            if not await fetch(statements.ADD_PIECE, *place, count, piece):
                return False
            count += 1
        values = count, encode(checkpoint), ServedModel.memory(snapshot.spec)
        return bool(await fetch(statements.SAVE, *place, *values, seconds=COPY_SECONDS))

    async def keep(self, version: Version) -> None:
        await self._flush()
        values = self.claim, version.time, version.samples, version.reason, version.generation
        self._check_claim(
            await self._node.bulk.fetch(statements.KEEP, *values, seconds=COPY_SECONDS)
        )

    async def _flush(self) -> None:
        await self.sync()
        if self.lost:
            raise StorageError(self.failure or self.loss.message)

    def _check_claim(self, found: Any) -> None:
        if not found:
            self.lose(self.loss)
            raise StorageError(self.loss.message)

    async def publish(self) -> None:
        await self._node.publish([self])

    async def close(self) -> None:
        await self.sync()
        if self._claims.held.pop(self.claim, None) and not self.lost:
            await self.publish()
            with suppress(StorageError):  # then it is taken over, like a dead node's
                await self._node.bulk.fetch(statements.RELEASE, self.claim)


def _pieces(parts: Parts) -> Iterator[bytearray]:
    piece = bytearray()
    for part in parts:
        rest = memoryview(part)
        while len(piece) + len(rest) > PIECE:
            room = PIECE - len(piece)
            yield piece + rest[:room]
            piece, rest = bytearray(), rest[room:]
        piece += rest
    yield piece
