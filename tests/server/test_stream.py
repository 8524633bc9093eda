import json
import math

import msgspec
import numpy as np
import pytest
from websockets.exceptions import InvalidStatus

from oeelm import ForwardModel
from tests.server.wire import (
    OWN,
    SPEC,
    batch_frame,
    create,
    in_process,
    learn_frames,
    snapshot,
    stream,
    swing,
)

VECTORS = ("state", "action", "next_state")


def status(server, name):
    return server.http.get(f"/v1/models/{name}").json()


def test_the_server_speaks_first(server, name):
    generation = create(server, name)["generation"]
    with stream(server, name) as wire:
        assert wire.hello.items() >= {
            ("type", "hello"),
            ("protocol", 1),
            ("generation", generation),
            ("samples", 0),
            ("last_seq", 0),
        }
        assert (wire.hello["state"], wire.hello["action"]) == (["q", "dq"], ["torque"])
        assert wire.socket.response.headers.get("Sec-WebSocket-Extensions") is None


@pytest.mark.parametrize("form", ["json", "named", "messagepack", "packed"])
def test_every_form_predicts_as_in_process_with_queries_between(server, name, form):
    create(server, name)
    expected = ForwardModel(**SPEC).learn_many(*swing(150))
    with stream(server, name) as wire:
        for row, frame in enumerate(learn_frames(150)):
            query = {"type": "predict", "state": frame["next_state"], "action": [0.3]}
            if form == "named":
                frame["state"] = {"dq": frame["state"][1], "q": frame["state"][0]}
            if form == "packed":
                frame |= {key: np.array(frame[key], "<f8").tobytes() for key in VECTORS}
            ack = wire.ask(frame, binary=form in ("messagepack", "packed"))
            predicted = np.frombuffer(ack["predicted"]) if form == "packed" else ack["predicted"]
            assert list(predicted) == expected[row].tolist()
            assert (ack["type"], ack["seq"], ack["samples"]) == ("ack", row + 1, row + 1)
            one = wire.ask(query | {"return_std": True})
            batch = wire.ask(query | {"return_std": True, "action": [[0.3]]})
            assert one == batch | {key: batch[key][0] for key in ("next_state", "std")}
    assert snapshot(server, name) == in_process(150).to_bytes()


@pytest.mark.parametrize("binary", [False, True])
@pytest.mark.parametrize("rows", [0, 1, 7, 9000])
def test_a_batch_equals_its_rows(server, name, rows, binary):
    create(server, name)
    with stream(server, name) as wire:
        ack = wire.ask(batch_frame(1, swing(rows)), binary)
    assert ack["predicted"] == ForwardModel(**SPEC).learn_many(*swing(rows)).tolist()
    assert snapshot(server, name) == in_process(rows).to_bytes()


@pytest.mark.parametrize(
    ("spoilt", "code"),
    [([0.0], "wrong_length"), ([None, 0], "not_finite"), ([math.inf, 0], "not_finite")],
)
def test_one_bad_row_refuses_a_large_batch_and_is_named(server, name, spoilt, code):
    create(server, name)
    frame = batch_frame(1, swing(9000))
    frame["states"][8123] = spoilt
    with stream(server, name) as wire:
        error = wire.ask(frame)
    assert error["code"] == code
    assert "8123" in error["message"]
    assert status(server, name)["observed"] == 0


@pytest.mark.parametrize("binary", [False, True])
@pytest.mark.parametrize(
    ("change", "code", "named"),
    [
        ({"state": [math.nan, 0]}, "not_finite", "'q'"),
        ({"next_state": [0, -math.inf]}, "not_finite", "'dq'"),
        ({"action": [None]}, "not_finite", "'torque'"),
        ({"state": [0, 0, 0]}, "wrong_length", "3"),
        ({"state": {"q": 0, "dq": 0, "dz": 0}}, "unknown_channel", "'dz'"),
        ({"state": {"q": 0}}, "missing_channel", "'dq'"),
        ({"nextstate": [0, 0]}, "malformed", "nextstate"),
        ({"state": ["0", 0]}, "malformed", "state[0]"),
        ({"state": [True, 0]}, "malformed", "state[0]"),
        ({"type": "teach"}, "malformed", "teach"),
        ({"source": "#1"}, "invalid", "#1"),
    ],
)
def test_a_bad_sample_is_refused_by_name_and_uses_up_its_seq(
    server, name, change, code, named, binary
):
    create(server, name)
    first, second = learn_frames(2)
    with stream(server, name) as wire:
        wire.ask(first)
        before = snapshot(server, name)
        error = wire.ask(second | change, binary)
        assert (error["type"], error["seq"], error["code"]) == ("error", 2, code)
        assert named in error["message"]
        assert snapshot(server, name) == before
        assert wire.ask(second)["duplicate"]
        assert wire.ask(second | {"seq": 3})["samples"] == 2
    assert status(server, name)["episodes"] == 1


