"""The routes, in the order in which the OpenAPI page's examples work.

They read their requests themselves, as JSON whatever the content type: `curl -d` works as it is,
and a large request does not stall the streams.
"""

import asyncio
import re
import time
from collections.abc import Awaitable, Callable
from typing import Annotated, Any

from fastapi import APIRouter, Path, Request, Response, WebSocket
from msgspec import Meta
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4

from oeelm.model import ModelSpec
from oeelm.server import messages
from oeelm.server.codec import JSON
from oeelm.server.openapi import Description, documented
from oeelm.server.queries import Caller
from oeelm.server.refusals import json_response, refusal
from oeelm.server.service import Service
from oeelm.server.stream import serve_stream
from oeelm.server.trace import Traced
from oeelm.store import StoredModel
from oeelm_client.errors import InputError, StorageError
from oeelm_client.frames import NAME_PATTERN
from oeelm_client.predictor import FORMAT

TAGS = MODELS, QUERIES, BODIES, FILES, MONITORING, DELETING = (
    *("Models", "Queries", "Bodies and events", "Files", "Monitoring", "Deleting"),
)
MODEL = "/v1/models/{name}"

Name = Annotated[
    str,
    Path(
        json_schema_extra={"pattern": f"^{NAME_PATTERN}$"},
        openapi_examples={"arm": {"value": "arm"}},
    ),
]

_SPEC = {"state": ["q", "dq"], "action": ["torque"], "angles": ["q"], "dt": 0.002}
_POINT = {"state": {"q": 0.1, "dq": 0.0}, "action": [0.5]}
_PLAN = {"state": [0.1, 0.0], "actions": [[0.5], [0.5], [0.0]]}
_GOAL = {"state": [0.1, 0.0], "target": {"dq": 0.3}, "low": [-5], "high": [5]}

_AFTER = {"after": (Annotated[int, Meta(ge=0)], "Only events with a higher id")}
_FRESH = {"fresh": (bool, "Keep the knowledge, without the counters, sources and events")}
_FORMAT = {"format": (Annotated[int, Meta(ge=1)], "The newest format that you read; 1 if absent")}
_STEADY = {"steady": (bool, "The step that is stable when iterated, or predict's; true if absent")}
_TRACE = {
    "after": (Annotated[int, Meta(ge=0)], "Only samples with a higher number"),
    "channel": (list[str], "The channels to give"),
}

router = APIRouter(default_response_class=Response)


def _service(connection: Request | WebSocket) -> Service:
    service: Service = connection.app.state.service
    return service


async def _content(request: Request) -> bytearray:
    data = bytearray()
    async for chunk in request.stream():  # `request.body()` would copy it all in one go
        data += chunk
    return data


def _described(request: Request, stored: StoredModel, new: bool = False) -> Response:
    return json_response(_service(request).describe(stored), 201 if new else 200)


def _whole_number(request: Request, name: str, default: int) -> int:
    text = request.query_params.get(name, str(default))
    if not re.fullmatch(r"[0-9]{1,18}", text):
        raise InputError(f"{name} is {text!r:.60}; expected a whole number, 0 or more")
    return int(text)


def _flag(request: Request, name: str, default: bool = False) -> bool:
    text = request.query_params.get(name, str(default))
    if text.lower() not in ("true", "false"):
        raise InputError(f"{name} is {text!r:.60}; expected true or false")
    return text.lower() == "true"


@router.put(
    MODEL,
    **documented(
        MODELS, {200: ("It exists", Description), 201: ("Created", Description)}, ModelSpec, _SPEC
    ),
)
async def create_or_attach(request: Request, name: Name) -> Response:
    """A model that exists must agree with the fields given, or the reply is 409."""
    given = await JSON.read(await _content(request), dict[str, Any])
    return _described(request, *await _service(request).create(name, given))


@router.get(MODEL, **documented(MODELS, {200: ("The model", Description)}))
async def show_model(request: Request, name: Name) -> Response:
    """Its settings, the samples learned, and the recent error of each channel."""
    return _described(request, await _service(request).store.fetch(name, stale_ok=True))


@router.patch(
    MODEL,
    **documented(MODELS, {200: ("The model", Description)}, messages.Change, {"learning": True}),
)
async def pause_or_resume(request: Request, name: Name) -> Response:
    """A paused model still measures its errors."""
    change = await JSON.read(await _content(request), messages.Change)
    stored = await _service(request).store.fetch(name)
    await stored.set_learning(change.learning)
    return _described(request, stored)


