"""What a model answers, the same in process and through a server."""

from dataclasses import dataclass, field
from typing import NamedTuple

from oeelm_client.predictor.network import Floats
from oeelm_client.wire.condition import Condition


class Linearization(NamedTuple):
    """A prediction and its derivatives. For a batch, each array has a leading axis B.

    `d_past` mirrors `past`: (history, S, S) for its states and (history, S, A) for its actions,
    oldest first. If the past has fewer steps than `history`, the first entries are zero.
    """

    next_state: Floats  # (S,)
    d_state: Floats  # (S, S): d_state[i, j] is d next_state[i] / d state[j]
    d_action: Floats  # (S, A)
    d_past: tuple[Floats, Floats]


@dataclass(frozen=True)
class Feature:
    """One hidden unit. `weights` act on standardised inputs, and are keyed by their names."""

    id: int
    parent: int | None  # None for a feature that was drawn at random
    age: int  # in samples
    utility: float
    archived: bool
    weights: dict[str, float]
    bias: float


@dataclass(frozen=True)
class Status:
    """How a model is doing. Every number is finite.

    Errors are those of predictions made before the update, over the last 200 samples or so.
    """

    samples: int  # given to the learner, which happens unless learning is paused
    observed: int  # including those that came while paused
    learning: bool
    episodes: int  # started, by all sources together
    sources: int  # remembered now
    # Root mean square for each state channel, in its own units; None if it was not read.
    error: dict[str, float | None]
    normalised_error: float  # squared error over the usual variance of the change; channels' mean
    skill: float  # 1 is perfect, 0 as good as "nothing changes"; 0 unless `moving`
    moving: bool
    glitches: int  # samples too wild to learn or to measure
    features_replaced: int
    features_archived: int  # now
    body: int  # the current one; bodies are numbered from 0 as they first appear
    body_changes: int  # to a new body or to a known one
    body_returns: int  # to a known one

    # Later releases added these. They have defaults, so that a client can read an older server.
    body_name: str | None = None
    # By action: the share of its variation that the state and the other actions do not explain.
    excitation: dict[str, float] = field(default_factory=dict)
    # `skill` of rollouts, by their number of steps; None unless outcomes have lately arrived.
    horizon_skill: dict[str, float | None] = field(default_factory=lambda: {"10": None, "30": None})
    # The state channels that are missing now, and for how many samples in a row they have been.
    missing: dict[str, int] = field(default_factory=dict)
    history_used: int = 0  # the past steps that the model uses now
    # `skill` of each state channel; None if it was not read, is constant, or nothing moves.
    channel_skill: dict[str, float | None] = field(default_factory=dict)

    # Of a served model. They say nothing of what it has learned, so `==` leaves them out.
    refused: int = field(default=0, compare=False)  # samples
    last_refusal: str | None = field(default=None, compare=False)  # the latest reason
    idle_seconds: float | None = field(default=None, compare=False)  # since a sample was accepted
    condition: Condition | None = field(default=None, compare=False)
