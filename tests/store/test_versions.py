"""Versions and undo, in a folder and in a database."""

import os
import shutil

import pytest

from oeelm.store.versions import MOST_OF_A_KIND, surplus
from oeelm_client.core.errors import ConflictError, InputError, ModelReplacedError, NotFoundError
from oeelm_client.wire.versions import Version
from tests.server.wire import in_process, swing
from tests.store.stores import assert_holds, checkpoint, feed, put, run, until

HOUR, DAY = 3600, 86_400


async def story(store, name="arm"):
    return [(version.reason, version.samples) for version in await store.versions_of(name)]


def test_an_import_is_undone_and_so_is_the_restore(place):
    async def work(store):
        stored, causes = await feed(store, "arm", 30, rows=10), []
        assert await story(store) == []
        await put(store, "arm", in_process(5), over=True)
        await stored.attach("run", causes.append)
        (first,) = await store.versions_of("arm")
        await store.restore("arm", first.id)
        assert [type(cause) for cause in causes] == [ModelReplacedError]
        assert stored.generation not in [v.generation for v in await store.versions_of("arm")]

    async def again(store):
        assert_holds(store, "arm", 30)
        assert await story(store) == [("import", 30), ("restore", 5)]
        await store.restore("arm", (await store.versions_of("arm"))[1].id)
        assert_holds(store, "arm", 5)

    run(place, work)
    run(place, again)


def test_an_undone_deletion_leaves_the_model_as_it_was(place):
    async def delete(store):
        stored = await feed(store, "arm", 20)
        await stored.command("set_body", {"name": "gripper"})
        await store.delete("arm")
        return stored

    async def undo(store):
        assert (store.models, [model.name for model in await store.deleted()]) == ({}, ["arm"])
        assert await store.restore("arm") is await store.restore("arm")
        assert await store.deleted() == []

    before = run(place, delete)
    run(place, undo)
    after = run(place).models["arm"]
    assert (after.generation, after.events()) == (before.generation, before.events())
    assert after.model.to_bytes() == before.model.to_bytes()
    assert after.positions.find("run").position.last_seq == 20


def test_a_restore_that_is_unclear_or_impossible_changes_nothing(place):
    async def work(store):
        for name in ("nobody", "no/name"):
            for ask in (store.restore, store.versions_of):
                with pytest.raises(NotFoundError, match="no model named"):
                    await ask(name)
        await feed(store, "arm", 9)
        with pytest.raises(ConflictError, match="not deleted"):
            await store.restore("arm")
        await store.delete("arm")
        await feed(store, "arm", 2)  # as its robot would create it anew
        (version,) = await store.versions_of("arm")
        with pytest.raises(ConflictError, match=f"restore version {version.id}"):
            await store.restore("arm")
        with pytest.raises(NotFoundError, match=f"no version {2**70}; it has {version.id}"):
            await store.restore("arm", 2**70)
        assert_holds(store, "arm", 2)
        await store.restore("arm", version.id)
        assert_holds(store, "arm", 9)

    run(place, work)


@pytest.mark.parametrize("deleted", [False, True])
def test_a_purge_leaves_nothing(place, deleted):
    async def work(store):
        await checkpoint(await feed(store, "arm", 5))
        if deleted:
            await store.delete("arm")
        await store.delete("arm", purge=True)
        assert await store.deleted() == []
        with pytest.raises(NotFoundError):
            await store.restore("arm")
        with pytest.raises(NotFoundError):
            await store.delete("arm", purge=True)

    run(place, work)
    assert isinstance(place, str) or [*place.glob("*/*")] == []


@pytest.mark.parametrize("crashes", [False, True])
def test_an_alarm_keeps_the_model_from_just_before_its_change(place, crashes, monkeypatch):
    """All of it is one batch, so no checkpoint was taken near the change."""

    async def break_down(store):
        stored = await feed(store, "arm", 0)
        if crashes:
            monkeypatch.setattr(store, "schedule_checkpoint", lambda _: None)
        states, actions, next_states = swing(2400)
        actions[2000:] *= -1
        fed = await stored.attach("run", lambda _: None)
        await stored.learn_many(
            fed, 1, stored.model.check_many(states, actions, next_states, fed.source)
        )
        await (stored.sync() if crashes else checkpoint(stored))

    async def go_back(store):
        (version,) = [each for each in await store.versions_of("arm") if each.reason == "alarm"]
        assert 1700 < version.samples <= 2000
        await store.restore("arm", version.id)
        assert_holds(store, "arm", version.samples)

    run(place, break_down)
    run(place, go_back)


