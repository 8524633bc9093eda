"""The requests of one stream: each is kept until its reply, and samples until they are synced."""

import copy
import threading
import time
from collections import deque
from itertools import islice
from typing import Any

from oeelm_client.core.errors import OeelmError
from oeelm_client.remote.tally import Tally
from oeelm_client.wire.frames import Ack, Learn, LearnMany, Prediction, Request, Sync, Synced

WINDOW = 1024  # frames on the wire without a reply
BURST_SECONDS = 0.08  # for which samples that nobody waits for are gathered into one frame
_AT_ONCE = 16  # frames taken at a time, so that a backlog does not keep a control loop off the CPU


class Ticket:
    """A request and, once it is `done`, its `reply` or `error`.

    A sample that the client has refused itself starts with an `error`, which stands.
    """

    __slots__ = ("awaited", "done", "error", "frame", "reply", "rows")

    def __init__(
        self, frame: Request, rows: int = 1, awaited: bool = True, error: OeelmError | None = None
    ) -> None:
        self.frame, self.rows, self.awaited, self.error = frame, rows, awaited, error
        self.reply: Ack | Synced | Prediction | None = None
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
        self.unsynced: deque[Ticket] = deque()  # answered ones, which a power cut could take
        self.synced = 0  # the last `seq` that the server has vouched for
        self.synced_samples = 0  # and the model's count then
        self.refused = Tally(f"A sample for {name!r} was refused: %(cause)s (%(count)d so far)")
        self.dropped = Tally(f"The buffer for {name!r} was full: %(count)d dropped")
        self.gathering: Ticket | None = None  # the last ticket, while samples may join it
        self._due = 0.0  # when it leaves
        self._synced_rows: deque[int] = deque(maxlen=WINDOW)  # in each of the latest such frames
        self._seq = 0
        self._refusal: OeelmError | None = None  # the first one that nobody waited for
        self._refusals = 0
        self._lock = threading.Lock()

    def check_open(self) -> None:
        if self.ended:
            raise copy.copy(self.ended)  # so that tracebacks do not pile up in one exception

    def add(self, ticket: Ticket) -> None:
        with self._lock:
            self._append(ticket)

    def _append(self, ticket: Ticket) -> None:
        self.check_open()
        if isinstance(ticket.frame, (Learn, LearnMany)):
            ticket.frame.seq = self._seq = self._seq + 1
        self.rows += ticket.rows
        self.tickets.append(ticket)
        self.gathering = None

    def gather(self, sample: Learn, most: int) -> None:
        """Add a packed sample to a burst, which leaves when it is due or has the `most` rows."""
        with self._lock:
            if (ticket := self.gathering) is None:
                empty = LearnMany(seq=0, states=b"", actions=b"", next_states=b"")
                empty.sources, empty.first = [], []
                self._append(ticket := Ticket(empty, rows=0, awaited=False))
                self._due = time.monotonic() + BURST_SECONDS
            burst: Any = ticket.frame
            burst.states += sample.state
            burst.actions += sample.action
            burst.next_states += sample.next_state
            burst.sources.append(sample.source)
            burst.first.append(sample.first)
            ticket.rows += 1
            self.rows += 1
            self.gathering = ticket if ticket.rows < most else None

    def patience(self) -> float:
        """Seconds for which there is nothing to write or to read, if a burst is all that waits."""
        alone = self.gathering and len(self.tickets) == 1
        return max(self._due - time.monotonic(), 0.0) if alone else 0.0

    def newest(self) -> Ticket | None:
        """The last ticket that holds samples. A burst leaves at once, since someone will wait."""
        with self._lock:
            self.gathering = None
            return next((t for t in reversed(self.tickets) if t.frame.seq), None)

    def is_attended(self) -> bool:
        """Whether a caller waits for the last request, if there is one, and so for them all."""
        with self._lock:
            return not self.tickets or self.tickets[-1].awaited

    def ask_for_sync(self) -> Ticket | None:
        """A ticket that is done when all answered samples are synced, unless they are."""
        with self._lock:
            if not self.unsynced or self.ended:
                return None
            if not (self.tickets and type(self.tickets[-1].frame) is Sync):
                self._append(Ticket(Sync(), rows=0, awaited=False))
            return self.tickets[-1]

    def take(self) -> list[Ticket]:
        """The next tickets to write to the connection."""
        if self.written == len(self.tickets):
            return []
        with self._lock:
            if time.monotonic() >= self._due:
                self.gathering = None
            ready = len(self.tickets) - (self.gathering is not None)
            stop = min(self.written + _AT_ONCE, ready, WINDOW)
            taken = list(islice(self.tickets, self.written, stop))
            self.written += len(taken)
            return taken

    def settle(self, seq: int | None, outcome: Ack | Synced | Prediction | OeelmError) -> None:
        with self._lock:
            ticket = self.tickets[0] if self.written else None
            # An error without a `seq` may answer no request, so it never costs a good sample.
            if ticket is None or not (seq == ticket.frame.seq or (seq is None and ticket.error)):
                raise ConnectionError(f"the server's reply answers no request: {outcome}")
            if not isinstance(outcome, OeelmError):
                ticket.reply = outcome
            elif type(ticket.frame) is Sync and outcome.retryable:
                raise ConnectionError(outcome.message)  # it is sent again on the next connection
            elif ticket.error is None:
                ticket.error = outcome
            self._finish(ticket)
            self.written -= 1
            if type(outcome) is Ack:
                self._let_go(outcome.seq if outcome.synced is None else outcome.synced)
            elif type(ticket.frame) is Sync:
                self._synced_rows.extend(each.rows for each in self.unsynced)
                self.unsynced.clear()
                if type(outcome) is Synced:
                    self.synced, self.synced_samples = outcome.last_seq, outcome.samples
        self.refused.report()

    def _let_go(self, synced: int) -> None:
        unsynced = self.unsynced
        while unsynced and unsynced[0].frame.seq <= synced:  # type: ignore[operator]
            ticket = unsynced.popleft()
            self._synced_rows.append(ticket.rows)
            if ticket.reply:
                self.synced_samples = ticket.reply.samples
        if synced > self.synced:
            self.synced = synced

    def samples_in_last(self, frames: int) -> int:
        """About how many samples the last so many synced frames had."""
        rows = list(self._synced_rows)[-frames:]
        return round(frames * sum(rows) / len(rows)) if frames > 0 and rows else 0

    def forget_answered(self) -> None:
        """The server no longer knows the stream, so it could learn those samples twice."""
        with self._lock:
            self.unsynced.clear()
            self.synced = 0

    def resume(self, last_seq: int) -> None:
        """Start on a new connection. Samples up to `last_seq` arrived, and later ones go again."""
        with self._lock:
            for ticket in list(islice(self.tickets, WINDOW)):
                if ticket.frame.seq and ticket.frame.seq <= last_seq:
                    self._finish(ticket)
            while self.unsynced and (self.unsynced[-1].frame.seq or 0) > last_seq:
                lost = self.unsynced.pop()  # a refusal of it has been reported once
                self.tickets.appendleft(Ticket(lost.frame, lost.rows, bool(lost.error), lost.error))
                self.rows += lost.rows
            self.written, self.synced = 0, min(self.synced, last_seq)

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
            self.unsynced.clear()
            self.rows, self.written, self.gathering = 0, 0, None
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
        if ticket.frame.seq:
            self.unsynced.append(ticket)
            if ticket.error and not ticket.awaited:
                self._keep(ticket.error)
        self.tickets.remove(ticket)
        self.rows -= ticket.rows
        ticket.done = True

    def _keep(self, refusal: OeelmError) -> None:
        self._refusal = self._refusal or refusal
        self._refusals += 1
        self.refused.add(refusal.message)
