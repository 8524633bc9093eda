# ruff: noqa: RUF009, as `setting` makes a dataclass's field
"""A model's settings, each declared once.

A field of `Settings` is an argument of `ForwardModel` and of both clients' `model`, a field of the
HTTP body and of the model file, and an option of `oeelm replay` and `oeelm-ros`.
"""

import inspect
import re
from collections.abc import Callable, Mapping, Sequence, Set
from dataclasses import KW_ONLY, dataclass, field, fields
from pathlib import Path
from typing import Annotated, Any, Concatenate, Literal, NamedTuple, ParamSpec, TypeVar

import msgspec
from msgspec import Meta
from msgspec import inspect as types

from oeelm_client.core.errors import InputError
from oeelm_client.physics import Physics, as_text

T = TypeVar("T")
Owner = TypeVar("Owner")
P = ParamSpec("P")

MAX_CHANNELS = 4096

Name = Annotated[str, Meta(min_length=1, max_length=256)]
Names = Annotated[Sequence[Name], Meta(max_length=MAX_CHANNELS)]
Count = Annotated[int, Meta(ge=0, le=MAX_CHANNELS)]
Quaternion = Annotated[Sequence[Name], Meta(min_length=4, max_length=4)]


def _number_or_word(text: str) -> int | str:
    return int(text) if re.fullmatch(r"[-+]?[0-9]{1,30}", text) else text


def setting(default: T, meaning: str, option: Callable[[str], Any] | None = _number_or_word) -> T:
    """`option` reads its value from the command line. It is `None` for what a log determines."""
    return field(default=default, metadata={"meaning": meaning, "option": option})


