"""From messages to a model's transitions. Nothing here needs ROS, and nothing here waits.

The bridge starts in three stages. It watches the topics until it knows the channels; it has the
uplink attach to the model; and then it streams. Until then it keeps the latest messages, so that
the model learns from the first one on.
"""

from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from oeelm_client.core.errors import InputError, ModelReplacedError
from oeelm_client.remote.client import RemoteModel
from oeelm_client.ros.uplink import Uplink
from oeelm_client.signals.binding import Binding
from oeelm_client.signals.catalogue import Catalogue
from oeelm_client.signals.grid import Grid
from oeelm_client.signals.live import FEWEST_INTERVALS, LiveGrid, Transition
from oeelm_client.signals.selection import Columns, Patterns, Selection, choose, may_be_in
from oeelm_client.signals.steps import Steps
from oeelm_client.signals.timing import check_timing
from oeelm_client.signals.tracks import Tracks
from oeelm_client.signals.wraps import check_wraps

BACKLOG = 30_000  # messages that are kept until the model is attached; older ones are dropped
SETTLE_SECONDS = 2.0  # without a new field, before patterns are taken to have found them all
SILENT_SECONDS = 2.0  # after which no late message is expected, and a state's topic is silent
MEMORY = 2000  # messages of a topic over which clocks and layouts are compared
CHECK_EVERY = 500  # transitions, for wraps and for the timing of the actions


@dataclass(frozen=True)
class BridgeOptions(Patterns):
    time: str = "recorded"
    rate: float | None = None
    max_gap: float | None = None


