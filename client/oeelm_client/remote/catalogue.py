"""The verbs of a client, which concern a server's models as wholes."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, Concatenate, Generic, ParamSpec, TypeVar

import msgspec

from oeelm_client.core.errors import InputError
from oeelm_client.core.operations import operation
from oeelm_client.remote.endpoint import Endpoint, Operation, model_path
from oeelm_client.wire.settings import SETTINGS, Settings, check_setting, named, shown
from oeelm_client.wire.versions import Version

Description = dict[str, Any]
Model = TypeVar("Model")  # a remote model, as the client gives it: itself, or as a coroutine
P = ParamSpec("P")


def _after_the_name(
    declared: Callable[P, Any],
) -> Callable[[Callable[..., Model]], Callable[Concatenate[Any, str, P], Model]]:
    """`takes`, for a method whose first argument is a model's name."""
    return shown


def list_versions(endpoint: Endpoint, name: str) -> Operation[list[Version]]:
    reply = yield from endpoint.call("GET", model_path(name) + "/versions")
    return msgspec.convert(reply.json()["versions"], list[Version])


def restore_version(endpoint: Endpoint, name: str, id: object) -> Operation[Description]:
    if id is not None and (isinstance(id, bool) or not hasattr(id, "__index__")):
        raise InputError(f"id is {id!r:.60}; expected a version's id, as versions() gives it")
    route = model_path(name) + "/restore"
    return dict((yield from endpoint.call("POST", route, {"id": id}, repeatable=not id)).json())


class Catalogue(Generic[Model]):
    _endpoint: Endpoint
    _attach: Callable[[Operation[Description]], Model]

    @_after_the_name(Settings)
    def model(self, name: str, *values: object, **settings: object) -> Model:
        """Create the model with `ForwardModel`'s arguments, or attach to it if it exists.

        A setting that is left out or `None` takes the server's default, or stays as the model has
        it. One that differs from the model's raises `ConflictError`. One that this client does not
        know is passed on, for a newer server.
        """
        return self._attach(self._describe(name, named(*values, **settings)))

    def load(self, name: str, path: str | os.PathLike[str], *, fresh: bool = False) -> Model:
        """Upload a model file under this name, replacing any model that has it, and attach.

        With `fresh`, the model is the file's `copy(fresh=True)`, for a sister robot.
        """
        return self._attach(self._upload(name, Path(path).read_bytes(), fresh))

    def restore(self, name: str, id: int | None = None) -> Model:
        """Undo a model's deletion, or go back to the version with this `id`, and attach."""
        return self._attach(restore_version(self._endpoint, name, id))

    @operation
    def versions(self, name: str) -> Operation[list[Version]]:
        """The earlier copies of a model, oldest first, also if it was deleted."""
        return list_versions(self._endpoint, name)

    @operation
    def models(self) -> Operation[list[Description]]:
        """Each model's name, spec, status and condition, as the server describes it."""
        return list((yield from self._endpoint.call("GET", "/v1/models")).json()["models"])

    @operation
    def delete(self, name: str, *, purge: bool = False) -> Operation[None]:
        """`restore` undoes it, unless `purge` has removed the model's versions too."""
        route = model_path(name) + ("?purge=true" if purge else "")
        yield from self._endpoint.call("DELETE", route, repeatable=False)

    def _describe(self, name: str, settings: dict[str, Any]) -> Operation[Description]:
        """With settings, the model is created if need be."""
        given = {
            key: check_setting(key, value) if key in SETTINGS else value
            for key, value in settings.items()
            if value is not None
        }
        method, payload = ("PUT", given) if given else ("GET", None)
        return dict((yield from self._endpoint.call(method, model_path(name), payload)).json())

    def _upload(self, name: str, data: bytes, fresh: bool) -> Operation[Description]:
        route = model_path(name) + ("/snapshot?fresh=true" if fresh else "/snapshot")
        return dict((yield from self._endpoint.call("PUT", route, data, repeatable=False)).json())
