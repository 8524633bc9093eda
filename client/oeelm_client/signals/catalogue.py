"""The fields of topics, gathered from the messages that they have shown."""

from collections.abc import Hashable
from typing import Any, NamedTuple

from oeelm_client.signals import messages
from oeelm_client.signals.messages import Item, Route
from oeelm_client.signals.selection import Columns

MOST_OUTLINES = 1000  # of a topic. One whose names keep changing is not followed any further.


class Field(NamedTuple):
    topic: str
    route: Route


class Catalogue:
    """The fields that some topics have shown so far."""

    def __init__(self) -> None:
        self._listed: dict[str, Field] = {}
        self._aliases: dict[str, Field] = {}
        self._outlines: dict[str, set[Hashable]] = {}

    def add(self, topic: str, message: Any) -> bool:
        """Returns whether the message has a field that is new."""
        seen = self._outlines.setdefault(topic, set())
        if len(seen) >= MOST_OUTLINES or (outline := messages.outline(message)) in seen:
            return False
        seen.add(outline)
        count = len(self._listed)
        for found, by_name in ((self._listed, True), (self._aliases, False)):
            for name, route in messages.fields(message, topic, by_name):
                found.setdefault(name, Field(topic, route))
        return len(self._listed) > count

    def columns(self) -> Columns:
        """Topics and named items are sorted, as the order in which they come means nothing."""
        places: dict[Hashable, int] = {}

        def order(field: Field) -> list[Any]:
            key: list[Any] = [field.topic]
            path: tuple[Any, ...] = (field.topic,)
            for step in field.route:
                if isinstance(step, Item):
                    key.append((-1, step.which))
                elif isinstance(step, (str, int)):
                    path += (step,)
                    key.append((places.setdefault(path, len(places)), ""))
            return key

        listed = sorted(self._listed, key=lambda name: order(self._listed[name]))
        return Columns(
            listed, [each for each in self._aliases if each not in self._listed], "field"
        )

    def field(self, name: str) -> Field:
        if found := self._listed.get(name) or self._aliases.get(name):
            return found
        raise self.columns().unknown(name, "--state or --action")

    def may_grow(self, topic: str) -> bool:
        """Whether more may turn up: another joint or frame, or the items of an empty array."""
        routes = [field.route for field in self._listed.values() if field.topic == topic]
        named = any(isinstance(step, Item) for route in routes for step in route)
        return named or any(map(_ends_empty, self._outlines.get(topic, ())))


def _ends_empty(outline: Hashable) -> bool:
    """Whether a message's last array, which is where most keep their data, has no items."""
    return isinstance(outline, tuple) and outline[-1:] in ((0,), ((0, frozenset()),))
