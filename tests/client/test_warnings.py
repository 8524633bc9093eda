"""No sample is refused, dropped or lost without a word."""

import shutil

import numpy as np

from oeelm_client import Client
from tests.client.clients import SPEC, asyncio_client, rows_of, swings
from tests.client.proxy import Proxy
from tests.serving import Server, wait_until


def test_a_dead_sensor_is_warned_of_at_once_and_then_seldom(arm, caplog, monkeypatch):
    monkeypatch.setattr("oeelm_client.remote.tally._QUIET", 3600)
    for _ in range(500):
        arm.send([0, np.nan], [0], [0, 0])
    wait_until(lambda: arm.pending == 0 and caplog.messages)
    assert len(caplog.messages) == 1
    assert "'dq' of state is nan" in caplog.text
    arm.close()
    assert len(caplog.messages) == 2
    assert "500 so far" in caplog.text


def test_a_sample_that_cannot_be_sent_is_warned_of_too(arm, caplog):
    arm.send([0, 0], [0], [0, 0], source=1.5)
    assert "source is 1.5" in caplog.text


def test_a_full_buffer_is_warned_of_at_once(connect, proxy, name, caplog):
    with connect(proxy.url, buffer=1) as client:
        arm = client.model(name, **SPEC)
        proxy.requests_flow.clear()
        assert [arm.send([0, 0], [0], [0, 0]) for _ in range(3)] == [True, False, False]
        assert caplog.messages == [f"The buffer for {name!r} was full: 1 dropped"]
        proxy.requests_flow.set()


def test_a_restore_from_an_older_copy_is_warned_of(tmp_path, caplog):
    """The second model's loss is hidden in its count by another robot, which came back first."""
    data, older = tmp_path / "data", tmp_path / "older"
    rows = rows_of(swings(200))
    with (
        Server(data) as server,
        Proxy(server.port) as proxy,
        asyncio_client(server.url, timeout=60) as near,
        Client(proxy.url, timeout=60) as far,
    ):
        arms = near.model("alone", **SPEC), far.model("shared", **SPEC)

        def feed(samples):
            for arm in arms:
                assert all(arm.send(*sample) for sample in samples)
                arm.flush()

        feed(rows[:10])
        server.stop()
        shutil.copytree(data, older)
        server.start()
        feed(rows[10:])
        assert [arm.lost for arm in arms] == [0, 0]
        assert not caplog.messages
        proxy.requests_flow.clear()
        server.stop()
        shutil.rmtree(data)
        older.rename(data)
        server.start()
        near.model("shared").learn_many(*swings(300))
        proxy.requests_flow.set()
        feed(rows[:1])
        assert [(arm.lost, arm.samples) for arm in arms] == [(190, 11), (190, 311)]
    assert len(caplog.messages) == 2
    assert "lost about 190 samples of 'alone'" in caplog.text
