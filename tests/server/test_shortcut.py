"""The shortcut is really taken, reads frames as the parser does, and can be done without."""

import json

import numpy as np
import pytest
import uvicorn.protocols.websockets.websockets_sansio_impl as internals
from websockets.frames import Frame, Opcode

from oeelm.model.served import ServedModel
from oeelm.server import run
from oeelm.server.settings import Settings
from tests.learners.default.rigs import swing
from tests.server.wire import create, in_process, learn_frames, snapshot, stream
from tests.serving import Server


def taken(server, name):
    return server.metric("oeelm_samples_shortcut_total", model=name)


def on_the_wire(text, opcode=Opcode.TEXT, fin=True, mask=True):
    return Frame(opcode, text.encode(), fin).serialize(mask=mask)


@pytest.mark.parametrize("binary", [False, True])
def test_a_control_loops_samples_take_it(server, name, binary):
    create(server, name)
    with stream(server, name) as wire:
        for frame in learn_frames(20):
            wire.ask(frame, binary)
    assert taken(server, name) == 20


def test_a_burst_takes_it_again_after_a_frame_that_cannot(server, name):
    create(server, name)
    with stream(server, name, max_queue=None) as wire:
        texts = ["{}", *map(json.dumps, learn_frames(500))]
        wire.socket.socket.sendall(b"".join(map(on_the_wire, texts)))
        assert [wire.read()["seq"] for _ in texts] == [None, *range(1, 501)]
    assert taken(server, name) > 400


@pytest.mark.parametrize("step", [1, 3, 97])
def test_frames_may_be_cut_anywhere(server, name, step):
    create(server, name)
    first, second, third = map(json.dumps, learn_frames(3))
    data = on_the_wire(first) + on_the_wire(second[:9], fin=False) + on_the_wire("", Opcode.PING)
    data += on_the_wire(second[9:], Opcode.CONT) + on_the_wire(third)
    with stream(server, name) as wire:
        for start in range(0, len(data), step):
            wire.socket.socket.sendall(data[start : start + step])
            if start % 50 < 5:
                server.http.get("/healthz")  # by when the server has read these bytes alone
        assert [wire.read()["samples"] for _ in range(3)] == [1, 2, 3]
    assert snapshot(server, name) == in_process(3).to_bytes()


@pytest.mark.parametrize("fault", ["unmasked", "within another message"])
def test_a_frame_that_breaks_the_protocol_is_not_learned(server, name, fault):
    create(server, name)
    text = json.dumps(learn_frames(1)[0])
    before = b"" if fault == "unmasked" else on_the_wire("{", fin=False)
    with stream(server, name) as wire:
        wire.socket.socket.sendall(before + on_the_wire(text, mask=fault != "unmasked"))
        assert wire.closed().code == 1002
    assert snapshot(server, name) == in_process(0).to_bytes()


@pytest.mark.parametrize("change", ["renamed", "bypassed"])
def test_a_uvicorn_that_has_changed_gets_plain_asgi(monkeypatch, caplog, change):
    assert run._websocket_protocol(Settings()).__name__ == "ShortcutProtocol"
    base = internals.WebSocketsSansIOProtocol
    start = base.__init__

    def changed(self, *arguments):
        start(self, *arguments)
        if change == "renamed":
            del self.read_paused
        else:
            self.receive = self.queue.get

    monkeypatch.setattr(base, "__init__", changed)
    monkeypatch.setattr(run, "_CHECK_SECONDS", 1)
    assert run._websocket_protocol(Settings()) == "auto"
    assert "plain ASGI" in caplog.text


def test_plain_asgi_learns_the_same(tmp_path):
    with Server(tmp_path / "data", shortcut=False) as server:
        create(server, "arm")
        with stream(server, "arm", "run", max_queue=None) as wire:
            for frame in learn_frames(200):
                wire.socket.send(json.dumps(frame))
            assert [wire.read()["seq"] for _ in range(200)] == list(range(1, 201))
            assert snapshot(server, "arm") == in_process(200).to_bytes()
            assert taken(server, "arm") == 0
            server.http.delete("/v1/models/arm")
            assert (wire.read()["code"], wire.closed().code) == ("model_deleted", 4404)


@pytest.mark.parametrize("history", [0, "auto"])
def test_a_prediction_is_given_before_the_update_and_changes_nothing(history):
    usual, hasty = (ServedModel(state=4, action=2, history=history) for _ in range(2))
    for row in np.hstack(swing(400)):
        given = []
        predicted = hasty.apply_one(row.tobytes(), "", None, given.append)
        assert given == [predicted] == [usual.apply_one(row.tobytes(), "", None)]
    assert hasty.to_bytes() == usual.to_bytes()
