"""What a store must do, whether it keeps its models in a folder or in a database."""

import asyncio
import logging
import time
from dataclasses import replace

import numpy as np
import pytest

from oeelm.model import ServedModel
from oeelm.store import Store
from oeelm_client.core.errors import (
    InputError,
    ModelDeletedError,
    NotFoundError,
    StorageError,
    UnavailableError,
)
from tests.server.wire import OWN, SPEC, in_process, swing
from tests.store.stores import (
    assert_holds,
    checkpoint,
    committed,
    describe,
    feed,
    put,
    run,
    storage_at,
    until,
)


def test_samples_survive_a_crash_bit_for_bit(place):
    for stop, rows in ((10, 1), (300, 100), (305, 1)):
        run(place, lambda store, stop=stop, rows=rows: feed(store, "arm", stop, rows))
    assert_holds(run(place), "arm", 305)


def test_checkpoints_keep_the_journal_short(place):
    async def work(store):
        stored = await feed(store, "arm", 1000, rows=10)
        await until(lambda: not stored.checkpoint_due)
        await feed(store, "arm", 1001)

    run(place, work, checkpoint_samples=100)
    store = run(place)
    assert 0 < store.models["arm"].journalled <= 100
    assert_holds(store, "arm", 1001)


def test_a_pause_a_refused_seq_and_a_gap_survive_a_crash(place):
    async def work(store):
        stored = await feed(store, "arm", 5)
        await stored.skip(await stored.attach("run", lambda _: None), 9)
        await stored.set_learning(False)

    run(place, work)
    stored = run(place).models["arm"]
    position = stored.positions.find("run").position
    assert (stored.model.learning, position.last_seq, position.gap) == (False, 9, True)


@pytest.mark.parametrize("checkpointed", [False, True])
def test_bodies_and_timed_events_survive_a_crash_in_order_and_once(place, checkpointed, caplog):
    async def work(store):
        stored = await feed(store, "arm", 1500, rows=500)
        await stored.command("rename_body", {"number": 0, "name": "bare"})
        with pytest.raises(InputError):
            await stored.command("rename_body", {"number": 7, "name": "nobody"})
        fed = await stored.attach("run", lambda _: None)
        await stored.learn_many(fed, 4, stored.model.check_many(*reversed_motor, fed.source))
        if checkpointed:
            await checkpoint(stored)
        await stored.command("set_body", {"name": "gripper"})
        await stored.learn_many(fed, 5, stored.model.check_many(*swing(10), fed.source))
        assert await committed(stored)
        return stored.events()

    states, actions, next_states = swing(300, seed=1)
    reversed_motor, local, began = (states, -actions, next_states), in_process(1500), time.time()
    local.rename_body(0, "bare")
    local.learn_many(*reversed_motor, OWN)
    local.set_body("gripper")
    local.learn_many(*swing(10), OWN)

    caplog.set_level(logging.INFO, "oeelm")
    events = run(place, work)
    assert [event.kind for event in events[:2]] == ["changed", "told"]
    assert began < events[0].time < events[-1].time < time.time()
    stored = run(place).models["arm"]
    assert stored.events() == events
    assert stored.model.to_bytes() == local.to_bytes()
    assert caplog.text.count(repr(events[0].summary)) == 1


@pytest.mark.parametrize("checkpointed", [False, True])
def test_the_notes_and_the_last_samples_time_survive_a_crash(place, checkpointed, monkeypatch):
    async def work(store):
        stored = await feed(store, "arm", 0)
        assert (stored.notes, stored.last_sample_time) == (b"", None)
        stored.notes_source = lambda: b"after %d" % stored.model.samples
        await feed(store, "arm", 5)
        if checkpointed:
            await checkpoint(stored)
        return stored.last_sample_time

    monkeypatch.setattr("oeelm.store.journalled._NOTES_SECONDS", 0.0)
    began, last = time.time(), run(place, work)
    stored = run(place).models["arm"]
    assert began < last == stored.last_sample_time
    assert stored.notes == (b"after 5" if checkpointed else b"after 4")