@dataclass(frozen=True)
class Settings:
    """The settings of a model, which never change after its creation."""

    state: Count | Names = setting(
        0, "The names of the state's channels, or their count, which names them s0, s1, ...", None
    )
    action: Count | Names = setting(
        0, "The names of the action's channels, or their count, which names them a0, a1, ...", None
    )
    _: KW_ONLY
    angles: Names | Annotated[Mapping[Name, float], Meta(max_length=MAX_CHANNELS)] = setting(
        (), "State channels that wrap: those in radians, or a mapping to their periods.", None
    )
    quaternions: Annotated[Sequence[Quaternion], Meta(max_length=MAX_CHANNELS // 4)] = setting(
        (), "Groups of four state channels that are unit quaternions, the scalar first.", None
    )
    dt: Annotated[float, Meta(gt=0, le=1e300)] | None = setting(
        None, "The step in seconds. It is only stored, to refuse a client at another rate.", None
    )
    history: Annotated[int, Meta(ge=0, le=256)] | Literal["auto"] = setting(
        "auto",
        "Past steps that the model sees, to reveal delays and hidden state. 'auto' finds them.",
    )
    pose: Mapping[str, str | Sequence[str]] | None = setting(
        None, "The channels of `position`, `orientation` and `velocity` in the world.", None
    )
    context: Names = setting(
        (), "Action channels that are measured, not commanded: never solved for or blamed.", None
    )
    missing: Literal["refuse", "predict"] = setting(
        "refuse", "With 'predict', a state value may be NaN, and its prediction stands in.", None
    )
    physics: Physics = setting(
        None,
        "Your own model of the robot, as oeelm_client.physics.save writes it. Only what it leaves"
        " out is learned.",
        Path,
    )
    learner: Literal["default", "classic"] = setting(
        "default", "'classic' is the papers': less accurate on robots, and without Jacobians."
    )
    effort: Literal["normal", "high"] = setting(
        "normal", "'high' is the best model that about a millisecond a sample buys, to plan on."
    )
    features: Annotated[int, Meta(ge=1, le=100_000)] | None = setting(
        None, "Hidden units under evolution, if not the effort's. Time grows with their square."
    )
    ramps: Annotated[int, Meta(ge=0, le=4096)] | None = setting(
        None, "Units of the layer below the features, if not the effort's."
    )
    lags: Annotated[int, Meta(ge=1, le=12)] | None = setting(
        None, "Places a channel for the past that history 'auto' chooses, if not the effort's."
    )
    regime: Literal["fixed", "selection", "evolution"] = setting(
        "evolution", "Weak features are kept, or replaced by random or by bred ones."
    )
    archive: bool = setting(True, "A bounded long-term memory, to recall an earlier body quickly.")
    rehearsals: Annotated[int, Meta(ge=0, le=1024)] | None = setting(
        None, "Stored samples learned again at each update, if not the effort's. 0 stores none."
    )
    memory: Annotated[int, Meta(ge=512, le=1_000_000)] | None = setting(
        None, "Samples that are kept to rehearse, if not the effort's."
    )
    seed: Annotated[int, Meta(ge=0, le=2**63 - 1)] = setting(
        0, "The same seed and samples give the same model on the same machine."
    )


SETTINGS = {each.name: each for each in fields(Settings)}


def check_setting(name: str, value: object, kind: Any = None) -> Any:
    """The value as plain data, if it is of the setting's type or of `kind`."""
    if name == "physics" and value is not None:
        return as_text(value)
    kind = kind or SETTINGS[name].type
    if isinstance(value, Set) and name in ("angles", "context"):  # whose order means nothing
        value = list(value)
    try:
        return msgspec.msgpack.decode(msgspec.msgpack.encode(_plain(value)), type=kind)
    except (msgspec.ValidationError, ValueError, TypeError, OverflowError, RecursionError) as error:
        expected = _expected(types.type_info(kind))
        cause = f"; expected {expected}" if expected else f": {error}".replace("`$", f"`{name}")
        raise InputError(f"{name} is {value!r:.100}{cause}") from None


def _plain(value: Any) -> Any:
    if isinstance(value, Set):
        raise TypeError("a set has no order; expected a list")
    if isinstance(value, Mapping):
        return {_plain(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return _plain(value.tolist()) if hasattr(value, "tolist") else value


def _expected(kind: types.Type) -> str:
    """In words, for numbers and choices. msgspec's own message says more about anything else."""
    if isinstance(kind, types.UnionType):
        words = [_expected(each) for each in kind.types if not isinstance(each, types.NoneType)]
        return ", or ".join(words) if all(words) else ""
    if isinstance(kind, types.LiteralType):
        return " or ".join(map(repr, kind.values))
    if isinstance(kind, types.IntType):
        return f"a whole number from {kind.ge} to {kind.le}"
    return ""


class Option(NamedTuple):
    """A setting on the command line. One without a `metavar` is a flag, with a `--no-` form."""

    name: str
    metavar: str | None
    meaning: str
    read: Callable[[str], Any]  # raises `InputError`


def options() -> list[Option]:
    def option(name: str, kind: Any, meaning: str, read: Callable[[str], Any]) -> Option:
        metavar = None if kind is bool else _metavar(types.type_info(kind))
        return Option(name, metavar, meaning, lambda text: check_setting(name, read(text)))

    return [
        option(each.name, each.type, each.metadata["meaning"], each.metadata["option"])
        for each in SETTINGS.values()
        if each.metadata["option"]
    ]


def _metavar(kind: types.Type) -> str:
    if isinstance(kind, types.UnionType):
        return "|".join(filter(None, map(_metavar, kind.types)))
    if isinstance(kind, types.LiteralType):
        return "|".join(map(str, kind.values))
    return {types.IntType: "N", types.NoneType: ""}.get(type(kind), "FILE")


def named(*values: object, **settings: object) -> dict[str, Any]:
    """The arguments of a call that `takes` the settings, all by name."""
    first = inspect.signature(Settings).bind_partial(*values).arguments
    return dict(**first, **settings)


def shown(method: Any) -> Any:
    """Lets `help` and `inspect` see the settings in place of a method's `*values, **settings`."""
    ours = inspect.signature(method)
    first = [each for each in ours.parameters.values() if each.kind < each.VAR_POSITIONAL]
    theirs = inspect.signature(Settings).parameters.values()
    method.__signature__ = ours.replace(parameters=[*first, *theirs])
    return method


def takes(
    declared: Callable[P, Any],
) -> "Callable[[Callable[Concatenate[Owner, ...], T]], Callable[Concatenate[Owner, P], T]]":
    """`@takes(Settings)` is `shown`, and lets editors and type checkers see them too."""
    return shown
