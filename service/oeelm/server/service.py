"""The operations on models as a whole, within the server's limits."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, suppress
from dataclasses import replace
from typing import Any
from weakref import WeakKeyDictionary, WeakValueDictionary

import msgspec

from oeelm.model import ModelSpec, ServedModel, Snapshot
from oeelm.server.http.messages import Description, Listing
from oeelm.server.monitoring.condition import judge
from oeelm.server.monitoring.meters import Meters
from oeelm.server.monitoring.metrics import (
    Exposition,
    server_families,
    stored_families,
    unheld_families,
)
from oeelm.server.monitoring.trace import Trace
from oeelm.server.queries import Queries
from oeelm.server.settings import Settings
from oeelm.store import Store, StoredModel
from oeelm_client.core.errors import ConflictError, NotFoundError
from oeelm_client.wire.frames import check_name


class Service:
    """What is done to one model never waits for another."""

    def __init__(self, store: Store, settings: Settings) -> None:
        self.store = store
        self.settings = settings
        self.queries = Queries(settings)
        self.streams = 0  # open ones
        self._meters: WeakKeyDictionary[StoredModel, Meters] = WeakKeyDictionary()
        self._traces: WeakKeyDictionary[StoredModel, Trace] = WeakKeyDictionary()
        self._locks: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    def meters(self, stored: StoredModel) -> Meters:
        if stored not in self._meters:
            self._meters[stored] = Meters(stored.name, stored.earlier)
        return self._meters[stored]

    def trace(self, stored: StoredModel) -> Trace:
        """It begins anew when a snapshot is imported over the model."""
        if stored not in self._traces or self._traces[stored].model is not stored.model:
            trace = self._traces[stored] = Trace(stored.model, stored.notes)
            stored.notes_source = trace.history.to_bytes
        return self._traces[stored]

    def describe(self, stored: StoredModel) -> Description:
        model, meters, trace = stored.model, self.meters(stored), self._traces.get(stored)
        latest, last_sample = (
            stored.events(max(model.last_event_id - 1, 0)),
            stored.last_sample_time,
        )
        served: dict[str, Any] = {
            "refused": meters.refused_total,
            "last_refusal": meters.last_refusal,
            "idle_seconds": max(time.time() - (last_sample or meters.began), 0.0),
        }
        description = Description(
            **vars(model.status()) | served,
            name=stored.name,
            generation=stored.generation,
            spec=model.spec.described(),
            health=model.health(),
            last_event=latest[-1] if latest else None,
            last_sample_time=last_sample,
            last_refusal_time=meters.last_refusal_time,
            last_refusal_seconds=None,
            samples_per_second=trace.samples_per_second if trace else 0.0,
            streams=stored.positions.connected,
            storage_error=stored.failure,
        )
        return _judged(description)

    def as_stored(self, stored: StoredModel) -> dict[str, Any]:
        """The description that a fleet keeps, for the nodes that do not hold the model."""
        return vars(self.describe(stored))

    async def create(self, name: str, given: dict[str, Any]) -> tuple[StoredModel, bool]:
        """The model of this name, and whether it is new. An older one must agree with `given`."""
        check_name(name)
        try:
            stored, new = await self.store.fetch(name), False
        except NotFoundError:
            stored, new = await self._make(name, await asyncio.to_thread(ModelSpec.parse, given))
        # A long physics takes seconds to check.
        if differences := await asyncio.to_thread(stored.model.spec.differences, given):
            raise ConflictError(f"the model {name!r} exists, and its {'; '.join(differences)}")
        return stored, new

    async def _make(self, name: str, spec: ModelSpec) -> tuple[StoredModel, bool]:
        async with self._one_copy(name):
            with suppress(NotFoundError):  # robots that start together ask for the same model
                return await self.store.fetch(name), False
            async with self._room(name, spec):
                model = await asyncio.to_thread(ServedModel.from_spec, spec)
                snapshot = await asyncio.to_thread(model.snapshot)
                return await self.store.put(name, model, snapshot, replace=False)

    async def import_file(
        self, name: str, data: bytes, fresh: bool, only_check: bool = False
    ) -> tuple[StoredModel, bool] | None:
        """Create or replace a model. Its size is checked before its memory is allocated."""
        check_name(name)
        async with self._one_copy(name):
            snapshot = await asyncio.to_thread(Snapshot.from_bytes, data)
            async with self._room(name, snapshot.spec):
                model = await asyncio.to_thread(
                    ServedModel.restore, snapshot, fresh=fresh, foreign=True
                )
                if only_check:
                    return None
                if fresh:
                    snapshot = await asyncio.to_thread(model.snapshot)
                return await self.store.put(name, model, snapshot, replace=True)

    async def export_file(self, name: str) -> tuple[bytes, str, int]:
        """A model's file, with its generation and its count of samples."""
        async with self._one_copy(name):
            stored = await self.store.fetch(name, stale_ok=True)
            snapshot, generation, samples = await stored.snapshot()
            return await asyncio.to_thread(snapshot.to_bytes), generation, samples

    async def restore(self, name: str, id: int | None) -> StoredModel:
        async with self._one_copy(name):
            return await self.store.restore(name, id)

    def _one_copy(self, name: str) -> asyncio.Lock:
        """Held while a model is made or copied, so that the requests that wait hold no copy."""
        return self._locks.setdefault(name, asyncio.Lock())

    def _room(self, name: str, spec: ModelSpec) -> AbstractAsyncContextManager[None]:
        """Check the limits, and count the model against them while it is made."""
        enforce, channels = self.settings.enforce, spec.channels()
        enforce("max_channels", len(channels.state) + len(channels.action))
        enforce("max_features", max(spec.features, spec.ramps))
        enforce("max_history", channels.history)
        memory = ServedModel.memory(spec)
        enforce("max_memory_bytes", memory)
        enforce("max_snapshot_bytes", memory)  # or its backup might be refused one day
        return self.store.room(name, memory)

    async def listing(self) -> Listing:
        models = {model["name"]: _from_stored(model) for model in await self.store.elsewhere()}
        models |= {stored.name: self.describe(stored) async for stored in self._each()}
        ordered = [models[name] for name in sorted(models)]
        damaged, deleted = await self.store.damaged(), await self.store.deleted()
        return Listing(ordered, damaged, self.store.loading, deleted)

    async def scrape(self) -> bytes:
        exposition = Exposition()
        exposition.add(server_families(self.store, len(await self.store.damaged())))
        await self.store.confirm()
        async for stored in self._each():
            exposition.add(stored_families(stored, self.meters(stored), self.describe))
        for description in await self.store.unheld():
            exposition.add(unheld_families(_from_stored(description)))
            await asyncio.sleep(0)
        return exposition.text()

    async def _each(self) -> AsyncIterator[StoredModel]:
        """The models in the order of their names, with a turn for the sockets before each."""
        for name in sorted(self.store.models):
            await asyncio.sleep(0)
            if stored := self.store.models.get(name):
                yield stored


def _judged(description: Description) -> Description:
    then = description.last_refusal_time
    aged = replace(description, last_refusal_seconds=then and max(time.time() - then, 0.0))
    return replace(aged, condition=judge(aged))


def _from_stored(stored: dict[str, Any]) -> Description:
    """Its robot may have fallen silent since, so it is judged anew."""
    if "last_sample_time" not in stored and stored["observed"]:  # as release 0.2.0 wrote it
        stored = stored | {"last_sample_time": time.time() - stored["idle_seconds"]}
    return _judged(msgspec.convert(stored, Description))
