"""A model's settings once they are checked, with the defaults filled in."""

import math
from collections.abc import Collection, Mapping
from dataclasses import KW_ONLY, dataclass, replace
from difflib import get_close_matches
from functools import cached_property
from typing import Annotated, Any, Self

import msgspec
from msgspec import Meta

from oeelm_client.core.channels import Channels, periods_of
from oeelm_client.core.errors import InputError
from oeelm_client.physics.listing import parse, summary
from oeelm_client.wire.settings import MAX_CHANNELS, SETTINGS, Name, Settings, check_setting

_SAME_DT = 1e-3  # relative, so that 0.03333 is 1 / 30
# For each effort, and for the classic learner, which cannot choose among past steps.
SIZES: dict[str, dict[str, Any]] = {
    "normal": {"features": 128, "ramps": 32, "lags": 2, "rehearsals": 5, "memory": 4096},
    "high": {"features": 128, "ramps": 192, "lags": 3, "rehearsals": 167, "memory": 16384},
}
SIZES["classic"] = SIZES["normal"] | {"features": 256, "ramps": 0, "history": 0}

Names = Annotated[tuple[Name, ...], Meta(max_length=MAX_CHANNELS)]


class PoseSpec(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """The state channels that say where the robot is, on which its dynamics do not depend."""

    position: Names  # 2 or 3 channels. The third is vertical
    orientation: Names  # one angle, or a quaternion with its scalar first: from body to world
    velocity: Names = ()  # in the world's frame: one vector, or several in a row


@dataclass(frozen=True)
class ModelSpec(Settings):
    """Every setting of a model. Its channels have names, even if they were given as a count."""

    state: Names = ()
    action: Names = ()
    _: KW_ONLY
    pose: PoseSpec | None = None  # type: ignore[assignment]
    physics: str | None = None
    features: int = 0
    ramps: int = 0
    lags: int = 0
    rehearsals: int = 0
    memory: int = 0

    @property
    def units(self) -> int:
        """Of both hidden layers."""
        return self.features + self.ramps

    @classmethod
    def parse(cls, settings: Mapping[str, Any]) -> Self:
        """Raises `InputError`, naming the first setting that is wrong."""
        given = {name: _checked(name, value) for name, value in settings.items()}
        kind = "classic" if given.get("learner") == "classic" else given.get("effort", "normal")
        sizes = {name: size for name, size in SIZES[kind].items() if given.get(name) is None}
        spec = cls(**given | sizes)
        if not spec.state:
            stated = f"is {settings['state']!r}" if "state" in settings else "is missing"
            raise InputError(f"the setting state {stated}; expected a list of names or a count")
        spec.channels()
        if spec.physics:
            parse(spec.physics).check_sizes(len(spec.state), len(spec.action))
        return spec

    def as_dict(self) -> dict[str, Any]:
        """As JSON has it."""
        settings: dict[str, Any] = msgspec.json.decode(msgspec.json.encode(self))
        return {name: settings[name] for name in SETTINGS}

    def described(self) -> dict[str, Any]:
        """`as_dict` with a few words in place of the physics, which may take megabytes."""
        return self._brief.as_dict()

    @cached_property
    def _brief(self) -> Self:
        return replace(self, physics=self.physics and summary(self.physics))

    def channels(self) -> Channels:
        """Their `history` is always a number."""
        return Channels.from_spec(msgspec.to_builtins(self))

    def differences(self, given: Mapping[str, Any]) -> list[str]:
        """A sentence for each setting in `given` that has another value here."""
        other = self.parse({"state": self.state, "action": self.action, **given})
        ours, theirs = self.described(), other.described()
        return [
            f"{name} is {ours[name]!r:.200}, not {theirs[name]!r:.200}"
            for name in SETTINGS
            if name in given and not self._agrees(name, getattr(other, name))
        ]

    def _agrees(self, name: str, theirs: Any) -> bool:
        """The order of channels means nothing, and a pose's orientation need not be repeated."""
        ours, orientation = getattr(self, name), self.pose.orientation if self.pose else ()
        if name == "angles":
            heading = periods_of(orientation)
            return heading | periods_of(ours) == heading | periods_of(theirs)
        if name in ("quaternions", "context"):
            return {orientation, *ours} == {orientation, *theirs}
        if name == "dt" and ours and theirs:
            return math.isclose(ours, theirs, rel_tol=_SAME_DT)
        return bool(ours == theirs)


def _checked(name: str, value: Any) -> Any:
    _check_known(name, SETTINGS)
    value = check_setting(name, value)
    if name in ("state", "action") and isinstance(value, int):
        return tuple(f"{name[0]}{index}" for index in range(value))
    if name == "pose" and value is not None:
        for part in value:
            _check_known(part, PoseSpec.__struct_fields__, "pose.")
        parts = {part: [v] if isinstance(v, str) else v for part, v in value.items()}
        return check_setting(name, parts, PoseSpec)
    return _tuples(value)


def _check_known(name: str, names: Collection[str], prefix: str = "") -> None:
    if name not in names:
        known = get_close_matches(name[:200], names) or names
        raise InputError(f"unknown setting {prefix + name!r:.200}; try {', '.join(known)}")


def _tuples(value: Any) -> Any:
    return tuple(map(_tuples, value)) if isinstance(value, list) else value
