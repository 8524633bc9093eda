"""What users do to models as a whole: listing, creating, replacing, deleting and restoring."""

import asyncio
import logging
from contextlib import suppress

from oeelm.model import ServedModel, Snapshot
from oeelm.store.contents import Checkpoint, Contents
from oeelm.store.residents import Residents
from oeelm.store.state import ModelState
from oeelm.store.storage import Damage, Description, not_found
from oeelm.store.stored import StoredModel, new_generation
from oeelm_client.core.errors import (
    ConflictError,
    NotFoundError,
    StorageError,
)
from oeelm_client.wire.versions import Deleted, Version

log = logging.getLogger("oeelm")


class Store(Residents):
    """A change outlives its request: it is carried out whole, or not at all."""

    failed_creations = 0

    async def damaged(self) -> list[Damage]:
        return await self.storage.damaged()

    async def deleted(self) -> list[Deleted]:
        return await self.storage.deleted()

    async def elsewhere(self) -> list[Description]:
        """The models that other nodes hold, or none does, as they were last described."""
        await self.confirm()
        described = await self.storage.descriptions()
        return [model for model in described if model["name"] not in self.models]

    async def unheld(self) -> list[Description]:
        """The models that no node holds. Only one node of a fleet is given them."""
        return [model for model in await self.storage.unheld() if model["name"] not in self.models]

    async def confirm(self) -> None:
        """Drop the models that have moved on, of which this node has yet to hear."""
        if self.storage.shared:
            await asyncio.gather(*(stored.writer.confirm() for stored in self.models.values()))

    async def put(
        self, name: str, model: ServedModel, snapshot: Snapshot, replace: bool
    ) -> tuple[StoredModel, bool]:
        """The model of this name, and whether it is new: `model`, whose state is `snapshot`.

        One that exists is kept unless `replace` is set. It is safely stored on return.
        """
        new = ModelState(model, Checkpoint(new_generation()))
        reason = "import" if replace else None
        return await asyncio.shield(self._shielded(self._put(name, new, snapshot, reason)))

    async def delete(self, name: str, purge: bool = False) -> None:
        """Without `purge` the model is kept as a version. With it, all versions go too."""
        await asyncio.shield(self._shielded(self._purge(name) if purge else self._delete(name)))

    async def versions_of(self, name: str) -> list[Version]:
        """Oldest first, also of a model that was deleted."""
        if stored := self.models.get(name):
            await asyncio.shield(self._shielded(stored.keep_for_alarms()))
        if not (kept := await self.storage.versions(name)):
            await self.fetch(name)
        return kept

    async def restore(self, name: str, id: int | None = None) -> StoredModel:
        """Bring back a version, or without an id the model that was deleted.

        An undone deletion leaves the model as it was, with its generation and its streams.
        """
        live = await self._find(name)
        version, undoes = await self.versions.choose(name, id, live.generation if live else None)
        if live and undoes:
            return live
        contents = await self.versions.read(name, version)
        old = ModelState(contents.model, contents.checkpoint)
        async with self.room(name, old.memory):
            await old.replay(contents.journal, self._replaying)
            if not undoes:
                times = old.head(segment=1).event_times
                old = ModelState(old.model, Checkpoint(new_generation(), event_times=times))
            snapshot = await asyncio.to_thread(old.model.snapshot)
            put = self._put(name, old, snapshot, None if undoes else "restore")
            stored, _ = await asyncio.shield(self._shielded(put))
        if stored.generation != old.generation:
            raise ConflictError(f"another model named {name!r} was created meanwhile")
        return stored

    async def _find(self, name: str) -> StoredModel | None:
        with suppress(NotFoundError):
            return await self.fetch(name)
        return None

    async def _put(
        self, name: str, new: ModelState, snapshot: Snapshot, reason: str | None
    ) -> tuple[StoredModel, bool]:
        """Only with a `reason` does it replace a model."""
        await self._find(name)
        async with self._lock(name):
            if stored := await self._confirmed(name):
                if reason:
                    await stored.replace(new, snapshot, reason)
                return stored, False
            head = new.head(segment=1)
            stored = StoredModel(Contents(head, new.model), self.storage.writer(name), self)
            try:
                await stored.writer.create(head, snapshot)
            except StorageError as error:
                self.failed_creations += 1
                log.error("Storage fails: %s", error)
                raise
            self._add(stored)
            return stored, True

    async def _delete(self, name: str) -> None:
        try:
            stored = await self.fetch(name)
            async with self._lock(name):
                await stored.delete(self.storage.delete, keep=True)
        except StorageError as error:
            raise StorageError(f"{error}. To delete it and keep no version, purge it") from None
        await self.versions.forget_long_deleted()

    async def _purge(self, name: str) -> None:
        """The model goes first, so that a crash never leaves it without its versions."""
        if name in self._loads:
            self._loads[name].cancel()
        async with self._lock(name):
            found = False
            with suppress(NotFoundError):
                if stored := await self._confirmed(name):
                    await stored.delete(self.storage.delete, keep=False)
                else:
                    await self.storage.delete(name)
                found = True
            self._waiting.discard(name)
            if not (await self.storage.purge(name) or found):
                raise not_found(name)

    async def _confirmed(self, name: str) -> StoredModel | None:
        """The model in memory, unless it turns out to have moved."""
        if stored := self.models.get(name):
            await stored.writer.confirm()
        return self.models.get(name)
