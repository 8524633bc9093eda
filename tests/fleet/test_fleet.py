"""Three real nodes behind the shipped router, on a real database.

`pytest -s tests/fleet/test_fleet.py -k no_fault --fault-rounds 100` runs the long fault test.
"""

import random
import signal
import subprocess
import sys
import time
from collections import Counter
from contextlib import ExitStack, contextmanager
from pathlib import Path

import httpx
import pytest
from websockets.sync.client import connect

from deploy.local.fleet import Fleet, temporary_folder
from deploy.local.programs import Node, Postgres, Router, is_ready
from tests.fleet.conftest import need_programs
from tests.fleet.relay import Relay
from tests.fleet.robots import ask, get, metric, series, streaming, until_learning
from tests.server.wire import SPEC, Wire, learn_frames
from tests.serving import wait_until


@pytest.fixture(scope="module")
def fleet():
    """Three nodes, each with a relay of its own to the database."""
    need_programs()
    with ExitStack() as stack:
        folder = stack.enter_context(temporary_folder())
        database = Postgres(folder / "postgres").create().start()
        fleet = Fleet(folder, database, [], Router(folder / "router.log"))
        stack.callback(lambda: fleet.database.stop())
        for number in range(3):
            relay = Relay(folder / f"relay-{number}.log").start(database.port)
            url = database.url(port=relay.port)
            node = Node(folder / f"node-{number}.log", database_url=url, checkpoint_samples=150)
            node.relay = relay
            stack.callback(relay.stop), stack.callback(node.stop, signal.SIGKILL)
            fleet.nodes.append(node.launch())
        stack.callback(fleet.router.stop)
        fleet.router.start([node.wait().port for node in fleet.nodes])
        yield fleet
        logs = "".join(node.log_path.read_text() for node in fleet.nodes)
        assert "Traceback" not in logs, logs
        assert database.password not in logs


@pytest.fixture
def http(fleet):
    with httpx.Client(base_url=fleet.url, trust_env=False, timeout=60) as client:
        yield client


@contextmanager
def stream(url, name):
    address = f"ws{url.removeprefix('http')}/v1/models/{name}/stream"
    with connect(address, proxy=None, open_timeout=60) as socket:
        yield Wire(socket)


def holders(fleet, name):
    return [node for node in fleet.nodes if name in series(node, "oeelm_skill")]


def test_one_address_serves_every_model_and_each_has_one_node(fleet, http):
    names = [f"listed-{number}" for number in range(9)]
    for name in names:
        assert http.put(f"/v1/models/{name}", json=SPEC).status_code == 201
        http.put(f"/v1/models/{name}/body", json={"name": name}).raise_for_status()
    for url in (fleet.url, *(node.url for node in fleet.nodes)):
        listed = http.get(f"{url}/v1/models").json()["models"]
        assert [(m["name"], m["body_name"]) for m in listed] == [(name, name) for name in names]
    for name in names:
        (event,) = http.get(f"/v1/models/{name}/events").json()["events"]
        assert (event["body_name"], type(event["time"])) == (name, float)
    held = [name for node in fleet.nodes for name in series(node, "oeelm_skill")]
    assert sorted(held) == names
    assert "<html" in http.get("/").text
    command = [
        Path(sys.executable).with_name("oeelm"),
        "models",
        "list",
        "--json",
        "--url",
        fleet.url,
    ]
    printed = subprocess.check_output(command, text=True)
    assert all(name in printed for name in names)
    for name in names:
        assert http.delete(f"/v1/models/{name}").status_code == 204
    assert http.get("/v1/models").json()["models"] == []


def test_a_node_that_is_asked_takes_a_model_over_and_its_status_goes_on(fleet, http):
    old, new, _ = fleet.nodes
    frames = learn_frames(2)
    http.put(f"{old.url}/v1/models/moving", json=SPEC).raise_for_status()
    with stream(old.url, "moving") as wire:
        assert wire.ask(frames[0])["type"] == "ack"
        assert wire.ask(frames[1] | {"state": [0.0]})["type"] == "error"
        wait_until(lambda: http.get(f"{new.url}/v1/models").json()["models"][0]["refused"])
        idle = http.get(f"{old.url}/v1/models/moving").json()["idle_seconds"]
        status = http.get(f"{new.url}/v1/models/moving").json()
        assert (status["samples"], status["refused"]) == (1, 1)
        assert status["idle_seconds"] > idle / 2
        assert wire.closed().code == 1012  # and no error frame, though the socket was idle
    assert holders(fleet, "moving") == [new]
    http.delete(f"{new.url}/v1/models/moving").raise_for_status()


