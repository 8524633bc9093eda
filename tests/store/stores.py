"""A store in this process, on a real folder or a real database."""

import asyncio
from contextlib import suppress
from dataclasses import replace

from oeelm.model import ServedModel, snapshot
from oeelm.store import DataFolder, Limits, Store
from oeelm.store.database import Database
from oeelm_client.core.errors import OeelmError
from tests.server.wire import SPEC, in_process, swing


def describe(stored):
    return {"name": stored.name, "samples": stored.model.samples, "streams": 0}


def storage_at(place):
    """A path is a data folder's, and text is a database's URL."""
    return Database(place) if isinstance(place, str) else DataFolder(place)


def run(place, work=None, checkpoint_samples=10_000, **limits):
    """Open a store, load its models, give it to `work`, and leave it as a crash would."""

    async def main():
        storage = storage_at(place)
        try:
            store = Store(storage, checkpoint_samples, limits=Limits(**limits))
            await store.open(describe)
            for name in await storage.names():
                with suppress(OeelmError):
                    await store.fetch(name)
            store.damage = await store.damaged()
            return await work(store) if work else store
        finally:
            storage.close()

    return asyncio.run(main())


async def put(store, name, model, over=False):
    model = ServedModel.from_bytes(model.to_bytes())
    return (await store.put(name, model, model.snapshot(), over))[0]


async def put_newer(store, name):
    """A model as a later version would store it."""
    model = ServedModel(**SPEC)
    await store.put(name, model, replace(model.snapshot(), format=snapshot.FORMAT + 1), False)


async def feed(store, name, stop, rows=1):
    """Teach a model, new or not, the pendulum's samples up to `stop`."""
    stored, samples = await put(store, name, ServedModel(**SPEC)), swing(stop)
    fed = await stored.attach("run", lambda _: None)
    try:
        for start in range(stored.model.samples, stop, rows):
            batch = stored.model.check_many(*(p[start : start + rows] for p in samples), fed.source)
            await stored.learn_many(fed, fed.position.last_seq + 1, batch)
        assert await committed(stored)
    finally:
        stored.positions.detach(fed)
    return stored


async def committed(stored):
    commit = stored.pending()
    return commit is None or await asyncio.shield(commit)


async def checkpoint(stored):
    await stored.checkpoint(asyncio.Semaphore())


async def until(condition):
    async with asyncio.timeout(60):
        while not condition():
            await asyncio.sleep(0.01)


def assert_holds(store, name, count):
    assert store.models[name].model.to_bytes() == in_process(count).to_bytes()
