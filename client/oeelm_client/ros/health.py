"""The bridge's health and the robot's, as the components of a diagnostic message (REP 107)."""

from collections.abc import Mapping, Sequence
from enum import IntEnum
from typing import NamedTuple

from oeelm_client.events import Event
from oeelm_client.results import Status
from oeelm_client.ros.bridge import Bridge

LISTED_EVENTS = 5
LEARNED = 1000  # samples, after which a model that does no better than "nothing changes" is odd
MISSING = 100  # samples in a row without a channel, that are more than a dropout


class Level(IntEnum):
    OK = 0
    WARN = 1
    ERROR = 2
    STALE = 3


class Component(NamedTuple):
    name: str
    level: Level
    message: str
    values: Mapping[str, object]


def components(bridge: Bridge, problems: Sequence[str], now: float) -> list[Component]:
    """`problems` are those of the subscriptions."""
    uplink = bridge.uplink
    found = [_topics(bridge, problems, now), _server(bridge)]
    if (status := uplink.status) is None:
        return found + [
            Component(name, Level.STALE, "No word yet", {}) for name in ("Model", "Robot")
        ]
    for component in (_model(status), robot(status, uplink.events)):
        stale = uplink.problem and component.level == Level.OK  # A fault stays in sight.
        found.append(component._replace(level=Level.STALE) if stale else component)
    return found


def _topics(bridge: Bridge, problems: Sequence[str], now: float) -> Component:
    values: dict[str, object] = {f"Messages of {topic}": n for topic, n in bridge.received.items()}
    values |= {f"Messages {fate}": count for fate, count in bridge.counts().items()}
    values["Rate (Hz)"] = bridge.rate
    errors = [*problems, *([f"Nothing is learned: {bridge.fault}"] if bridge.fault else [])]
    warnings = [f"Waiting for {bridge.waiting}"] if bridge.waiting else []
    warnings += [f"{topic} is silent" for topic in bridge.silent(now)] + bridge.notes()
    return _worst("Topics", errors, warnings, "Receiving", values)


def _server(bridge: Bridge) -> Component:
    model, problem = bridge.uplink.model, bridge.uplink.problem
    values = {
        "Transitions sent": bridge.sent,
        "Transitions pending": model.pending if model else 0,
        "Transitions dropped": bridge.dropped,
    }
    full = model and model.pending >= model.buffer
    errors = ["The buffer is full, so transitions are dropped"] if full else []
    warnings = [f"Waiting for the server: {problem}"] if problem else []
    return _worst("Server", errors, warnings, "Connected", values)


def _model(status: Status) -> Component:
    values: dict[str, object] = {
        "Samples": status.samples,
        "Episodes": status.episodes,
        "Moving": status.moving,
        "Skill": status.skill,
        **{f"Skill over {steps} steps": skill for steps, skill in status.horizon_skill.items()},
        "Normalised error": status.normalised_error,
        **{f"RMS error of {name}": error for name, error in status.error.items()},
        **{f"Excitation of {name}": share for name, share in status.excitation.items()},
        "History used": status.history_used,
        "Glitches": status.glitches,
        "Samples refused": status.refused,
        "Last refusal": status.last_refusal,
    }
    warnings = [f"{name} is missing" for name, count in status.missing.items() if count > MISSING]
    if status.moving and status.samples > LEARNED and status.skill <= 0:
        warnings.append("It predicts no better than 'nothing changes'")
    return _worst("Model", [], warnings, "Learning" if status.learning else "Paused", values)


def robot(status: Status, events: Sequence[Event]) -> Component:
    """A body is expected if it is the first that the model knew, or if someone has named it."""
    sensors = {e.channel: e for e in events if e.kind in ("sensor_stuck", "sensor_recovered")}
    errors = [event.summary for event in sensors.values() if event.kind == "sensor_stuck"]
    values: dict[str, object] = {"Body": status.body, "Body name": status.body_name}
    warnings = []
    if status.body != 0 and status.body_name is None:
        changes = [e for e in events if e.body == status.body and e.kind in ("changed", "returned")]
        warnings = [
            changes[-1].summary if changes else f"The robot has changed to body {status.body}"
        ]
        values |= {"Channel": changes[-1].channel, "Gain": changes[-1].gain} if changes else {}
    values |= {f"Event {event.id}": event.summary for event in events[-LISTED_EVENTS:]}
    fine = f"The body is {status.body_name}" if status.body_name else "No change"
    return _worst("Robot", errors, warnings, fine, values)


def _worst(
    name: str, errors: list[str], warnings: list[str], fine: str, values: Mapping[str, object]
) -> Component:
    level = Level.ERROR if errors else Level.WARN if warnings else Level.OK
    known = {key: value for key, value in values.items() if value is not None}
    return Component(name, level, "; ".join(errors + warnings) or fine, known)