def test_an_import_and_a_deletion_survive_a_crash(place):
    async def work(store):
        await feed(store, "gone", 5)
        await store.delete("gone")
        with pytest.raises(NotFoundError):
            await store.delete("gone")
        before = (await feed(store, "arm", 30)).generation
        assert (await put(store, "arm", in_process(1))).generation == before
        after = (await put(store, "arm", in_process(10), over=True)).generation
        assert after != before
        return after

    generation = run(place, work)
    store = run(place)
    assert [(m.name, m.generation) for m in store.models.values()] == [("arm", generation)]
    assert store.models["arm"].positions.find("run") is None
    assert store.damage == []
    assert_holds(store, "arm", 10)


def test_of_two_creations_at_once_one_is_new(place):
    async def work(store):
        models = [ServedModel(**SPEC) for _ in range(2)]
        return await asyncio.gather(*(store.put("arm", m, m.snapshot(), False) for m in models))

    (first, first_is_new), (second, second_is_new) = run(place, work)
    assert (first is second, first_is_new, second_is_new) == (True, True, False)


def test_a_clean_stop_keeps_the_streams_and_leaves_nothing_to_replay(place):
    async def work(store):
        await feed(store, "arm", 20)
        await store.prepare_to_stop()
        await store.close()

    run(place, work)
    stored = run(place).models["arm"]
    assert (stored.journalled, stored.positions.find("run").position.last_seq) == (0, 20)


async def begin_batch(store, name, rows):
    """A batch that is journalled, and whose learning has only begun."""
    stored = await feed(store, name, 0)
    fed = await stored.attach("run", lambda _: None)
    columns = (np.resize(part, (rows, part.shape[1])) for part in swing(min(rows, 3000)))
    samples = stored.model.check_many(*columns, fed.source)
    learning = asyncio.create_task(stored.learn_many(fed, 1, samples))
    while not stored.model.samples:
        await asyncio.sleep(0)
    return stored, learning


def test_a_batch_whose_sender_has_gone_is_learned_whole(place):
    async def work(store):
        stored, learning = await begin_batch(store, "arm", 3000)
        assert learning.cancel()
        await checkpoint(stored)
        assert_holds(store, "arm", 3000)

    run(place, work)


def test_a_stop_leaves_the_rest_of_a_batch_to_the_journal(place):
    async def work(store):
        stored, learning = await begin_batch(store, "arm", 3000)
        await store.close()
        assert stored.model.samples < 3000
        with pytest.raises(UnavailableError):
            await learning

    run(place, work)
    assert_holds(run(place), "arm", 3000)


def test_a_batch_holds_up_no_other_model_and_not_its_own_deletion(place):
    async def work(store):
        busy = [await feed(store, f"busy-{n}", 20) for n in range(3)]
        for stored in busy:  # as a batch does, but for as long as the test needs
            await stored._writing.acquire()
        waiting = [asyncio.create_task(stored.checkpoint(store._slots)) for stored in busy]
        other = await feed(store, "other", 20)
        await until(lambda: other.checkpoints)
        await store.delete("other")
        await store.delete("busy-0", purge=True)
        assert not any(task.done() for task in waiting)

    run(place, work, checkpoint_samples=10)


def test_costly_samples_after_cheap_ones_give_other_models_their_turns(tmp_path):
    async def work(store):
        stored = await put(store, "arm", ServedModel(**SPEC | {"effort": "high"}))
        fed = await stored.attach("run", lambda _: None)
        batch, counts = stored.model.check_many(*swing(300), fed.source), [0]
        await stored.set_learning(False)
        await stored.learn_many(fed, 1, batch)
        await stored.set_learning(True)
        assert not stored.fits_a_slice(17)
        learning = asyncio.create_task(stored.learn_many(fed, 2, batch))
        while not learning.done():
            await asyncio.sleep(0)
            counts.append(stored.model.samples)
        assert counts[-1] == 300
        assert np.diff(counts).max() <= 16

    run(tmp_path, work)


