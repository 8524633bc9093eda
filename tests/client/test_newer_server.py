"""What a later server may say. A stand-in says it, since no such server exists yet."""

import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import msgspec
import pytest
from websockets.server import ServerProtocol

from oeelm_client import DisconnectedError, InputError, OeelmError, UnavailableError
from oeelm_client.core.errors import error_for

SPEC = {"state": ["x"], "action": [], "angles": [], "quaternions": [], "history": 0, "colour": 1}
DESCRIPTION = {"name": "arm", "generation": "g", "spec": SPEC, "samples": 0}
HELLO = {"type": "hello", "protocol": 1, "generation": "g", "state": ["x"], "action": []}
HELLO |= {"samples": 0, "last_seq": 0, "max_frame_bytes": 10_000, "max_batch": 100, "node": "a"}


class Handler(BaseHTTPRequestHandler):
    """Each HTTP request takes the next of `responses`, and each frame the next of `replies`."""

    def do_GET(self):
        status, content = self.server.responses.pop(0) if self.server.responses else (200, None)
        if status == 200 and self.headers["Upgrade"]:
            return self.stream()
        content = content or DESCRIPTION
        data = (json.dumps(content) if isinstance(content, dict) else content).encode()
        self.send_response(status)
        self.send_header("Content-Type", "text/html" if b"<" in data else "text/plain")
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    do_DELETE = do_GET  # noqa: N815
    protocol_version = "HTTP/1.1"

    def stream(self):
        self.server.connections += 1
        self.close_connection = True
        socket = ServerProtocol()
        headers = "".join(f"{key}: {value}\r\n" for key, value in self.headers.items())
        socket.receive_data(f"{self.requestline}\r\n{headers}\r\n".encode())
        socket.send_response(socket.accept(socket.events_received()[0]))
        socket.send_text(json.dumps(HELLO).encode())
        while True:
            self.wfile.write(b"".join(socket.data_to_send()))
            try:
                data = self.connection.recv(65536)
            except ConnectionError:
                return
            socket.receive_data(data)
            if not data or socket.close_rcvd:
                return
            for _ in socket.events_received():
                for reply in self.server.replies.pop(0):
                    socket.send_binary(msgspec.msgpack.encode(reply))

    def log_message(self, *_):
        pass


@pytest.fixture
def later():
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.responses, server.replies, server.connections = [], [], 0
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def ack(seq):
    return {"type": "ack", "seq": seq, "samples": seq, "mood": "good"}


def error(seq, **more):
    return {"type": "error", "seq": seq, "code": "novel", "message": "something new", **more}


def test_unknown_frames_and_fields_are_skipped(connect, later):
    later.replies += [[{"type": "news", "seq": 1}, ack(1), {"type": "news"}], [ack(2)]]
    with connect(later.url) as client:
        arm = client.model("arm")
        arm.learn([0], [], [0])
        arm.learn([0], [], [0])
        assert (arm.samples, later.connections) == (2, 1)


def test_an_unknown_code_is_not_taken_for_bad_input(connect, later):
    later.replies += [[error(1)], [error(None, retryable=True)]]
    with connect(later.url) as client:
        arm = client.model("arm")
        with pytest.raises(OeelmError) as refused:
            arm.learn([0], [], [0])
        with pytest.raises(OeelmError) as put_off:
            arm.predict([0], [])
        later.responses += [(409, error(None)), (422, error(None))]
        with pytest.raises(OeelmError) as unknown:
            client.models()
        with pytest.raises(InputError):
            client.models()
    errors = [(type(e.value), e.value.code, e.value.retryable) for e in (refused, put_off, unknown)]
    assert errors == [(OeelmError, "novel", retryable) for retryable in (False, True, False)]


@pytest.mark.parametrize("reply", [error(1, retryable=True), error(None)])
def test_a_sample_is_sent_again_unless_it_was_refused_for_good(connect, later, reply):
    later.replies += [[reply], [ack(1)]]
    with connect(later.url) as client:
        arm = client.model("arm")
        arm.send([0], [], [0])
        arm.flush()
        assert (arm.samples, later.connections) == (1, 2)


def test_what_had_no_effect_is_tried_again_even_at_the_first_contact(connect, later):
    away, described = (503, "loading"), (200, None)
    later.responses += [away, (429, error(None, retryable=True)), described, away]
    with connect(later.url) as client:
        client.model("arm")
        later.responses += [away]
        client.delete("arm")
        assert not later.responses
    later.responses += [away] * 100
    with connect(later.url, timeout=1) as client, pytest.raises(OeelmError) as late:
        client.models()
    assert late.value.retryable
    assert isinstance(late.value, UnavailableError | TimeoutError)


def test_a_web_page_is_not_taken_for_a_server(connect, later):
    later.responses += [(200, "<p>Log in to use this Wi-Fi</p>")]
    with connect(later.url) as client, pytest.raises(DisconnectedError, match="not from an oeelm"):
        client.models()


def test_each_documented_code_of_bad_input_is_known():
    page = (Path(__file__).parents[2] / "docs" / "reference/protocol.md").read_text()
    rows = re.findall(r"^\| (`.*`) \| 422 \|", page, re.MULTILINE)
    codes = re.findall(r"`(\w+)`", " ".join(rows))
    assert "not_finite" in codes
    assert [code for code in codes if not isinstance(error_for(code, ""), InputError)] == []
