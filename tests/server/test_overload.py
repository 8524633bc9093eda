"""One request must not hurt the others. `benchmarks.overload` times what these only order."""

import json
import socket
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import msgspec
import numpy as np
import pytest

from tests.server.wire import SPEC, batch_frame, create, learn_frames, refused, stream, swing
from tests.serving import Server, wait_until

MB = 10**6
START = {"states": [], "actions": []}
# With its `std`, each row takes millions of multiplications on the model "large".
LONG_QUERY = {"state": [0, 0], "action": [[0]] * 50_000}
SHORT_QUERY = {"state": [0, 0], "action": [[0]] * 2000}

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="peak memory is read from /proc")


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    limits = {"max_pending_bytes": MB, "max_stall_seconds": 1}
    with Server(tmp_path_factory.mktemp("overloaded") / "data", **limits) as server:
        create(server, "arm", history=0)
        create(server, "large", history=0, features=2048)
        yield server
        assert "Traceback" not in server.log


@contextmanager
def growth_under(server, most):
    before = server.reset_peak_memory()
    yield
    assert server.peak_memory() - before < most


@contextmanager
def request_sent(server, line, content=b"", length=None):
    """A connection that has sent a request, or only the start of it, and reads nothing."""
    with socket.socket() as peer:
        peer.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
        peer.settimeout(30)
        peer.connect(("127.0.0.1", server.port))
        head = f"{line} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {length or len(content)}"
        peer.sendall(head.encode() + b"\r\n\r\n" + content)
        yield peer


@contextmanager
def long_queries(server):
    """One that runs and one that waits for it, whose connection is given."""
    request = server, "POST /v1/models/large/predict", json.dumps(LONG_QUERY).encode()
    with request_sent(*request), request_sent(*request) as second:
        server.wait_for_work(0.3)
        yield second


def answered(server, model, operation="predict"):
    name = "oeelm_request_duration_seconds_count"
    return server.metric(name, model=model, operation=operation) or 0


def test_linearize_takes_little_more_memory_than_its_answer(server):
    with growth_under(server, 100 * MB):
        query = {"state": [0, 0], "action": [[0]] * 6000}
        reply = server.http.post("/v1/models/large/linearize", json=query)
    assert np.shape(reply.json()["d_state"]) == (6000, 2, 2)


