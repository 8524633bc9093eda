"""Choosing a model's channels among the columns of a log or the fields of topics."""

import difflib
import math
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from oeelm_client.core.channels import periods_of
from oeelm_client.core.errors import InputError

MOST_LISTED = 12


@dataclass(frozen=True)
class Patterns:
    """What the user asks for. Each field is an option of `oeelm replay` and of `oeelm-ros`."""

    state: Sequence[str] = ()
    action: Sequence[str] = ()
    angles: Sequence[str] = ()
    quaternions: Sequence[str] = ()
    context: Sequence[str] = ()
    pose_position: Sequence[str] = ()
    pose_orientation: Sequence[str] = ()
    pose_velocity: Sequence[str] = ()
    missing: Literal["refuse", "predict"] | None = None
    action_shift: int | None = None
    hold_actions: bool = False

    def items(self) -> list[str]:
        """The single names and patterns that bring channels in."""
        texts = (*self.state, *self.action, *self.context)
        return [item.strip() for text in texts for item in text.split(",")]


class Selection(NamedTuple):
    """The chosen channels, under the names of `ForwardModel`'s arguments."""

    state: list[str]
    action: list[str]
    angles: list[str] | dict[str, float]  # in radians, or each with its period
    quaternions: list[list[str]]
    context: list[str] | None = None
    pose: dict[str, list[str]] | None = None
    missing: str | None = None

    def settings(self) -> dict[str, Any]:
        return {name: value for name, value in self._asdict().items() if value is not None}

    def period(self, name: str) -> float | None:
        return periods_of(self.angles).get(name)

    def angle_places(self) -> tuple[list[int], NDArray[np.float64]]:
        """Where the angles are in the state, and their periods."""
        periods = periods_of(self.angles)
        return list(map(self.state.index, periods)), np.array(list(periods.values()))

    def may_be_missing(self) -> list[str]:
        """The channels that a step can do without."""
        return self.state if self.missing == "predict" else []


class Columns(NamedTuple):
    """The names to choose from.

    An alias is a second name for a column's numbers, such as a joint's index. It is chosen only
    by what matches no listed name, so that no pattern gives the same numbers twice.
    """

    listed: Sequence[str]
    aliases: Sequence[str] = ()
    kind: str = "column"  # what an error calls them

    def matches(self, item: str, taken: Collection[str] = ()) -> list[str]:
        """What one name or pattern stands for, by the first of these readings that finds any.

        As it is written; as the name of a whole array, `q` for `q[0]` and `q[1]`; in another case.
        """
        item = item.strip()
        if item in self.listed or item in self.aliases:
            return [item]
        # The `%` of `%time` marks the header as a comment, so a column may or may not have it.
        bare = "%?" + _expression(item.lstrip("%# "))
        for flags in (re.DOTALL, re.DOTALL | re.IGNORECASE):
            for expression in (_expression(item), bare, bare + r"[.\[].+"):
                pattern = re.compile(expression, flags)
                for names in (self.listed, self.aliases):
                    found = [each for each in names if pattern.fullmatch(each)]
                    if _is_pattern(item) or expression not in (bare, _expression(item)):
                        found = [each for each in found if each not in taken]
                    if found:
                        twins = len({each.lower() for each in found}) < len(set(found))
                        return [] if twins and flags & re.IGNORECASE else found
        return []

    def select(self, wanted: Sequence[str], option: str, taken: Collection[str] = ()) -> list[str]:
        """The columns for names, patterns and comma-separated lists of them, each once."""
        chosen: list[str] = []
        for text in wanted:
            for item in [text] if self.matches(text, taken) else text.split(","):
                if not (found := self.matches(item, taken)):
                    raise self.unknown(item, option)
                chosen += found
        return list(dict.fromkeys(chosen))

    def one(self, name: str, option: str) -> str:
        """The one column that a name stands for."""
        found = list(dict.fromkeys(self.matches(name)))
        if len(found) != 1:
            raise self.unknown(name, option)
        return found[0]

    def unknown(self, item: str, option: str) -> InputError:
        def likeness(name: str) -> float:
            return difflib.SequenceMatcher(None, item.strip().lower(), name.lower()).ratio()

        if close := [name for name in self.listed if likeness(name) >= 0.5]:
            close.sort(key=likeness, reverse=True)
            hint = "The closest: " + ", ".join(map(repr, close[:3]))
        else:
            more = len(self.listed) - MOST_LISTED
            hint = "There are: " + (", ".join(map(repr, self.listed[:MOST_LISTED])) or "none")
            hint += f" and {more} more" if more > 0 else ""
        return InputError(f"{option}: no {self.kind} matches {item!r}. {hint}", "unknown_channel")


