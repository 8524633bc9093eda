"""The numbers inside a ROS message, by dotted name. The message is `rclpy`'s or `rosbags`'s.

Where a message says what an array's items belong to, an item is named for that, and not for its
index, which may change from one message to the next. Messages say it in two ways:

- A list of names runs beside the arrays, as in `JointState`: `position.elbow`.
- Each item has a name of its own, as the transforms in `/tf` do: `transforms.base.transform`.
"""

import dataclasses
import math
from array import array
from collections.abc import Hashable, Iterator, Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np

LONGEST_ARRAY = 256  # Longer ones are images and scans.
_NUMBERS = (int, float, np.number, np.bool_)
_ARRAYS = (np.ndarray, array, list)


class Names(NamedTuple):
    """A step that stays where it is, and takes note of the list of names in this attribute."""

    attribute: str


class Item(NamedTuple):
    """A step into an array whose items have names: to the item of a name, or at an index."""

    which: str | int
    attribute: str | None  # of each item, with its name; None if the latest `Names` has them


Route = tuple[str | int | Names | Item, ...]  # from a message down; a string is an attribute


def fields(message: Any, topic: str, by_name: bool = True) -> Iterator[tuple[str, Route]]:
    """The name of each number in a message, and the route to it."""
    for name, route in _fields(message, topic, (), (), by_name):
        items = [step.which for step in route if isinstance(step, Item)]
        if by_name and "interface_values" in route[:2] and len(items) == 2:
            # A `DynamicJointState` gets the names that a `JointState` has.
            name = f"{topic}.{items[1]}.{items[0]}"
        yield name, route


def follow(message: Any, route: Route, passed: list[str] | None = None) -> Any:
    """What lies at the route's end: None if the message lacks it, NaN if it is malformed there.

    The names of the items on the way are added to `passed`.
    """
    value = message
    names: Sequence[str] = ()
    for step in route:
        if isinstance(step, str):
            value = getattr(value, step, None)
        elif isinstance(step, Names):
            names = getattr(value, step.attribute, ())
        elif isinstance(step, int):
            value = value[step] if step < len(value) else None
        else:
            which, attribute = step
            labels = names if attribute is None else [getattr(item, attribute) for item in value]
            if isinstance(which, str):
                which = labels.index(which) if which in labels else len(labels)
            if which >= len(labels) or not len(value):
                return None
            if len(value) != len(labels):
                return math.nan
            if passed is not None:
                passed.append(labels[which])
            value = value[which]
        if value is None:
            return None
    return value[0] if isinstance(value, bytes) else value  # `rclpy` has bytes for a `byte`


def stamp(message: Any) -> int:
    """The nanoseconds in a message's header. They are 0 if it has none, or nobody has set them."""
    time = getattr(getattr(message, "header", None), "stamp", None)
    return 0 if time is None else int(time.sec) * 10**9 + int(time.nanosec)


def layout(message: Any) -> tuple[tuple[str, Hashable], ...]:
    """What one publisher keeps the same in all its messages: frames, names, lengths of arrays."""
    found: list[tuple[str, Hashable]] = []
    for attribute in _attributes(message):
        value = getattr(message, attribute)
        if attribute == "header":
            found.append(("frame_id", getattr(value, "frame_id", "")))
        elif attribute == "child_frame_id":
            found.append((attribute, value))
        elif isinstance(value, (np.ndarray, array)):
            found.append((f"length of {attribute}", len(value)))
        elif _is_names(value):
            found.append((attribute, tuple(sorted(value))))
    return tuple(found)


def outline(value: Any) -> Hashable:
    """Equal for two messages that have the same `fields`, and much quicker to find."""
    if isinstance(value, _ARRAYS):
        if len(value) > LONGEST_ARRAY:
            return None
        if not isinstance(value, list):
            return len(value)
        if _is_names(value):
            return frozenset(value)
        own = _own_name(value)
        return len(value), frozenset((own and getattr(each, own), outline(each)) for each in value)
    inner = (getattr(value, each) for each in _attributes(value) if each != "header")
    return tuple(outline(each) for each in inner if not isinstance(each, (*_NUMBERS, str)))


def _fields(
    value: Any, name: str, route: Route, names: Sequence[str], by_name: bool
) -> Iterator[tuple[str, Route]]:
    if isinstance(value, _NUMBERS) or (isinstance(value, bytes) and len(value) == 1):
        yield name, route
    elif not isinstance(value, _ARRAYS):
        if listed := _list_of_names(value):
            names, route = getattr(value, listed), (*route, Names(listed))
        for attribute in _attributes(value):
            if attribute != "header":
                inner = getattr(value, attribute)
                yield from _fields(
                    inner, f"{name}.{attribute}", (*route, attribute), names, by_name
                )
    elif len(value) <= LONGEST_ARRAY:
        own = _own_name(value)
        # A trajectory's points follow one another in time, even if they are as many as its joints.
        named = own or (len(value) == len(names) and route[-1] != "points")
        for index, item in enumerate(value):
            if not named:
                yield from _fields(item, f"{name}[{index}]", (*route, index), names, by_name)
            elif by_name:
                label = getattr(item, own) if own else names[index]
                yield from _fields(item, f"{name}.{label}", (*route, Item(label, own)), (), True)
            else:
                yield from _fields(item, f"{name}[{index}]", (*route, Item(index, own)), (), False)


def _attributes(message: Any) -> tuple[str, ...]:
    """The fields of a message, and none for anything else."""
    return _attributes_of_type(message.__class__)


@cache
def _attributes_of_type(kind: Any) -> tuple[str, ...]:
    if dataclasses.is_dataclass(kind):  # Constants are the fields with a default.
        return tuple(f.name for f in dataclasses.fields(kind) if f.default is dataclasses.MISSING)
    return tuple(getattr(kind, "get_fields_and_field_types", dict)())


def _is_names(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and isinstance(value[0], str)


def _list_of_names(message: Any) -> str | None:
    """The attribute with the names that the arrays of a `JointState` or the like follow."""
    lists = [each for each in _attributes(message) if _is_names(getattr(message, each))]
    for usual in ("joint_names", "name"):
        if usual in lists:
            return usual
    return lists[0] if len(lists) == 1 and lists[0].endswith(("names", "groups")) else None


def _own_name(items: Any) -> str | None:
    """The attribute that tells the messages of an array apart."""
    for attribute in _attributes(items[0]) if len(items) else ():
        if attribute in ("child_frame_id", "name") or attribute.endswith("_name"):
            labels = [getattr(item, attribute) for item in items]
            named = isinstance(labels[0], str) and all(labels)
            if named and (attribute == "child_frame_id" or len(set(labels)) == len(labels)):
                return attribute
    return None
