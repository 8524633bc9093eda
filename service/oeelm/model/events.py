"""A model's events and the names of its bodies: a learner's findings, in the user's words."""

import math
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, replace

from oeelm.learners.base import Learner
from oeelm.learners.findings import KEPT, Finding
from oeelm_client.errors import InputError
from oeelm_client.events import Body, Event, check_after, check_body_name, check_body_number

_DEAD = 0.15  # a motor's gain of less than this, in either direction, is worded as no response


@dataclass(frozen=True)
class SavedEvents:
    """What a model's file holds of its `EventLog`."""

    events: tuple[Event, ...] = ()
    names: tuple[tuple[int, str], ...] = ()  # of the bodies, by number


class EventLog:
    """The latest `KEPT` events. It depends on the samples and the verbs alone, never on a clock.

    `motors` names the learner's actions and `sensors` its outputs. `samples`, in the methods
    below, is the model's present count.
    """

    def __init__(self, learner: Learner, motors: Sequence[str], sensors: Sequence[str]) -> None:
        self._learner, self._motors, self._sensors = learner, motors, sensors
        self._events: deque[Event] = deque(maxlen=KEPT)
        self._names: dict[int, str] = {}
        self.last_id = 0
        # `waiting[0]` says whether `collect` has work to do. Every update reads it, and a
        # memoryview is quicker to read than an array.
        self.waiting = learner.outbox.waiting.data

    def collect(self, samples: int) -> None:
        """Turn the learner's new findings into events."""
        count = self.waiting[0]
        findings = self._learner.take_findings()
        self.last_id += count - len(findings)  # a long batch may make more than are kept
        for finding in findings:
            self.last_id += 1
            self._events.append(self._describe(finding, samples))

    def events(self, after: object) -> list[Event]:
        start = check_after(after)
        return [event for event in self._events if event.id > start]

    def bodies(self, samples: int) -> list[Body]:
        return [
            Body(number, self.name_of(number), count, max(samples - left_ago, 0))
            for number, count, left_ago in sorted(self._learner.bodies())
        ]

    def name_of(self, number: int) -> str | None:
        return self._names.get(number)

    def check_set_body(self, name: object) -> str:
        """Raise what `set_body` would, and change nothing. Returns the name as it will be kept."""
        name = check_body_name(name)
        if name not in self._names.values():
            self._check_room(name)
        return name

    def set_body(self, name: object, samples: int) -> None:
        name = self.check_set_body(name)
        number = next((n for n, known in self._names.items() if known == name), None)
        self._names[self._learner.set_body(number)] = name
        self.collect(samples)

    def check_rename_body(self, number: object, name: object) -> tuple[int, str]:
        """Raise what `rename_body` would, and change nothing."""
        number, name = check_body_number(number), check_body_name(name)
        numbers = sorted(body.number for body in self._learner.bodies())
        if number not in numbers:
            raise InputError(f"there is no body {number}; the bodies are {numbers}", "unknown_body")
        for other, known in self._names.items():
            if known == name and other != number:
                raise InputError(f"body {other} is already named {name!r}", "name_taken")
        if number not in self._names:
            self._check_room(name)
        return number, name

    def rename_body(self, number: object, name: object) -> None:
        number, name = self.check_rename_body(number, name)
        self._learner.keep_body(number)
        self._names[number] = name

    def export(self) -> SavedEvents:
        return SavedEvents(tuple(self._events), tuple(sorted(self._names.items())))

    def restore(self, saved: SavedEvents) -> None:
        """Call it once the learner is restored. Raises `ValueError` if the two do not agree."""
        for number, name in saved.names:
            self.rename_body(number, name)
        for event in saved.events:
            if not self.last_id < event.id < 2**62 or not math.isfinite(event.gain or 0.0):
                raise ValueError(f"event {event.id} is out of order or out of range")
            self.last_id = event.id
            self._events.append(replace(event, time=None))

    def _check_room(self, name: str) -> None:
        room = self._learner.nameable_bodies
        if room == 0:
            raise InputError(
                "this model keeps no bodies apart, so it cannot name one: that takes"
                ' learner="default" and archive=True',
                "no_archive",
            )
        if len(self._names) >= room:
            raise InputError(
                f"the archive holds {room} named bodies, and {name!r} would be one more. They are"
                f" {list(self._names.values())}; to reuse one, give it the name with rename_body",
                "archive_full",
            )

    def _describe(self, finding: Finding, samples: int) -> Event:
        channels = self._sensors if finding.kind.startswith("sensor") else self._motors
        event = Event(
            id=self.last_id,
            kind=finding.kind,
            sample=samples - finding.noticed_ago,
            onset=max(samples - finding.onset_ago, 0),
            body=finding.body,
            body_name=self.name_of(finding.body),
            channel=None if finding.channel is None else channels[finding.channel],
            gain=None if finding.gain is None else round(finding.gain, 3) + 0.0,  # never -0.0
            summary="",
        )
        return replace(event, summary=_sentence(event))


def _sentence(event: Event) -> str:
    body = f"body {event.body}" if event.body_name is None else f'"{event.body_name}"'
    since = f"since sample {event.onset:,}"
    match event.kind:
        case "told":
            return f"the body is {body} from sample {event.sample:,}, as the model was told"
        case "withdrawn":
            return f"the change at sample {event.onset:,} was a false alarm: this is still {body}"
        case "sensor_stuck":
            return f"{event.channel} is stuck: it should have moved, but has not {since}"
        case "sensor_recovered":
            return f"{event.channel} moves again, {since}"
        case "returned":
            motor = "" if event.gain is None else f": {_motor(event.channel, event.gain)}"
            return f"{body} is back, {since}{motor}"
    if event.gain is None:
        return f"the robot responds differently {since}, and no single motor explains it"
    return f"{_motor(event.channel, event.gain)}, {since}"


def _motor(channel: str | None, gain: float) -> str:
    if abs(gain) < _DEAD:
        return f"{channel} hardly responds"
    if gain < 0:
        return f"{channel} responds in reverse, with {-gain:.1f} of its earlier strength"
    return (
        f"{channel} responds with {gain:.1f} {'of' if gain < 1 else 'times'} its earlier strength"
    )
