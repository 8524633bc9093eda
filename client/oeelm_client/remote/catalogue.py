"""The verbs of a client, which concern a server's models as wholes."""

from typing import Any

from oeelm_client.errors import OeelmError
from oeelm_client.remote.endpoint import Endpoint, Operation, model_path

Description = dict[str, Any]


def given_settings(arguments: dict[str, Any]) -> dict[str, Any]:
    """The settings among the arguments of a client's `model`, where `None` leaves one open."""
    named = {key: arguments[key] for key in arguments if key not in ("self", "name", "others")}
    given = {key: value for key, value in named.items() if value is not None}
    return {**given, **arguments["others"]}


def describe(endpoint: Endpoint, name: str, settings: dict[str, Any]) -> Operation[Description]:
    """With settings, the model is created if need be."""
    method, payload = ("PUT", settings) if settings else ("GET", None)
    response = yield from endpoint.call(method, model_path(name), payload)
    return dict(response.json())


def listing(endpoint: Endpoint) -> Operation[dict[str, list[Any]]]:
    """The `models`, and those that are `loading` or `damaged`."""
    response = yield from endpoint.call("GET", "/v1/models")
    return dict(response.json())


def load(endpoint: Endpoint, name: str, data: bytes, fresh: bool) -> Operation[Description]:
    route = model_path(name) + ("/snapshot?fresh=true" if fresh else "/snapshot")
    response = yield from endpoint.call("PUT", route, data, repeatable=False)
    description = dict(response.json())
    if fresh and "body_name" not in description:  # which came with the same release
        raise OeelmError(f"the server is too old for `fresh`, and imported {name!r} as it was")
    return description


def delete(endpoint: Endpoint, name: str) -> Operation[None]:
    yield from endpoint.call("DELETE", model_path(name), repeatable=False)