@pytest.mark.parametrize(
    ("route", "start", "filling", "end", "expected"),
    [
        ("POST /predict", '{"state": [0, 0], "action": [', "[0],", "[0]]}", "limit"),
        ("POST /predict", '{"state": [', "{},", "{}]}", "limit"),
        ("POST /rollout", '{"state": [0, 0], "actions": [', "[[0]],", "[[0]]]}", "limit"),
        ("POST /linearize", '{"state": [0, 0], "past": {"states": [', "{},", "{}]}}", "limit"),
        ("POST /predict", '{"state": [', "0,", "0]}", "limit"),
        ("POST /predict", '{"state": [[', "0,", "0]]}", "malformed"),
        ("POST /predict", '{"state": [0, 0], "other": [', "[],", "[]]}", "limit"),
        ("POST /predict", '{"state": [', "[0],", "", "malformed"),
        ("PUT ", '{"state": 2, "angles": [', "{},", "{}]}", "limit"),
    ],
)
def test_an_oversized_request_is_refused_before_it_is_decoded(
    server, route, start, filling, end, expected
):
    method, _, path = route.partition(" ")
    content = start + filling * (8 * MB // len(filling)) + end
    with growth_under(server, 40 * MB):
        response = server.http.request(method, f"/v1/models/arm{path}", content=content)
    assert refused(response)[1] == expected


@pytest.mark.parametrize("encode", [msgspec.msgpack.encode, json.dumps])
def test_an_oversized_frame_is_refused_before_it_is_decoded(server, name, encode):
    create(server, name)
    frame = {"type": "learn_many", "states": [{}] * 1_000_000, "next_states": [], "seq": 1}
    with stream(server, name, "run") as wire:
        with growth_under(server, 40 * MB):
            error = wire.ask(encode(frame))
        assert (error["seq"], error["code"]) == (1, "limit")
        assert "needs 1000000" in error["message"]
        assert wire.ask(learn_frames(1)[0])["duplicate"]
    assert server.metric("oeelm_samples_refused_total", model=name, reason="limit") == 1_000_000


def test_a_large_request_is_refused_in_the_words_of_a_small_one(server):
    def message(rows, spoilt):
        states = [{"q": 0, "dq": 0}] * rows
        states[77] = spoilt
        query = {"state": states, "action": [0]}
        return server.http.post("/v1/models/arm/predict", json=query).json()["message"]

    for spoilt in ({"q": 0}, {"q": 0, "dz": 0}, [0]):
        assert "row 77" in message(100, spoilt) == message(10_000, spoilt)


def test_a_query_ends_when_its_http_client_goes(server):
    before = answered(server, "large")
    with long_queries(server):
        pass
    next_in_line = SHORT_QUERY | {"action": [[0]] * 9}
    assert server.http.post("/v1/models/large/predict", json=next_in_line).status_code == 200
    assert answered(server, "large") == before + 1


def test_one_long_rollout_holds_up_no_other_model_and_ends_when_its_client_goes(server, name):
    create(server, name, state=60, action=1, history=12, features=2048)
    long = json.dumps({"state": [0] * 60, "actions": [[0]] * 50_000, "past": START}).encode()
    with request_sent(server, f"POST /v1/models/{name}/rollout", long):
        server.wait_for_work(0.5)
        assert server.http.post("/v1/models/arm/predict", json=SHORT_QUERY).status_code == 200
        assert not answered(server, name, "rollout")
    before = server.cpu_seconds()
    short = {"state": [0] * 60, "actions": [[0]] * 100, "past": START}
    assert server.http.post(f"/v1/models/{name}/rollout", json=short).status_code == 200
    assert server.cpu_seconds() - before < 1.5  # the long one would take several times that


def test_many_downloads_at_once_take_the_memory_of_a_few(server, name):
    create(server, name, state=100, action=1, history=12, features=512)
    route = f"/v1/models/{name}/predictor"
    size = len(server.http.get(route).content)
    with growth_under(server, 12 * size), ThreadPoolExecutor(40) as pool:
        codes = set(pool.map(lambda _: server.http.get(route).status_code, range(40)))
    assert 200 in codes <= {200, 429}


def test_queries_end_when_their_socket_goes(server):
    before = answered(server, "large")
    with stream(server, "large") as wire:
        for _ in range(2):
            wire.socket.send(json.dumps({"type": "predict", "return_std": True, **LONG_QUERY}))
        server.wait_for_work(0.2)
        wire.socket.socket.shutdown(socket.SHUT_RDWR)
    wait_until(lambda: server.metric("oeelm_streams", model="large") == 0)
    assert answered(server, "large") == before


def test_a_long_query_lets_another_models_pass(server):
    before = answered(server, "large")
    with long_queries(server):
        assert server.http.post("/v1/models/arm/predict", json=SHORT_QUERY).status_code == 200
        assert answered(server, "large") == before


def test_frames_behind_a_large_query_keep_their_order(server, name):
    create(server, name)
    query = {"type": "predict", "past": START, **LONG_QUERY}
    with stream(server, name) as wire:
        for frame in (query, *learn_frames(2), query, batch_frame(3, swing(5))):
            wire.socket.send(json.dumps(frame))
        assert [wire.read()["samples"] for _ in range(5)] == [0, 1, 2, 2, 7]


def test_a_stalled_upload_gives_its_bytes_back(server):
    with request_sent(server, "PUT /v1/models/x/snapshot", bytes(2 * MB), 3 * MB) as stalled:
        reply = b"".join(iter(lambda: stalled.recv(4096), b""))
        assert reply.startswith(b"HTTP/1.1 408")
        error = json.loads(reply.partition(b"\r\n\r\n")[2])
        assert (error["code"], error["retryable"]) == ("stalled", True)
        assert server.http.get("/v1/models/arm/snapshot").status_code == 200


def test_an_unread_download_makes_others_busy_until_it_is_dropped(server):
    def download():
        response = server.http.get("/v1/models/arm/snapshot")
        return response.is_success or refused(response)

    create(server, "wide", state=8, history=0)
    query = json.dumps({"state": [1 / 3] * 8, "action": [[1]] * 25_000}).encode()
    with request_sent(server, "POST /v1/models/wide/predict", query) as unread:
        assert unread.recv(12) == b"HTTP/1.1 200"
        assert download() == (429, "busy")
        wait_until(lambda: download() is True, 30)


def test_only_a_snapshots_route_has_its_limit(server):
    response = server.http.put("/v1/models/snapshot", content=b" " * (2**24 + 1))
    assert refused(response) == (413, "limit")
    assert "OEELM_MAX_BODY_BYTES" in response.text


def test_an_export_that_waits_for_a_batch_holds_up_no_other_model(server, name):
    create(server, name, history=0, features=1024)
    with stream(server, name) as wire, ThreadPoolExecutor(1) as pool:
        wire.socket.send(json.dumps(batch_frame(1, swing(30_000))))
        wait_until(lambda: server.http.get(f"/v1/models/{name}").json()["samples"])
        waiting = pool.submit(server.http.get, f"/v1/models/{name}/snapshot")
        server.wait_for_work(0.1)
        file = server.http.get("/v1/models/arm/snapshot").content
        assert server.http.put("/v1/models/clone/snapshot", content=file).status_code == 201
        assert server.http.put("/v1/models/new", json=SPEC).status_code == 201
        assert server.http.delete("/v1/models/clone").status_code == 204
        assert server.http.get(f"/v1/models/{name}").json()["samples"] < 30_000
        server.http.delete(f"/v1/models/{name}?purge=true")  # which gives the batch up
        assert refused(waiting.result()) == (404, "not_found")


def test_a_stop_waits_for_no_request_and_tells_each_to_retry(server):
    """The last test, since it stops the server."""
    with long_queries(server) as waiting:
        assert server.stop() == 0
        assert waiting.recv(12) == b"HTTP/1.1 503"