@router.get("/v1/models", **documented(MODELS, {200: ("The models", messages.Listing)}))
async def list_models(request: Request) -> Response:
    """Every model, and those that were damaged and kept aside."""
    return json_response(await _service(request).listing())


@router.websocket(MODEL + "/stream")
async def stream(socket: WebSocket, name: str) -> None:
    await serve_stream(_service(socket), socket, name)


async def _query(
    request: Request,
    name: str,
    kind: type | None,
    ask: Callable[[StoredModel, Any, Caller], Awaitable[tuple[object, int]]],
) -> Response:
    service, data = _service(request), await _content(request)
    began, stored = time.perf_counter(), await service.store.fetch(name)
    columns = 2 * service.settings.max_batch * (kind is messages.InverseQuery)
    asked, generation = await JSON.read(data, kind, columns) if kind else None, stored.generation
    # With the request read, the next thing to be received is its client's leaving.
    reply = await JSON.write(*await ask(stored, asked, Caller(request.receive)))
    operation = request.scope["path"].rpartition("/")[2]
    service.meters(stored).requests[operation].observe(time.perf_counter() - began)
    return _answer(reply, generation)


def _answer(reply: bytes | bytearray, generation: str) -> Response:
    headers = {"Oeelm-Generation": generation}
    return Response(memoryview(reply), headers=headers, media_type="application/json")


@router.post(
    MODEL + "/predict",
    **documented(QUERIES, {200: ("Predicted", messages.Predicted)}, messages.PointQuery, _POINT),
)
async def predict(request: Request, name: Name) -> Response:
    """The next state and its uncertainty, for one row or a batch."""
    return await _query(request, name, messages.PointQuery, _service(request).queries.predict)


@router.post(
    MODEL + "/rollout",
    **documented(QUERIES, {200: ("Predicted", messages.RolledOut)}, messages.RolloutQuery, _PLAN),
)
async def rollout(request: Request, name: Name) -> Response:
    """The states along one sequence of actions, or along each of a batch."""
    return await _query(request, name, messages.RolloutQuery, _service(request).queries.rollout)


@router.post(
    MODEL + "/linearize",
    **documented(QUERIES, {200: ("Linearized", messages.Linearized)}, messages.PointQuery, _POINT),
)
async def linearize(request: Request, name: Name) -> Response:
    """The next state and its Jacobians, for one row or a batch."""
    return await _query(request, name, messages.PointQuery, _service(request).queries.linearize)


@router.post(
    MODEL + "/inverse",
    **documented(QUERIES, {200: ("Solved", messages.Inverted)}, messages.InverseQuery, _GOAL),
)
async def inverse(request: Request, name: Name) -> Response:
    """The action that comes nearest to a target, for one row or a batch."""
    return await _query(request, name, messages.InverseQuery, _service(request).queries.inverse)


@router.get(MODEL + "/features", **documented(QUERIES, {200: ("Features", messages.Features)}))
async def features(request: Request, name: Name) -> Response:
    """The hidden units as they stand."""
    return await _query(request, name, None, _service(request).queries.features)


@router.put(
    MODEL + "/body",
    **documented(BODIES, {200: ("The model", Description)}, messages.BodyName, {"name": "gripper"}),
)
async def set_or_rename_body(request: Request, name: Name) -> Response:
    """It comes after every sample that was acknowledged, and before every one that is sent later.

    A known name recalls that body's model, and a new one begins another.
    """
    body = await JSON.read(await _content(request), messages.BodyName)
    stored = await _service(request).store.fetch(name)
    if body.number is None:
        await stored.set_body(body.name)
    else:
        await stored.rename_body(body.number, body.name)
    return _described(request, stored)


@router.get(MODEL + "/bodies", **documented(BODIES, {200: ("The bodies", messages.Bodies)}))
async def bodies(request: Request, name: Name) -> Response:
    """The bodies in the model's archive, by number."""
    stored = await _service(request).store.fetch(name)
    reply = messages.Bodies(stored.model.bodies(), stored.generation, stored.model.samples)
    return _answer(JSON.encode(reply), stored.generation)


