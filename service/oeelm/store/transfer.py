"""Copies every model from one storage to another, with its generation, streams and event times."""

import sys
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

from oeelm.store.contents import Contents
from oeelm.store.storage import Description, Storage
from oeelm.store.store import Store
from oeelm.store.stored import StoredModel
from oeelm_client.core.errors import ConflictError, NotFoundError


async def copy_models(
    source: Storage, target: Storage, describe: Callable[[StoredModel], Description]
) -> AsyncIterator[tuple[str, bool]]:
    """Yields each name once its model is safely in `target`, and whether it was there already.

    Nothing is copied if `target` has another model of one of the names. One that an interrupted
    run has copied is no obstacle, even if it has learned more since.
    """
    reading, writing = Store(source, sys.maxsize), Store(target, sys.maxsize)
    reading.describe = writing.describe = describe
    await source.start()
    await target.start()
    await source.check_at_rest()
    await source.recover()
    names, present = await source.names(), set(await target.names())
    others = [name for name in names if name in present and not await _has(writing, reading, name)]
    if others:
        raise ConflictError(
            f"nothing was copied, since the destination has other models named {', '.join(others)}:"
            " delete them there, or use an empty destination"
        )
    await target.reserve([name for name in names if name not in present])
    for name in names:
        if name not in present:
            try:
                async with _loaded(reading, name) as stored:
                    head = stored.head(segment=1)
                    copy = StoredModel(Contents(head, stored.model), target.writer(name), writing)
                    await copy.writer.create(head, stored.model.snapshot())
                    await copy.close()
            except NotFoundError:  # it was damaged, and `source.damaged` now says so
                await target.reserve([name], coming=False)
                continue
        yield name, name in present


@asynccontextmanager
async def _loaded(store: Store, name: str) -> AsyncIterator[StoredModel]:
    stored = await store.fetch(name, patience=None)
    try:
        yield stored
    finally:
        await stored.close()


async def _has(target: Store, source: Store, name: str) -> bool:
    """Whether the target's model is the source's, or a later state of it."""
    async with _loaded(source, name) as old, _loaded(target, name) as new:
        return (
            new.generation == old.generation
            and new.head(segment=1).entries >= old.head(segment=1).entries
            and (new.last_sample_time or 0) >= (old.last_sample_time or 0)
        )
