"""The blocking client."""

import atexit
import multiprocessing.util
import ssl
import threading

import httpx
from typing_extensions import Self

from oeelm_client.core.operations import Blocking
from oeelm_client.predictor.network import Floats
from oeelm_client.remote import forks, threaded
from oeelm_client.remote.catalogue import Catalogue, Description
from oeelm_client.remote.endpoint import BUFFER, TIMEOUT, Endpoint, Operation, T
from oeelm_client.remote.queries import Queries


class RemoteModel(Queries[Floats, tuple[Floats, Floats]], Blocking):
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

    @property
    def learning(self) -> bool:
        """Set it to `False` to pause the model, for all its clients."""
        return self.status().learning

    @learning.setter
    def learning(self, on: bool) -> None:
        self._run(self._set_learning(on))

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

    def _run(self, steps: Operation[T]) -> T:
        return threaded.run(steps, self._http, self._link)

    def _in_background(self, operation: Operation[None]) -> None:
        threading.Thread(target=self._run, args=(operation,), daemon=True).start()


class Client(Catalogue[RemoteModel], Blocking):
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
        model = RemoteModel(self._endpoint, self._run(describing), self._http)
        model._run(model._await_hello())
        self._models = [*(m for m in self._models if not m._session.outbox.ended), model]
        return model

    def _run(self, steps: Operation[T]) -> T:
        return threaded.run(steps, self._http)
