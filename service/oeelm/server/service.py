"""The operations on models as a whole, within the server's limits."""

import asyncio
from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager, suppress
from typing import Any
from weakref import WeakKeyDictionary, WeakValueDictionary

from oeelm.model import ModelSpec, ServedModel, Snapshot
from oeelm.server.messages import Listing
from oeelm.server.meters import Meters
from oeelm.server.metrics import Exposition, server_families, stored_families, unheld_families
from oeelm.server.queries import Queries
from oeelm.server.settings import Settings
from oeelm.server.trace import Trace
from oeelm.store import Store, StoredModel
from oeelm_client.errors import ConflictError, NotFoundError
from oeelm_client.frames import check_name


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
        self._reserved: dict[str, int] = {}  # bytes, for the models that are being made

    def meters(self, stored: StoredModel) -> Meters:
        if stored not in self._meters:
            self._meters[stored] = Meters(stored.name, stored.earlier)
        return self._meters[stored]

    def trace(self, stored: StoredModel) -> Trace:
        """It begins anew when a snapshot is imported over the model."""
        if stored not in self._traces or self._traces[stored].model is not stored.model:
            self._traces[stored] = Trace(stored.model)
        return self._traces[stored]

    def describe(self, stored: StoredModel) -> dict[str, Any]:
        model, trace = stored.model, self._traces.get(stored)
        latest = stored.events(max(model.last_event_id - 1, 0))
        return {
            "name": stored.name,
            "generation": stored.generation,
            "spec": model.spec.model_dump(mode="json"),
            **vars(model.status()),
            **self.meters(stored).status(),
            "samples_per_second": trace.samples_per_second if trace else 0.0,
            "last_event": latest[-1] if latest else None,
            "streams": stored.positions.connected,
            "storage_error": stored.failure,
        }

    async def create(self, name: str, given: dict[str, Any]) -> tuple[StoredModel, bool]:
        """The model of this name, and whether it is new. An older one must agree with `given`."""
        check_name(name)
        try:
            stored, new = await self.store.fetch(name), False
        except NotFoundError:
            stored, new = await self._make(name, ModelSpec.parse(given))
        spec = stored.model.spec
        if differences := spec.differences(ModelSpec.parse(_with_channels(spec, given))):
            raise ConflictError(f"the model {name!r} exists, and its {'; '.join(differences)}")
        return stored, new

    async def _make(self, name: str, spec: ModelSpec) -> tuple[StoredModel, bool]:
        async with self._one_copy(name):
            with suppress(NotFoundError):  # robots that start together ask for the same model
                return await self.store.fetch(name), False
            with self._room(name, spec):
                model = await asyncio.to_thread(ServedModel.from_spec, spec)
                snapshot = await asyncio.to_thread(model.snapshot)
                return await self.store.put(name, model, snapshot, replace=False)

    async def import_file(self, name: str, data: bytes, fresh: bool) -> tuple[StoredModel, bool]:
        """Create or replace a model. Its size is checked before its memory is allocated."""
        check_name(name)
        async with self._one_copy(name):
            snapshot = await asyncio.to_thread(Snapshot.from_bytes, data)
            with self._room(name, snapshot.spec):
                model = await asyncio.to_thread(
                    ServedModel.restore, snapshot, fresh=fresh, foreign=True
                )
                if fresh:
                    snapshot = await asyncio.to_thread(model.snapshot)
                return await self.store.put(name, model, snapshot, replace=True)

    async def export_file(self, name: str) -> tuple[bytes, str, int]:
        """A model's file, with its generation and its count of samples."""
        async with self._one_copy(name):
            stored = await self.store.fetch(name, stale_ok=True)
            snapshot, generation, samples = await stored.snapshot()
            return await asyncio.to_thread(snapshot.to_bytes), generation, samples

    def _one_copy(self, name: str) -> asyncio.Lock:
        """Held while a model is made or copied, so that the requests that wait hold no copy."""
        return self._locks.setdefault(name, asyncio.Lock())

    @contextmanager
    def _room(self, name: str, spec: ModelSpec) -> Iterator[None]:
        """Check the limits, and count the model against them while it is made."""
        enforce, channels = self.settings.enforce, spec.channels()
        enforce("max_channels", len(channels.state) + len(channels.action))
        enforce("max_features", spec.features)
        enforce("max_history", channels.history)
        sizes = dict.fromkeys(self.store.loading, 0)
        sizes |= {stored.name: stored.memory for stored in self.store.models.values()}
        sizes |= self._reserved | {name: ServedModel.memory(spec)}
        enforce("max_models", len(sizes))
        enforce("max_memory_bytes", sum(sizes.values()))
        self._reserved[name] = sizes[name]
        try:
            yield
        finally:
            del self._reserved[name]

    async def listing(self) -> Listing:
        models = {model["name"]: model for model in await self.store.elsewhere()}
        models |= {stored.name: self.describe(stored) async for stored in self._each()}
        ordered = [models[name] for name in sorted(models)]
        return Listing(ordered, await self.store.damaged(), self.store.loading)

    async def scrape(self) -> bytes:
        exposition = Exposition()
        exposition.add(server_families(self.store, len(await self.store.damaged())))
        await self.store.confirm()
        async for stored in self._each():
            exposition.add(stored_families(stored, self.meters(stored)))
        for description in await self.store.unheld():
            exposition.add(unheld_families(description))
            await asyncio.sleep(0)
        return exposition.text()

    async def _each(self) -> AsyncIterator[StoredModel]:
        """The models in the order of their names, with a turn for the sockets before each."""
        for name in sorted(self.store.models):
            await asyncio.sleep(0)
            if stored := self.store.models.get(name):
                yield stored


def _with_channels(spec: ModelSpec, given: dict[str, Any]) -> dict[str, Any]:
    """Settings such as `angles` and `context` name channels, which one who attaches may omit."""
    return {"state": spec.state, "action": spec.action, **given}
