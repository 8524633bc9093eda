"""Reading a model's channels from messages, and noticing where that would mix signals or clocks."""

import math
from collections import Counter, deque
from collections.abc import Hashable
from statistics import median
from typing import Any

from oeelm_client.core.errors import InputError
from oeelm_client.signals import messages
from oeelm_client.signals.catalogue import Catalogue, Field
from oeelm_client.signals.messages import Item, Route
from oeelm_client.signals.selection import Selection
from oeelm_client.signals.steps import SECOND
from oeelm_client.signals.tracks import LONGEST_DELAY, Sample

MOST_LAYOUTS = 16  # that are told apart
USUAL_DELAY = 5_000  # microseconds between a stamp and its message's arrival that need no note


class _Channel:
    def __init__(self, name: str, field: Field) -> None:
        self.name, (self.topic, self.route) = name, field
        # A transform in `/tf` is a message of its own, with its own header.
        own = [n + 1 for n, s in enumerate(self.route) if isinstance(s, Item) and s.attribute]
        self.owner = self.route[: max(own, default=0)]
        self.by_index = any(isinstance(s, Item) and isinstance(s.which, int) for s in self.route)
        self.layouts: Counter[Any] = Counter()
        self.latest_layout: Any = None
        self.count = 0  # of messages
        self.changes = deque[int](maxlen=3)  # the counts at which the layout last changed

    def saw(self, layout: Hashable) -> None:
        if layout in self.layouts or len(self.layouts) < MOST_LAYOUTS:
            self.layouts[layout] += 1
        if self.count and layout != self.latest_layout:
            self.changes.append(self.count)
        self.count += 1
        self.latest_layout = layout

    def takes_turns(self, memory: float) -> bool:
        """One or two changes of layout are a publisher that was set up anew. More are two."""
        return len(self.changes) == self.changes.maxlen and self.count - self.changes[0] <= memory


