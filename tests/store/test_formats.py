"""A data folder of each release opens whole. `formats/write.py` says what it holds."""

import json
import lzma
import re
import shutil
import uuid
from pathlib import Path

import numpy as np
import pytest

from oeelm import ForwardModel
from oeelm.store.folder.layout import FORMAT
from oeelm_client import Event
from tests.server.wire import swing
from tests.store.stores import run, until

FOLDER = Path(__file__).parent / "formats"
COUNTERS = ("samples", "observed", "episodes", "learning", "body", "body_changes")


@pytest.fixture(params=["1", "2"])
def data(request, tmp_path):
    shutil.unpack_archive(FOLDER / f"{request.param}.tar.xz", tmp_path / request.param)
    return tmp_path / request.param


def distance(model, then):
    """From the release's own predictions, as a share of the change that those predicted."""
    now = [
        model.predict(q["state"], q["action"], past=(q["past"]["states"], q["past"]["actions"]))
        for q in then["queries"]
    ]
    changes = np.subtract(then["answers"], [query["state"] for query in then["queries"]])
    return np.linalg.norm(np.subtract(now, then["answers"])) / np.linalg.norm(changes)


def assert_as_then(store, data, moment, tolerance):
    assert store.damage == []
    for name, moments in json.loads((FOLDER / f"{data.name}.json").read_text()).items():
        stored, then = store.models[name], moments[moment]
        status = vars(stored.model.status())
        assert {key: status[key] for key in COUNTERS} == {key: then[key] for key in COUNTERS}
        assert moment == "journal" or then["body_changes"] == (2 if name == "arm" else 0)
        if "events" in then:
            assert [Event(**event) for event in then["events"]] == stored.events()
        assert stored.generation == then["generation"]
        assert stored.positions.find("run").position.last_seq == then["last_seq"]
        assert distance(stored.model, then) < tolerance
        assert distance(ForwardModel(**stored.model.spec.as_dict()), then) > 0.9


def test_its_checkpoints_predict_as_they_did(data):
    for file in (*data.glob("models/*/journal-*"), *data.glob("models/*/length")):
        file.unlink()
    assert_as_then(run(data), data, "checkpoint", 1e-4)


def test_a_crashs_journal_is_replayed_and_the_result_is_kept(data):
    """Today's learner may make something a little different of the journalled samples."""

    async def work(store):
        assert_as_then(store, data, "journal", 0.03)
        await store.close()

    run(data, work)
    assert not list(data.glob("models/*/journal-*"))
    assert_as_then(run(data), data, "journal", 0.03)


@pytest.fixture(params=["tar", "sql"])
def troubled(request, tmp_path):
    """A data folder or a database that `formats/write_troubled.py` made, and what it answered."""
    stem = FOLDER / f"2-troubled.{request.param}"
    then = json.loads(lzma.decompress(Path(f"{stem}.json.xz").read_bytes()))
    if request.param == "tar":
        shutil.unpack_archive(f"{stem}.xz", tmp_path / "data")
        return tmp_path / "data", then
    postgres, name = request.getfixturevalue("postgres"), f"dump_{uuid.uuid4().hex}"
    postgres.sql(f"CREATE DATABASE {name}")
    dump = lzma.decompress(Path(f"{stem}.xz").read_bytes()).decode()
    dump = re.sub(r"(?m)^\\(un)?restrict .*", "", dump)  # which an older psql does not know
    postgres.run("psql", "-Xq", "--set", "ON_ERROR_STOP=1", "--dbname", name, text=dump)
    return postgres.url(name), then


def assert_is_as_then(stored, then):
    status = vars(stored.model.status()) | {"generation": stored.generation}
    assert {key: status[key] for key in then if key in status} == {
        key: then[key] for key in then if key in status
    }
    assert [(e.id, e.kind, e.body_name, e.time) for e in stored.events()] == [
        (e["id"], e["kind"], e["body_name"], e["time"]) for e in then["events"]
    ]
    assert stored.positions.find("run").position.last_seq == then["last_seq"]
    assert distance(stored.model, then) < 0.03


def test_a_killed_servers_model_with_a_pose_and_automatic_history_opens_whole(troubled):
    place, then = troubled
    assert_is_as_then(run(place).models["car"], then["car"])


def test_a_model_that_the_release_set_aside_by_its_own_fault_comes_back_whole(troubled):
    async def work(store):
        await until(lambda: "early" in store.models)
        assert await store.damaged() == []
        assert_is_as_then(store.models["early"], then["early"])
        assert (await store.fetch("twice")).model.samples == 5
        (version,) = await store.versions_of("twice")
        assert (version.reason, version.samples) == ("recovered", 330)
        restored = await store.restore("twice", version.id)
        assert (restored.model.samples, restored.model.status().body_name) == (330, "loaded")
        assert distance(restored.model, then["twice"]) < 0.03

    place, then = troubled
    run(place, work)
    assert_is_as_then(run(place).models["early"], then["early"])


def test_a_body_that_the_release_archived_is_recognised(data):
    model = run(data).models["arm"].model
    model.learning, returns = True, model.status().body_returns
    states, actions, next_states = swing(300, seed=7)
    model.learn_many(states, -actions, next_states)
    assert (model.status().body, model.status().body_returns) == (1, returns + 1)


@pytest.mark.parametrize("data", ["1"], indirect=True)
def test_the_folder_is_marked_as_newer_before_the_first_write_and_not_sooner(data):
    """The first release refuses any other marker, and would take newer files for damaged ones."""

    async def work(store):
        assert (data / "format").read_text() == "1\n"
        await store.models["arm"].set_learning(True)
        assert (data / "format").read_text() == f"{FORMAT}\n" != "1\n"

    run(data, work)
