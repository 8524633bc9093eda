"""The asyncio client."""

import asyncio
import ssl
from collections.abc import Coroutine
from typing import Any, NoReturn, TypeAlias

import httpx
from typing_extensions import Self

from oeelm_client.core.operations import Awaiting
from oeelm_client.predictor.network import Floats
from oeelm_client.remote import asynchronous, forks
from oeelm_client.remote.catalogue import Catalogue, Description
from oeelm_client.remote.endpoint import BUFFER, TIMEOUT, Endpoint, Operation, T, closed
from oeelm_client.remote.queries import Queries

Later: TypeAlias = Coroutine[Any, Any, T]

_FORKED = "this AsyncClient belongs to the parent process; make a new one after a fork"


class AsyncRemoteModel(Queries[Later[Floats], Later[tuple[Floats, Floats]]], Awaiting):
    """`RemoteModel` with coroutines, for the tasks of one event loop. `send` is no coroutine.

    Cancelling `learn` is like its deadline: a sample that reached the buffer is still learned.
    """

    def __init__(
        self, endpoint: Endpoint, description: Description, http: httpx.AsyncClient
    ) -> None:
        super().__init__(endpoint, description)
        self._http = http
        self._link = asynchronous.Link(self._session)
        self._notify = self._link.notify
        self._renewals: set[asyncio.Task[None]] = set()

    @property
    def learning(self) -> NoReturn:
        raise AttributeError("await status() to read `learning`, and set_learning(on) to set it")

    async def set_learning(self, on: bool) -> None:
        """Pause or resume the model. `status()` tells which it is."""
        await self._run(self._set_learning(on))

    async def close(self) -> None:
        if self._session.endpoint.closed == _FORKED:
            return
        try:
            await self._run(self._learning.finish())
        finally:
            self._end()
            await self._link.close()
            await asynchronous.stop(self._renewals)

    def _has_tasks(self) -> bool:
        return bool(self._renewals) or not self._link.task.done()

    async def _run(self, steps: Operation[T]) -> T:
        return await asynchronous.run(steps, self._http, self._link)

    def _in_background(self, operation: Operation[None]) -> None:
        task = asyncio.create_task(self._run(operation))
        self._renewals.add(task)
        task.add_done_callback(self._renewals.discard)


class AsyncClient(Catalogue[Later[AsyncRemoteModel]], Awaiting):
    """`Client` with coroutines. Use it in `async with`, or call `close`."""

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
        self._http = httpx.AsyncClient(**self._endpoint.http_options())
        self._models: list[AsyncRemoteModel] = []
        forks.clients.add(self)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def close(self) -> None:
        if self._endpoint.closed == _FORKED:
            return
        while self._models:
            await self._models.pop().close()
        self._endpoint.closed = "the client is closed"
        await self._http.aclose()

    def _after_fork(self) -> None:
        """An event loop does not survive a fork, so every verb raises in the child."""
        self._endpoint.closed = _FORKED
        for model in self._models:
            model._link.leave_parent()
            model._leave_parent()
            model._session.end(closed(_FORKED))

    async def _attach(self, describing: Operation[Description]) -> AsyncRemoteModel:
        model = AsyncRemoteModel(self._endpoint, await self._run(describing), self._http)
        await model._run(model._await_hello())
        self._models = [*(m for m in self._models if m._has_tasks()), model]
        return model

    async def _run(self, steps: Operation[T]) -> T:
        return await asynchronous.run(steps, self._http)
