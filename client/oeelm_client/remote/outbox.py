"""The requests of one stream, each kept in order until its reply has come."""

import copy
import threading
from collections import deque
from itertools import islice

from oeelm_client.errors import OeelmError
from oeelm_client.frames import Ack, Predict, Prediction, Request
from oeelm_client.remote.tally import Tally

WINDOW = 1024  # frames on the wire without a reply
_BURST = 128  # frames taken at once, so that a backlog does not keep a control loop off the CPU


class Ticket:
    """A request and, once it is `done`, its `reply` or `error`.

    A sample that the client has refused itself starts with an `error`, which stands.
    """

    __slots__ = ("awaited", "done", "error", "frame", "reply", "rows")

    def __init__(
        self, frame: Request, rows: int = 1, awaited: bool = True, error: OeelmError | None = None
    ) -> None:
        self.frame, self.rows, self.awaited, self.error = frame, rows, awaited, error
        self.reply: Ack | Prediction | None = None
        self.done = False


class Outbox:
    """Replies come in the order of requests, so each settles the oldest ticket and no other.

    Any thread may call it. The lock is never held over I/O or encoding.
    """

    def __init__(self, name: str) -> None:
        self.tickets: deque[Ticket] = deque()
        self.rows = 0  # samples, in all the tickets
        self.written = 0  # how many of them, from the oldest, the present connection has taken
        self.ended: OeelmError | None = None
        self.answered = 0  # the last `seq` that the server is known to have used
        self.refused = Tally(f"A sample for {name!r} was refused: %(cause)s (%(count)d so far)")
        self.dropped = Tally(f"The buffer for {name!r} was full: %(count)d dropped")
        self._seq = 0
        self._refusal: OeelmError | None = None  # the first one that nobody waited for
        self._refusals = 0
        self._lock = threading.Lock()

    def check_open(self) -> None:
        if self.ended:
            raise copy.copy(self.ended)  # so that tracebacks do not pile up in one exception

    def add(self, ticket: Ticket) -> None:
        with self._lock:
            self.check_open()
            if not isinstance(ticket.frame, Predict):
                ticket.frame.seq = self._seq = self._seq + 1
            self.rows += ticket.rows
            self.tickets.append(ticket)

    def newest(self) -> Ticket | None:
        """The last ticket that holds samples."""
        with self._lock:
            return next((t for t in reversed(self.tickets) if t.frame.seq), None)

    def is_attended(self) -> bool:
        """Whether a caller waits for the last request, if there is one, and so for them all."""
        with self._lock:
            return not self.tickets or self.tickets[-1].awaited

    def take(self) -> list[Ticket]:
        """The next tickets to write to the connection."""
        if self.written == len(self.tickets):
            return []
        with self._lock:
            taken = list(islice(self.tickets, self.written, min(self.written + _BURST, WINDOW)))
            self.written += len(taken)
            return taken

    def settle(self, seq: int | None, outcome: Ack | Prediction | OeelmError) -> None:
        with self._lock:
            ticket = self.tickets[0] if self.written else None
            # An error without a `seq` may answer no request, so it never costs a good sample.
            if ticket is None or not (seq == ticket.frame.seq or (seq is None and ticket.error)):
                raise ConnectionError(f"the server's reply answers no request: {outcome}")
            if not isinstance(outcome, OeelmError):
                ticket.reply = outcome
            elif ticket.error is None:
                ticket.error = outcome
            self._finish(ticket)
            self.written -= 1
            self.answered = seq or self.answered
        self.refused.report()

    def resume(self, last_seq: int) -> None:
        """Start on a new connection. Samples up to `last_seq` arrived; their replies did not."""
        with self._lock:
            for ticket in list(islice(self.tickets, WINDOW)):
                if ticket.frame.seq and ticket.frame.seq <= last_seq:
                    self._finish(ticket)
            self.written, self.answered = 0, last_seq

    def abandon(self, ticket: Ticket) -> None:
        """Nobody waits any more. Samples are still delivered; a query, only if it has left."""
        with self._lock:
            if ticket.done:
                return
            ticket.awaited = False
            if not ticket.frame.seq and self.tickets.index(ticket) >= self.written:
                self._finish(ticket)

    def end(self, error: OeelmError) -> int:
        """Fail every request, now and later. Returns how many samples had no reply."""
        with self._lock:
            self.ended = self.ended or error
            unanswered = self.rows
            for ticket in self.tickets:
                ticket.error, ticket.done = self.ended, True
            self.tickets.clear()
            self.rows = self.written = 0
            return unanswered

    def refuse(self, error: OeelmError) -> None:
        """Keep the refusal of a sample that never became a ticket."""
        with self._lock:
            self.check_open()
            self._keep(error)
        self.refused.report()

    def pop_refusal(self) -> OeelmError | None:
        """The first refusal since the last call that no caller has seen."""
        with self._lock:
            refusal, others = self._refusal, self._refusals - 1
            self._refusal, self._refusals = None, 0
        if refusal and others:
            return type(refusal)(f"{refusal} (and {others} later refusals)", refusal.code)
        return refusal

    def _finish(self, ticket: Ticket) -> None:
        if ticket.error and ticket.frame.seq and not ticket.awaited:
            self._keep(ticket.error)
        self.tickets.remove(ticket)
        self.rows -= ticket.rows
        ticket.done = True

    def _keep(self, refusal: OeelmError) -> None:
        self._refusal = self._refusal or refusal
        self._refusals += 1
        self.refused.add(refusal.message)