def test_a_purge_ends_a_batch(place):
    async def work(store):
        stored, learning = await begin_batch(store, "arm", 100_000)
        await store.delete("arm", purge=True)
        with pytest.raises(ModelDeletedError):
            await learning
        assert stored.model.samples < 100_000

    run(place, work, checkpoint_samples=10)
    assert run(place).models == {}


def test_a_long_replay_holds_up_no_other_model_and_no_stop(place, monkeypatch):
    async def crash_in_a_batch(store):
        await feed(store, "short", 5)
        stored, _ = await begin_batch(store, "long", 400_000)
        assert await committed(stored)

    async def restart():
        storage = storage_at(place)
        store = Store(storage, 10_000)
        await store.open(describe)
        waiting = asyncio.create_task(store.fetch("long"))
        await asyncio.sleep(0.3)
        assert (await store.fetch("short")).model.samples == 5
        assert not waiting.done()
        await store.close()
        with pytest.raises(UnavailableError):
            await waiting
        storage.close()

    run(place, crash_in_a_batch)
    monkeypatch.setattr("oeelm.store.residents._OPEN_SECONDS", 0.01)
    asyncio.run(restart())


def test_an_idle_stream_id_expires(place):
    positions = run(place, lambda store: feed(store, "arm", 1)).positions
    positions.expire(seconds=3600, keep=10, sockets=0)
    assert positions.find("run")
    positions.expire(seconds=0, keep=10, sockets=0)
    assert not positions.find("run")


@pytest.mark.parametrize("checkpointed", [False, True])
def test_a_restart_forgets_no_stream_that_had_a_socket(place, checkpointed, monkeypatch):
    async def work(store):
        stored = await feed(store, "arm", 0)
        for stream in ["robot-0", "robot-1", "robot-2", *(f"job-{n}" for n in range(4))]:
            fed = await stored.attach(stream, lambda _: None)
            await stored.learn_many(fed, 1, stored.model.check_many(*swing(1), fed.source))
            if stream.startswith("job"):
                stored.positions.detach(fed)
        await (checkpoint(stored) if checkpointed else stored.sync())

    def remembered():
        positions.expire(seconds=3600, keep=3, sockets=4)
        return {position.stream for position in positions.stored()}

    run(place, work)
    positions, robots = run(place).models["arm"].positions, {"robot-0", "robot-1", "robot-2"}
    assert remembered() > robots
    monkeypatch.setattr("oeelm.store.positions._RETURN_SECONDS", 0.0)
    assert remembered() == (robots if checkpointed else {"job-1", "job-2", "job-3"})


def test_a_checkpoint_that_cannot_be_loaded_never_replaces_one_that_can(place, monkeypatch):
    def spoilt(model, snapshot=ServedModel.snapshot):
        taken = snapshot(model)
        return replace(taken, arrays=dict(list(taken.arrays.items())[1:]))

    async def work(store):
        stored = await feed(store, "arm", 0)
        with monkeypatch.context() as faulty:
            faulty.setattr(ServedModel, "snapshot", spoilt)
            await feed(store, "arm", 25)
            await until(lambda: stored.failure)
            assert "could not be loaded" in stored.failure
            assert (stored.checkpoints, store.failure) == (0, None)
            await feed(store, "arm", 30)  # the journal goes on
            with pytest.raises(StorageError, match="could not be loaded"):
                await store.put("arm", new := ServedModel(**SPEC), new.snapshot(), True)
            with pytest.raises(StorageError, match="not every model was saved"):
                await store.close()

    run(place, work, checkpoint_samples=20)
    store = run(place)
    assert store.damage == []
    assert_holds(store, "arm", 30)
