"""A model's settings, each declared once: for Python, for the HTTP body and for the file."""

import math
from collections.abc import Mapping
from difflib import get_close_matches
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    StringConstraints,
    ValidationError,
    model_validator,
)

from oeelm.learners.base import Regime
from oeelm.learners.default import FEATURES, REHEARSALS
from oeelm_client.channels import Channels
from oeelm_client.errors import InputError

MAX_CHANNELS = 4096
MAX_HISTORY = 256
_SAME_DT = 1e-3  # relative, so that 0.03333 is 1 / 30

Name = Annotated[str, StringConstraints(strict=True, min_length=1, max_length=256)]
Names = tuple[Name, ...]


def _names_or_count(prefix: str, least: int) -> BeforeValidator:
    def to_names(value: object) -> object:
        if type(value) is int and least <= value <= MAX_CHANNELS:
            return [f"{prefix}{index}" for index in range(value)]
        if isinstance(value, list | tuple) and least <= len(value) <= MAX_CHANNELS:
            return value
        raise ValueError(f"expected a list of names or a count, {least} to {MAX_CHANNELS} channels")

    names = Annotated[list[Name], Field(min_length=least, max_length=MAX_CHANNELS)]
    count = Annotated[int, Field(ge=least, le=MAX_CHANNELS)]
    return BeforeValidator(to_names, json_schema_input_type=names | count)


def _as_list(names: object) -> object:
    return [names] if isinstance(names, str) else names


def _check_history(value: object) -> object:
    """In place of pydantic's two messages, one for each type."""
    if value == "auto" or (type(value) is int and 0 <= value <= MAX_HISTORY):
        return value
    raise ValueError(f'expected "auto", or a whole number from 0 to {MAX_HISTORY}')


class PoseSpec(BaseModel):
    """The state channels that say where the robot is, on which its dynamics do not depend."""

    model_config = ConfigDict(extra="forbid", frozen=True, use_attribute_docstrings=True)

    position: Names = Field(max_length=MAX_CHANNELS)
    """2 or 3 channels. The third is vertical."""

    orientation: Annotated[Names, BeforeValidator(_as_list)] = Field(max_length=MAX_CHANNELS)
    """One angle in radians, or a quaternion with its scalar first: from the body to the world."""

    velocity: Names = Field((), max_length=MAX_CHANNELS)
    """Channels that are given in the world's frame: one vector, or several in a row."""


class ModelSpec(BaseModel):
    """The settings of a model, which never change after its creation."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        use_attribute_docstrings=True,
        json_schema_extra={
            "examples": [{"state": ["q", "dq"], "action": ["torque"], "angles": ["q"], "dt": 0.002}]
        },
    )

    state: Annotated[Names, _names_or_count("s", least=1)]
    """The names of the state's channels, or their count, which names them s0, s1, ..."""

    action: Annotated[Names, _names_or_count("a", least=0)] = ()
    """The names of the action's channels, or their count, which names them a0, a1, ..."""

    angles: Names = Field((), max_length=MAX_CHANNELS)
    """State channels that are angles in radians, and may wrap."""

    quaternions: tuple[Annotated[Names, Field(min_length=4, max_length=4)], ...] = Field(
        (), max_length=MAX_CHANNELS // 4
    )
    """Groups of four state channels that are unit quaternions, each naming its scalar first."""

    dt: float | None = Field(None, gt=0, allow_inf_nan=False, strict=True)
    """The step in seconds. It is only stored, to refuse a client that runs at another rate."""

    history: Annotated[
        Annotated[int, Field(ge=0, le=MAX_HISTORY)] | Literal["auto"],
        BeforeValidator(_check_history),
    ] = 0
    """Past steps that the model sees, to reveal delays and hidden state. "auto" finds how many."""

    pose: PoseSpec | None = None
    """For a robot that behaves the same everywhere and at every heading."""

    context: Names = Field((), max_length=MAX_CHANNELS)
    """Action channels that are measured, not commanded: never solved for, and never blamed."""

    missing: Literal["refuse", "predict"] = "refuse"
    """With "predict", a state value may be NaN or null, and the model's prediction stands in."""

    learner: Literal["default", "classic"] = "default"
    """The papers' learner is "classic": it is less accurate on robots, and has no Jacobians."""

    features: int = Field(FEATURES, ge=1, le=100_000, strict=True)
    """Hidden units. The default learner's time and memory grow with their square."""

    regime: Regime = "evolution"
    """Weak features are kept ("fixed"), or replaced by random ("selection") or bred ones."""

    archive: bool = Field(True, strict=True)
    """Whether to keep a bounded long-term memory, which makes an earlier body quick to recall."""

    rehearsals: int = Field(REHEARSALS, ge=0, le=64, strict=True)
    """Stored samples that the default learner replays per update. With 0 it stores none."""

    seed: int = Field(0, ge=0, le=2**63 - 1, strict=True)
    """The same seed and samples give the same model on the same machine."""

    @model_validator(mode="after")
    def _check_channels(self) -> Self:
        self.channels()
        return self

    @classmethod
    def parse(cls, settings: Mapping[str, Any]) -> Self:
        """Raises `InputError`, naming the first setting that is wrong."""
        plain = {name: _plain(value) for name, value in settings.items()}
        try:
            return cls.model_validate(plain)
        except ValidationError as error:
            raise _refusal(error.errors()[0]) from None

    def channels(self) -> Channels:
        """Their `history` is always a number."""
        return Channels.from_spec(self.model_dump())

    def differences(self, given: "ModelSpec") -> list[str]:
        """A sentence for each setting that `given` states, and that has another value here."""
        found = []
        turning = {self.pose.orientation, *self.pose.orientation} if self.pose else set()
        for name in ModelSpec.model_fields:
            ours, theirs = getattr(self, name), getattr(given, name)
            if name in ("angles", "quaternions", "context"):  # a pose's need not be repeated there
                same = set(ours) - turning == set(theirs) - turning
            elif name == "dt" and ours and theirs:
                same = math.isclose(ours, theirs, rel_tol=_SAME_DT)
            else:
                same = ours == theirs
            if name in given.model_fields_set and not same:
                ours, theirs = (spec.model_dump(mode="json")[name] for spec in (self, given))
                found.append(f"{name} is {ours!r}, not {theirs!r}")
        return found


def _plain(value: object) -> object:
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else value


def _refusal(problem: Mapping[str, Any]) -> InputError:
    cause = problem.get("ctx", {}).get("error")
    if isinstance(cause, InputError):
        return cause
    name = ".".join(map(str, problem["loc"]))
    if problem["type"] == "missing":
        return InputError(f"the setting {name} is missing")
    if problem["type"] == "extra_forbidden":
        fields = (PoseSpec if len(problem["loc"]) > 1 else ModelSpec).model_fields
        known = get_close_matches(str(problem["loc"][-1])[:200], fields) or fields
        return InputError(f"unknown setting {name!r:.200}; try {', '.join(known)}")
    return InputError(f"{name} is {problem['input']!r:.100}: {cause or problem['msg']}")
