"""What only the database has to deal with, with several stores in this process as its nodes.

`tests/store/test_contract.py` holds it to all that a data folder does.
"""

import asyncio
import shutil
from contextlib import asynccontextmanager, closing

import pytest
from typer.testing import CliRunner

from deploy.local.programs import free_port
from oeelm.cli import app
from oeelm.model import ServedModel
from oeelm.store import DataFolder, Limits, Store
from oeelm.store.database import Database, schema
from oeelm.store.database import database as database_module
from oeelm.store.transfer import copy_models
from oeelm_client.core.errors import (
    InputError,
    LimitError,
    NotFoundError,
    StorageError,
    UnavailableError,
)
from tests.server.wire import SPEC, swing
from tests.store.stores import assert_holds, checkpoint, describe, feed, put_newer, run, until
from tests.store.test_formats import FOLDER


@pytest.fixture(autouse=True)
def no_tenure(monkeypatch):
    monkeypatch.setattr(database_module, "LEAST_TENURE", 0.0)


@pytest.fixture
def sql(postgres, database):
    return lambda text: postgres.sql(f"SET search_path = {database.rpartition('=')[2]}; {text}")


@asynccontextmanager
async def nodes(url, count, **options):
    stores = [Store(Database(url), 10_000, **options) for _ in range(count)]
    try:
        await asyncio.gather(*(store.open(describe) for store in stores))  # they race to migrate
        yield stores
    finally:
        for store in stores:
            store.storage.close()


def with_nodes(url, count, work, **options):
    async def main():
        async with nodes(url, count, **options) as stores:
            return await work(*stores)

    return asyncio.run(main())


def learn_next(stored, fed):
    """One more sample of the pendulum's, without waiting for its commit."""
    count = stored.model.samples
    row = stored.model.channels.check_sample(*(part[count] for part in swing(count + 1)))
    stored.learn_now(fed, fed.position.last_seq + 1, [row], [fed.source], [None])
    return stored.pending()


def test_a_deposed_node_can_neither_append_nor_checkpoint(database):
    async def work(old, new):
        stale, causes = await feed(old, "arm", 5), []
        fed = await stale.attach("run", causes.append)
        for task in old.storage._node._tasks[1:]:  # as if paused, it hears nothing by itself
            task.cancel()
        await feed(new, "arm", 8)
        head, state = stale.head(segment=10**6), stale.model.snapshot()
        stale.writer.lose, lose = lambda _: None, stale.writer.lose
        with pytest.raises(StorageError):
            await stale.writer.save(head, state)
        stale.writer.lose = lose
        assert await learn_next(stale, fed) is False
        assert ([type(cause) for cause in causes], old.models) == ([UnavailableError], {})

    with_nodes(database, 2, work)
    store = run(database)
    assert store.damage == []
    assert_holds(store, "arm", 8)


def test_nodes_that_fight_over_a_model_lose_no_acknowledged_sample(database):
    acknowledged = []

    async def fight(store):
        while len(acknowledged) < 60:
            try:
                stored = await store.fetch("arm")
                fed = await stored.attach("run", lambda _: None)
                while await learn_next(stored, fed) and len(acknowledged) < 60:
                    acknowledged.append(stored.model.samples)
            except UnavailableError:
                pass
            await asyncio.sleep(0.02)

    async def work(*stores):
        await feed(stores[0], "arm", 0)
        await asyncio.gather(*map(fight, stores))

    with_nodes(database, 3, work)
    assert len(set(acknowledged)) == len(acknowledged)
    store = run(database)
    assert store.models["arm"].model.samples >= max(acknowledged)
    assert_holds(store, "arm", store.models["arm"].model.samples)


def test_a_model_stays_for_its_tenure(database, monkeypatch, sql):
    async def work(first, second, third):
        await feed(first, "arm", 1)
        monkeypatch.setattr(database_module, "LEAST_TENURE", 2.0)
        sql("UPDATE oeelm_models SET claimed = now() - interval '1 s'")
        return await asyncio.gather(second.fetch("arm"), third.fetch("arm"), return_exceptions=True)

    outcomes = sorted(type(outcome).__name__ for outcome in with_nodes(database, 3, work))
    assert outcomes == ["StoredModel", "UnavailableError"]


def test_a_former_holder_answers_nothing_from_its_old_copy(database):
    async def work(old, new):
        stale = await feed(old, "arm", 5)
        for task in old.storage._node._tasks[1:]:
            task.cancel()
        await feed(new, "arm", 8)
        assert await stale.pending() is False  # what a stream's prediction waits for
        await feed(old, "arm", 8), await feed(new, "arm", 9)
        assert (await old.fetch("arm")).model.samples == 9

    with_nodes(database, 2, work)


