"""The verbs that give samples to a remote model.

Samples are checked here as the server checks them, so the errors are those of a local model. A bad
one is still sent, as it came, so that the server's metrics count it.
"""

import time
from contextlib import suppress
from typing import Any

import msgspec
import numpy as np

from oeelm_client.core.channels import Channels
from oeelm_client.core.errors import BusyError, DeadlineError, InputError
from oeelm_client.core.sources import check_first, check_firsts, check_source, check_sources
from oeelm_client.core.vectors import Vectors
from oeelm_client.predictor.network import Floats
from oeelm_client.remote.endpoint import Operation, to_plain
from oeelm_client.remote.outbox import Ticket
from oeelm_client.remote.session import Session
from oeelm_client.wire.frames import (
    SHORT_BYTES,
    Ack,
    Learn,
    LearnMany,
    Source,
    encode_binary,
    pack,
    unpack,
)

_FRAME_ROWS = 1024  # so that a reply comes soon, however large the batch
_ENVELOPE = 128  # bytes of a frame besides its rows
_LONGEST_SOURCE = 4 * 128 + 3  # bytes


class Learning:
    def __init__(self, session: Session, channels: Channels) -> None:
        self._session, self._outbox = session, session.outbox
        self._channels, self._buffer = channels, session.endpoint.buffer
        self._longest_source = 0
        self._state_bytes = 8 * len(channels.state)

    def send(
        self, state: Vectors, action: Vectors, next_state: Vectors, source: object, first: object
    ) -> bool:
        if self._outbox.rows >= self._buffer:
            self._outbox.dropped.add()
            self._outbox.dropped.report()
            return False
        try:
            ticket = self._ticket(state, action, next_state, source, first, False)
        except InputError as error:
            self._outbox.refuse(error)
            return True
        if type(ticket.frame) is Learn and not (ticket.error or ticket.frame.health):
            self._outbox.gather(ticket.frame, self._burst_rows(source is not None))
        else:
            self._outbox.add(ticket)
        return True

    def _burst_rows(self, has_source: bool) -> int:
        """So many fit a short frame, and leave room in the buffer until their reply."""
        hello, size = self._session.hello, 8 * self._channels.sample_size + 2
        self._longest_source = max(self._longest_source, _LONGEST_SOURCE * has_source)
        room = min(hello.max_frame_bytes, SHORT_BYTES) - _ENVELOPE - _LONGEST_SOURCE
        return min(room // (size + self._longest_source), hello.max_batch, self._buffer // 4)

    def learn(
        self, state: Vectors, action: Vectors, next_state: Vectors, source: object, first: object
    ) -> Operation[Floats]:
        ticket = self._ticket(state, action, next_state, source, first, True)
        yield from self._deliver([ticket])
        return self._predicted(ticket)

    def learn_many(
        self,
        states: Vectors,
        actions: Vectors,
        next_states: Vectors,
        sources: object,
        first: object,
    ) -> Operation[Floats]:
        try:
            rows = self._channels.check_samples(states, actions, next_states)
        except InputError as error:
            values = {"states": states, "actions": actions, "next_states": next_states}
            tickets = [self._refused(LearnMany, values, error, True)]
        else:
            names = None if sources is None else check_sources(sources, len(rows))
            flags = None if first is None else check_firsts(first, len(rows))
            tickets = self._tickets(rows, names, flags)
        yield from self._deliver(tickets)
        predicted = np.concatenate([np.empty(0), *map(self._predicted, tickets)])
        return predicted.reshape(-1, len(self._channels.state))

    def drain(self, seconds: float | None = None) -> Operation[None]:
        """Wait until the samples given so far have their replies."""
        if ticket := self._outbox.newest():
            yield from self._session.await_reply(ticket, seconds)
        self._outbox.check_open()

    def catch_up(self) -> Operation[None]:
        """`drain` before a query, which goes ahead without the samples if the disk is full."""
        if ticket := self._outbox.newest():
            yield from self._session.await_unless_disk_full(ticket)
        self._outbox.check_open()

    def secure(self, seconds: float | None = None) -> Operation[None]:
        """`drain`, and wait until they also survive a power cut."""
        seconds = self._session.endpoint.timeout if seconds is None else seconds
        began = time.monotonic()
        yield from self.drain(seconds)
        if ticket := self._outbox.ask_for_sync():
            yield ticket, began + seconds - time.monotonic()
            if not ticket.done:
                raise self._session.too_late(seconds)
        self._outbox.check_open()

    def flush(self, seconds: float | None) -> Operation[None]:
        yield from self.secure(seconds)
        if refusal := self._outbox.pop_refusal():
            raise refusal

    def finish(self) -> Operation[None]:
        """The last flush. What went wrong is logged, since the caller is on its way out."""
        if ticket := self._outbox.newest():
            yield ticket, self._session.endpoint.timeout
        if not self._outbox.rows and (ticket := self._outbox.ask_for_sync()):
            yield from self._session.await_while_connected(ticket)
        self._outbox.refused.report(last=True)
        self._outbox.dropped.report(last=True)

    def _deliver(self, tickets: list[Ticket]) -> Operation[None]:
        if self._outbox.rows >= self._buffer:
            try:
                yield from self.drain()
            except DeadlineError as error:
                raise BusyError(f"the buffer is full, so nothing was taken: {error}") from None
        for ticket in tickets:
            self._outbox.add(ticket)
        try:
            for ticket in tickets:
                yield from self._session.await_reply(ticket)
                if ticket.error:
                    raise ticket.error
        finally:
            for ticket in tickets:
                self._outbox.abandon(ticket)

    def _predicted(self, ticket: Ticket) -> Floats:
        if isinstance(ticket.reply, Ack) and isinstance(ticket.reply.predicted, bytes):
            return unpack(ticket.reply.predicted).copy()
        return np.full(ticket.rows * len(self._channels.state), np.nan)  # the reply was lost

    def _ticket(
        self,
        state: Vectors,
        action: Vectors,
        next_state: Vectors,
        source: object,
        first: object,
        awaited: bool,
    ) -> Ticket:
        try:
            row = self._channels.check_sample(state, action, next_state)
        except InputError as error:
            values = {"state": state, "action": action, "next_state": next_state}
            return self._refused(Learn, values, error, awaited)
        size = self._state_bytes
        frame = Learn(seq=0, state=row[:size], action=row[size:-size], next_state=row[-size:])
        frame.health = self._session.readings is not None
        if source is not None:
            frame.source = wire_source(source)
        if first is not None:
            frame.first = check_first(first)
        return Ticket(frame, 1, awaited)

    def _tickets(
        self, rows: Floats, names: list[str] | None, flags: list[bool | None] | None
    ) -> list[Ticket]:
        """A batch as frames within the server's limits."""
        on_wire = {name: wire_source(name) for name in set(names or ())}
        longest = max((len(name.encode()) for name in on_wire), default=0)
        hello = self._session.hello
        fitting = (hello.max_frame_bytes - _ENVELOPE) // (8 * rows.shape[1] + longest + 4)
        size = max(min(fitting, hello.max_batch, _FRAME_ROWS), 1)
        tickets = []
        for start in range(0, len(rows), size):
            part = slice(start, start + size)
            states, actions, next_states = map(pack, self._channels.split(rows[part]))
            frame = LearnMany(seq=0, states=states, actions=actions, next_states=next_states)
            frame.sources = [on_wire[name] for name in names[part]] if names else None
            frame.first = flags[part] if flags else None
            tickets.append(Ticket(frame, len(rows[part])))
        return tickets

    def _refused(
        self,
        kind: type[Learn | LearnMany],
        values: dict[str, Any],
        error: InputError,
        awaited: bool,
    ) -> Ticket:
        """A ticket for bad samples. Raises `error` unless they can be sent and stay as bad."""
        check = self._channels.check_sample if kind is Learn else self._channels.check_samples
        with suppress(TypeError, ValueError, OverflowError, RecursionError):
            plain = msgspec.to_builtins(values, enc_hook=to_plain)
            frame = kind(seq=0, **plain)
            try:
                check(**plain)  # passes for a set, say, which has become a list
            except InputError:
                if len(encode_binary(frame)) + _ENVELOPE <= self._session.hello.max_frame_bytes:
                    return Ticket(frame, 1, awaited, error.with_traceback(None))
        raise error


def wire_source(source: object) -> Source | None:
    name = check_source(source)
    if len(name) > 128 or name.startswith("#") or not name.isprintable():
        raise InputError(
            f"source is {name!r:.60}; expected up to 128 printable characters, and no '#' first"
        )
    return name or None
