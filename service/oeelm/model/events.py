"""A model's events and the names of its bodies: health's findings, in the user's words."""

import math
from collections import deque
from dataclasses import dataclass, replace

from oeelm.health import Finding
from oeelm.health.wording import describe
from oeelm.learners.base import Learner
from oeelm_client.core.errors import InputError
from oeelm_client.wire.events import Body, Event, check_after, check_body_name, check_body_number

KEPT = 256  # events in a model


@dataclass(frozen=True)
class SavedEvents:
    """What a model's file holds of its `EventLog`."""

    events: tuple[Event, ...] = ()
    names: tuple[tuple[int, str], ...] = ()  # of the bodies, by number


class EventLog:
    """The latest `KEPT` events. It depends on the samples and the verbs alone, never on a clock.

    `samples`, in the methods below, is the model's present count.
    """

    def __init__(self, learner: Learner) -> None:
        self._learner = learner
        self._events: deque[Event] = deque(maxlen=KEPT)
        self._names: dict[int, str] = {}
        self.last_id = 0

    def add(self, finding: Finding, samples: int) -> None:
        """Call it once the learner has the body that the finding speaks of."""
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
        self.add(Finding("told"), samples)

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
        body, cause = self._learner.counts().body, finding.cause
        gain = cause.size if cause and cause.kind == "gain" else None
        event = Event(
            id=self.last_id,
            kind=finding.kind,
            sample=samples,
            onset=max(samples - finding.onset_ago, 0),
            body=body,
            body_name=self.name_of(body),
            channel=cause.channel if cause else None,
            gain=None if gain is None else round(gain, 3) + 0.0,  # never -0.0
            summary="",
            severity="warning" if finding.fault else "ok",
        )
        return replace(event, summary=_sentence(event, finding))


def _sentence(event: Event, finding: Finding) -> str:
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
        case "returned" if finding.fault:
            return f"{describe(finding.cause)}, {since}: {body} is back"
        case "returned":
            return f"{body} is back, {since}"
    return f"{describe(finding.cause)}, {since}"
