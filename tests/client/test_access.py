"""Addresses, tokens, TLS, and a server that fails."""

import re
import resource
import shutil
import socket
import ssl
import subprocess
import sys

import pytest
from numpy.testing import assert_equal

from oeelm import ForwardModel
from oeelm_client import AccessError, Client, DeadlineError, DisconnectedError, InputError
from tests.client.clients import SPEC, rows_of, swings
from tests.serving import Server, wait_until


@pytest.fixture(scope="module")
def guarded(tmp_path_factory):
    """A server with a token, TLS and small frames, and a context that trusts it."""
    if not shutil.which("openssl"):
        pytest.skip("needs openssl to make a certificate")
    folder = tmp_path_factory.mktemp("guarded")
    cert, key = folder / "cert.pem", folder / "key.pem"
    command = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=test -days 1"
    names = ["-addext", "subjectAltName=IP:127.0.0.1", "-out", cert, "-keyout", key]
    subprocess.run([*command.split(), *names], check=True, capture_output=True)
    settings = {"ssl_certfile": cert, "ssl_keyfile": key, "max_frame_bytes": 30_000}
    with Server(folder / "data", token="secret", **settings) as server:
        yield server, ssl.create_default_context(cafile=cert)


def test_token_and_certificate_are_checked(connect, guarded):
    server, tls = guarded
    with connect(server.url, "wrong", tls=tls) as client, pytest.raises(AccessError):
        client.models()
    with connect(server.url, "secret") as client, pytest.raises(DisconnectedError, match="CERT"):
        client.models()


def test_a_robot_rides_out_a_crash_over_tls(connect, guarded):
    server, tls = guarded
    local, samples = ForwardModel(**SPEC), swings(3000)
    local.learn_many(*samples)
    with connect(server.url, "secret", tls=tls) as client:
        arm = client.model("arm", **SPEC)
        arm.learn_many(*(part[:2000] for part in samples))  # more than a frame holds
        predictor = arm.predictor(refresh=0.05)
        before = predictor.predict([0, 0], [1], past=([], []))
        server.kill()
        for sample in rows_of(samples)[2000:]:
            assert arm.send(*sample)
        with pytest.raises(DeadlineError):
            arm.flush(timeout=0.2)
        assert predictor.predict([0, 0], [1], past=([], [])).tolist() == before.tolist()
        server.start()
        arm.flush()
        assert arm.features() == local.features()
        wait_until(lambda: predictor.samples == 3000)
        client.delete("arm")


@pytest.mark.skipif(sys.platform != "linux", reason="prlimit is Linux's")
def test_samples_wait_for_a_full_disk_and_queries_do_not(connect, guarded, tmp_path, caplog):
    server, tls = guarded
    local, samples = ForwardModel(**SPEC), swings(200)
    local.learn_many(*samples)
    with connect(server.url, "secret", tls=tls) as client:
        arm = client.model("patient", **SPEC)
        arm.learn_many(*(part[:50] for part in samples))
        query = {"state": [0.1, 0], "action": [1], "past": ([], []), "return_std": True}
        before = arm.predict(**query)
        resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (0, -1))
        try:
            for sample in rows_of(samples)[50:]:
                arm.send(*sample)
            assert_equal(arm.predict(**query), before)
            arm.save(tmp_path / "rescued")
            rescued = ForwardModel.load(tmp_path / "rescued")
            assert arm.status().samples == arm.predictor().samples == rescued.samples == 50
            assert arm.rollout([0.1, 0], [[1]], past=([], []))[0] == pytest.approx(before[0])
            assert arm.pending == 150
            assert caplog.text.count("wait in the buffer") == 1
            wait_until(lambda: re.search("too large|I/O error", _deadline_message(arm)))
        finally:
            resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (-1, -1))
        arm.flush()
        assert arm.features() == local.features()
        client.delete("patient")


def _deadline_message(arm):
    with pytest.raises(DeadlineError) as late:
        arm.flush(timeout=0.1)
    return str(late.value)


def test_no_server_is_an_error_at_once_and_a_silent_one_at_the_deadline(connect):
    with socket.socket() as bound:
        bound.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{bound.getsockname()[1]}"
        with connect(url) as client, pytest.raises(DisconnectedError, match=url):
            client.model("arm", **SPEC)
        bound.listen()
        with connect(url, timeout=0.2) as client, pytest.raises(DeadlineError):
            client.model("arm", **SPEC)


@pytest.mark.parametrize(
    "mistake",
    [
        {"url": "localhost:8000"},
        {"url": "ws://localhost:8000"},
        {"url": "http://localhost:port"},
        {"token": "secret\n"},
        {"timeout": 0},
        {"buffer": 0},
    ],
)
def test_bad_settings_are_named(mistake):
    with pytest.raises(InputError, match=f"(?i){next(iter(mistake))}"):
        Client(**mistake)
