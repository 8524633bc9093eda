"""The asyncio client. `oeelm_client.client` describes each verb."""

import asyncio
import os
import ssl
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, NoReturn, overload

import httpx
from typing_extensions import Self

from oeelm_client.channels import Past
from oeelm_client.events import Body, Event
from oeelm_client.goal import check_inverse
from oeelm_client.inverse import Inverse
from oeelm_client.local import LocalPredictor
from oeelm_client.network import Floats
from oeelm_client.remote import asynchronous, catalogue, forks
from oeelm_client.remote.attached import Attached, check_refresh
from oeelm_client.remote.catalogue import Description
from oeelm_client.remote.endpoint import BUFFER, TIMEOUT, Endpoint, Operation, T, closed
from oeelm_client.results import Feature, Linearization, Status
from oeelm_client.sources import Firsts, Source, Sources
from oeelm_client.vectors import Vectors

_FORKED = "this AsyncClient belongs to the parent process; make a new one after a fork"


class AsyncRemoteModel(Attached):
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

    async def learn(
        self,
        state: Vectors,
        action: Vectors,
        next_state: Vectors,
        *,
        source: Source = None,
        first: bool | None = None,
    ) -> Floats:
        return await self._run(self._learning.learn(state, action, next_state, source, first))

    async def learn_many(
        self,
        states: Vectors,
        actions: Vectors,
        next_states: Vectors,
        sources: Sources = None,
        *,
        first: Firsts = None,
    ) -> Floats:
        return await self._run(
            self._learning.learn_many(states, actions, next_states, sources, first)
        )

    async def flush(self, timeout: float | None = None) -> None:
        await self._run(self._learning.flush(timeout))

    @overload
    async def predict(
        self,
        state: Vectors,
        action: Vectors,
        *,
        return_std: Literal[False] = False,
        past: Past | None = None,
        source: Source = None,
    ) -> Floats: ...

    @overload
    async def predict(
        self,
        state: Vectors,
        action: Vectors,
        *,
        return_std: Literal[True],
        past: Past | None = None,
        source: Source = None,
    ) -> tuple[Floats, Floats]: ...

    async def predict(
        self,
        state: Vectors,
        action: Vectors,
        *,
        return_std: bool = False,
        past: Past | None = None,
        source: Source = None,
    ) -> Floats | tuple[Floats, Floats]:
        return await self._run(self._queries.predict(state, action, return_std, past, source))

    @overload
    async def rollout(
        self,
        state: Vectors,
        actions: Vectors,
        *,
        return_std: Literal[False] = False,
        past: Past | None = None,
        source: Source = None,
    ) -> Floats: ...

    @overload
    async def rollout(
        self,
        state: Vectors,
        actions: Vectors,
        *,
        return_std: Literal[True],
        past: Past | None = None,
        source: Source = None,
    ) -> tuple[Floats, Floats]: ...

    async def rollout(
        self,
        state: Vectors,
        actions: Vectors,
        *,
        return_std: bool = False,
        past: Past | None = None,
        source: Source = None,
    ) -> Floats | tuple[Floats, Floats]:
        return await self._run(self._queries.rollout(state, actions, return_std, past, source))

    async def linearize(
        self, state: Vectors, action: Vectors, *, past: Past | None = None, source: Source = None
    ) -> Linearization:
        return await self._run(self._queries.linearize(state, action, past, source))

    async def inverse(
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
        return await self._run(self._queries.inverse(goal, source))

    async def status(self) -> Status:
        return await self._run(self._queries.status())

    async def features(self) -> list[Feature]:
        return await self._run(self._queries.features())

    async def events(self, after: int = 0) -> list[Event]:
        return await self._run(self._queries.events(after))

    async def bodies(self) -> list[Body]:
        return await self._run(self._queries.bodies())

    async def set_body(self, name: str) -> None:
        await self._run(self._queries.set_body(name))

    async def rename_body(self, number: int, name: str) -> None:
        await self._run(self._queries.rename_body(number, name))

    @property
    def learning(self) -> NoReturn:
        raise AttributeError("await status() to read `learning`, and set_learning(on) to set it")

    async def set_learning(self, on: bool) -> None:
        """Pause or resume the model. `status()` tells which it is."""
        await self._run(self._queries.set_learning(on))

    async def save(self, path: str | os.PathLike[str]) -> None:
        await self._run(self._queries.save(path))

    async def predictor(self, refresh: float | None = None) -> LocalPredictor:
        check_refresh(refresh)
        local = await self._run(self._queries.predictor())
        if refresh:
            renewing = self._queries.keep_fresh(local, refresh)
            task = asyncio.create_task(self._run(renewing))
            self._renewals.add(task)
            task.add_done_callback(self._renewals.discard)
        return local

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

    async def _run(self, operation: Operation[T]) -> T:
        return await asynchronous.run(operation, self._http, self._link)


class AsyncClient:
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

    async def model(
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
    ) -> AsyncRemoteModel:
        settings = catalogue.given_settings(locals())
        return await self._attach(catalogue.describe(self._endpoint, name, settings))

    async def load(
        self, name: str, path: str | os.PathLike[str], *, fresh: bool = False
    ) -> AsyncRemoteModel:
        return await self._attach(
            catalogue.load(self._endpoint, name, Path(path).read_bytes(), fresh)
        )

    async def models(self) -> list[Description]:
        return (await asynchronous.run(catalogue.listing(self._endpoint), self._http))["models"]

    async def delete(self, name: str) -> None:
        await asynchronous.run(catalogue.delete(self._endpoint, name), self._http)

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
        model = AsyncRemoteModel(
            self._endpoint, await asynchronous.run(describing, self._http), self._http
        )
        await model._run(model._await_hello())
        self._models = [*(m for m in self._models if m._has_tasks()), model]
        return model