def test_frames_that_cannot_be_read_leave_the_socket_open(server, name):
    create(server, name)
    unreadable = ["", "{", "[]", "[" * 100_000, b"", b"\xc1", b"\x91" * 100_000, '{"seq": 1e400}']
    unreadable += ['{"type": "predict", "state": [0, 0], "source": "\\ud800"}', '{"\\ud800": 1}']
    with stream(server, name) as wire:
        for data in unreadable:
            error = wire.ask(data)
            assert (error["seq"], error["code"]) == (None, "malformed")
        assert wire.ask(learn_frames(1)[0])["samples"] == 1


def test_replies_keep_the_order_of_a_burst(server, name):
    create(server, name)
    with stream(server, name, max_queue=None) as wire:
        for frame in learn_frames(2000):
            wire.socket.send(json.dumps(frame))
        assert [wire.read()["seq"] for _ in range(2000)] == list(range(1, 2001))
    assert snapshot(server, name) == in_process(2000).to_bytes()


@pytest.mark.parametrize("burst", [1, 3, 200])
def test_frames_of_every_kind_keep_their_order_however_they_are_read(server, name, burst):
    """Some take the protocol's shortcut, and must not overtake those that do not."""
    create(server, name)
    messages, expected = [], []
    past = {"states": [], "actions": []}
    query = {"type": "predict", "state": [0, 0], "action": [0], "past": past}
    kinds = np.random.default_rng(0).integers(8, size=120)
    for kind, frame in zip(kinds, learn_frames(120), strict=True):
        seq, text = frame["seq"], json.dumps(frame)
        if kind == 0:
            messages.append(json.dumps(query))
            expected.append(("prediction", None, seq - 1))
        elif kind == 1:
            messages.append('{"type": "größe"}')
            expected.append(("error", None, None))
        forms = {
            2: [text[:20], text[20:]],
            3: json.dumps(batch_frame(seq, [part[seq - 1 : seq] for part in swing(120)])),
            4: msgspec.msgpack.encode(frame),
        }
        messages += [forms.get(kind, text)] * (2 if kind == 5 else 1)
        expected += [("ack", seq, seq)] * (2 if kind == 5 else 1)
    replies = []
    with stream(server, name) as wire:
        for start in range(0, len(messages), burst):
            for message in messages[start : start + burst]:
                wire.socket.send(message)
            replies += [wire.read() for _ in messages[start : start + burst]]
    assert [(reply["type"], reply["seq"], reply.get("samples")) for reply in replies] == expected
    assert snapshot(server, name) == in_process(120).to_bytes()


def test_a_stream_resumes_and_learns_nothing_twice(server, name):
    create(server, name)
    frames = learn_frames(6)
    with stream(server, name, "run-1") as wire:
        for frame in frames[:4]:
            wire.ask(frame)
    with stream(server, name, "run-1") as wire:
        assert wire.hello["last_seq"] == 4
        assert wire.ask({"type": "sync"}) == {"type": "synced", "last_seq": 4, "samples": 4}
        assert wire.ask(frames[3]) == {"type": "ack", "seq": 4, "samples": 4, "duplicate": True}
        for frame in frames[4:]:
            wire.ask(frame)
    assert snapshot(server, name) == in_process(6).to_bytes()
    with stream(server, name, "run-2") as wire:
        assert wire.hello["last_seq"] == 0


def test_a_gap_starts_an_episode_but_a_numbered_query_does_not(server, name):
    create(server, name)
    frames = [frame | {"first": False} for frame in learn_frames(4)]
    with stream(server, name) as wire:
        wire.ask(frames[0])
        query = {"type": "predict", "seq": 2, "state": frames[1]["state"], "action": [0]}
        assert wire.ask(query)["seq"] == 2
        wire.ask(frames[1] | {"seq": 3})
        assert status(server, name)["episodes"] == 1
        wire.ask(frames[2] | {"seq": 5})
        assert status(server, name)["episodes"] == 2
        assert wire.ask(frames[3] | {"seq": 7, "action": []})["type"] == "error"
        wire.ask(frames[3] | {"seq": 8})
        assert status(server, name)["episodes"] == 3


