"""The queries of a remote model that carry arrays. Each takes in the samples given before it."""

from collections.abc import Sequence
from typing import Any, Generic, Literal, TypeVar, overload

import numpy as np

from oeelm_client.core.channels import Past, Query
from oeelm_client.core.errors import LimitError
from oeelm_client.core.goal import check_inverse
from oeelm_client.core.operations import operation
from oeelm_client.core.sources import Source
from oeelm_client.core.vectors import Vectors
from oeelm_client.predictor.inverse import Inverse
from oeelm_client.predictor.network import Floats
from oeelm_client.remote.attached import Attached
from oeelm_client.remote.endpoint import Operation
from oeelm_client.remote.learning import wire_source
from oeelm_client.remote.outbox import Ticket
from oeelm_client.wire import frames
from oeelm_client.wire.results import Linearization

Plain = TypeVar("Plain")  # an answer, as the client gives it: itself, or as a coroutine
WithStd = TypeVar("WithStd")


class Queries(Attached, Generic[Plain, WithStd]):
    @overload
    def predict(
        self,
        state: Vectors,
        action: Vectors,
        *,
        return_std: Literal[False] = False,
        past: Past | None = None,
        source: Source = None,
    ) -> Plain: ...

    @overload
    def predict(
        self,
        state: Vectors,
        action: Vectors,
        *,
        return_std: Literal[True],
        past: Past | None = None,
        source: Source = None,
    ) -> WithStd: ...

    def predict(
        self,
        state: Vectors,
        action: Vectors,
        *,
        return_std: bool = False,
        past: Past | None = None,
        source: Source = None,
    ) -> Any:
        return self._run(self._predict(state, action, return_std, past, source))

    def _predict(
        self, state: Vectors, action: Vectors, return_std: bool, past: Past | None, source: object
    ) -> Operation[Floats | tuple[Floats, Floats]]:
        query = self.channels.check_query(state, action, past)
        if query.batch == 0:
            nothing = np.empty((0, len(self.channels.state)))
            return (nothing, nothing.copy()) if return_std else nothing
        frame = frames.Predict(
            **_start(query, source), action=query.action.tolist(), return_std=bool(return_std)
        )
        most = self._session.hello.max_frame_bytes
        if query.batch and (size := len(frames.encode_binary(frame))) > most:
            raise LimitError(
                f"the limit is {most} bytes in a frame (OEELM_MAX_FRAME_BYTES), and this needs"
                f" {size}; a predictor() has no limit"
            )
        answer = yield from self._predict_on_stream(frame)
        if answer is None:
            reply = yield from self._ask(
                "POST", "/predict", self._payload(query, source, action=query.action)
            )
            answer = reply["next_state"], reply["std"]
        next_state = np.array(answer[0], float)
        return (next_state, np.array(answer[1], float)) if return_std else next_state

    def _predict_on_stream(self, frame: frames.Predict) -> Operation[tuple[Any, Any] | None]:
        """The next state and its std, or `None` if a full disk holds the stream up."""
        if self._session.disk_full:
            return None
        ticket = Ticket(frame, rows=0)
        self._session.outbox.add(ticket)
        try:
            yield from self._session.await_unless_disk_full(ticket)
        finally:
            self._session.outbox.abandon(ticket)
        if ticket.error:
            raise ticket.error
        if isinstance(ticket.reply, frames.Prediction):
            return ticket.reply.next_state, ticket.reply.std
        return None

    @overload
    def rollout(
        self,
        state: Vectors,
        actions: Vectors,
        *,
        return_std: Literal[False] = False,
        past: Past | None = None,
        source: Source = None,
    ) -> Plain: ...

    @overload
    def rollout(
        self,
        state: Vectors,
        actions: Vectors,
        *,
        return_std: Literal[True],
        past: Past | None = None,
        source: Source = None,
    ) -> WithStd: ...

    def rollout(
        self,
        state: Vectors,
        actions: Vectors,
        *,
        return_std: bool = False,
        past: Past | None = None,
        source: Source = None,
    ) -> Any:
        return self._run(self._rollout(state, actions, return_std, past, source))

    def _rollout(
        self, state: Vectors, actions: Vectors, return_std: bool, past: Past | None, source: object
    ) -> Operation[Floats | tuple[Floats, Floats]]:
        query = self.channels.check_rollout(state, actions, past)
        shape = (*_batch(query), query.action.shape[-2], len(self.channels.state))
        if 0 in shape:
            return (np.empty(shape), np.empty(shape)) if return_std else np.empty(shape)
        payload = self._payload(query, source, actions=query.action, return_std=bool(return_std))
        reply = yield from self._ask("POST", "/rollout", payload)
        paths = np.array(reply["next_states"], float)
        return (paths, np.array(reply["std"], float)) if return_std else paths

    @operation
    def linearize(
        self, state: Vectors, action: Vectors, *, past: Past | None = None, source: Source = None
    ) -> Operation[Linearization]:
        query = self.channels.check_query(state, action, past)
        reply: dict[str, Any] = {"d_past": {}}
        if query.batch != 0:
            reply = yield from self._ask(
                "POST", "/linearize", self._payload(query, source, action=query.action)
            )
        s, a, k = len(self.channels.state), len(self.channels.action), self.channels.history

        def array(fields: dict[str, Any], name: str, *shape: int) -> Floats:
            return np.array(fields.get(name, []), float).reshape(*_batch(query), *shape)

        return Linearization(
            array(reply, "next_state", s),
            array(reply, "d_state", s, s),
            array(reply, "d_action", s, a),
            (array(reply["d_past"], "states", k, s, s), array(reply["d_past"], "actions", k, s, a)),
        )

    @operation
    def inverse(
        self,
        state: Vectors,
        target: Vectors,
        low: Vectors = None,
        high: Vectors = None,
        steps: int = 1,
        context: Vectors = None,
        *,
        past: Past | None = None,
        source: Source = None,
    ) -> Operation[Inverse]:
        goal = check_inverse(self.channels, state, target, low, high, steps, context, past)
        query, channels = goal.query, self.channels
        reply: dict[str, Any] = {"action": [], "predicted": [], "reached": []}
        if query.batch != 0:
            motors = [channels.action[place] for place in channels.motor_index]
            payload = self._payload(
                query,
                source,
                target=goal.target,
                low=_columns(goal.low, motors),
                high=_columns(goal.high, motors),
                steps=goal.steps,
                context=_columns(goal.context, channels.context) or None,
            )
            reply = yield from self._ask("POST", "/inverse", payload)
        return Inverse(
            np.array(reply["action"], float).reshape(*_batch(query), len(channels.action)),
            np.array(reply["predicted"], float).reshape(*_batch(query), len(channels.state)),
            reply["reached"] if query.batch is None else np.array(reply["reached"], bool),
        )

    def _payload(self, query: Query, source: object, **more: object) -> dict[str, Any]:
        """Over HTTP, the stream's own source has to be named."""
        fields = _start(query, source) | more
        return fields | {"source": fields["source"] or f"#{self._session.stream}"}


def _batch(query: Query) -> tuple[int, ...]:
    return () if query.batch is None else (query.batch,)


def _columns(rows: Floats | None, names: Sequence[str]) -> dict[str, Floats] | None:
    """By channel, in which form the server takes the largest batches."""
    return None if rows is None else dict(zip(names, rows.T, strict=True))


def _start(query: Query, source: object) -> dict[str, Any]:
    """The fields that say where a query starts."""
    state, past = query.state, None
    if query.past is not None and query.past[0].size:
        past = frames.Past(query.past[0].tolist(), query.past[1].tolist())
    elif query.past is not None:  # lists without numbers would lose the shape
        state = np.broadcast_to(state, (*_batch(query), state.shape[-1]))
        past = frames.Past([], [])
    return {"state": state.tolist(), "past": past, "source": wire_source(source)}
