"""The table of HTTP routes, from which both the router and the OpenAPI file follow.

A route reads its request itself, as JSON whatever the content type: `curl -d` works as it is, and a
large request does not stall the streams.
"""

import inspect
from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import Any, NamedTuple, get_origin

import msgspec
from starlette.requests import Request
from starlette.responses import Response

from oeelm.server.codec.formats import JSON
from oeelm.server.service import Service
from oeelm.store import StoredModel
from oeelm_client.core.errors import InputError

Handler = Callable[..., Awaitable[Response]]


class Call:
    """One request."""

    def __init__(self, request: Request) -> None:
        self.request = request
        self.service: Service = request.app.state.service
        self.name: str = request.path_params.get("name", "")  # the model's

    async def fetch(self, stale_ok: bool = False) -> StoredModel:
        return await self.service.store.fetch(self.name, stale_ok=stale_ok)

    async def content(self) -> bytearray:
        data = bytearray()
        async for chunk in self.request.stream():  # `request.body()` would copy it all in one go
            data += chunk
        return data

    async def json(self, kind: Any) -> Any:
        """No content at all stands for `{}`."""
        return await JSON.read(await self.content() or b"{}", kind)


class Endpoint(NamedTuple):
    """`bytes` as a type stands for a file, `str` for text, and `None` for no content."""

    method: str
    path: str
    handler: Handler  # takes a `Call`, and the parameters by name
    meaning: str
    parameters: Sequence[inspect.Parameter]  # in the URL
    replies: Mapping[int, Any]  # the type for each status
    body: Any = None
    example: object = None

    async def answer(self, request: Request) -> Response:
        given = {p.name: _parameter(request, p) for p in self.parameters}
        return await self.handler(Call(request), **given)


ENDPOINTS: list[Endpoint] = []


def route(
    method: str, path: str, replies: Mapping[int, Any], body: Any = None, example: object = None
) -> Callable[[Handler], Handler]:
    """Declares a handler. Its parameters after the `Call` come from the URL."""

    def declare(handler: Handler) -> Handler:
        parameters = list(inspect.signature(handler).parameters.values())[1:]
        meaning = inspect.getdoc(handler) or ""
        ENDPOINTS.append(
            Endpoint(method, path, handler, meaning, parameters, replies, body, example)
        )
        return handler

    return declare


def _parameter(request: Request, parameter: inspect.Parameter) -> Any:
    name, kind = parameter.name, parameter.annotation
    if not (texts := request.query_params.getlist(name)):
        return parameter.default
    try:
        return msgspec.convert(
            texts if get_origin(kind) is tuple else texts[-1], kind, strict=False
        )
    except msgspec.ValidationError as error:
        raise InputError(f"{name} is {texts[-1]!r:.60}: {error}") from None
