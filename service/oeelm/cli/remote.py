"""A server, for the commands that manage its models."""

import os
from typing import Any, TypeVar

import httpx

from oeelm_client.remote import catalogue, threaded
from oeelm_client.remote.catalogue import Description
from oeelm_client.remote.endpoint import BUFFER, Endpoint, Operation, model_path

T = TypeVar("T")


class Server:
    """Makes its requests as the Python client does, but opens no stream."""

    def __init__(self, url: str, timeout: float) -> None:
        token = os.environ.get("OEELM_TOKEN", "").strip()
        self._endpoint = Endpoint(url, token, timeout, BUFFER, tls=None)

    def listing(self) -> dict[str, list[Any]]:
        return self._run(catalogue.listing(self._endpoint))

    def load(self, name: str, data: bytes, fresh: bool) -> Description:
        return self._run(catalogue.load(self._endpoint, name, data, fresh))

    def delete(self, name: str) -> None:
        self._run(catalogue.delete(self._endpoint, name))

    def get(self, name: str, route: str = "") -> httpx.Response:
        return self._run(self._endpoint.call("GET", model_path(name) + route))

    def _run(self, operation: Operation[T]) -> T:
        with httpx.Client(**self._endpoint.http_options()) as http:
            return threaded.run(operation, http)