def choose(columns: Columns, patterns: Patterns, taken: Sequence[str] = ()) -> Selection:
    """A pattern leaves out what is taken already, so `--state '*'` means all the other columns."""
    action = columns.select(patterns.action, "--action", taken)
    context = columns.select(patterns.context, "--context", taken)
    action += [name for name in context if name not in action]
    state = columns.select(patterns.state, "--state", [*taken, *action])
    if both := [name for name in state if name in action]:
        option = "--context" if both[0] in context else "--action"
        raise InputError(f"{both[0]!r} is in both --state and {option}")

    states = Columns(state, kind="state channel")
    angles = _periods(patterns.angles, states)
    quaternions = [_quaternion([text], states, "--quaternion") for text in patterns.quaternions]
    pose = {
        "position": states.select(patterns.pose_position, "--pose-position"),
        "orientation": states.select(patterns.pose_orientation, "--pose-orientation"),
        "velocity": states.select(patterns.pose_velocity, "--pose-velocity"),
    }
    if len(pose["orientation"]) == 1:
        angles.setdefault(pose["orientation"][0], math.tau)
    elif pose["orientation"]:
        pose["orientation"] = _quaternion(patterns.pose_orientation, states, "--pose-orientation")
        quaternions += [pose["orientation"]] if pose["orientation"] not in quaternions else []
    pose = {part: names for part, names in pose.items() if names}
    wrapping = list(angles) if set(angles.values()) <= {math.tau} else angles
    return Selection(
        state, action, wrapping, quaternions, context or None, pose or None, patterns.missing
    )


def may_be_in(item: str, topic: str) -> bool:
    """Whether a name or pattern could match a field of the topic. A topic's name has no dot."""
    start, topic = re.split(r"[*?]", item.lower())[0], topic.lower() + "."
    if _is_pattern(item) and topic.startswith(start):
        return True
    return (start + ".").startswith(topic)


def _is_pattern(item: str) -> bool:
    return "*" in item or "?" in item


def _expression(item: str) -> str:
    """Only `*` and `?` are special: brackets are common in names."""
    return re.escape(item).replace(r"\*", ".*").replace(r"\?", ".")


def _periods(texts: Sequence[str], states: Columns) -> dict[str, float]:
    """From names and patterns, each of which may have its period after it: `yaw=360`."""
    periods: dict[str, float] = {}
    for text in texts:
        for item in [text] if states.matches(text.rsplit("=", 1)[0]) else text.split(","):
            name, _, period = item.rpartition("=")
            if not name or states.matches(item):
                name, period = item, repr(math.tau)
            if not re.fullmatch(r"\s*\d+\.?\d*(e[-+]?\d+)?\s*", period):
                raise InputError(f"--angles takes NAME or NAME=PERIOD, as in yaw=360, not {item!r}")
            periods |= dict.fromkeys(states.select([name], "--angles"), float(period))
    return periods_of(periods)


def _quaternion(texts: Sequence[str], states: Columns, option: str) -> list[str]:
    names, text = states.select(texts, option), ",".join(texts)
    if len(names) != 4:
        raise InputError(
            f"{option}: a quaternion takes four channels, but {text!r} gives {len(names)}"
        )
    if "," in text:
        return names
    # A pattern gives the log's order, in which the scalar is often last.
    scalars = [name for name in names if re.search(r"w(?![a-z])", name, re.IGNORECASE)]
    if len(scalars) > 1:  # The other w's are in what the names share, as in `/arrow.rotation.x`.
        scalars = [name for name in scalars if name[-1] in "wW"]
    if len(scalars) != 1:
        raise InputError(
            f"{option} {text!r} does not show which channel is the scalar; "
            "list the four with commas, the scalar first"
        )
    return scalars + [name for name in names if name not in scalars]