class Bridge:
    """`now` is a steady clock's seconds, and a message's `arrival` is ROS's microseconds."""

    def __init__(self, options: BridgeOptions, settings: dict[str, Any], uplink: Uplink) -> None:
        self.uplink = uplink
        self.rate = options.rate
        self.waiting = ""  # what for, as the end of a sentence
        self.fault = ""  # why the messages give no transitions, though they come
        self.received: dict[str, int] = {}  # messages, by topic
        self.sent = self.dropped = self.dropped_messages = 0
        self._options, self._settings = options, settings
        self._catalogue = Catalogue()
        self._backlog = deque[tuple[str, Any, int]](maxlen=BACKLOG)
        self._useful: set[str] = set()  # topics with a field that some pattern matches
        self._heard: dict[str, float] = {}  # when, by topic
        self._last_new_field = 0.0
        self._selection: Selection | None = None
        self._stream: tuple[Binding, LiveGrid] | None = None
        self._recent = deque[Transition](maxlen=MEMORY)
        self._doubts: list[str] = []  # about those
        self._checked = 0  # how many had been sent at the last check
        self._lost = False  # the latest transition

    def topics(self, graph: Iterable[str]) -> set[str]:
        """Those to subscribe to: the ones that are named, and those of the graph that may match."""
        if self._selection:
            return {_topic(name) for name in self._selection.state + self._selection.action}
        items = self._patterns().items()
        found = {topic for topic in graph if any(may_be_in(item, topic) for item in items)}
        named = {_topic(item) for item in items if not set("*?") & set(_topic(item))}
        return found | {topic for topic in named if topic.lower() not in map(str.lower, found)}

    def receive(self, topic: str, message: Any, arrival: int, now: float) -> None:
        self.received[topic] = self.received.get(topic, 0) + 1
        self._heard[topic] = now
        if self._stream:
            binding, grid = self._stream
            return grid.add(binding.samples(topic, message, arrival))
        if self._catalogue.add(topic, message) and self._is_useful(topic):
            self._useful.add(topic)
            self._last_new_field = now
        if topic in self._useful:
            self.dropped_messages += len(self._backlog) == BACKLOG
            self._backlog.append((topic, message, arrival))

    def advance(self, now: float, last: bool = False) -> None:
        """Send the transitions that are ready. Raises an error that no waiting can mend."""
        if self.uplink.error:
            raise self.uplink.error
        model = self.uplink.model
        if self._selection is None:
            self._select(now)
        elif self._stream is None and model:
            self._start(model)
        if self._stream is None:
            return
        binding, grid = self._stream
        quiet = now - max(self._heard.values()) > SILENT_SECONDS
        try:
            binding.check_clocks()
            transitions = grid.take(wait=not (quiet or last))
            self.fault = "a quaternion is not of unit length" if grid.no_rotations else ""
        except InputError as error:  # It may pass, as when a computer's clock is set.
            self.fault = error.message
            return grid.restart()
        self._wait_for(grid.waiting_for())
        for transition in transitions:
            self._send(model, transition)
        self._recent += transitions
        if self.sent >= self._checked + CHECK_EVERY:
            self._checked, self._doubts = self.sent, self._check(grid)

    def silent(self, now: float) -> list[str]:
        """The state's topics that have stopped. A command may be held for any time."""
        topics = {_topic(name) for name in self._selection.state} if self._selection else ()
        limit = max(SILENT_SECONDS, self._options.max_gap or 0, 5 / (self.rate or 1))
        return sorted(each for each in topics if now - self._heard.get(each, now) > limit)

    def notes(self) -> list[str]:
        return self._stream[0].notes(self.rate or 1) + self._doubts if self._stream else []

    def counts(self) -> dict[str, int]:
        """Of the messages that gave no sample of their own."""
        failed, replaced = (
            (self._stream[0].failed, self._stream[1].replaced) if self._stream else (0, 0)
        )
        return {"not finite": failed, "replaced": replaced, "dropped": self.dropped_messages}

    def _check(self, grid: LiveGrid) -> list[str]:
        """What a replay would note or refuse in the latest transitions."""
        states, actions, _, first = map(np.array, zip(*self._recent, strict=True))
        first[0] = True
        steps = Steps(states, actions, first)
        doubts: list[str] = []
        try:
            doubts += check_wraps(grid.values(), grid.selection)
            check_timing(steps, grid.selection, self.rate, self._options)
        except InputError as error:
            doubts.append(error.message)
        return doubts

    def _patterns(self) -> Patterns:
        """A model that exists gives the state and the action, where the command does not."""
        options, spec = self._options, self.uplink.spec
        if not spec:
            return options
        state, action = options.state or spec["state"], options.action or spec["action"]
        return replace(options, state=state, action=action)

    def _is_useful(self, topic: str) -> bool:
        columns, items = self._catalogue.columns(), self._patterns().items()
        return any(_topic(name) == topic for item in items for name in columns.matches(item))

    def _select(self, now: float) -> None:
        spec, patterns = self.uplink.spec, self._patterns()
        if spec == {} and not patterns.state:
            raise InputError(f"there is no model {self.uplink.name!r}; give --state to create it")
        selection = _as_in_model(spec, patterns) if spec else None
        if selection is None and (selection := self._from_fields(patterns, now)) is None:
            return
        if spec is None:
            self.waiting = "the server"
            return
        self.rate = self.rate or (1 / spec["dt"] if spec.get("dt") else None)
        if self.rate is None and (self._absent(selection) or not self._measure_rate(selection)):
            return
        settings = {
            name: each for name, each in selection.settings().items() if each or name == "action"
        }
        # A model that exists keeps its `dt` to the last bit, or has none if its log had no times.
        if self.rate and (not spec or (spec.get("dt") and self._options.rate)):
            settings["dt"] = 1 / self.rate
        self._selection = selection
        self.uplink.attach(self._settings | settings)
        self.waiting = "the server"

    def _from_fields(self, patterns: Patterns, now: float) -> Selection | None:
        """What the patterns find in the topics, once each finds something and nothing new comes."""
        absent = sorted(self.topics(()) - self.received.keys())
        try:
            selection = choose(self._catalogue.columns(), patterns)
        except InputError as error:
            if error.code != "unknown_channel":
                raise
            self.waiting = ", ".join(absent) or f"a field ({error})"
            return None
        self.waiting = "more fields" if selection.state else "the server"
        return (
            selection if selection.state and now - self._last_new_field > SETTLE_SECONDS else None
        )

    def _absent(self, selection: Selection) -> bool:
        columns = self._catalogue.columns()
        known = {*columns.listed, *columns.aliases}
        self._wait_for([name for name in selection.state + selection.action if name not in known])
        return bool(self.waiting)

    def _wait_for(self, channels: list[str]) -> None:
        """By topic, or by channel where the topic comes without it."""
        names = (name if _topic(name) in self.received else _topic(name) for name in channels)
        self.waiting = ", ".join(dict.fromkeys(names))

    def _measure_rate(self, selection: Selection) -> bool:
        binding = Binding(self._catalogue, selection, self._options.time == "header")
        tracks = Tracks(selection.state + selection.action)
        samples = [binding.samples(*each) for each in self._backlog]
        for each in samples:
            tracks.add(each)
        if min(len(tracks.times[name]) for name in selection.state) <= FEWEST_INTERVALS:
            self.waiting = "the state's rate to show"
            return False
        rate = Grid(tracks.signals(), selection).rate
        trial = LiveGrid(selection, rate)  # A model must not be created with a coarse clock's rate.
        for each in samples:
            trial.add(each)
        try:
            trial.take()
        except InputError as error:
            self.waiting, self.fault = "", error.message
            self._backlog.clear()
            return False
        self.rate = rate
        return True

    def _start(self, model: RemoteModel) -> None:
        # The model may have settings that the command leaves unsaid.
        spec = model.spec
        selection = Selection(*(spec.get(name) for name in Selection._fields))  # type: ignore[arg-type]
        if self._absent(selection):
            return
        assert self.rate
        binding = Binding(self._catalogue, selection, self._options.time == "header", MEMORY)
        grid = LiveGrid(
            selection, self.rate, self._options.max_gap, self._options.action_shift or 0
        )
        self._stream = binding, grid
        while self._backlog:
            grid.add(binding.samples(*self._backlog.popleft()))

    def _send(self, model: RemoteModel | None, transition: Transition) -> None:
        state, action, next_state, first = transition
        try:
            taken = bool(model and model.send(state, action, next_state, first=first or self._lost))
        except ModelReplacedError:  # The uplink attaches to the new one.
            taken = False
        self._lost = not taken
        self.sent += taken
        self.dropped += not taken


def _as_in_model(spec: dict[str, Any], patterns: Patterns) -> Selection | None:
    """The model's channels in its own order, if they are what the patterns find among them.

    So a model that was learned from a bag gets all its joints, however late one of them turns up.
    """
    try:
        found = choose(Columns(spec["state"] + spec["action"]), patterns)
    except InputError:
        return None
    if set(found.state) != set(spec["state"]) or set(found.action) != set(spec["action"]):
        return None
    return found._replace(state=spec["state"], action=spec["action"])


def _topic(channel: str) -> str:
    return channel.partition(".")[0]