def test_each_socket_is_its_own_source_unless_a_frame_names_one(server, name):
    create(server, name)
    with stream(server, name) as left, stream(server, name) as right:
        for one, other in zip(learn_frames(5), learn_frames(5, seed=1), strict=True):
            left.ask(one)
            right.ask(other)
        assert status(server, name)["episodes"] == 2
        for index, frame in enumerate(learn_frames(4)):
            [left, right][index % 2].ask(frame | {"seq": 6 + index // 2, "source": "rig"})
        assert status(server, name)["episodes"] == 3
    with stream(server, name) as later:  # it takes over a source's name, but not its episode
        later.ask(learn_frames(6)[5] | {"seq": 1, "first": False})
    assert status(server, name)["episodes"] == 4


def test_a_query_can_name_the_stream_whose_history_it_wants(server, name):
    create(server, name)
    model, here = ForwardModel(**SPEC), [0.5, 0.5]
    for stream_id, start in (("a", 0.0), ("b", 1.0)):
        sample = {"state": [start, 0], "action": [start], "next_state": here}
        model.learn(**sample, source=stream_id)
        with stream(server, name, stream_id) as wire:
            wire.ask({"type": "learn", "seq": 1, **sample})
    for stream_id in "ab":
        body = {"state": here, "action": [0], "source": f"#{stream_id}"}
        answer = server.http.post(f"/v1/models/{name}/predict", json=body).json()
        assert answer["next_state"] == model.predict(here, [0], source=stream_id).tolist()


def test_a_newer_socket_closes_the_older(server, name):
    create(server, name)
    with stream(server, name, "run") as older:
        older.ask(learn_frames(1)[0])
        with stream(server, name, "run") as newer:
            assert older.read()["code"] == "superseded"
            assert older.closed().code == 4410
            assert newer.ask(learn_frames(2)[1])["samples"] == 2
            assert status(server, name)["streams"] == 1


def test_deleting_a_model_ends_its_streams_with_the_reason(server, name):
    create(server, name)
    with stream(server, name) as wire:
        assert server.http.delete(f"/v1/models/{name}").status_code == 204
        assert wire.read()["code"] == "model_deleted"
        closed = wire.closed()
    assert (closed.code, closed.reason) == (4404, f"the model '{name}' was deleted")


def test_an_import_rolls_a_busy_model_back_and_ends_its_streams(server, name):
    create(server, name)
    earlier = in_process(20).to_bytes()
    with stream(server, name, "run", max_queue=None) as wire:
        for seq in range(1, 11):
            wire.socket.send(json.dumps(batch_frame(seq, swing(500))))
        assert server.http.put(f"/v1/models/{name}/snapshot", content=earlier).status_code == 200
        while (reply := wire.read())["type"] == "ack":
            pass
        assert (reply["code"], wire.closed().code) == ("model_replaced", 4409)
    with stream(server, name, "run") as again:
        assert again.hello["generation"] != wire.hello["generation"]
        assert (again.hello["last_seq"], again.hello["samples"]) == (0, 20)
    assert snapshot(server, name) == earlier


def test_a_paused_model_measures_but_does_not_learn(server, name):
    create(server, name)
    frames, model = learn_frames(30), in_process(10)
    with stream(server, name) as wire:
        for frame in frames[:10]:
            wire.ask(frame)
        paused = server.http.patch(f"/v1/models/{name}", json={"learning": False}).json()
        for frame in frames[10:20]:
            ack = wire.ask(frame)
        assert (ack["samples"], ack["paused"]) == (10, True)
        assert status(server, name)["error"] != paused["error"]
        point = {"state": frames[19]["state"], "action": frames[19]["action"]}
        past = [part[17:19] for part in swing(30)[:2]]
        assert ack["predicted"] == model.predict(**point, past=past, source=OWN).tolist()
        server.http.patch(f"/v1/models/{name}", json={"learning": True})
        assert wire.ask(frames[20])["samples"] == 11


@pytest.mark.parametrize(
    ("suffix", "stream_id", "expected"),
    [
        ("x", None, (404, "not_found")),
        ("", "a/b", (422, "invalid")),
        ("", "a&b=1", (422, "malformed")),
    ],
)
def test_a_refused_handshake_says_why(server, name, suffix, stream_id, expected):
    create(server, name)
    with pytest.raises(InvalidStatus) as caught, stream(server, name + suffix, stream_id):
        pass
    response = caught.value.response
    assert (response.status_code, json.loads(response.body)["code"]) == expected
