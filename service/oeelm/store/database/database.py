"""A PostgreSQL database as a `Storage`."""

import asyncio
import logging
import time
from contextlib import suppress
from typing import Any

import msgspec

from oeelm.model import ServedModel
from oeelm.store.contents import LOADER_REFUSED, Contents, DamageError
from oeelm.store.database import address, statements
from oeelm.store.database.connections import COPY_SECONDS
from oeelm.store.database.node import Node
from oeelm.store.database.writer import DatabaseWriter
from oeelm.store.storage import Damage, Description, Storage, is_name, not_found
from oeelm.store.versions import RECOVERED
from oeelm_client.core.errors import (
    ConflictError,
    ModelDeletedError,
    StorageError,
    UnavailableError,
)
from oeelm_client.wire.versions import Deleted, Version

log = logging.getLogger("oeelm")

# Seconds for which a node keeps a model that it has taken. Without it, two routers that disagree
# would pass the model to and fro, and neither node would get to learn.
LEAST_TENURE = 1.0

_decode_segment = msgspec.msgpack.Decoder(list[bytes]).decode


class Database(Storage):
    """Without `serving`, this process is no node of the fleet, and only copies models."""

    shared = True

    def __init__(self, url: str, serving: bool = True) -> None:
        self._node = Node(address.parse(url), serving)
        self._damaged: list[Damage] = []

    @property
    def failure(self) -> str | None:
        return self._node.failure

    async def start(self) -> list[str]:
        await self._node.start()
        return []

    async def recover(self) -> list[str]:
        await self._node.reached.wait()
        try:
            for id, name in await self._fetch(statements.SET_ASIDE_FOR, LOADER_REFUSED):
                with suppress(DamageError):  # then it stays aside
                    contents = await self._read_copy(statements.LOAD_DAMAGE, id)
                    kept = time.time(), contents.samples, RECOVERED, contents.checkpoint.generation
                    memory = ServedModel.memory(contents.model.spec)
                    await self._fetch(statements.RECOVER, id, *kept, memory, seconds=COPY_SECONDS)
                    log.warning("A model named %r, which was kept aside, opens again", name)
            return [name for (name,) in await self._fetch(statements.UNDESCRIBED)]
        except StorageError as error:
            log.error("What was kept aside is left for the next start: %s", error)
            return []

    async def stop(self) -> None:
        await self._node.stop()

    def close(self) -> None:
        self._node.close()

    async def _fetch(self, sql: str, *values: Any, **options: float) -> list[Any]:
        self._node.check_present()
        return await self._node.bulk.fetch(sql, *values, **options)

    async def names(self) -> list[str]:
        return [name for (name,) in await self._fetch(statements.NAMES)]

    async def check_at_rest(self) -> None:
        if nodes := (await self._fetch(statements.LIVE_NODES))[0][0]:
            raise ConflictError(
                "stop the fleet's nodes first, or what they learn next is left behind"
                f" ({nodes} were running within the last 3 s)"
            )

    async def reserve(self, names: list[str], coming: bool = True) -> None:
        await self._fetch(statements.RESERVE if coming else statements.UNRESERVE, names)

    async def memory_of(self, name: str) -> int | None:
        rows = await self._fetch(statements.MEMORY, name) if is_name(name) else []
        return int(rows[0][0]) if rows else None

    def writer(self, name: str) -> DatabaseWriter:
        return DatabaseWriter(name, self._node, LEAST_TENURE)

    async def read(self, name: str) -> tuple[Contents, DatabaseWriter]:
        writer = self.writer(name)
        model = await self._claim(writer)
        rows = await self._fetch(statements.LOAD, model, seconds=COPY_SECONDS)
        try:
            contents, damage = await asyncio.to_thread(_decode, rows)
        except DamageError as error:
            await self._set_aside(writer, str(error), whole=True)
            raise not_found(name) from None
        except StorageError as error:
            await self._fetch(statements.RELEASE, writer.claim)
            raise StorageError(f"cannot read the model {name!r}: {error}") from None
        if damage:
            await self._set_aside(writer, damage, whole=False)
        for described, age in await self._fetch(statements.DESCRIPTION, model):
            contents.description = _aged(described, age, held=False)
        writer.segment = max(n + (part == "journal") for part, n, _ in rows if part != "file")
        writer.failure, writer.distrusted = damage, damage is not None
        self._node.claims.held[writer.claim] = writer
        return contents, writer

    async def _claim(self, writer: DatabaseWriter) -> int:
        """Returns the model's id. It waits out one tenure, which a refused client may not do.

        The claim's commit also makes safe whatever the last holder wrote and never heard about.
        """
        for is_last in (False, True):
            values = writer.name, writer.claim, self._node.id, LEAST_TENURE
            rows = await self._fetch(statements.CLAIM, *values) if is_name(writer.name) else []
            if not rows:
                raise not_found(writer.name)
            model, whole, taken, held_for = rows[0]
            if not whole:
                raise UnavailableError(
                    f"the model {writer.name!r} is awaited from `oeelm fleet import`; if that was"
                    " interrupted, run it again"
                )
            if taken:
                return int(model)
            if not is_last:
                await asyncio.sleep(LEAST_TENURE - min(abs(held_for), LEAST_TENURE) + 0.01)
        raise UnavailableError(f"another node has just taken the model {writer.name!r}")

    async def _set_aside(self, writer: DatabaseWriter, reason: str, whole: bool) -> None:
        log.error("The model %r is damaged, and is kept aside: %s", writer.name, reason)
        await self._fetch(statements.SET_ASIDE, writer.claim, reason, whole, seconds=COPY_SECONDS)

    async def delete(self, name: str) -> None:
        """A holder's claim must still stand, or its version would lack another node's samples."""
        held = self._node.claims.held.values()
        if not (writer := next((w for w in held if w.name == name and not w.lost), None)):
            if is_name(name) and await self._fetch(
                statements.DELETE, name, None, seconds=COPY_SECONDS
            ):
                return
            raise not_found(name)
        moved, writer.loss = writer.loss, ModelDeletedError(f"the model {name!r} was deleted")
        if not await self._fetch(statements.DELETE, name, writer.claim, seconds=COPY_SECONDS):
            writer.lose(moved)
            raise UnavailableError(moved.message)

    async def versions(self, name: str) -> list[Version]:
        rows = await self._fetch(statements.VERSIONS, name) if is_name(name) else []
        return [Version(*row) for row in rows]

    async def read_version(self, name: str, id: int) -> Contents:
        return await self._read_copy(statements.LOAD_VERSION, id)

    async def _read_copy(self, sql: str, id: int) -> Contents:
        rows = await self._fetch(sql, id, seconds=COPY_SECONDS)
        return (await asyncio.to_thread(_decode, rows))[0]

    async def drop_version(self, name: str, id: int) -> None:
        await self._fetch(statements.DROP_VERSION, id, seconds=COPY_SECONDS)

    async def purge(self, name: str) -> bool:
        return is_name(name) and bool(
            await self._fetch(statements.PURGE, name, seconds=COPY_SECONDS)
        )

    async def deleted(self) -> list[Deleted]:
        return [Deleted(*row) for row in await self._fetch(statements.DELETED)]

    async def damaged(self) -> list[Damage]:
        """As last heard, while the database is away."""
        if not self.failure:
            with suppress(StorageError):
                self._damaged = [Damage(*row) for row in await self._fetch(statements.DAMAGED)]
        return self._damaged

    async def descriptions(self) -> list[Description]:
        return await asyncio.to_thread(_described, await self._fetch(statements.DESCRIPTIONS))

    async def unheld(self) -> list[Description]:
        if self._node.is_first and not self.failure:
            with suppress(StorageError):
                return await asyncio.to_thread(_described, await self._fetch(statements.UNHELD))
        return []


def _decode(rows: list[Any]) -> tuple[Contents, str | None]:
    """The model, and why its journal could not be read to its end, if it could not."""
    parts: dict[str, list[bytes]] = {"head": [], "file": [], "journal": []}
    for part, _, data in sorted(rows, key=lambda row: row["number"]):
        parts[part].append(data)
    if not parts["head"]:
        raise DamageError("the checkpoint is missing")
    contents = Contents.decode(parts["head"][0], b"".join(parts["file"]))
    try:
        for segment in parts["journal"]:
            contents.extend(_decode_segment(segment), "a row of oeelm_journal")
    except (DamageError, msgspec.DecodeError) as error:
        return contents, contents.cut_short_by(error)
    return contents, None


def _described(rows: list[Any]) -> list[Description]:
    return [_aged(*row) for row in rows]


def _aged(encoded: bytes, age: float, held: bool) -> Description:
    """A description as its holder would give it now, if nothing has happened since."""
    description: Description = msgspec.json.decode(encoded)
    if description.get("idle_seconds") is not None and not (held and description["streams"]):
        description["idle_seconds"] += max(age, 0.0)
    if not held:
        description |= {"streams": 0, "samples_per_second": 0.0, "storage_error": None}
    return description
