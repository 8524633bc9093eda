"""The bridge's health and the robot's, as the components of a diagnostic message (REP 107)."""

from collections.abc import Mapping, Sequence
from enum import IntEnum
from typing import NamedTuple

from oeelm_client.ros.bridge import Bridge
from oeelm_client.wire.condition import Finding
from oeelm_client.wire.events import Event
from oeelm_client.wire.health import Health
from oeelm_client.wire.results import Status

LISTED_EVENTS = 5
ABOUT_THE_ROBOT = ("healthy", "learning", "undiagnosed", "unknown", "changed", "sensor_stuck")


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
    for component in (model(status), robot(status, uplink.health, uplink.events)):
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
    remote, problem = bridge.uplink.model, bridge.uplink.problem
    values = {
        "Transitions sent": bridge.sent,
        "Transitions pending": remote.pending if remote else 0,
        "Transitions dropped": bridge.dropped,
    }
    full = remote and remote.pending >= remote.buffer
    errors = ["The buffer is full, so transitions are dropped"] if full else []
    warnings = [f"Waiting for the server: {problem}"] if problem else []
    return _worst("Server", errors, warnings, "Connected", values)


def model(status: Status) -> Component:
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
    found = [each for each in _findings(status) if each.code not in ABOUT_THE_ROBOT]
    return _shown("Model", found, "Learning" if status.learning else "Paused", values)


def robot(status: Status, health: Health | None, events: Sequence[Event]) -> Component:
    values: dict[str, object] = {"Body": status.body, "Body name": status.body_name}
    if health:
        values |= {"State": health.state, "Score": health.score, "Since sample": health.since}
        for each in health.suspects[:1]:
            values |= {"Channel": each.channel, "Kind": each.kind}
            values["Gain" if each.kind == "gain" else "Size"] = each.size
        for name, motor in health.motors.items():
            values |= {f"Gain of {name}": motor.gain, f"Outside effort on {name}": motor.offset}
    values |= {f"Event {event.id}": event.summary for event in events[-LISTED_EVENTS:]}
    found = [each for each in _findings(status) if each.code in ABOUT_THE_ROBOT]
    return _shown("Robot", found, health.summary if health else "Not judged yet", values)


def _findings(status: Status) -> Sequence[Finding]:
    return status.condition.findings if status.condition else ()


def _shown(name: str, found: list[Finding], fine: str, values: Mapping[str, object]) -> Component:
    """The server has decided what is wrong, and how badly."""
    errors, warnings = (
        [f"{each.title}. {each.detail}" for each in found if each.severity == severity]
        for severity in ("critical", "warning")
    )
    return _worst(name, errors, warnings, fine, values)


def _worst(
    name: str, errors: list[str], warnings: list[str], fine: str, values: Mapping[str, object]
) -> Component:
    level = Level.ERROR if errors else Level.WARN if warnings else Level.OK
    known = {key: value for key, value in values.items() if value is not None}
    return Component(name, level, "; ".join(errors + warnings) or fine, known)
