"""A server, for the commands that manage its models."""

import os
from typing import Any, TypeVar

import httpx

from oeelm_client.core.operations import Blocking
from oeelm_client.remote import threaded
from oeelm_client.remote.catalogue import Catalogue, Description
from oeelm_client.remote.endpoint import BUFFER, Endpoint, Operation, model_path

T = TypeVar("T")


class Server(Catalogue[Description], Blocking):
    """A client that opens no stream: `load` gives a description in place of a remote model."""

    def __init__(self, url: str, timeout: float) -> None:
        token = os.environ.get("OEELM_TOKEN", "").strip()
        self._endpoint = Endpoint(url, token, timeout, BUFFER, tls=None)
        self._attach = self._run

    def listing(self) -> dict[str, list[Any]]:
        """The `models`, and those that are `loading` or `damaged`."""
        return dict(self._run(self._endpoint.call("GET", "/v1/models")).json())

    def get(self, name: str, route: str = "") -> httpx.Response:
        return self._run(self._endpoint.call("GET", model_path(name) + route))

    def put(self, name: str, route: str) -> httpx.Response:
        return self._run(self._endpoint.call("PUT", model_path(name) + route))

    def _run(self, steps: Operation[T]) -> T:
        with httpx.Client(**self._endpoint.http_options()) as http:
            return threaded.run(steps, http)
