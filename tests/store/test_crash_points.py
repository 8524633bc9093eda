"""A crash or a power cut at every step of a deletion, a restore and an import loses nothing."""

import asyncio
import itertools
import os
import shutil
import sys
from contextlib import suppress

import pytest

from oeelm.store.database.connections import Connections
from oeelm_client.core.errors import NotFoundError
from tests.server.wire import in_process
from tests.store.power import Ledger
from tests.store.stores import assert_holds, feed, put, run


async def prepare(store):
    """A model of 8 samples and a named body, whose only version has 4."""
    await feed(store, "arm", 4)
    await put(store, "arm", in_process(8), over=True)
    await (await feed(store, "arm", 8)).command("rename_body", {"number": 0, "name": "bare"})


async def restore_first(store):
    await store.restore("arm", (await store.versions_of("arm"))[0].id)


async def delete_and_undo(store):
    await store.delete("arm")
    await store.restore("arm")


# Each change, and the samples that the model has afterwards.
CHANGES = {
    "restore": (restore_first, 4),
    "import": (lambda store: put(store, "arm", in_process(2), over=True), 2),
    "delete": (lambda store: store.delete("arm"), None),
    "undo": (delete_and_undo, 8),
}


async def outcome(store):
    """The model's samples, once it is known that both earlier states can be had."""
    samples = store.models["arm"].model.samples if store.models else None
    assert store.damage == []
    kept = await store.versions_of("arm")
    assert kept[0].samples == 4
    if samples != 8:
        await store.restore("arm", kept[-1].id)
    assert store.models["arm"].model.status().body_name == "bare"
    await store.restore("arm", kept[0].id)
    assert_holds(store, "arm", 4)
    return samples


@pytest.mark.skipif(sys.platform != "linux", reason="the ledger reads /proc")
@pytest.mark.parametrize(("change", "after"), CHANGES.values(), ids=CHANGES)
def test_in_a_folder(tmp_path, monkeypatch, change, after):
    data, ledger, left = tmp_path / "data", Ledger(tmp_path / "ledger"), {}

    def crash_here():
        for leave in (shutil.copytree, ledger.after_the_cut):
            leave(data, copy := tmp_path / "copy")
            kept = [path for path in copy.rglob("*") if ".leftover" not in str(path)]
            look = frozenset((str(path), path.is_file() and path.stat().st_size) for path in kept)
            place = left.setdefault(look, tmp_path / f"left-{len(left)}")
            shutil.rmtree(copy) if place.exists() else copy.rename(place)
        return place

    async def work(store):
        with monkeypatch.context() as patch:
            patch.setattr(os, "fsync", sync := ledger.begin(data))
            await prepare(store)
            patch.setattr(os, "fsync", lambda file: (crash_here(), sync(file)))
            await change(store)
        return crash_here()

    last = run(data, work)
    ledger.end()
    outcomes = {place: run(place, outcome) for place in left.values()}
    assert outcomes[last] == after
    assert {8, after} <= set(outcomes.values()) <= {8, after, *[None] * (after == 8)}


@pytest.mark.parametrize("place", ["database"], indirect=True)
@pytest.mark.parametrize("name", ["restore", "undo"])
def test_in_a_database(place, monkeypatch, name):
    """The node dies after each statement that writes."""
    (change, after), outcomes, fetch = CHANGES[name], set(), Connections.fetch

    async def work(store):
        with suppress(NotFoundError):
            await store.delete("arm", purge=True)
        await prepare(store)
        died, writes = asyncio.Event(), itertools.count(1)

        async def mortal(connections, sql, *values, **options):
            rows = await fetch(connections, sql, *values, **options)
            is_write = "INSERT" in sql or "DELETE" in sql
            if connections is store.storage._node.bulk and is_write and next(writes) == lifetime:
                died.set()
                await asyncio.Future()
            return rows

        with monkeypatch.context() as patch:
            patch.setattr(Connections, "fetch", mortal)
            ends = map(asyncio.create_task, (died.wait(), change(store)))
            await asyncio.wait(list(ends), return_when=asyncio.FIRST_COMPLETED)
        return died.is_set()

    for lifetime in itertools.count(1):  # noqa: B007
        died = run(place, work)
        outcomes.add(samples := run(place, outcome))
        if not died:
            break
    assert (samples, outcomes) == (after, {8, 4} if name == "restore" else {8, None})
