"""A remote model's stream, and its requests over HTTP, which wait for the samples before them."""

import os
import weakref
from collections import deque
from collections.abc import Callable
from typing import Any, get_origin
from urllib.parse import urlencode

import httpx
import msgspec

from oeelm_client.core import files
from oeelm_client.core.channels import Channels
from oeelm_client.core.errors import InputError, OeelmError
from oeelm_client.core.operations import operation
from oeelm_client.core.sources import Firsts, Source, Sources
from oeelm_client.core.vectors import Vectors
from oeelm_client.predictor.frozen import FORMAT, Predictor
from oeelm_client.predictor.network import Floats
from oeelm_client.remote.catalogue import Description, list_versions, restore_version
from oeelm_client.remote.endpoint import Endpoint, Operation, closed, model_path
from oeelm_client.remote.learning import Learning
from oeelm_client.remote.local import LocalPredictor
from oeelm_client.remote.session import Session
from oeelm_client.wire.health import Health
from oeelm_client.wire.results import Status
from oeelm_client.wire.verbs import Verb, Verbs
from oeelm_client.wire.versions import Version

_PREDICTOR = f"/predictor?format={FORMAT}"  # the newest that this client reads


class Attached(Verbs):
    _notify: Callable[[], None]
    _run: Callable[[Operation[Any]], Any]
    _in_background: Callable[[Operation[None]], None]

    def __init__(self, endpoint: Endpoint, description: Description) -> None:
        self.name: str = description["name"]
        self.buffer = endpoint.buffer  # the most samples that `send` lets be `pending`
        self._session = Session(endpoint, self.name, description["generation"])
        self._refreshed: weakref.WeakSet[LocalPredictor] = weakref.WeakSet()
        self._adopt(description)

    def _adopt(self, description: Description) -> None:
        self.spec: dict[str, Any] = description["spec"]
        self.channels = Channels.from_spec(self.spec)
        self._session.generation = description["generation"]
        self._learning = Learning(self._session, self.channels)

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.name!r} at {self._session.endpoint.url}>"

    # Samples

    def send(
        self,
        state: Vectors,
        action: Vectors,
        next_state: Vectors,
        *,
        source: Source = None,
        first: bool | None = None,
    ) -> bool:
        """Copy a sample into the buffer, from where it is learned exactly once. Never waits.

        It leaves with others within 80 ms, or as soon as any verb waits.

        Returns `False`, and counts the sample in `dropped`, if the buffer is full. The error for a
        bad sample comes from `flush`. Raises only if the stream has ended for good.
        """
        taken = self._learning.send(state, action, next_state, source, first)
        self._notify()
        return taken

    @operation
    def learn(
        self,
        state: Vectors,
        action: Vectors,
        next_state: Vectors,
        *,
        source: Source = None,
        first: bool | None = None,
    ) -> Operation[Floats]:
        """Wait until the sample is journalled and learned. Returns what was predicted before.

        That is NaN if the sample arrived but its reply was lost with a connection. After a
        `DeadlineError` the sample stays in the buffer and is still learned: do not give it again.
        """
        return self._learning.learn(state, action, next_state, source, first)

    @operation
    def learn_many(
        self,
        states: Vectors,
        actions: Vectors,
        next_states: Vectors,
        sources: Sources = None,
        *,
        first: Firsts = None,
    ) -> Operation[Floats]:
        """`learn` for each row. A large batch goes in several frames, each with a deadline."""
        return self._learning.learn_many(states, actions, next_states, sources, first)

    @operation
    def flush(self, timeout: float | None = None) -> Operation[None]:
        """Wait until all samples so far are synced, and raise the first refusal among them."""
        return self._learning.flush(timeout)

    def watch_health(self, keep: int = 1000) -> deque[Health]:
        """From now on, the reply to each `learn` or `send` adds the health just after its sample.

        The deque holds the latest `keep`. With 0 the watching ends.
        """
        if type(keep) is not int or not 0 <= keep <= 10**7:
            raise InputError(f"keep is {keep!r:.60}; expected a whole number up to 10,000,000")
        readings: deque[Health] = deque(maxlen=keep)
        self._session.readings = readings if keep else None
        return readings

    @property
    def samples(self) -> int:
        """How many samples the model has learned, by the server's latest reply."""
        return self._session.samples

    @property
    def pending(self) -> int:
        """How many samples in the buffer await their reply."""
        return self._session.outbox.rows

    @property
    def dropped(self) -> int:
        """How many samples `send` has turned away because the buffer was full."""
        return self._session.outbox.dropped.count

    @property
    def lost(self) -> int:
        """About how many samples the server has lost after acknowledging them. It is logged too."""
        return self._session.lost

    # The model

    @operation
    def status(self) -> Operation[Status]:
        return msgspec.convert((yield from self._ask("GET", "")), Status)

    def _set_learning(self, on: bool) -> Operation[None]:
        return self._change("PATCH", "", {"learning": bool(on)})

    @operation
    def versions(self) -> Operation[list[Version]]:
        """The earlier copies that the server keeps, oldest first."""
        yield from self._learning.catch_up()
        return (yield from list_versions(self._session.endpoint, self.name))

    @operation
    def restore(self, id: int) -> Operation[None]:
        """Go back to a version. What it replaces becomes a version too.

        This object goes on with the restored model. Other streams end, as after an import.
        """
        yield from self._learning.secure()
        session = self._session
        try:
            session.restoring = True
            description = yield from restore_version(session.endpoint, self.name, id)
            self._adopt(description)
            session.samples = description["samples"]
        finally:
            session.restoring = False

    @operation
    def save(self, path: str | os.PathLike[str]) -> Operation[None]:
        """Download the model file."""
        yield from self._learning.catch_up()
        files.write_atomically(path, (yield from self._download("/snapshot")))

    @operation
    def predictor(self, refresh: float | None = None) -> Operation[LocalPredictor]:
        """Download a NumPy copy. With `refresh`, it is renewed every so many seconds."""
        if refresh is not None and not 0 < refresh < 1e6:
            raise InputError(
                f"refresh is {refresh}; expected a positive number of seconds, or None"
            )
        yield from self._learning.catch_up()
        frozen = Predictor.from_bytes((yield from self._download(_PREDICTOR)))
        local = LocalPredictor(frozen, lambda: self._session.samples)
        if refresh:
            self._refreshed.add(local)
            self._in_background(self._refresh(weakref.ref(local), refresh))
        return local

    def _refresh(self, target: "weakref.ref[LocalPredictor]", seconds: float) -> Operation[None]:
        """Download again and again, until the stream ends or nobody holds the predictor."""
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

    # Requests

    def _perform(self, verb: Verb, arguments: dict[str, Any]) -> Operation[Any]:
        if verb.method != "GET":
            return (yield from self._change(verb.method, verb.route, arguments, verb.repeatable))
        reply = yield from self._ask("GET", f"{verb.route}?{urlencode(arguments)}".rstrip("?"))
        answer = reply[verb.name] if get_origin(verb.answer) is list else reply
        return msgspec.convert(answer, verb.answer)

    def _ask(self, method: str, route: str, payload: object = None) -> Operation[dict[str, Any]]:
        yield from self._learning.catch_up()
        response = yield from self._session.endpoint.call(
            method, model_path(self.name) + route, payload
        )
        return self._read(response)

    def _change(
        self, method: str, route: str, payload: object, repeatable: bool = True
    ) -> Operation[None]:
        """Unlike a query, a change never overtakes the samples that were given before it."""
        yield from self._learning.secure()
        call, path = self._session.endpoint.call, model_path(self.name) + route
        self._read((yield from call(method, path, payload, repeatable=repeatable)))

    def _read(self, response: httpx.Response) -> dict[str, Any]:
        reply: dict[str, Any] = msgspec.json.decode(response.content)
        if generation := response.headers.get("Oeelm-Generation") or reply.get("generation"):
            self._session.check_generation(generation)
        self._note(reply["samples"])
        return reply

    def _download(self, route: str) -> Operation[bytes]:
        response: httpx.Response = yield from self._session.endpoint.call(
            "GET", model_path(self.name) + route
        )
        self._session.check_generation(response.headers["Oeelm-Generation"])
        self._note(int(response.headers["Oeelm-Samples"]))
        return response.content

    def _note(self, samples: int) -> None:
        self._session.samples = max(self._session.samples, samples)

    # The stream's start and end

    def _leave_parent(self) -> None:
        """In a forked child: leave the stream and its buffered samples to the parent."""
        ended = self._session.outbox.ended
        self._session.start_stream()
        self._session.outbox.ended = ended
        self._learning = Learning(self._session, self.channels)
        for local in self._refreshed:  # the child has neither the threads nor the tasks for that
            local.error = closed("refreshing stops in a forked process; call predictor() again")

    def _await_hello(self) -> Operation[None]:
        try:
            yield from self._session.await_reply(self._session.opened)
        finally:
            if not self._session.opened.done:
                self._end()
        self._session.outbox.check_open()

    def _end(self) -> None:
        self._session.end(closed(f"the connection to {self.name!r} is closed"))


def _hand_over(outcome: Predictor | OeelmError, local: LocalPredictor | None) -> None:
    if local and isinstance(outcome, Predictor):
        local.frozen, local.error = outcome, None
    elif local and isinstance(outcome, OeelmError):
        local.error = outcome
