"""Learns a robot's forward model while the robot runs."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from oeelm.learners.classic import ClassicLearner
    from oeelm.model import ForwardModel
    from oeelm_client.core.errors import InputError, OeelmError
    from oeelm_client.predictor.frozen import Predictor
    from oeelm_client.predictor.inverse import Inverse
    from oeelm_client.wire.events import Body, Event
    from oeelm_client.wire.health import Health, Motor, Suspect
    from oeelm_client.wire.results import Feature, Linearization, Status

__all__ = [
    "Body",
    "ClassicLearner",
    "Event",
    "Feature",
    "ForwardModel",
    "Health",
    "InputError",
    "Inverse",
    "Linearization",
    "Motor",
    "OeelmError",
    "Predictor",
    "Status",
    "Suspect",
]

# Imported on first use, so that the command line starts without Numba.
_HOMES = {
    "ClassicLearner": "oeelm.learners.classic",
    "ForwardModel": "oeelm.model",
    "Inverse": "oeelm_client.predictor.inverse",
    "Predictor": "oeelm_client.predictor.frozen",
    **dict.fromkeys(("InputError", "OeelmError"), "oeelm_client.core.errors"),
    **dict.fromkeys(("Body", "Event"), "oeelm_client.wire.events"),
    **dict.fromkeys(("Health", "Motor", "Suspect"), "oeelm_client.wire.health"),
    **dict.fromkeys(("Feature", "Linearization", "Status"), "oeelm_client.wire.results"),
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'oeelm' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
