"""The blocking client."""

import atexit
import multiprocessing.util
import os
import ssl
import threading
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, overload

import httpx
from typing_extensions import Self

from oeelm_client.channels import Past
from oeelm_client.events import Body, Event
from oeelm_client.goal import check_inverse
from oeelm_client.inverse import Inverse
from oeelm_client.local import LocalPredictor
from oeelm_client.network import Floats
from oeelm_client.remote import catalogue, forks, threaded
from oeelm_client.remote.attached import Attached, check_refresh
from oeelm_client.remote.catalogue import Description
from oeelm_client.remote.endpoint import BUFFER, TIMEOUT, Endpoint, Operation, T
from oeelm_client.results import Feature, Linearization, Status
from oeelm_client.sources import Firsts, Source, Sources
from oeelm_client.vectors import Vectors


class RemoteModel(Attached):
    """A model on a server, with the verbs, arguments and errors of `oeelm.ForwardModel`.

    Threads may share it. A wait raises `DeadlineError` after the client's `timeout`.
    """

    def __init__(self, endpoint: Endpoint, description: Description, http: httpx.Client) -> None:
        super().__init__(endpoint, description)
        self._use(http)

    def _use(self, http: httpx.Client) -> None:
        self._http = http
        self._link = threaded.Link(self._session)
        self._notify = self._link.notify

    def learn(
        self,
        state: Vectors,
        action: Vectors,
        next_state: Vectors,
        *,
        source: Source = None,
        first: bool | None = None,
    ) -> Floats:
        """Wait until the sample is journalled and learned. Returns what was predicted before.

        That is NaN if the sample arrived but its reply was lost with a connection. After a
        `DeadlineError` the sample stays in the buffer and is still learned: do not give it again.
        """
        return self._run(self._learning.learn(state, action, next_state, source, first))

    def learn_many(
        self,
        states: Vectors,
        actions: Vectors,
        next_states: Vectors,
        sources: Sources = None,
        *,
        first: Firsts = None,
    ) -> Floats:
        """`learn` for each row. A large batch goes in several frames, each with a deadline."""
        return self._run(self._learning.learn_many(states, actions, next_states, sources, first))

    def flush(self, timeout: float | None = None) -> None:
        """Wait for the replies to all samples so far, and raise the first refusal among them."""
        self._run(self._learning.flush(timeout))

    @overload
    def predict(
        self,
        state: Vectors,
        action: Vectors,
        *,
        return_std: Literal[False] = False,
        past: Past | None = None,
        source: Source = None,
    ) -> Floats: ...

    @overload
    def predict(
        self,
        state: Vectors,
        action: Vectors,
        *,
        return_std: Literal[True],
        past: Past | None = None,
        source: Source = None,
    ) -> tuple[Floats, Floats]: ...

    def predict(
        self,
        state: Vectors,
        action: Vectors,
        *,
        return_std: bool = False,
        past: Past | None = None,
        source: Source = None,
    ) -> Floats | tuple[Floats, Floats]:
        return self._run(self._queries.predict(state, action, return_std, past, source))

    @overload
    def rollout(
        self,
        state: Vectors,
        actions: Vectors,
        *,
        return_std: Literal[False] = False,
        past: Past | None = None,
        source: Source = None,
    ) -> Floats: ...

    @overload
    def rollout(
        self,
        state: Vectors,
        actions: Vectors,
        *,
        return_std: Literal[True],
        past: Past | None = None,
        source: Source = None,
    ) -> tuple[Floats, Floats]: ...

    def rollout(
        self,
        state: Vectors,
        actions: Vectors,
        *,
        return_std: bool = False,
        past: Past | None = None,
        source: Source = None,
    ) -> Floats | tuple[Floats, Floats]:
        return self._run(self._queries.rollout(state, actions, return_std, past, source))

    def linearize(
        self, state: Vectors, action: Vectors, *, past: Past | None = None, source: Source = None
    ) -> Linearization:
        return self._run(self._queries.linearize(state, action, past, source))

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
    ) -> Inverse:
        goal = check_inverse(self.channels, state, target, low, high, steps, context, past)
        return self._run(self._queries.inverse(goal, source))

    def status(self) -> Status:
        return self._run(self._queries.status())

    def features(self) -> list[Feature]:
        return self._run(self._queries.features())

    def events(self, after: int = 0) -> list[Event]:
        """The events whose id is above `after`, oldest first, each with the server's `time`."""
        return self._run(self._queries.events(after))

    def bodies(self) -> list[Body]:
        return self._run(self._queries.bodies())

    def set_body(self, name: str) -> None:
        """Wait for the samples so far, which stay the earlier body's, and change to this one."""
        self._run(self._queries.set_body(name))

    def rename_body(self, number: int, name: str) -> None:
        self._run(self._queries.rename_body(number, name))

    @property
    def learning(self) -> bool:
        """Set it to `False` to pause the model, for all its clients."""
        return self.status().learning

    @learning.setter
    def learning(self, on: bool) -> None:
        self._run(self._queries.set_learning(on))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Download the model file."""
        self._run(self._queries.save(path))

    def predictor(self, refresh: float | None = None) -> LocalPredictor:
        """Download a NumPy copy. With `refresh`, a thread renews it every so many seconds."""
        check_refresh(refresh)
        local = self._run(self._queries.predictor())
        if refresh:
            renewing = self._queries.keep_fresh(local, refresh)
            threading.Thread(target=self._run, args=(renewing,), daemon=True).start()
        return local

    def close(self) -> None:
        """Wait for the buffer, up to the timeout, and disconnect. Logs what was not learned."""
        try:
            self._run(self._learning.finish())
        finally:
            self._end()
            self._link.close()

    def _after_fork(self, http: httpx.Client) -> None:
        self._link.leave_parent()
        self._leave_parent()
        self._use(http)

    def _run(self, operation: Operation[T]) -> T:
        return threaded.run(operation, self._http, self._link)


class Client:
    """A server's models. Leaving a `with` block, or the program, closes it.

    `timeout` is the deadline of each wait, in seconds. `buffer` is how many samples each model
    keeps while they await their replies. `tls` replaces the system's trusted certificates.

    In a forked child, each model is a new stream with an empty buffer.
    """

    def __init__(
        self,
        url: str = "http://localhost:8000",
        token: str | None = None,
        *,
        timeout: float = TIMEOUT,
        buffer: int = BUFFER,
        tls: ssl.SSLContext | None = None,
    ) -> None:
        self._endpoint = Endpoint(url, token, timeout, buffer, tls)
        self._http = httpx.Client(**self._endpoint.http_options())
        self._models: list[RemoteModel] = []
        atexit.register(self.close)
        forks.clients.add(self)
        self._flush_when_worker_ends()
        multiprocessing.util.register_after_fork(self, Client._flush_when_worker_ends)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def model(
        self,
        name: str,
        *,
        state: int | Sequence[str] | None = None,
        action: int | Sequence[str] | None = None,
        angles: Sequence[str] | None = None,
        quaternions: Sequence[Sequence[str]] | None = None,
        pose: Mapping[str, Sequence[str]] | None = None,
        context: Sequence[str] | None = None,
        missing: Literal["refuse", "predict"] | None = None,
        dt: float | None = None,
        history: int | Literal["auto"] | None = None,
        learner: Literal["default", "classic"] | None = None,
        features: int | None = None,
        regime: Literal["fixed", "selection", "evolution"] | None = None,
        archive: bool | None = None,
        rehearsals: int | None = None,
        seed: int | None = None,
        **others: Any,
    ) -> RemoteModel:
        """Create the model with `ForwardModel`'s arguments, or attach to it if it exists.

        A setting that is `None` takes the server's default, or is left as the model has it. One
        that is given and differs from the model's raises `ConflictError`. `others` are passed on,
        for a newer server.
        """
        settings = catalogue.given_settings(locals())
        return self._attach(catalogue.describe(self._endpoint, name, settings))

    def load(self, name: str, path: str | os.PathLike[str], *, fresh: bool = False) -> RemoteModel:
        """Upload a model file under this name, replacing any model that has it, and attach.

        With `fresh`, the model is the file's `copy(fresh=True)`, for a sister robot.
        """
        return self._attach(catalogue.load(self._endpoint, name, Path(path).read_bytes(), fresh))

    def models(self) -> list[Description]:
        """Each model's name, spec and status, as the server describes it."""
        return threaded.run(catalogue.listing(self._endpoint), self._http)["models"]

    def delete(self, name: str) -> None:
        threaded.run(catalogue.delete(self._endpoint, name), self._http)

    def close(self) -> None:
        """Close each model. See `RemoteModel.close`."""
        atexit.unregister(self.close)
        self._at_worker_end.cancel()
        while self._models:
            self._models.pop().close()
        self._endpoint.closed = "the client is closed"
        self._http.close()

    def _after_fork(self) -> None:
        """The child gets connections and streams of its own, when it first needs them."""
        if not self._endpoint.closed:
            self._http = httpx.Client(**self._endpoint.http_options())
            for model in self._models:
                model._after_fork(self._http)

    def _flush_when_worker_ends(self) -> None:
        """A process that `multiprocessing` has forked ends without running `atexit`."""

        def finish() -> None:
            for model in self._models:
                model._run(model._learning.finish())

        self._at_worker_end = multiprocessing.util.Finalize(None, finish, exitpriority=0)

    def _attach(self, describing: Operation[Description]) -> RemoteModel:
        model = RemoteModel(self._endpoint, threaded.run(describing, self._http), self._http)
        model._run(model._await_hello())
        self._models = [*(m for m in self._models if not m._session.outbox.ended), model]
        return model