class Binding:
    """Turns messages into samples of some channels. Times are whole microseconds.

    With `by_header` a sample has the time in its header, or its time of arrival if there is none.
    Each topic's clock is then compared with that of the first channel, over the last `memory`
    messages, or over all. Layouts are compared over as many.
    """

    def __init__(
        self, catalogue: Catalogue, selection: Selection, by_header: bool, memory: int | None = None
    ) -> None:
        names = selection.state + selection.action
        self._optional = set(selection.may_be_missing())
        self._channels = [_Channel(name, catalogue.field(name)) for name in names]
        self.topics: dict[str, dict[Route, list[_Channel]]] = {}
        for channel in self._channels:
            owners = self.topics.setdefault(channel.topic, {})
            owners.setdefault(channel.owner, []).append(channel)
        self.labels: dict[str, str] = {}  # what each channel that is chosen by index belongs to
        self.failed = 0  # messages that lack a finite value which is needed
        self._by_header, self._memory = by_header, memory
        self._lead: int | None = None  # of the first channel's latest time over its arrival
        self._offsets: dict[tuple[str, bool], deque[int]] = {}  # by topic, and whether stamped
        self._stamped: Counter[tuple[str, bool]] = Counter()
        self._arrivals: list[int] = []  # the first and the latest

    def samples(self, topic: str, message: Any, arrival: int) -> list[Sample]:
        """Raises `InputError` if an index has come to mean another joint or frame."""
        found: list[Sample] = []
        for route, channels in self.topics.get(topic, {}).items():
            if (owner := messages.follow(message, route)) is None:
                continue
            stamp = messages.stamp(owner) or messages.stamp(message) if self._by_header else 0
            time = (stamp + 500) // 1000 if stamp else arrival
            layout, count = messages.layout(owner), len(found)
            for channel in channels:
                passed: list[str] | None = [] if channel.by_index else None
                if (value := messages.follow(message, channel.route, passed)) is not None:
                    if passed:
                        check_label(self.labels, channel.name, ".".join(passed))
                    if channel is self._channels[0]:
                        self._lead = time - arrival
                    channel.saw(layout)
                    found.append((channel.name, time, float(value)))
            if self._by_header and len(found) > count:
                self._compare_clocks((topic, bool(stamp)), time, arrival)
        self.failed += any(not math.isfinite(v) and n not in self._optional for n, _, v in found)
        return found

    def check_clocks(self) -> None:
        """Refuse clocks that are further apart than any delay could explain."""
        for offset, sentence in self._clock_offsets():
            if offset > LONGEST_DELAY:
                overlap = offset < self._arrivals[1] - self._arrivals[0]
                raise InputError(
                    f"the clocks {'disagree' if overlap else 'do not overlap'}: {sentence}. "
                    "Use --time recorded, which gives all topics one clock"
                )

    def notes(self, rate: float) -> list[str]:
        """What may have been mixed, though nothing proves it."""
        notes = [
            f"With --time header, {sentence}. If that is no real delay but another computer's "
            "clock, actions are paired with the wrong states: use --time recorded."
            for offset, sentence in self._clock_offsets()
            if offset > max(SECOND / rate / 2, USUAL_DELAY)
        ]
        memory = self._memory or math.inf
        for topic in self.topics:
            stamped, unstamped = self._stamped[topic, True], self._stamped[topic, False]
            if stamped and unstamped > stamped / memory:
                notes.append(
                    f"{unstamped:,} messages of {topic} have no stamp, and kept their time of "
                    "arrival. --time recorded gives all messages one clock."
                )
            if mixed := [c for c in self._channels if c.topic == topic and c.takes_turns(memory)]:
                notes.append(_layouts_note(mixed[0]))
        return notes

    def _compare_clocks(self, clock: tuple[str, bool], time: int, arrival: int) -> None:
        """Messages that arrive together are compared, since simulated time runs at any speed."""
        self._stamped[clock] += 1
        self._arrivals = [*(self._arrivals[:1] or [arrival]), arrival]
        if self._lead is not None:
            offsets = self._offsets.setdefault(clock, deque(maxlen=self._memory))
            offsets.append(time - arrival - self._lead)

    def _clock_offsets(self) -> list[tuple[float, str]]:
        def clock(topic: str, stamped: bool) -> str:
            if stamped:
                return f"the stamps of {topic}"
            return f"the arrival times of {topic}, which has no stamps,"

        first = self._channels[0].topic
        reference = clock(first, self._stamped[first, True] > 0).rstrip(",")
        found = []
        for key, offsets in self._offsets.items():
            if len(offsets) > 2:  # A latched message may be of any age.
                offset = median(offsets)
                distance = f"{abs(offset) / SECOND:,.3f} s {'ahead of' if offset > 0 else 'behind'}"
                found.append((abs(offset), f"{clock(*key)} are {distance} {reference}"))
        return found


def check_label(labels: dict[str, str], channel: str, label: str) -> None:
    """Refuse a channel that is chosen by index, once that index means something else."""
    if labels.setdefault(channel, label) != label:
        raise InputError(
            f"{channel!r} is {labels[channel]!r} in one place and {label!r} in another; "
            "choose it by one of those names, in place of its index",
            "ambiguous_index",
        )


def _layouts_note(channel: _Channel) -> str:
    (usual, many), (other, few) = channel.layouts.most_common(2)
    differences = ", ".join(
        f"{part} ({dict(usual).get(part)!r:.80} or {dict(other).get(part)!r:.80})"
        for part in dict(usual + other)
        if dict(usual).get(part) != dict(other).get(part)
    )
    count = "two" if len(channel.layouts) == 2 else "several"
    return (
        f"{channel.topic} has {count} layouts, in {many:,} and {few:,} messages, which differ in "
        f"{differences}. Two publishers are probably mixed in {channel.name}: remap one of them "
        "to another topic."
    )
