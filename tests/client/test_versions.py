"""Versions and undo, through both clients."""

import numpy as np
import pytest

from oeelm import ForwardModel
from oeelm_client import Client, InputError, ModelDeletedError, ModelReplacedError, NotFoundError
from tests.client.clients import SPEC, rows_of, swings
from tests.serving import Server, wait_until


def test_whoever_restores_goes_on_with_that_version_and_others_are_told(client, name, tmp_path):
    client.model(name, **SPEC).learn_many(*swings(50))
    ForwardModel(state=3, action=2).save(tmp_path / "other")
    arm = client.load(name, tmp_path / "other")
    other = client.model(name)
    arm.learn([0, 0, 0], [0, 0], [1, 1, 1])
    (version,) = arm.versions()
    assert (version.samples, version.reason) == (50, "import")
    for mistake, error in [(version.id + 9, NotFoundError), ("1", InputError), (True, InputError)]:
        with pytest.raises(error):
            arm.restore(mistake)

    arm.restore(np.int64(version.id))
    assert arm.spec["state"] == SPEC["state"]
    for sample in rows_of(swings(5)):
        arm.send(*sample)
    arm.flush()
    assert (arm.samples, arm.status().samples, arm.lost) == (55, 55, 0)
    assert [(each.reason, each.samples) for each in arm.versions()][1:] == [("restore", 1)]
    with pytest.raises(ModelReplacedError):
        other.status()


def test_a_deletion_is_undone_and_a_robot_that_was_away_never_notices(connect, client, name, proxy):
    with connect(proxy.url) as distant:
        away, near = distant.model(name, **SPEC), client.model(name)
        away.learn_many(*swings(20))
        proxy.requests_flow.clear()
        proxy.cut()
        client.delete(name)
        with pytest.raises(ModelDeletedError):
            near.learn_many(*swings(1))
        assert [version.reason for version in client.versions(name)] == ["delete"]
        assert client.restore(name).samples == 20
        proxy.requests_flow.set()
        away.learn_many(*swings(5))
        assert (away.status().samples, away.lost) == (25, 0)
    client.delete(name, purge=True)
    with pytest.raises(NotFoundError):
        client.restore(name)


def test_a_robot_waits_for_a_model_that_has_not_arrived(tmp_path, caplog):
    with Server(tmp_path / "data") as server, Client(server.url, timeout=60) as client:
        arm = client.model("arm", **SPEC)
        arm.learn_many(*swings(5))
        server.stop()
        server.settings["data_dir"] = tmp_path / "empty"
        server.start()
        arm.send(*rows_of(swings(1))[0])
        wait_until(lambda: "wait in the buffer: there is no model named" in caplog.text)
        server.kill()
        server.settings["data_dir"] = tmp_path / "data"
        server.start()
        arm.flush()
        assert arm.status().samples == 6


def test_an_idle_client_lets_its_samples_go_by_itself(arm):
    arm.learn_many(*swings(5))
    wait_until(lambda: arm._session.outbox.synced == 1)
    assert not arm._session.outbox.unsynced
