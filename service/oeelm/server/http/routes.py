"""The HTTP routes. Those of the verbs whose arguments and answers are plain data follow by rule."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from typing import Annotated, Any

from msgspec import Meta
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4
from starlette.responses import Response

from oeelm.server.codec.formats import JSON
from oeelm.server.http import messages
from oeelm.server.http.messages import Description
from oeelm.server.http.refusals import json_response, model_response, refusal
from oeelm.server.http.table import Call, route
from oeelm.server.http.verbs import add_verbs
from oeelm.server.monitoring.trace import Traced
from oeelm.server.queries import Caller
from oeelm.store import StoredModel
from oeelm_client.core.errors import InputError, StorageError
from oeelm_client.predictor.frozen import FORMAT, Predictor
from oeelm_client.wire.settings import Settings

MODEL = "/v1/models/{name}"

_SPEC = {"state": ["q", "dq"], "action": ["torque"], "angles": ["q"], "dt": 0.002}
_POINT = {"state": {"q": 0.1, "dq": 0.0}, "action": [0.5]}
_PLAN = {"state": [0.1, 0.0], "actions": [[0.5], [0.5], [0.0]]}
_GOAL = {"state": [0.1, 0.0], "target": {"dq": 0.3}, "low": [-5], "high": [5]}

Whole = Annotated[int, Meta(ge=0, le=2**62)]

# Models


def _described(call: Call, stored: StoredModel, new: bool = False) -> Response:
    return json_response(call.service.describe(stored), 201 if new else 200)


@route("PUT", MODEL, {200: Description, 201: Description}, Settings, _SPEC)
async def create_or_attach(call: Call) -> Response:
    """A model that exists must agree with the settings given, or the reply is 409."""
    return _described(call, *await call.service.create(call.name, await call.json(dict[str, Any])))


@route("GET", MODEL, {200: Description})
async def show_model(call: Call) -> Response:
    """Its settings, status, health and condition."""
    return _described(call, await call.fetch(stale_ok=True))


@route("PATCH", MODEL, {200: Description}, messages.Change, {"learning": True})
async def pause_or_resume(call: Call) -> Response:
    """A paused model still measures its errors."""
    change, stored = await call.json(messages.Change), await call.fetch()
    await stored.set_learning(change.learning)
    return _described(call, stored)


@route("DELETE", MODEL, {204: None})
async def delete_model(call: Call, purge: bool = False) -> Response:
    """Remove a model and end its streams. `purge` removes its versions too, so it is final."""
    await call.service.store.delete(call.name, purge)
    return Response(status_code=204)


@route("GET", MODEL + "/versions", {200: messages.Versions})
async def list_versions(call: Call) -> Response:
    """The earlier copies of a model, also of one that was deleted."""
    return json_response(messages.Versions(await call.service.store.versions_of(call.name)))


@route("POST", MODEL + "/restore", {200: Description}, messages.Restore, {})
async def restore(call: Call) -> Response:
    """Undo a deletion, or go back to a version. What it replaces becomes a version too."""
    asked = await call.json(messages.Restore)
    return _described(call, await call.service.restore(call.name, asked.id))


@route("GET", "/v1/models", {200: messages.Listing})
async def list_models(call: Call) -> Response:
    """Every model, and those that are damaged or can be restored."""
    return json_response(await call.service.listing())


# Queries


def _caller(call: Call) -> Caller:
    """With the request read, the next thing to be received is its client's leaving."""
    return Caller(call.request.receive)


async def _query(
    call: Call,
    kind: type | None,
    ask: Callable[[StoredModel, Any, Caller], Awaitable[tuple[object, int]]],
) -> Response:
    service, data = call.service, await call.content()
    began, stored = time.perf_counter(), await call.fetch()
    columns = 2 * service.settings.max_batch * (kind is messages.InverseQuery)
    asked, generation = await JSON.read(data, kind, columns) if kind else None, stored.generation
    reply = await JSON.write(*await ask(stored, asked, _caller(call)))
    service.meters(stored).requests[ask.__name__].observe(time.perf_counter() - began)
    return model_response(reply, generation)


@route("POST", MODEL + "/predict", {200: messages.Predicted}, messages.PointQuery, _POINT)
async def predict(call: Call) -> Response:
    """The next state and its uncertainty, for one row or a batch."""
    return await _query(call, messages.PointQuery, call.service.queries.predict)


