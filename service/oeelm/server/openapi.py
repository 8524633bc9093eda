"""The OpenAPI description of routes that read and write their own JSON."""

from collections.abc import Mapping
from dataclasses import fields
from typing import Any

import msgspec
from fastapi import FastAPI
from fastapi.openapi.utils import get_openapi

from oeelm.model import ModelSpec, Status
from oeelm.server.access import OPEN_PATHS
from oeelm.server.refusals import Refusal
from oeelm_client.events import Event

_REF = "#/components/schemas/{name}"
_TEXT = {"text/plain": {"schema": {"type": "string"}}}
_BINARY = {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}}

Description = msgspec.defstruct(
    "Description",
    [
        *(("name", str), ("generation", str), ("spec", dict[str, Any])),
        *((field.name, field.type) for field in fields(Status)),
        *(("last_refusal_seconds", float | None), ("samples_per_second", float)),
        ("last_event", Event | None),
        *(("streams", int), ("storage_error", str | None)),
    ],
    namespace={"__doc__": "A model's settings and status."},
)

_MESSAGES: dict[type, None] = {}  # those that the routes name, in order


def _content(kind: type) -> dict[str, Any]:
    if kind is bytes:
        return _BINARY
    if issubclass(kind, msgspec.Struct):
        _MESSAGES[kind] = None
    return {"application/json": {"schema": {"$ref": _REF.format(name=kind.__name__)}}}


def documented(
    tag: str,
    replies: dict[int, tuple[str, type | None]],
    request: type | None = None,
    example: object = None,
    query: Mapping[str, tuple[Any, str]] | None = None,
) -> dict[str, Any]:
    """The arguments of a route's decorator. `bytes` stands for a file.

    `query` gives the type and the meaning of each parameter in the URL.
    """
    responses: dict[int | str, dict[str, Any]] = {
        status: {"description": meaning, "content": _content(kind) if kind else {}}
        for status, (meaning, kind) in replies.items()
    }
    responses["default"] = {"description": "Refused", "content": _content(Refusal)}
    responses[503] = {"description": "Try again", "content": _TEXT | _content(Refusal)}
    extra: dict[str, Any] = {}
    if query:
        extra["parameters"] = [
            {"name": name, "in": "query", "description": text, "schema": msgspec.json.schema(kind)}
            for name, (kind, text) in query.items()
        ]
    if request:
        content = _content(request)
        if example is not None:
            content["application/json"]["example"] = example
        extra["requestBody"] = {"required": True, "content": content}
    return {
        "tags": [tag],
        "status_code": min(replies),
        "responses": responses,
        "openapi_extra": extra,
    }


def describe_api(app: FastAPI, token: bool) -> dict[str, Any]:
    document = get_openapi(
        title=app.title,
        version=app.version,
        description=app.description,
        routes=app.routes,
        tags=app.openapi_tags,
    )
    schemas = msgspec.json.schema_components(_MESSAGES, ref_template=_REF)[1]
    schemas["ModelSpec"] = ModelSpec.model_json_schema()
    document["components"] = {"schemas": schemas}
    if token:
        document["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
        for path, operations in document["paths"].items():
            for operation in operations.values():
                operation["security"] = [] if path in OPEN_PATHS else [{"token": []}]
    return document
