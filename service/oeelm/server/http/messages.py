"""What HTTP requests and replies hold. Their docstrings are in the OpenAPI file."""

from dataclasses import dataclass
from typing import Annotated, Any

from msgspec import Meta, Struct

from oeelm.model import Feature, Status
from oeelm.store import Damage
from oeelm_client.wire.events import Event
from oeelm_client.wire.frames import Number, Past, Source, Vector, VectorOrRows
from oeelm_client.wire.health import Health
from oeelm_client.wire.versions import Deleted, Version

# An ndarray until it is encoded.
Numbers = Annotated[Any, Meta(extra_json_schema={"type": "array"}, extra={"typescript": "any[]"})]
ByChannel = list[Number | Vector] | dict[str, Number | list[Number]]  # a vector, rows or columns


class PointQuery(Struct, forbid_unknown_fields=True):
    """A state and an action, or rows of them. Each vector is an array, or an object by channel."""

    state: VectorOrRows
    action: VectorOrRows = []
    past: Past | None = None
    source: Source | None = None


class RolloutQuery(Struct, forbid_unknown_fields=True):
    """A state, and actions of shape (H, A) or (B, H, A)."""

    state: VectorOrRows
    actions: list[VectorOrRows]
    return_std: bool = False
    past: Past | None = None
    source: Source | None = None


class InverseQuery(Struct, forbid_unknown_fields=True):
    """A state, and the wanted values of some of its channels after the action is held for `steps`.

    `low` and `high` bound the commanded channels, and `context` gives the others. In a batch,
    these and `target` may be rows, or hold a column for each channel.
    """

    state: VectorOrRows
    target: ByChannel
    low: ByChannel | float | None = None
    high: ByChannel | float | None = None
    steps: int = 1
    context: ByChannel | None = None
    past: Past | None = None
    source: Source | None = None


class Change(Struct, forbid_unknown_fields=True):
    """`false` pauses learning, while errors are still measured. `true` resumes it."""

    learning: bool


class Predicted(Struct):
    """The next state, and the size of the error to expect in each channel."""

    next_state: Numbers
    std: Numbers
    samples: int


class RolledOut(Struct, omit_defaults=True):
    """The state after each action: (H, S) or (B, H, S). With `return_std`, its error to expect."""

    next_states: Numbers
    samples: int
    std: Numbers = None


class Inverted(Struct):
    """The action, the state that it leads to, and whether that meets the target."""

    action: Numbers
    predicted: Numbers
    reached: Annotated[Any, Meta(extra_json_schema={"type": ["boolean", "array"]})]
    samples: int


class PastJacobians(Struct):
    """(history, S, S) and (history, S, A), oldest first."""

    states: Numbers
    actions: Numbers


class Linearized(Struct):
    """`d_state[i][j]` is the derivative of `next_state[i]` by `state[j]`."""

    next_state: Numbers
    d_state: Numbers
    d_action: Numbers
    d_past: PastJacobians
    samples: int


class Features(Struct):
    features: list[Feature]
    samples: int


@dataclass(frozen=True, kw_only=True)
class Description(Status):
    """A model's settings, status, health and condition.

    A fleet stores descriptions, so a field that is new needs a default.
    """

    name: str
    generation: str
    spec: Annotated[dict[str, Any], Meta(extra={"typescript": "ModelSpec"})]
    health: Health | None = None  # None until a node has used a model that an older one left
    last_event: Event | None
    last_sample_time: float | None = None  # in Unix seconds, as is the next
    last_refusal_time: float | None = None
    last_refusal_seconds: float | None
    samples_per_second: float
    streams: int
    storage_error: str | None


class Listing(Struct):
    """`loading` names the models that are still replaying their journals after a start."""

    models: list[Description]
    damaged: list[Damage]
    loading: list[str]
    deleted: list[Deleted]


class Versions(Struct):
    """Oldest first."""

    versions: list[Version]


class Restore(Struct, forbid_unknown_fields=True):
    """A version's id, or none to undo the model's deletion."""

    id: int | None = None


class Probe(Struct):
    status: str