def test_a_node_without_its_database_says_why_and_answers_no_query(fleet, http):
    node, query = fleet.nodes[0], {"state": [0, 0], "action": [0], "past": {"states": []}}
    url = f"{node.url}/v1/models/cut-off"
    http.put(url, json=SPEC).raise_for_status()
    with stream(node.url, "cut-off") as wire:
        wire.ask(learn_frames(1)[0])
        assert http.post(f"{url}/predict", json=query).status_code == 200
        node.relay.stop()
        assert (wire.read()["code"], wire.closed().code) == ("storage_failed", 1013)
    assert "the database fails" in http.get(url).json()["storage_error"]
    assert http.get(f"{url}/snapshot").status_code == 200
    refusals = [
        http.post(f"{url}/predict", json=query),
        http.patch(url, json={"learning": False}),
        http.put(f"{url}-new", json=SPEC),
        http.delete(url),
        http.get(f"{node.url}/v1/models"),
    ]
    assert {(r.status_code, r.json()["code"]) for r in refusals} == {(507, "storage_failed")}
    assert not any(fleet.database.password in reply.text for reply in refusals)
    assert (is_ready(node.url), metric(node, "oeelm_ready")) == (False, 0)
    assert series(node, "oeelm_storage_failing") == {"cut-off": 1}
    assert holders(fleet, "cut-off") == []
    node.relay.start(fleet.database.port)
    wait_until(lambda: get(http, url).json()["storage_error"] is None)
    assert http.get(url).json()["samples"] == 1
    http.delete(url).raise_for_status()


def kill(fleet, node, outlast, rng):
    node.stop(signal.SIGKILL)
    outlast()
    node.launch().wait()


def leave_and_join(fleet, node, outlast, rng):
    assert node.stop() == 0
    outlast()
    node.launch().wait()


def pause(fleet, node, outlast, rng):
    node.send(signal.SIGSTOP)
    outlast()
    node.send(signal.SIGCONT)


def cut(fleet, node, outlast, rng):
    if rng.random() < 0.7:
        return pause(fleet, node.relay, outlast, rng)
    node.relay.stop()
    outlast()
    node.relay.start(fleet.database.port)


def restart_the_database(fleet, node, outlast, rng):
    """Meanwhile no node is ready, and the router must still let them say why."""
    before = len(fleet.router.log_path.read_text())
    fleet.database.stop(rng.choice([signal.SIGINT, signal.SIGQUIT]))
    wait_until(lambda: "'ready' has no server" in fleet.router.log_path.read_text()[before:])
    with httpx.Client(base_url=fleet.url, trust_env=False, timeout=60) as http:
        wait_until(lambda: "the database fails" in ask(http, "/v1/models/robot-0").text)
    fleet.database.start()


def busy(fleet):
    """The nodes that robots stream to."""
    return [node for node in fleet.nodes if any(series(node, "oeelm_streams").values())]


FAULTS = (kill, pause, cut, restart_the_database, leave_and_join)


def test_no_fault_loses_or_doubles_a_sample(fleet, request):
    rounds, rng, met = request.config.getoption("--fault-rounds", 5), random.Random(0), Counter()
    with streaming(fleet.url, 12) as robots:
        for number in range(rounds):

            def outlast(short=number >= len(FAULTS) and rng.random() < 0.3):  # noqa: B008
                """Until all robots learn without the node, or only into their move."""
                time.sleep(rng.uniform(0.1, 3)) if short else until_learning(robots)

            fault = FAULTS[number % len(FAULTS)]
            fault(fleet, rng.choice(wait_until(lambda: busy(fleet))), outlast, rng)
            met[fault.__name__] += 1
            until_learning(robots)
            wait_until(lambda: all(is_ready(node.url) for node in fleet.nodes))
            if number >= len(FAULTS):  # the next fault may fall among the streams' return
                time.sleep(rng.uniform(0, 2.5))
        wait_until(lambda: len(busy(fleet)) == 3)  # the node that joined last takes its share
    print(f"{dict(met)}; {sum(len(robot.sent) for robot in robots)} samples")


def test_the_loss_of_a_synchronously_replicated_primary_loses_no_sample(fleet):
    primary, standby = fleet.database, Postgres(fleet.folder / "standby")
    primary.run("pg_basebackup", "-D", standby.folder, "-R", "--checkpoint=fast", "--no-sync")
    standby.password = primary.password
    try:
        standby.start()
        primary.sql("ALTER SYSTEM SET synchronous_standby_names = '*'")
        primary.sql("SELECT pg_reload_conf()")
        wait_until(lambda: primary.sql("SELECT sync_state FROM pg_stat_replication") == "sync")
        with streaming(fleet.url, 12, prefix="replicated") as robots:
            # With the standby stopped, the primary takes commits that it alone will ever have.
            standby.stop()
            waiting = "SELECT count(*) > 3 FROM pg_stat_activity WHERE wait_event = 'SyncRep'"
            wait_until(lambda: primary.sql(waiting) == "t")
            time.sleep(9)  # in which each node tries again twice
            abandoned = "SELECT count(*) FROM pg_stat_activity WHERE wait_event_type = 'Lock'"
            assert primary.sql(f"{abandoned} AND query_start < now() - interval '4 s'") == "0"
            primary.stop(signal.SIGQUIT)
            fleet.database = standby.start()
            standby.sql("SELECT pg_promote()")
            for node in fleet.nodes:  # as the address of a database follows its primary
                node.relay.stop()
                node.relay.start(standby.port)
            until_learning(robots)
    finally:
        primary.stop(), standby.stop()
