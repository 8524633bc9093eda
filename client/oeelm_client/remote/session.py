"""One resumable stream over any number of connections: bytes in, bytes out, and no I/O."""

import secrets
import time
from collections import deque

import msgspec
from websockets.client import ClientProtocol
from websockets.frames import Frame, Opcode
from websockets.http11 import Response
from websockets.protocol import State
from websockets.uri import parse_uri

from oeelm_client.core import errors
from oeelm_client.remote.endpoint import Endpoint, Operation, backoff, model_path, refusal
from oeelm_client.remote.outbox import Outbox, Ticket
from oeelm_client.remote.tally import log
from oeelm_client.wire.frames import (
    PROTOCOL,
    Ack,
    Error,
    Hello,
    Predict,
    Reply,
    Synced,
    decode_reply,
    encode_binary,
)
from oeelm_client.wire.health import Health

_DATA = (Opcode.TEXT, Opcode.BINARY, Opcode.CONT)
_LONGEST_SILENCE = 60.0  # seconds
_GATEWAY_ERRORS = (502, 503, 504)  # a proxy's, while the server behind it is away
_POLL = 0.05  # seconds between a wait's looks at the connection
_QUIET = 0.5  # seconds without a reply, after which the last samples' sync is asked for


class Session:
    """A link calls `begin` on each new connection, then `outgoing`, `receive` and `watch`.

    Those raise `OSError` when the connection is of no more use, and the link then calls
    `disconnected`.
    """

    def __init__(self, endpoint: Endpoint, name: str, generation: str) -> None:
        self.endpoint, self.name, self.generation = endpoint, name, generation
        self.samples = 0  # the model's count, as last heard
        self.opened = Ticket(Predict(state=[]))  # never sent: it is done at the first hello
        self.hello: Hello
        self._usual_silence = min(max(endpoint.timeout / 4, 0.5), 5.0)
        self.connect_seconds = max(endpoint.timeout / 2, 2.0)
        self.restoring = False  # so the model's replacement is this session's own doing
        self.readings: deque[Health] | None = None  # of each sample, while someone watches
        self.start_stream()

    def start_stream(self) -> None:
        """Take a new stream ID and an empty outbox."""
        self.stream = secrets.token_hex(16)
        self.outbox = Outbox(self.name)
        self.lost = 0  # samples that the server acknowledged, and later did not have
        self.problem = ""  # why the last connection was lost, until another one works
        self.disk_full = False  # the server cannot store samples for now, whatever its storage is
        self._silence = self._usual_silence  # seconds after which a connection is given up
        self._failures = 0
        self._ready = False

    def pause(self) -> float:
        """Seconds to wait before connecting."""
        return backoff(self._failures)

    def begin(self) -> None:
        base = str(self.endpoint.url).rstrip("/").removeprefix("http")
        uri = parse_uri(f"ws{base}{model_path(self.name)}/stream?stream={self.stream}")
        self._socket = ClientProtocol(uri, max_size=None)
        handshake = self._socket.connect()
        handshake.headers.update(self.endpoint.headers)
        self._socket.send_request(handshake)
        self._fragments: list[Frame] = []
        self._heard = time.monotonic()

    def outgoing(self) -> bytes:
        outbox = self.outbox
        if self._ready and not outbox.tickets and time.monotonic() - self._heard > _QUIET:
            outbox.ask_for_sync()
        if self._ready and outbox.tickets:
            if not outbox.written:
                self._heard = time.monotonic()  # silence counts from the first open request
            for ticket in outbox.take():
                self._socket.send_binary(encode_binary(ticket.frame))
        return b"".join(self._socket.data_to_send())

    def receive(self, data: bytes) -> None:
        """`data` is empty at the connection's end."""
        if not data:
            raise ConnectionError("the connection was closed")
        self._heard = time.monotonic()
        self._socket.receive_data(data)
        for event in self._socket.events_received():
            if isinstance(event, Response):
                self._check_handshake(event)
            elif isinstance(event, Frame) and event.opcode in _DATA:
                self._fragments.append(event)
                if event.fin and (reply := self._assemble()):
                    self._handle(reply)
        if self._socket.handshake_exc or self._socket.state > State.OPEN:
            socket = self._socket
            raise ConnectionError(socket.handshake_exc or socket.close_rcvd or socket.parser_exc)

    def watch(self) -> None:
        """Give up a silent connection. The next gets twice as long, in case it was only slow."""
        if (self.outbox.written or not self._ready) and (
            time.monotonic() - self._heard > self._silence
        ):
            waited, self._silence = self._silence, min(2 * self._silence, _LONGEST_SILENCE)
            raise TimeoutError(f"the server was silent for {waited:g} s")

    def disconnected(self, cause: BaseException) -> None:
        self._ready = False
        self._failures += 1
        problem = str(cause) or type(cause).__name__
        if not self.problem and not self.outbox.ended:
            log.info("Reconnecting to the model %r: %s", self.name, problem)
        self.problem = problem

    def end(self, error: errors.OeelmError) -> None:
        if unanswered := self.outbox.end(error):
            log.warning("%d samples for %r were not acknowledged: %s", unanswered, self.name, error)
        if not self.opened.done:
            self.opened.error, self.opened.done = error, True

    def close_frame(self) -> bytes:
        """The last bytes to write to a connection."""
        if self._socket.state is State.OPEN:
            self._socket.send_close(1000)
        return b"".join(self._socket.data_to_send())

    def await_reply(self, ticket: Ticket, seconds: float | None = None) -> Operation[None]:
        seconds = self.endpoint.timeout if seconds is None else seconds
        yield ticket, seconds
        if not ticket.done:
            raise self.too_late(seconds)

    def await_unless_disk_full(self, ticket: Ticket) -> Operation[None]:
        """`await_reply` for a query, which should not wait behind samples that cannot be stored."""
        deadline = time.monotonic() + self.endpoint.timeout
        while not (ticket.done or self.disk_full):
            if (left := deadline - time.monotonic()) <= 0:
                raise self.too_late(self.endpoint.timeout)
            yield ticket, min(left, _POLL)

    def await_while_connected(self, ticket: Ticket) -> Operation[None]:
        deadline = time.monotonic() + self.endpoint.timeout
        while not (ticket.done or self.problem) and time.monotonic() < deadline:
            yield ticket, _POLL

    def check_generation(self, generation: str) -> None:
        """Raises, and ends the stream, if the name now stands for another model."""
        if generation != self.generation and not self.restoring:
            self.end(
                errors.ModelReplacedError(
                    f"the model {self.name!r} was replaced since this client attached to it"
                )
            )
            self.outbox.check_open()

    def too_late(self, seconds: float) -> errors.DeadlineError:
        cause = f" ({self.problem})" if self.problem else ""
        return errors.DeadlineError(
            f"no reply from the model {self.name!r} within {seconds:g} s{cause}"
        )

    def _check_handshake(self, response: Response) -> None:
        if response.status_code == 101:
            return
        error = refusal(response.status_code, bytes(response.body or b""))
        if isinstance(error, errors.NotFoundError) and error.retryable and self.opened.done:
            if self.problem != error.message:  # it was not deleted, and may be on its way there
                log.warning("Samples for %r wait in the buffer: %s", self.name, error)
        elif isinstance(error, errors.NotFoundError):
            self.end(errors.ModelDeletedError(f"the model {self.name!r} was deleted"))
        elif isinstance(error, errors.AccessError) or not (
            self.opened.done or response.status_code in _GATEWAY_ERRORS
        ):
            self.end(error)
        elif self.opened.done:
            self._note_storage(error)
        raise ConnectionError(error.message)

    def _note_storage(self, error: errors.OeelmError) -> None:
        if isinstance(error, errors.StorageError) and not self.disk_full:
            self.disk_full = True
            log.warning("Samples for %r wait in the buffer: %s", self.name, error)

    def _assemble(self) -> Reply | None:
        """The frame whose last fragment has come, or `None` if its type is a newer server's."""
        fragments, self._fragments = self._fragments, []
        data = b"".join([fragment.data for fragment in fragments])
        try:
            return decode_reply(data.decode() if fragments[0].opcode is Opcode.TEXT else data)
        except (msgspec.DecodeError, UnicodeError) as error:
            raise ConnectionError(f"the server's reply is unreadable: {error}") from None

    def _handle(self, reply: Reply) -> None:
        if isinstance(reply, Hello):
            return self._resume(reply)
        if isinstance(reply, Error):
            return self._handle_error(reply)
        self.samples = reply.samples
        if type(reply) is Ack and reply.health and (readings := self.readings) is not None:
            readings.append(reply.health)
        self.outbox.settle(None if isinstance(reply, Synced) else reply.seq, reply)
        self._note_progress()

    def _handle_error(self, reply: Error) -> None:
        error = errors.error_for(reply.code, reply.message, reply.retryable)
        if isinstance(error, errors.StreamEndedError):
            is_expected = self.restoring or self.hello.generation != self.generation
            if not (is_expected and isinstance(error, errors.ModelReplacedError)):
                self.end(error)
            raise ConnectionError(error.message)
        self._note_storage(error)
        if error.retryable and reply.seq:  # the `seq` is not used up: reconnect, and send it again
            raise ConnectionError(error.message)
        self.outbox.settle(reply.seq, error)
        self._note_progress()

    def _resume(self, hello: Hello) -> None:
        if hello.protocol != PROTOCOL:
            self.end(errors.StreamEndedError(f"the server speaks protocol {hello.protocol}"))
        try:
            self.check_generation(hello.generation)
            self.outbox.check_open()
        except errors.OeelmError as error:
            raise ConnectionError(error.message) from None
        if hello.generation != self.generation:
            raise ConnectionError("the model is being restored")
        if self.opened.done and hello.generation != self.hello.generation:
            self.outbox.forget_answered()
        else:
            self._report_loss(hello)
        self.hello, self.samples = hello, hello.samples
        self.outbox.synced_samples = min(self.outbox.synced_samples, hello.samples)
        waiting = len(self.outbox.tickets)
        self.outbox.resume(hello.last_seq)
        if not self.outbox.tickets or len(self.outbox.tickets) < waiting:
            self._note_progress()
        self._ready = self.opened.done = True

    def _report_loss(self, hello: Hello) -> None:
        """A server that comes back may have less than it had synced.

        Other robots' samples can hide that in the model's count, so the stream's own position is
        compared too. A position of 0 alone proves nothing: the server forgets idle streams.
        """
        behind = self.outbox.synced - hello.last_seq
        own = self.outbox.samples_in_last(behind) if hello.last_seq else 0
        lost = max(self.outbox.synced_samples - hello.samples, own)
        if behind > 0 and not hello.last_seq:
            self.outbox.forget_answered()
        if lost > 0:
            self.lost += lost
            log.warning(
                "The server has lost about %d samples of %r that it had acknowledged. Its data may"
                " have been restored from an older copy",
                lost,
                self.name,
            )
        elif behind > 0:
            log.warning(
                "The server no longer knows this stream of %r. Unless the stream was away long"
                " enough to expire, the samples that it sent are lost",
                self.name,
            )

    def _note_progress(self) -> None:
        self.disk_full = False
        self._failures, self.problem, self._silence = 0, "", self._usual_silence
