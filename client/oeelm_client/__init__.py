"""The client of an oeelm server."""

from importlib import import_module
from typing import TYPE_CHECKING

from oeelm_client.errors import (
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
    from oeelm_client.async_client import AsyncClient, AsyncRemoteModel
    from oeelm_client.client import Client, RemoteModel
    from oeelm_client.events import Body, Event
    from oeelm_client.inverse import Inverse
    from oeelm_client.local import LocalPredictor
    from oeelm_client.predictor import Predictor
    from oeelm_client.results import Feature, Linearization, Status

__all__ = [
    "AccessError",
    "AsyncClient",
    "AsyncRemoteModel",
    "Body",
    "BusyError",
    "Client",
    "ConflictError",
    "DeadlineError",
    "DisconnectedError",
    "Event",
    "Feature",
    "InputError",
    "Inverse",
    "LimitError",
    "Linearization",
    "LocalPredictor",
    "ModelDeletedError",
    "ModelReplacedError",
    "NotFoundError",
    "OeelmError",
    "Predictor",
    "RemoteModel",
    "Status",
    "StorageError",
    "StreamEndedError",
    "UnavailableError",
]

# Imported on first use: the server and a local model use this package, but no HTTP client.
_MODULES = {
    "AsyncClient": "async_client",
    "AsyncRemoteModel": "async_client",
    "Client": "client",
    "RemoteModel": "client",
    "LocalPredictor": "local",
    "Predictor": "predictor",
    "Body": "events",
    "Event": "events",
    "Inverse": "inverse",
    "Feature": "results",
    "Linearization": "results",
    "Status": "results",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in _MODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
