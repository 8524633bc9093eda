"""How far ahead a plan can be trusted, by what the model's own trial rollouts have shown."""

from collections.abc import Sequence

import numpy as np
from msgspec import Struct

from oeelm.kernels.compiled import Floats
from oeelm.model import ServedModel
from oeelm.server.http.messages import Numbers
from oeelm.server.monitoring.condition import LOW_SKILL

GOOD_SKILL = 0.9


class Horizon(Struct):
    """For each step of recent trial rollouts. There are no steps until a trial has been made."""

    skill: Numbers
    error: dict[str, Numbers]  # root mean square by state channel, in its own units
    summary: str


def horizon(model: ServedModel, channels: Sequence[str]) -> Horizon:
    error, skill = model.horizon_errors()
    states = model.spec.state
    errors = {name: error[:, states.index(name)].copy() for name in channels if name in states}
    return Horizon(skill, errors, judgement(skill, model.spec.dt))


def judgement(skill: Floats, dt: float | None) -> str:
    """`skill` is that of each step. A plan holds up to the first step that falls short."""
    if not len(skill):
        return "Cannot tell how far a plan holds: no rollout has been measured lately."

    def span(steps: int) -> str:
        return f"{steps} step{'s' * (steps != 1)}" + (f" ({steps * dt:.2g} s)" if dt else "")

    good, rough = (int(np.cumprod(skill >= least).sum()) for least in (GOOD_SKILL, LOW_SKILL))
    if not rough:
        return "Do not plan with it: even one step ahead, it misses most of the motion."
    end = "which is as far as was tried" if rough == len(skill) else "and no further"
    if not good:
        return f"Trust a plan only roughly, for {span(rough)}, {end}."
    roughly = f", roughly for {span(rough)}" if rough > good else ""
    return f"Trust a plan for {span(good)}{roughly}, {end}."
