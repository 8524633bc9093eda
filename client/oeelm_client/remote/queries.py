"""The verbs that ask or change a remote model. Each answer takes in the samples given before it."""

import os
import weakref
from collections.abc import Sequence
from typing import Any

import httpx
import msgspec
import numpy as np

from oeelm_client import files, frames
from oeelm_client.channels import Channels, Past, Query
from oeelm_client.errors import LimitError, OeelmError
from oeelm_client.events import Body, Event, check_after, check_body_name, check_body_number
from oeelm_client.goal import Goal
from oeelm_client.inverse import Inverse
from oeelm_client.local import LocalPredictor
from oeelm_client.network import Floats
from oeelm_client.predictor import FORMAT, Predictor
from oeelm_client.remote.endpoint import Operation, closed, model_path
from oeelm_client.remote.learning import Learning, wire_source
from oeelm_client.remote.outbox import Ticket
from oeelm_client.remote.session import Session
from oeelm_client.results import Feature, Linearization, Status
from oeelm_client.vectors import Vectors

_PREDICTOR = f"/predictor?format={FORMAT}"  # the newest that this client reads


class Queries:
    def __init__(self, session: Session, channels: Channels, learning: Learning) -> None:
        self._session, self._channels, self._learning = session, channels, learning
        self._path = model_path(session.name)
        self._refreshed: weakref.WeakSet[LocalPredictor] = weakref.WeakSet()

    def predict(
        self, state: Vectors, action: Vectors, return_std: bool, past: Past | None, source: object
    ) -> Operation[Floats | tuple[Floats, Floats]]:
        query = self._channels.check_query(state, action, past)
        if query.batch == 0:
            nothing = np.empty((0, len(self._channels.state)))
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

    def rollout(
        self, state: Vectors, actions: Vectors, return_std: bool, past: Past | None, source: object
    ) -> Operation[Floats | tuple[Floats, Floats]]:
        query = self._channels.check_rollout(state, actions, past)
        shape = (*_batch(query), query.action.shape[-2], len(self._channels.state))
        if 0 in shape:
            return (np.empty(shape), np.empty(shape)) if return_std else np.empty(shape)
        payload = self._payload(query, source, actions=query.action)
        if return_std:  # which the first release's server would refuse even if false
            payload["return_std"] = True
        reply = yield from self._ask("POST", "/rollout", payload)
        paths = np.array(reply["next_states"], float)
        return (paths, np.array(reply["std"], float)) if return_std else paths

    def linearize(
        self, state: Vectors, action: Vectors, past: Past | None, source: object
    ) -> Operation[Linearization]:
        query = self._channels.check_query(state, action, past)
        reply: dict[str, Any] = {"d_past": {}}
        if query.batch != 0:
            reply = yield from self._ask(
                "POST", "/linearize", self._payload(query, source, action=query.action)
            )
        s, a, k = len(self._channels.state), len(self._channels.action), self._channels.history

        def array(fields: dict[str, Any], name: str, *shape: int) -> Floats:
            return np.array(fields.get(name, []), float).reshape(*_batch(query), *shape)

        return Linearization(
            array(reply, "next_state", s),
            array(reply, "d_state", s, s),
            array(reply, "d_action", s, a),
            (array(reply["d_past"], "states", k, s, s), array(reply["d_past"], "actions", k, s, a)),
        )

    def inverse(self, goal: Goal, source: object) -> Operation[Inverse]:
        query, channels = goal.query, self._channels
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

    def status(self) -> Operation[Status]:
        description = yield from self._ask("GET", "")
        return msgspec.convert(description, Status)

    def set_learning(self, on: bool) -> Operation[None]:
        yield from self._change("PATCH", "", {"learning": bool(on)})

    def events(self, after: object) -> Operation[list[Event]]:
        reply = yield from self._ask("GET", f"/events?after={check_after(after)}")
        return msgspec.convert(reply["events"], list[Event])

    def bodies(self) -> Operation[list[Body]]:
        reply = yield from self._ask("GET", "/bodies")
        return msgspec.convert(reply["bodies"], list[Body])

    def set_body(self, name: object) -> Operation[None]:
        """Each call makes an event, so it is not repeated after a lost reply."""
        yield from self._change("PUT", "/body", {"name": check_body_name(name)}, repeatable=False)

    def rename_body(self, number: object, name: object) -> Operation[None]:
        payload = {"number": check_body_number(number), "name": check_body_name(name)}
        yield from self._change("PUT", "/body", payload)

    def features(self) -> Operation[list[Feature]]:
        reply = yield from self._ask("GET", "/features")
        return msgspec.convert(reply["features"], list[Feature])

    def save(self, path: str | os.PathLike[str]) -> Operation[None]:
        yield from self._learning.catch_up()
        files.write_atomically(path, (yield from self._download("/snapshot")))

    def predictor(self) -> Operation[LocalPredictor]:
        yield from self._learning.catch_up()
        frozen = Predictor.from_bytes((yield from self._download(_PREDICTOR)))
        return LocalPredictor(frozen, lambda: self._session.samples)

    def keep_fresh(self, local: LocalPredictor, seconds: float) -> Operation[None]:
        """Download again and again, until the stream ends or nobody holds the predictor."""
        self._refreshed.add(local)
        return self._refresh(weakref.ref(local), seconds)

    def stop_refreshing(self) -> None:
        """In a forked child, which has neither the threads nor the tasks that did it."""
        for local in self._refreshed:
            local.error = closed("refreshing stops in a forked process; call predictor() again")

    def _refresh(self, target: "weakref.ref[LocalPredictor]", seconds: float) -> Operation[None]:
        ended = None
        while not ended and target():
            yield seconds
            ended = self._session.outbox.ended
            outcome: Predictor | OeelmError
            try:
                self._session.outbox.check_open()
                outcome = Predictor.from_bytes((yield from self._download(_PREDICTOR)))
            except OeelmError as error:
                outcome = error.with_traceback(None)
            _hand_over(outcome, target())

    def _payload(self, query: Query, source: object, **more: object) -> dict[str, Any]:
        """Over HTTP, the stream's own source has to be named."""
        fields = _start(query, source) | more
        return fields | {"source": fields["source"] or f"#{self._session.stream}"}

    def _ask(self, method: str, route: str, payload: object = None) -> Operation[dict[str, Any]]:
        yield from self._learning.catch_up()
        response = yield from self._session.endpoint.call(method, self._path + route, payload)
        return self._read(response)

    def _change(
        self, method: str, route: str, payload: object, *, repeatable: bool = True
    ) -> Operation[None]:
        """Unlike a query, a change never overtakes the samples that were given before it."""
        yield from self._learning.drain()
        call, path = self._session.endpoint.call, self._path + route
        self._read((yield from call(method, path, payload, repeatable=repeatable)))

    def _read(self, response: httpx.Response) -> dict[str, Any]:
        reply: dict[str, Any] = msgspec.json.decode(response.content)
        if generation := response.headers.get("Oeelm-Generation") or reply.get("generation"):
            self._session.check_generation(generation)
        self._note(reply["samples"])
        return reply

    def _download(self, route: str) -> Operation[bytes]:
        response: httpx.Response = yield from self._session.endpoint.call("GET", self._path + route)
        self._session.check_generation(response.headers["Oeelm-Generation"])
        self._note(int(response.headers["Oeelm-Samples"]))
        return response.content

    def _note(self, samples: int) -> None:
        self._session.samples = max(self._session.samples, samples)


def _hand_over(outcome: Predictor | OeelmError, local: LocalPredictor | None) -> None:
    if local and isinstance(outcome, Predictor):
        local.frozen, local.error = outcome, None
    elif local and isinstance(outcome, OeelmError):
        local.error = outcome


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