def test_one_statement_commits_the_samples_of_all_models(database, sql):
    async def work(store):
        models = [await feed(store, f"arm-{number}", 0) for number in range(5)]
        feeds = [await stored.attach("run", lambda _: None) for stored in models]
        pairs = 3 * list(zip(models, feeds, strict=True))
        assert all(await asyncio.gather(*(learn_next(*pair) for pair in pairs)))

    with_nodes(database, 1, work)
    assert sql("SELECT count(*), count(DISTINCT xmin::text) FROM oeelm_journal") == "5|1"


def test_an_idle_model_is_let_go_and_one_node_still_reports_it(database):
    async def work(*stores):
        await (await feed(stores[0], "streaming", 1)).attach("run", lambda _: None)
        await feed(stores[0], "idle", 5)
        await until(lambda: "idle" not in stores[0].models)
        await until(lambda: sum(store.storage._node.is_first for store in stores) == 1)
        assert list(stores[0].models) == ["streaming"]
        unheld = [model for store in stores for model in await store.unheld()]
        assert [(model["name"], model["samples"]) for model in unheld] == [("idle", 5)]
        assert (await stores[1].fetch("idle")).journalled == 0

    with_nodes(database, 2, work, idle_seconds=0.3)


def test_nothing_is_left_of_a_checkpointed_journal_or_a_deleted_model(database, sql):
    async def work(holder, other):
        await checkpoint(await feed(holder, "arm", 5))
        assert sql("SELECT count(*) FROM oeelm_journal") == "0"
        await feed(holder, "arm", 9)
        await other.delete("arm", purge=True)
        await until(lambda: not holder.models)
        with pytest.raises(NotFoundError):
            await holder.fetch("arm")

    with_nodes(database, 2, work)
    for table in ("models", "checkpoints", "pieces", "journal", "descriptions", "copies"):
        assert sql(f"SELECT count(*) FROM oeelm_{table}") == "0"


def test_a_file_is_stored_in_pieces_of_which_only_the_latest_stay(database, sql, monkeypatch):
    async def work(store):
        await checkpoint(await feed(store, "arm", 5))
        await checkpoint(await feed(store, "arm", 9))

    monkeypatch.setattr("oeelm.store.database.writer.PIECE", 50_000)
    run(database, work)
    assert_holds(store := run(database), "arm", 9)
    size = len(store.models["arm"].model.to_bytes())
    assert sql("SELECT max(length(data)), sum(length(data)) FROM oeelm_pieces") == f"50000|{size}"
    assert sql("SELECT max(length(data)) FROM oeelm_copies") == "50000"


def test_a_node_makes_room_for_a_model_or_leaves_it_to_its_holder(database, monkeypatch):
    def enforce(limit, amount):
        if limit == "max_memory_bytes" and amount > 2.5 * each:
            raise LimitError("OEELM_MAX_MEMORY_BYTES")

    async def work(small, large):
        large._enforce = Limits().enforce
        for name in "abc":
            await feed(large, name, 1)
        feeds = [await (await small.fetch(name)).attach("run", lambda _: None) for name in "ab"]
        with pytest.raises(UnavailableError, match=r"no room .*OEELM_MAX_MEMORY_BYTES"):
            await small.fetch("c")
        await large.confirm()
        assert list(large.models) == ["c"]
        small.models["a"].positions.detach(feeds[0])
        await small.fetch("c")
        assert list(small.models) == ["b", "c"]

    each = ServedModel.memory(ServedModel(**SPEC).spec)
    monkeypatch.setattr("oeelm.store.residents._SPARE_SECONDS", 0.0)
    with_nodes(database, 2, work, limits=Limits(enforce=enforce))


def test_a_database_that_takes_no_new_rows_is_not_ready_until_it_does(database, sql, caplog):
    async def work(store):
        stored = await feed(store, "arm", 3)
        fed = await stored.attach("run", lambda _: None)
        sql(
            "CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS"
            " $$BEGIN RAISE 'No space left' USING ERRCODE = 'disk_full'; END$$; CREATE TRIGGER"
            " refuse BEFORE INSERT ON oeelm_journal FOR EACH ROW EXECUTE FUNCTION refuse()"
        )
        assert await learn_next(stored, fed) is False
        await asyncio.sleep(2)
        assert "No space left" in store.failure
        assert "The database answers" not in caplog.text
        sql("DROP TRIGGER refuse ON oeelm_journal")
        await until(lambda: not store.failure)
        await feed(store, "arm", 5)

    with_nodes(database, 1, work)
    assert sql("SELECT count(*) FROM oeelm_journal WHERE model = 0") == "0"


