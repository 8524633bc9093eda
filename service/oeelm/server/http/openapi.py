"""The OpenAPI file, from the table of routes."""

from importlib.metadata import version
from typing import Any

import msgspec

from oeelm.server.http.access import OPEN_PATHS
from oeelm.server.http.refusals import Refusal
from oeelm.server.http.table import ENDPOINTS, Endpoint
from oeelm_client.wire.frames import NAME_PATTERN
from oeelm_client.wire.settings import SETTINGS

_ABOUT = """Learns a robot's forward model while the robot runs. Samples go over the WebSocket
`/v1/models/{name}/stream`, which `docs/reference/protocol.md` describes."""

_NAME = {"name": "name", "in": "path", "required": True, "example": "arm"}
_NAME["schema"] = {"type": "string", "pattern": f"^{NAME_PATTERN}$"}
_NOT_JSON = {
    None: {},
    str: {"text/plain": {"schema": {"type": "string"}}},
    bytes: {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}},
}


def message_types() -> list[Any]:
    """Of every request and reply that is JSON."""
    kinds = [kind for each in ENDPOINTS for kind in (each.body, *each.replies.values())]
    return [kind for kind in dict.fromkeys([*kinds, Refusal]) if kind not in _NOT_JSON]


def describe_api(token: bool) -> dict[str, Any]:
    kinds = message_types()
    references, schemas = msgspec.json.schema_components(
        kinds, ref_template="#/components/schemas/{name}"
    )
    for name, setting in SETTINGS.items():
        schemas["Settings"]["properties"][name]["description"] = setting.metadata["meaning"]
    content = _NOT_JSON | {
        kind: {"application/json": {"schema": schema}}
        for kind, schema in zip(kinds, references, strict=True)
    }
    paths: dict[str, dict[str, Any]] = {}
    for endpoint in ENDPOINTS:
        operation = _operation(endpoint, content)
        operation["security"] = [{"token": []}] if token and endpoint.path not in OPEN_PATHS else []
        paths.setdefault(endpoint.path, {})[endpoint.method.lower()] = operation
    bearer = {"token": {"type": "http", "scheme": "bearer"}}
    return {
        "openapi": "3.1.0",
        "info": {"title": "oeelm", "version": version("oeelm"), "description": _ABOUT},
        "paths": paths,
        "components": {"schemas": schemas, "securitySchemes": bearer},
    }


def _operation(endpoint: Endpoint, content: dict[Any, Any]) -> dict[str, Any]:
    in_url = [
        {"name": each.name, "in": "query", "schema": msgspec.json.schema(each.annotation)}
        for each in endpoint.parameters
    ]
    replies = {
        str(status): {
            "description": "Created" if status == 201 else "Done",
            "content": content[kind],
        }
        for status, kind in endpoint.replies.items()
    }
    operation = {
        "operationId": endpoint.handler.__name__,
        "description": endpoint.meaning,
        "parameters": [_NAME] * ("{name}" in endpoint.path) + in_url,
        "responses": replies | {"default": {"description": "Refused", "content": content[Refusal]}},
    }
    if endpoint.body:
        example = {} if endpoint.example is None else {"example": endpoint.example}
        body = {media: about | example for media, about in content[endpoint.body].items()}
        operation["requestBody"] = {"required": True, "content": body}
    return operation
