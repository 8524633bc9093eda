"""What happened to a robot's body, and the bodies that a model knows."""

import unicodedata
from dataclasses import dataclass

from oeelm_client.core.errors import InputError
from oeelm_client.wire.condition import Severity

LONGEST_BODY_NAME = 100  # characters
DEAD = 0.15  # a motor's gain of less than this, in either direction, is no response

# Each kind of event, with its severity and its title. A later release may add more.
KINDS: dict[str, tuple[Severity, str]] = {
    "changed": ("warning", "Robot changed"),  # it differs from its baseline
    "returned": ("ok", "Known body is back"),
    "told": ("info", "Body set"),  # by `set_body`
    "withdrawn": ("info", "Alarm withdrawn"),  # the latest "changed" was a false alarm
    "sensor_stuck": ("critical", "Sensor stuck"),  # it froze while it should have moved
    "sensor_recovered": ("ok", "Sensor recovered"),
}


@dataclass(frozen=True)
class Event:
    """Something that a model noticed, or was told. Sample numbers count as `Status.samples` does.

    `kind` is one of `KINDS`. `severity` and `title` follow from the other fields.
    """

    id: int  # from 1, rising by one
    kind: str
    sample: int  # at which it was noticed
    onset: int  # at which it probably began
    body: int  # the body from then on
    body_name: str | None  # as it was then
    channel: str | None  # the action or sensor to blame, if the data singles one out
    gain: float | None  # that motor's strength relative to before: 0 is dead, -1 reversed
    summary: str  # one sentence for a person. It holds users' text: escape it as you would a name
    time: float | None = None  # when a server noticed it, in Unix seconds; None in a local model
    severity: Severity = "info"
    title: str = ""  # a few words, with users' text

    def __post_init__(self) -> None:
        severity, title = KINDS.get(self.kind, (self.severity, self.kind))
        fault = self.severity == "warning"
        if self.severity == "info":  # none was stored with it
            fault = self.body > 0 and (
                self.body_name is None if self.gain is None else self.gain < 1
            )
        if self.kind == "returned" and fault:  # a fault that has come back
            severity, title = KINDS["changed"]
        if severity == "warning" and self.gain is not None:
            title = motor_title(self.gain)
        object.__setattr__(self, "severity", severity)
        object.__setattr__(self, "title", f"{title}: {self.channel}" if self.channel else title)


def motor_title(gain: float) -> str:
    if abs(gain) < DEAD:
        return "Motor failed"
    return "Motor reversed" if gain < 0 else "Motor weaker" if gain < 1 else "Motor stronger"


@dataclass(frozen=True)
class Body:
    """One set of dynamics in a model's archive, such as an arm with a certain tool."""

    number: int  # from 0, as bodies first appear
    name: str | None
    samples: int  # that came while it was current
    last_current: int  # the sample at which it was left; for the current body, the latest


def check_body_name(name: object) -> str:
    """A body's name: one line of any text. Accents are composed, so that equal looks are equal."""
    if not isinstance(name, str):
        raise InputError(f"a body's name is {name!r:.60}; expected a string", "invalid_name")
    composed = unicodedata.normalize("NFC", name)
    # Control characters, halves of surrogate pairs, and line and paragraph separators.
    unprintable = any(unicodedata.category(c) in ("Cc", "Cs", "Zl", "Zp") for c in composed)
    if unprintable or not composed.strip() or len(composed) > LONGEST_BODY_NAME:
        raise InputError(
            f"a body's name is 1 to {LONGEST_BODY_NAME} characters on one line, not all spaces and"
            f" with no control character, but {name[:120]!r} came",
            "invalid_name",
        )
    return composed


def check_body_number(number: object) -> int:
    """A body's number, which may be a NumPy integer."""
    if isinstance(number, bool) or not hasattr(number, "__index__"):
        raise InputError(f"a body's number is {number!r:.60}; expected an integer")
    return int(number.__index__())


def check_after(after: object) -> int:
    """The argument of `events`."""
    if isinstance(after, bool) or not hasattr(after, "__index__") or after.__index__() < 0:
        raise InputError(f"after is {after!r:.60}; expected an event's id, or 0")
    return int(after.__index__())
