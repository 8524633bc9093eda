"""A small robot, and a stream spoken with the bare `websockets` library."""

import json
from contextlib import contextmanager

import msgspec
import numpy as np
import pytest
from websockets.exceptions import ConnectionClosed
from websockets.sync.client import connect

from oeelm import ForwardModel

SPEC = {"state": ["q", "dq"], "action": ["torque"], "history": 2, "features": 32}
OWN = "#0"  # the source of a model's first socket


def swing(count, seed=0):
    """One episode of a pendulum: states, actions and next states."""
    actions = np.random.default_rng(seed).uniform(-1, 1, (count, 1))
    states = np.zeros((count + 1, 2))
    for step, (torque,) in enumerate(actions):
        q, dq = states[step]
        dq += 0.05 * (3 * torque - 9 * np.sin(q) - 0.3 * dq)
        states[step + 1] = q + 0.05 * dq, dq
    return states[:-1], actions, states[1:]


def learn_frames(count, seed=0):
    return [
        {"type": "learn", "seq": seq, "state": state, "action": action, "next_state": after}
        for seq, (state, action, after) in enumerate(
            zip(*(part.tolist() for part in swing(count, seed)), strict=True), 1
        )
    ]


def batch_frame(seq, samples):
    states, actions, next_states = (part.tolist() for part in samples)
    rows = {"states": states, "actions": actions, "next_states": next_states}
    return {"type": "learn_many", "seq": seq, **rows}


def in_process(count, seed=0):
    """The model that a first socket makes of `learn_frames`."""
    model = ForwardModel(**SPEC)
    model.learn_many(*swing(count, seed), OWN)
    return model


def strict_json(text):
    def refuse(constant):
        raise AssertionError(f"{constant} is not JSON")

    return json.loads(text, parse_constant=refuse)


def create(server, name, **settings):
    response = server.http.put(f"/v1/models/{name}", json=SPEC | settings)
    assert response.status_code == 201, response.text
    return response.json()


def snapshot(server, name):
    return server.http.get(f"/v1/models/{name}/snapshot").raise_for_status().content


def refused(response):
    """The status and code of an HTTP error."""
    error = strict_json(response.text)
    assert error.keys() == {"code", "message", "retryable"}
    assert error["retryable"] is (error["code"] in ("busy", "stalled", "storage_failed"))
    return response.status_code, error["code"]


class Wire:
    def __init__(self, socket):
        self.socket = socket
        self.hello = self.read()

    def read(self):
        data = self.socket.recv(60)
        return strict_json(data) if isinstance(data, str) else msgspec.msgpack.decode(data)

    def ask(self, frame, binary=False):
        if not isinstance(frame, str | bytes):
            frame = msgspec.msgpack.encode(frame) if binary else json.dumps(frame)
        self.socket.send(frame)
        return self.read()

    def closed(self):
        """The close frame, which must come next."""
        with pytest.raises(ConnectionClosed) as closed:
            self.read()
        return closed.value.rcvd


@contextmanager
def stream(server, name, stream_id=None, **options):
    url = server.stream_url(name, stream_id)
    with connect(url, max_size=None, proxy=None, open_timeout=60, **options) as socket:
        yield Wire(socket)


def fed(server, name, count):
    """Create a model and teach it `count` samples. Returns the same model in process."""
    create(server, name)
    with stream(server, name) as wire:
        assert wire.ask(batch_frame(1, swing(count)))["samples"] == count
    return in_process(count)