def test_a_slow_robot_gets_periodic_versions_and_a_fast_one_no_more(place, monkeypatch):
    async def work(store):
        stored = await feed(store, "arm", 10)
        await checkpoint(stored)
        await checkpoint(await feed(store, "arm", 20))
        assert await story(store) == [("periodic", 10)]
        for module in ("stored", "versions"):
            monkeypatch.setattr(f"oeelm.store.{module}.PERIOD", 0.0)
        await feed(store, "arm", 21)
        await until(lambda: stored.checkpoints == 3)
        await checkpoint(stored)  # which waits for the one before, and has nothing new
        assert await story(store) == [("periodic", 10), ("periodic", 21)]

    monkeypatch.setattr("oeelm.store.journalled._NOTES_SECONDS", 0.0)
    run(place, work)


def test_versions_and_deleted_models_stay_within_their_sizes(place):
    async def work(store):
        for name in "abc":
            await feed(store, name, 0)
            for samples in (1, 2, 3):
                await put(store, name, in_process(samples), over=True)
            await store.delete(name)
        assert [model.name for model in await store.deleted()] == ["b", "c"]
        assert await story(store, "c") == [("import", 0), ("delete", 3)]

    size = len(in_process(3).to_bytes())
    run(place, work, version_bytes=int(2.5 * size), deleted_bytes=5 * size)


@pytest.mark.parametrize("file", ["checkpoint", "journal-1"])
def test_a_damaged_version_is_refused_and_a_damaged_model_is_restored(tmp_path, file):
    async def keep_two(store):
        await feed(store, "arm", 20)
        await put(store, "arm", in_process(7), over=True)
        await put(store, "arm", in_process(3), over=True)

    async def work(store):
        with pytest.raises(InputError, match="version 1 of the model 'arm' is damaged"):
            await store.restore("arm", 1)
        await store.restore("arm")
        assert_holds(store, "arm", 7)

    run(tmp_path, keep_two)
    os.truncate(next(tmp_path.glob(f"versions/*/1/{file}")), 500)
    shutil.rmtree(next(tmp_path.glob("models/*")))
    run(tmp_path, work)


def thinned(times_and_reasons, most_bytes=10**9):
    kept = []
    for id, (time, reason) in enumerate(times_and_reasons):
        kept.append(Version(id, time, id, reason, "", 100))
        dropped = surplus(kept, most_bytes)
        kept = [version for version in kept if version not in dropped]
    return kept


@pytest.mark.parametrize("days", [3, 10, 30])
def test_periodic_versions_are_spread_over_hours_and_days(days):
    kept = thinned((time, "periodic") for time in range(0, days * DAY + 1, 900))
    ages = [days * DAY - version.time for version in kept]
    assert len(ages) == MOST_OF_A_KIND
    for least, most in [(0, HOUR), (HOUR, 12 * HOUR), (12 * HOUR, 7 * DAY), (2 * DAY, 31 * DAY)]:
        assert any(least <= age <= most for age in ages), ages


def test_a_storm_of_alarms_pushes_out_neither_its_first_nor_an_undo():
    earlier = [(day * DAY, "alarm") for day in range(20)] + [(20 * DAY, "import")]
    kept = thinned(earlier + [(21 * DAY + 10 * n, "alarm") for n in range(400)])
    assert len(kept) == MOST_OF_A_KIND + 1
    assert {20 * DAY, 21 * DAY} <= {version.time for version in kept}


def test_the_latest_undo_and_the_latest_version_stay_whatever_their_size():
    kept = thinned(enumerate(["import", "periodic", "restore", "alarm", "periodic"]), most_bytes=1)
    assert [version.reason for version in kept] == ["restore", "periodic"]