@route("POST", MODEL + "/rollout", {200: messages.RolledOut}, messages.RolloutQuery, _PLAN)
async def rollout(call: Call) -> Response:
    """The states along one sequence of actions, or along each of a batch."""
    return await _query(call, messages.RolloutQuery, call.service.queries.rollout)


@route("POST", MODEL + "/linearize", {200: messages.Linearized}, messages.PointQuery, _POINT)
async def linearize(call: Call) -> Response:
    """The next state and its Jacobians, for one row or a batch."""
    return await _query(call, messages.PointQuery, call.service.queries.linearize)


@route("POST", MODEL + "/inverse", {200: messages.Inverted}, messages.InverseQuery, _GOAL)
async def inverse(call: Call) -> Response:
    """The action that comes nearest to a target, for one row or a batch."""
    return await _query(call, messages.InverseQuery, call.service.queries.inverse)


@route("GET", MODEL + "/features", {200: messages.Features})
async def features(call: Call) -> Response:
    """The hidden units as they stand."""
    return await _query(call, None, call.service.queries.features)


add_verbs(MODEL)

# Files


def _file(data: bytes, filename: str, generation: str, samples: int) -> Response:
    headers = {
        "Content-Disposition": f'attachment; filename="{filename}"',
        "Oeelm-Generation": generation,
        "Oeelm-Samples": str(samples),
    }
    return Response(data, headers=headers, media_type="application/octet-stream")


@route("GET", MODEL + "/snapshot", {200: bytes})
async def export_snapshot(call: Call) -> Response:
    """The whole model, which `ForwardModel.load` opens too."""
    data, generation, samples = await call.service.export_file(call.name)
    return _file(data, f"{call.name}.oeelm", generation, samples)


@route("PUT", MODEL + "/snapshot", {200: Description, 201: Description, 204: None}, bytes)
async def import_snapshot(call: Call, fresh: bool = False, check: bool = False) -> Response:
    """Import, clone or roll back, with a model's file. Open streams are ended.

    `fresh` keeps the knowledge, without the counters, sources and events. `check` only tells
    whether the file would be accepted: the reply is then 204, and nothing changes.
    """
    data = await asyncio.to_thread(b"".join, [chunk async for chunk in call.request.stream()])
    imported = await call.service.import_file(call.name, data, fresh, check)
    return _described(call, *imported) if imported else Response(status_code=204)


async def _download(call: Call, suffix: str, write: Callable[[Predictor], bytes]) -> Response:
    await call.content()
    stored = await call.fetch()
    generation = stored.generation
    data, samples = await call.service.queries.predictor_file(stored, write, _caller(call))
    return _file(data, f"{call.name}.{suffix}", generation, samples)


@route("GET", MODEL + "/predictor", {200: bytes})
async def download_predictor(call: Call, format: Whole = FORMAT) -> Response:
    """Only what prediction needs. `format` is the newest that you read."""
    if format < FORMAT:
        cause = f"this server's predictor files have format {FORMAT}, not {format}"
        raise InputError(f"{cause}; upgrade the client", "newer_format")
    return await _download(call, "predictor", Predictor.to_bytes)


@route("GET", MODEL + "/weights", {200: bytes})
async def download_weights(call: Call, steady: bool = True) -> Response:
    """For exported C, to load while it runs. `steady` is the step that is stable when iterated."""
    return await _download(call, "weights", lambda each: each.to_weights_file(steady=steady))


# Monitoring


@route("GET", MODEL + "/trace", {200: Traced})
async def trace(call: Call, after: Whole = 0, channel: tuple[str, ...] = ()) -> Response:
    """The samples numbered above `after` with their predictions, and the error over a long time."""
    stored, channels = await call.fetch(), list(dict.fromkeys(channel))
    traced, generation = call.service.trace(stored).read(after, channels), stored.generation
    return model_response(await JSON.write(traced, traced.numbers), generation)


@route("GET", "/metrics", {200: str})
async def metrics(call: Call) -> Response:
    """For Prometheus."""
    return Response(await call.service.scrape(), media_type=CONTENT_TYPE_PLAIN_0_0_4)


@route("GET", "/healthz", {200: messages.Probe})
async def liveness(call: Call) -> Response:
    """200 while the server answers."""
    return json_response(messages.Probe("ok"))


@route("GET", "/readyz", {200: messages.Probe})
async def readiness(call: Call) -> Response:
    """503 while storage fails."""
    if call.service.store.failure:  # whose words are not for callers without the token
        return refusal(StorageError("storage cannot be written; see the log"), 503)
    return json_response(messages.Probe("ready"))
