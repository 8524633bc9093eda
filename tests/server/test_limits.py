import json
import socket
from contextlib import ExitStack

import pytest
from websockets.exceptions import InvalidStatus

from oeelm import ForwardModel
from tests.server.wire import SPEC, batch_frame, create, learn_frames, refused, stream, swing
from tests.serving import Server, wait_until

LIMITS = {
    "max_channels": 10,
    "max_features": 2000,
    "max_history": 2,
    "max_models": 2,
    "max_memory_bytes": 8_000_000,
    "max_streams": 3,
    "max_idle_streams": 2,
    "max_frame_bytes": 20_000,
    "max_body_bytes": 300_000,
    "max_snapshot_bytes": 4_000_000,
    "max_batch": 100,
    "max_reply_numbers": 500,
    "max_pending_bytes": 100_000,
}
START = {"states": [], "actions": []}


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("limited") / "data", **LIMITS) as limited:
        create(limited, "arm")
        yield limited


def assert_names(response, limit):
    assert refused(response) == (413, "limit")
    assert f"{LIMITS[limit]} " in response.text
    assert f"OEELM_{limit.upper()}" in response.text


@pytest.mark.parametrize(
    ("settings", "limit"),
    [
        ({"state": 10}, "max_channels"),
        ({"features": 100_000}, "max_features"),
        ({"history": 3}, "max_history"),
        ({"features": 2000}, "max_memory_bytes"),
    ],
)
def test_a_model_past_a_limit_is_not_created(server, settings, limit):
    assert_names(server.http.put("/v1/models/big", json=SPEC | settings), limit)
    assert server.http.get("/v1/models/big").status_code == 404


def test_an_import_meets_the_same_limits(server):
    file = ForwardModel(**SPEC | {"history": 3}).to_bytes()
    assert_names(server.http.put("/v1/models/big/snapshot", content=file), "max_history")


def test_a_full_server_takes_no_new_model_but_replaces_one(server, name):
    create(server, name)
    assert_names(server.http.put("/v1/models/third", json=SPEC), "max_models")
    file = server.http.get("/v1/models/arm/snapshot").content
    assert server.http.put(f"/v1/models/{name}/snapshot", content=file).status_code == 200


def test_a_query_past_a_limit_is_refused(server):
    def ask(verb, **body):
        return server.http.post(
            f"/v1/models/arm/{verb}", json={"state": [0, 0], "past": START} | body
        )

    assert ask("rollout", actions=[[[0]] * 10] * 10).status_code == 200
    assert_names(ask("rollout", actions=[[[0]] * 10] * 11), "max_batch")
    assert_names(ask("predict", action=[[0]] * 101), "max_batch")
    assert_names(ask("linearize", action=[[0]] * 30), "max_reply_numbers")


def test_a_body_past_its_limit_is_refused_with_or_without_a_length(server):
    url = "/v1/models/arm"
    assert_names(server.http.post(f"{url}/predict", content=b" " * 300_001), "max_body_bytes")
    chunks = (b" " * 50_000 for _ in range(7))
    assert_names(server.http.post(f"{url}/predict", content=chunks), "max_body_bytes")
    assert_names(server.http.put(f"{url}/snapshot", content=bytes(4_000_001)), "max_snapshot_bytes")


def test_unfinished_uploads_turn_large_bodies_away_and_no_others(server):
    def ask(padding):
        body = json.dumps({"state": [0, 0], "action": [0], "past": START}) + " " * padding
        return server.http.post("/v1/models/arm/predict", content=body).status_code

    with socket.create_connection(("127.0.0.1", server.port)) as slow:
        head = b"PUT /v1/models/x/snapshot HTTP/1.1\r\nHost: localhost\r\nContent-Length: 999999"
        slow.sendall(head + b"\r\n\r\n" + bytes(200_000))
        wait_until(lambda: ask(70_000) == 429)
        assert ask(0) == 200
    wait_until(lambda: ask(70_000) == 200)
    assert "Traceback" not in server.log


def test_a_frame_past_a_limit_is_refused(server):
    with stream(server, "arm") as wire:
        assert (wire.hello["max_batch"], wire.hello["max_frame_bytes"]) == (100, 20_000)
        error = wire.ask(batch_frame(1, swing(101)))
        assert (error["code"], "OEELM_MAX_BATCH" in error["message"]) == ("limit", True)
        wire.socket.send(" " * 20_001)
        closed = wire.closed()
    assert (closed.code, "20000" in closed.reason) == (1009, True)


def test_a_full_server_takes_no_new_stream_but_lets_a_robot_replace_its_own(server):
    wait_until(lambda: server.metric("oeelm_streams") == 0)
    with ExitStack() as sockets:
        for stream_id in "abc":
            sockets.enter_context(stream(server, "arm", stream_id))
        with pytest.raises(InvalidStatus) as caught, stream(server, "arm"):
            pass
        assert b"OEELM_MAX_STREAMS" in caught.value.response.body
        assert sockets.enter_context(stream(server, "arm", "a")).hello["type"] == "hello"


def test_the_longest_idle_stream_id_is_forgotten(server, name):
    create(server, name)
    for stream_id in "abc":
        with stream(server, name, stream_id) as wire:
            wire.ask(learn_frames(1)[0])
        wait_until(lambda: server.metric("oeelm_streams") == 0)
    for stream_id, last_seq in (("b", 1), ("a", 0)):
        with stream(server, name, stream_id) as wire:
            assert wire.hello["last_seq"] == last_seq
