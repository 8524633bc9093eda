"""What is particular to robots: channels, geometry, episodes, history, rollouts and errors."""

from oeelm.model.forward import ForwardModel
from oeelm.model.queries import FrozenModel
from oeelm.model.samples import Samples
from oeelm.model.served import ServedModel
from oeelm.model.snapshot import Snapshot
from oeelm.model.spec import ModelSpec
from oeelm.model.warming import warm_up
from oeelm_client.wire.results import Feature, Linearization, Status

__all__ = [
    "Feature",
    "ForwardModel",
    "FrozenModel",
    "Linearization",
    "ModelSpec",
    "Samples",
    "ServedModel",
    "Snapshot",
    "Status",
    "warm_up",
]
