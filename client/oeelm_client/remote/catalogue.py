"""The verbs of a client, which concern a server's models as wholes."""

import os
from pathlib import Path
from typing import Any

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


def listing(endpoint: Endpoint) -> Operation[dict[str, list[Description]]]:
    """The `models`, and those that are `damaged`."""
    response = yield from endpoint.call("GET", "/v1/models")
    return dict(response.json())


def load(endpoint: Endpoint, name: str, path: str | os.PathLike[str]) -> Operation[Description]:
    route, data = model_path(name) + "/snapshot", Path(path).read_bytes()
    response = yield from endpoint.call("PUT", route, data, repeatable=False)
    return dict(response.json())


def delete(endpoint: Endpoint, name: str) -> Operation[None]:
    yield from endpoint.call("DELETE", model_path(name), repeatable=False)