@router.get(
    MODEL + "/events", **documented(BODIES, {200: ("The events", messages.Events)}, query=_AFTER)
)
async def events(request: Request, name: Name) -> Response:
    """What the model noticed or was told, oldest first. A bounded number is kept."""
    after = _whole_number(request, "after", 0)
    stored = await _service(request).store.fetch(name)
    reply = messages.Events(stored.events(after), stored.generation, stored.model.samples)
    return _answer(JSON.encode(reply), stored.generation)


def _file(data: bytes, filename: str, generation: str, samples: int) -> Response:
    headers = {
        "Content-Disposition": f'attachment; filename="{filename}"',
        "Oeelm-Generation": generation,
        "Oeelm-Samples": str(samples),
    }
    return Response(data, headers=headers, media_type="application/octet-stream")


@router.get(MODEL + "/snapshot", **documented(FILES, {200: ("The model's file", bytes)}))
async def export_snapshot(request: Request, name: Name) -> Response:
    """The whole model, which `ForwardModel.load` opens too."""
    data, generation, samples = await _service(request).export_file(name)
    return _file(data, f"{name}.oeelm", generation, samples)


@router.put(
    MODEL + "/snapshot",
    **documented(
        FILES, {200: ("Replaced", Description), 201: ("Created", Description)}, bytes, query=_FRESH
    ),
)
async def import_snapshot(request: Request, name: Name) -> Response:
    """Import, clone or roll back, with a file from the route above. Open streams are ended."""
    fresh = _flag(request, "fresh")
    data = await asyncio.to_thread(b"".join, [chunk async for chunk in request.stream()])
    return _described(request, *await _service(request).import_file(name, data, fresh))


@router.get(
    MODEL + "/predictor", **documented(FILES, {200: ("The predictor's file", bytes)}, query=_FORMAT)
)
async def download_predictor(request: Request, name: Name) -> Response:
    """Only what prediction needs."""
    file_format = min(_whole_number(request, "format", 1), FORMAT)
    stored = await _service(request).store.fetch(name)
    predictor, generation = stored.model.predictor(), stored.generation
    data = await asyncio.to_thread(predictor.to_bytes, file_format)
    return _file(data, f"{name}.predictor", generation, predictor.samples)


@router.get(
    MODEL + "/weights", **documented(FILES, {200: ("The weights file", bytes)}, query=_STEADY)
)
async def download_weights(request: Request, name: Name) -> Response:
    """For the C that `oeelm models export --format c` wrote, to load while it runs."""
    steady = _flag(request, "steady", True)
    stored = await _service(request).store.fetch(name)
    predictor, generation = stored.model.predictor(), stored.generation
    data = await asyncio.to_thread(predictor.to_weights_file, steady=steady)
    return _file(data, f"{name}.weights", generation, predictor.samples)


@router.get(MODEL + "/trace", **documented(MONITORING, {200: ("The trace", Traced)}, query=_TRACE))
async def trace(request: Request, name: Name) -> Response:
    """The latest samples with their predictions, and the error over a longer time."""
    service, after = _service(request), _whole_number(request, "after", 0)
    stored = await service.store.fetch(name)
    channels = list(dict.fromkeys(request.query_params.getlist("channel")))
    traced, generation = service.trace(stored).read(after, channels), stored.generation
    numbers = len(traced.sample) * (2 + 4 * len(channels)) + 7 * len(traced.readings["sample"])
    return _answer(await JSON.write(traced, numbers), generation)


@router.get("/metrics", **documented(MONITORING, {200: ("Prometheus text", None)}))
async def metrics(request: Request) -> Response:
    return Response(await _service(request).scrape(), media_type=CONTENT_TYPE_PLAIN_0_0_4)


@router.get("/healthz", **documented(MONITORING, {200: ("The server answers", messages.Probe)}))
async def health() -> Response:
    return json_response(messages.Probe("ok"))


@router.get("/readyz", **documented(MONITORING, {200: ("The server learns", messages.Probe)}))
async def readiness(request: Request) -> Response:
    """503 while storage fails."""
    if _service(request).store.failure:  # whose words are not for callers without the token
        return refusal(StorageError("storage cannot be written; see the log"), 503)
    return json_response(messages.Probe("ready"))


@router.delete(MODEL, **documented(DELETING, {204: ("Deleted", None)}))
async def delete_model(request: Request, name: Name) -> Response:
    """Remove a model, its files and its metrics. Open streams are ended."""
    await _service(request).store.delete(name)
    return Response(status_code=204)
