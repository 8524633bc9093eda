"""The client of an oeelm server."""

from importlib import import_module
from typing import TYPE_CHECKING

from oeelm_client.core.errors import (
    AccessError,
    BusyError,
    ConflictError,
    DeadlineError,
    DisconnectedError,
    InputError,
    LimitError,
    ModelDeletedError,
    ModelReplacedError,
    NotFoundError,
    OeelmError,
    StorageError,
    StreamEndedError,
    UnavailableError,
)

if TYPE_CHECKING:
    from oeelm_client.predictor.frozen import Predictor
    from oeelm_client.predictor.inverse import Inverse
    from oeelm_client.remote.async_client import AsyncClient, AsyncRemoteModel
    from oeelm_client.remote.client import Client, RemoteModel
    from oeelm_client.remote.local import LocalPredictor
    from oeelm_client.wire.condition import Condition, Finding
    from oeelm_client.wire.events import Body, Event
    from oeelm_client.wire.health import Health, Motor, Suspect
    from oeelm_client.wire.results import Feature, Linearization, Status
    from oeelm_client.wire.versions import Version

__all__ = [
    "AccessError",
    "AsyncClient",
    "AsyncRemoteModel",
    "Body",
    "BusyError",
    "Client",
    "Condition",
    "ConflictError",
    "DeadlineError",
    "DisconnectedError",
    "Event",
    "Feature",
    "Finding",
    "Health",
    "InputError",
    "Inverse",
    "LimitError",
    "Linearization",
    "LocalPredictor",
    "ModelDeletedError",
    "ModelReplacedError",
    "Motor",
    "NotFoundError",
    "OeelmError",
    "Predictor",
    "RemoteModel",
    "Status",
    "StorageError",
    "StreamEndedError",
    "Suspect",
    "UnavailableError",
    "Version",
]

# Imported on first use: the server and a local model use this package, but no HTTP client.
_MODULES = {
    "AsyncClient": "remote.async_client",
    "AsyncRemoteModel": "remote.async_client",
    "Client": "remote.client",
    "RemoteModel": "remote.client",
    "LocalPredictor": "remote.local",
    "Predictor": "predictor.frozen",
    "Body": "wire.events",
    "Event": "wire.events",
    "Inverse": "predictor.inverse",
    **dict.fromkeys(("Condition", "Finding"), "wire.condition"),
    **dict.fromkeys(("Health", "Motor", "Suspect"), "wire.health"),
    "Feature": "wire.results",
    "Linearization": "wire.results",
    "Status": "wire.results",
    "Version": "wire.versions",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in _MODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