def test_damage_is_kept_aside_and_a_newer_file_is_left_alone(database, sql):
    async def work(store):
        for name in ("gap", "flipped"):
            for stop in (1, 2, 3):
                await feed(store, name, stop)
        await put_newer(store, "newer")

    run(database, work)
    sql("DELETE FROM oeelm_journal WHERE model = 1 AND segment = 2")
    sql("UPDATE oeelm_pieces SET data = substring(data for 5000) WHERE model = 2")
    store = run(database)
    assert [damage.name for damage in store.damage] == ["flipped", "gap"]
    assert_holds(store, "gap", 1)
    run(database, lambda store: feed(store, "gap", 4))
    assert_holds(run(database), "gap", 4)
    with pytest.raises(StorageError, match="newer than this release"):
        run(database, lambda store: feed(store, "newer", 2))
    assert sql("SELECT count(*) FROM oeelm_damaged") == "2"


def test_the_schema_is_migrated_and_a_newer_one_is_refused(database, sql, monkeypatch):
    run(database, lambda store: feed(store, "arm", 3))
    with monkeypatch.context() as newer:
        newer.setattr(schema, "MIGRATIONS", [*schema.MIGRATIONS, "CREATE TABLE later (x int);"])
        assert_holds(run(database), "arm", 3)
    assert sql("SELECT count(*) FROM later") == "0"
    with pytest.raises(StorageError, match="upgrade oeelm"):
        run(database)


@pytest.mark.parametrize(
    "url",
    [
        "postgresql://oeelm:s3cret@127.0.0.1:{port}/postgres",
        "postgresql://oeelm:s3cret@127.0.0.1:{closed}/postgres",
        "postgresql://oeelm@127.0.0.1:{port}/postgres?password=s3cret",
        "postgresql://oeelm:x@s3cret@127.0.0.1:{port}/postgres",
        "postgresql://oeelm:1/s3cret@127.0.0.1:{port}/postgres",
        "postgresql://oeelm:x#s3cret@127.0.0.1:{port}/postgres",
        "postgresql://oeelm:[s3cret@127.0.0.1:{port}/postgres",
        "postgresql://127.0.0.1:s3cret/postgres",
        "postgresql://oeelm:x@127.0.0.1:{port}/postgres?s3cret",
        "host=127.0.0.1 password=s3cret",
    ],
)
def test_no_error_quotes_the_password(postgres, url):
    with pytest.raises((InputError, StorageError)) as raised:
        run(url.format(port=postgres.port, closed=free_port()))
    assert "s3cret" not in str(raised.value)
    assert raised.value.__cause__ is None


def test_a_node_waits_for_a_database_that_is_away_but_not_for_a_wrong_password(postgres):
    async def failure(store):
        return store.failure

    assert "the database fails" in with_nodes(postgres.url(port=free_port()), 1, failure)
    with pytest.raises(StorageError, match="password authentication failed"):
        with_nodes(postgres.url().replace(postgres.password, "wrong"), 1, failure)


def state_of(store):
    return {
        name: (s.generation, s.positions.stored(), s.events(), s.model.to_bytes())
        for name, s in store.models.items()
    }


def test_robots_wait_for_an_interrupted_import_which_then_goes_on(database, tmp_path):
    async def copy(most):
        with closing(DataFolder(tmp_path)) as source, closing(Database(database, False)) as target:
            copies = copy_models(source, target, describe)
            return [await anext(copies) for _ in range(most)]

    async def work(node):
        assert await copy(1) == [("a", False)]
        await feed(node, "a", 9)
        with pytest.raises(UnavailableError, match="run it again"):
            await feed(node, "z", 9)  # which would otherwise create it anew
        assert await copy(2) == [("a", True), ("z", False)]
        assert [(await node.fetch(name)).model.samples for name in "az"] == [9, 4]

    for name in "az":
        run(tmp_path, lambda store, name=name: feed(store, name, 4))
    with_nodes(database, 1, work)


def test_a_data_folder_goes_into_the_database_and_comes_back(database, tmp_path, sql):
    def fleet(*arguments):
        result = CliRunner().invoke(
            app, ["fleet", *map(str, arguments), "--database-url", database]
        )
        return result.exit_code, result.output

    async def tell(store):
        await store.models["arm"].command("set_body", {"name": "gripper"})
        return store

    data, back = tmp_path / "data", tmp_path / "back"
    assert "not a data folder" in fleet("import", data)[1]
    shutil.unpack_archive(FOLDER / "1.tar.xz", data)
    before = state_of(run(data, tell))
    assert fleet("import", data)[0] == fleet("import", data)[0] == 0  # as after an interruption
    assert state_of(run(database)) == state_of(run(data)) == before

    later = state_of(run(database, tell))
    sql("UPDATE oeelm_nodes SET seen = now() + interval '1 minute'")
    assert "stop the fleet's nodes first" in fleet("export", back)[1]
    sql("DELETE FROM oeelm_nodes")
    assert "has other models named arm:" in fleet("export", data)[1]
    assert fleet("export", back)[0] == 0
    assert state_of(run(back)) == later != before
