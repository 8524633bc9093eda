"""Exactly once, over a network and a server that fail."""

import contextlib
import subprocess
import sys
import threading
import time

import numpy as np
import pytest
from numpy.testing import assert_equal
from safetensors.numpy import load, load_file

from oeelm import ForwardModel
from oeelm_client import BusyError, DeadlineError, InputError, ModelDeletedError, ModelReplacedError
from tests.client.clients import SPEC, rows_of, swings
from tests.client.proxy import Proxy
from tests.serving import wait_until


def assert_same_model(remote, local, folder):
    """Bit for bit, in all but the name of the source, which is random."""
    remote.save(folder / "remote")
    assert_equal(load_file(folder / "remote"), load(local.to_bytes()))


def attach(client, name):
    """For a client with a short timeout, which a busy machine may miss."""
    for _ in range(100):
        try:
            return client.model(name, **SPEC)
        except DeadlineError:
            time.sleep(0.1)
    raise AssertionError("could not attach")


def test_cuts_and_stalls_leave_the_model_bit_for_bit(connect, server, name, tmp_path):
    samples, local = swings(2000), ForwardModel(**SPEC)
    local.learn_many(*samples)
    with (
        Proxy(server.port, budget=(1500, 14_000), stall_every=7) as proxy,
        connect(proxy.url, timeout=2) as client,
    ):
        arm = attach(client, name)
        for start in range(0, 2000, 100):
            rows = [part[start : start + 100] for part in samples]
            for sample in rows_of(rows)[:70]:
                assert arm.send(*sample)
            with contextlib.suppress(DeadlineError):
                arm.learn_many(*(part[70:95] for part in rows))
            for sample in rows_of(rows)[95:]:
                with contextlib.suppress(DeadlineError):
                    arm.learn(*sample)
        arm.flush(timeout=120)
        assert proxy.cuts >= 10
        assert proxy.stalls >= 2
    with connect(server.url) as client:
        assert_same_model(client.model(name), local, tmp_path)


def test_a_late_reply_is_not_taken_for_the_next_request(connect, proxy, name):
    with connect(proxy.url, timeout=0.3) as client:
        arm = attach(client, name)
        proxy.replies_flow.clear()
        with pytest.raises(DeadlineError):
            arm.predict([1, 1], [0], past=([], []))
        threading.Timer(0.05, proxy.replies_flow.set).start()

        def ask():
            with contextlib.suppress(DeadlineError):
                return arm.predict([2, 2], [0], past=([], [])).tolist()

        assert wait_until(ask) == [2, 2]


@pytest.mark.parametrize("bad", [False, True])
def test_a_lost_reply_loses_the_prediction_but_not_a_refusal(connect, proxy, server, name, bad):
    counter = "oeelm_samples_refused_total" if bad else "oeelm_samples_learned_total"

    def lose_the_reply():
        wait_until(lambda: server.metric(counter, model=name))
        proxy.cut()
        proxy.replies_flow.set()

    with connect(proxy.url) as client:
        arm = client.model(name, **SPEC)
        proxy.replies_flow.clear()
        threading.Thread(target=lose_the_reply).start()
        if bad:
            with pytest.raises(InputError, match="nan"):
                arm.learn([0, np.nan], [0], [0, 0])
        else:
            assert np.isnan(arm.learn([0, 1], [0], [0, 0])).all()
        assert server.metric(counter, model=name) == 1


def test_a_full_buffer_turns_samples_away_and_counts_them(connect, proxy, name, caplog):
    rows = rows_of(swings(30))
    with connect(proxy.url, timeout=0.3, buffer=20) as client:
        arm = attach(client, name)
        proxy.requests_flow.clear()
        assert [arm.send(*sample) for sample in rows] == [True] * 20 + [False] * 10
        assert (arm.pending, arm.dropped) == (20, 10)
        with pytest.raises(BusyError, match="nothing was taken"):
            arm.learn(*rows[0])
        with pytest.raises(DeadlineError):
            arm.flush()
        proxy.requests_flow.set()
        arm.flush(timeout=60)
        assert arm.samples == 20
    assert "10 dropped" in caplog.text


def test_a_returning_client_does_not_pour_its_buffer_into_another_model(
    connect, proxy, server, name, caplog
):
    with connect(proxy.url) as client:
        arm = client.model(name, **SPEC)
        proxy.requests_flow.clear()
        proxy.cut()
        for sample in rows_of(swings(10)):
            arm.send(*sample)
        server.http.delete(f"/v1/models/{name}")
        server.http.put(f"/v1/models/{name}", json=SPEC)
        proxy.requests_flow.set()
        with pytest.raises(ModelReplacedError):
            arm.flush()
        with pytest.raises(ModelReplacedError):
            arm.send(*sample)
        assert client.model(name).status().observed == 0
    assert "10 samples" in caplog.text


def test_deleting_or_replacing_ends_an_open_stream(client, arm, name, tmp_path):
    sample = [0, 0], [0], [0, 0]
    arm.save(tmp_path / "empty")
    again = client.load(name, tmp_path / "empty")
    with pytest.raises(ModelReplacedError):
        arm.learn(*sample)
    client.delete(name)
    with pytest.raises(ModelDeletedError):
        again.learn(*sample)


def test_ctrl_c_at_any_moment_leaves_the_stream_usable(server, name):
    program = f"""
import random, signal
from oeelm_client import Client
signal.signal(signal.SIGALRM, signal.default_int_handler)
random.seed(0)
with Client({server.url!r}, timeout=60) as client:
    arm = client.model({name!r}, state=1, features=8)
    arm.learning = False
    for x in range(50):
        try:
            signal.setitimer(signal.ITIMER_REAL, random.uniform(1e-5, 1e-3))
            for _ in range(2000):
                arm.learn([x], [], [x])
        except KeyboardInterrupt:
            arm.flush()
            assert arm.learn([-x], [], [-x]) == -x
"""
    subprocess.run([sys.executable, "-c", program], check=True, timeout=300)


def test_a_program_that_forgets_to_close_still_delivers(server, name):
    program = f"""
from oeelm_client import Client
arm = Client({server.url!r}, timeout=60).model({name!r}, state=1, features=8)
for x in range(500):
    arm.send([x], [], [x + 1])
import sys
assert not {{"oeelm", "numba", "fastapi", "gymnasium"}} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", program], check=True, timeout=120)
    assert server.http.get(f"/v1/models/{name}").json()["samples"] == 500
