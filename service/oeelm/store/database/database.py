"""A PostgreSQL database as a `Storage`."""

import asyncio
import logging
import re
import time
from contextlib import suppress
from typing import Any

import msgspec

from oeelm.store.contents import Contents, DamageError
from oeelm.store.database import statements
from oeelm.store.database.connections import check_url
from oeelm.store.database.node import Node
from oeelm.store.database.writer import DatabaseWriter
from oeelm.store.storage import Damage, Description, Storage, not_found
from oeelm_client.errors import ConflictError, ModelDeletedError, StorageError, UnavailableError
from oeelm_client.frames import NAME_PATTERN

log = logging.getLogger("oeelm")

# Seconds for which a node keeps a model that it has taken. Without it, two routers that disagree
# would pass the model to and fro, and neither node would get to learn.
LEAST_TENURE = 1.0
_LOAD_SECONDS = 120.0  # the heartbeat ends a load sooner if the database is away

_decode_segment = msgspec.msgpack.Decoder(list[bytes]).decode


class Database(Storage):
    """Without `serving`, this process is no node of the fleet, and only copies models."""

    shared = True

    def __init__(self, url: str, serving: bool = True) -> None:
        check_url(url)
        self._node = Node(url)
        self._serving = serving
        self._damaged: list[Damage] = []

    @property
    def failure(self) -> str | None:
        return self._node.failure

    async def start(self) -> list[str]:
        await self._node.start(self._serving)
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

    def writer(self, name: str) -> DatabaseWriter:
        return DatabaseWriter(name, self._node)

    async def read(self, name: str) -> tuple[Contents, DatabaseWriter]:
        writer = self.writer(name)
        rows = await self._fetch(statements.LOAD, await self._claim(writer), seconds=_LOAD_SECONDS)
        try:
            if not rows:
                raise DamageError("the checkpoint is missing")
            contents, damage = await asyncio.to_thread(_decode, rows[0])
        except DamageError as error:
            await self._set_aside(writer, str(error), whole=True)
            raise not_found(name) from None
        except StorageError as error:
            await self._fetch(statements.RELEASE, writer.claim)
            raise StorageError(f"cannot read the model {name!r}: {error}") from None
        if damage:
            await self._set_aside(writer, damage, whole=False)
        writer.segment = rows[0]["next_segment"]
        writer.failure, writer.distrusted = damage, damage is not None
        self._node.writers[writer.claim] = writer
        return contents, writer

    async def _claim(self, writer: DatabaseWriter) -> int:
        """Returns the model's id. It waits out one tenure, which a refused client may not do.

        The claim's commit also makes safe whatever the last holder wrote and never heard about.
        """
        for is_last in (False, True):
            writer.confirmed = time.monotonic()
            values = writer.name, writer.claim, self._node.id, LEAST_TENURE
            if not (
                _is_name(writer.name) and (rows := await self._fetch(statements.CLAIM, *values))
            ):
                raise not_found(writer.name)
            model, taken, held_for = rows[0]
            if taken:
                return int(model)
            if not is_last:
                await asyncio.sleep(LEAST_TENURE - min(abs(held_for), LEAST_TENURE) + 0.01)
        raise UnavailableError(f"another node has just taken the model {writer.name!r}")

    async def _set_aside(self, writer: DatabaseWriter, reason: str, whole: bool) -> None:
        log.error("The model %r is damaged, and is kept aside: %s", writer.name, reason)
        await self._fetch(statements.SET_ASIDE, writer.claim, reason, whole, seconds=_LOAD_SECONDS)

    async def delete(self, name: str) -> None:
        """It takes no claim: a node that holds the model finds its own gone."""
        for writer in self._node.writers.values():
            if writer.name == name:
                writer.loss = ModelDeletedError(f"the model {name!r} was deleted")
        if not (_is_name(name) and await self._fetch(statements.DELETE, name, seconds=30)):
            raise not_found(name)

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


def _is_name(name: str) -> bool:
    return re.fullmatch(NAME_PATTERN, name) is not None


def _decode(row: Any) -> tuple[Contents, str | None]:
    """The model, and why its journal could not be read to its end, if it could not."""
    contents = Contents.decode(row["head"], row["file"])
    contents.description = _aged(row["description"], row["age"], held=False)
    try:
        for segment in row["segments"] or ():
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
