"""The one verdict on a served model. The page, the metrics, the alerts and the bridge only show it.

It is made from a description alone, so it also holds for a model that another node has, or none.
"""

import time
from collections.abc import Iterator

from oeelm.server.http.messages import Description
from oeelm_client.wire.condition import SEVERITIES, Condition, Finding, Severity
from oeelm_client.wire.events import motor_title
from oeelm_client.wire.health import Health

SILENT_SECONDS = 30
REFUSAL_SECONDS = 300  # for which a refused sample is reported
ALL_REFUSED_SECONDS = 5  # of refusals after the last accepted sample
DROPOUT = 100  # samples in a row without a channel, beyond which it is more than a dropout
FIRST_SAMPLES = 200  # skill is measured over this many
LOW_SKILL = 0.5


def judge(model: Description) -> Condition:
    found = [*_arrivals(model), *_robot(model), *_skill(model)]
    if model.storage_error:
        found.insert(
            0, Finding("storage_failing", "critical", "Storage failing", model.storage_error)
        )
    found.sort(key=lambda finding: -SEVERITIES.index(finding.severity))
    if found[0].severity in ("warning", "critical"):
        found = [finding for finding in found if finding.code != "healthy"]
    return Condition(found[0].severity, tuple(found))


def _arrivals(model: Description) -> Iterator[Finding]:
    idle, refused_ago = model.idle_seconds or 0.0, model.last_refusal_seconds
    last = time.time() - idle if model.last_sample_time else None
    silence = f"for {_duration(idle)}" if last else "yet"
    refusals = f"{model.refused:,} refused so far, the latest because {model.last_refusal}"
    quiet = model.last_sample_time is None or idle > SILENT_SECONDS
    if refused_ago is not None and refused_ago < REFUSAL_SECONDS:
        if last is None or idle - refused_ago > ALL_REFUSED_SECONDS:
            detail = f"None was accepted {silence}: {refusals}."
            yield Finding("all_refused", "critical", "All samples refused", detail, since=last)
            quiet &= refused_ago > SILENT_SECONDS
        else:
            yield Finding("refused", "warning", "Samples refused", f"{refusals}.")
    if not model.learning:
        yield Finding("paused", "info", "Paused", "Learning is paused. Errors are still measured.")
    verb = "was accepted" if refused_ago is not None and refused_ago <= idle else "has come"
    if quiet and last:
        severity: Severity = "warning" if model.learning else "info"
        yield Finding("silent", severity, "Silent", f"No sample {verb} {silence}.", since=last)
    elif quiet:
        yield Finding("waiting", "info", "Waiting", f"No sample {verb} yet.")
    for name, count in model.missing.items():
        severity = "warning" if count > DROPOUT else "info"
        detail = f"The last {count:,} samples had no value of it."
        yield Finding("missing", severity, f"Values missing: {name}", detail, name)


def _robot(model: Description) -> Iterator[Finding]:
    health = model.health
    if health is None:
        yield Finding("unknown", "info", "Not judged yet", "It is judged when it is next used.")
    elif health.state == "changed":
        yield from _changes(health)
    elif health.state == "healthy":
        yield Finding("healthy", "ok", "Healthy", health.summary)
    elif health.state == "learning":
        yield Finding("learning", "info", "Learning its baseline", health.summary)
    else:
        yield Finding("undiagnosed", "info", "Not diagnosed", health.summary)


def _changes(health: Health) -> Iterator[Finding]:
    stuck = [each.channel for each in health.suspects if each.kind == "stuck"]
    for name in stuck:
        detail = "Its value stays the same, though the robot should have moved it."
        yield Finding("sensor_stuck", "critical", f"Sensor stuck: {name}", detail, name)
    if likeliest := next((each for each in health.suspects if each.kind != "stuck"), None):
        name, gain = likeliest.channel, likeliest.size if likeliest.kind == "gain" else None
        title = "Robot changed" if gain is None else motor_title(gain)
        yield Finding("changed", "warning", f"{title}: {name}", health.summary, name)
    elif not stuck:
        yield Finding("changed", "warning", "Robot changed", health.summary)


def _skill(model: Description) -> Iterator[Finding]:
    poor = [(n, s) for n, s in model.horizon_skill.items() if s is not None and s < LOW_SKILL]
    if model.observed < FIRST_SAMPLES:
        if model.observed:
            yield Finding("starting", "info", "Starting", "It has too few samples to be judged.")
    elif not model.moving:
        detail = "The robot does not move, so skill cannot be measured."
        yield Finding("still", "info", "Standing still", detail)
    elif model.skill <= 0:
        detail = 'It predicts no better than "nothing changes". Do not plan with it.'
        yield Finding("no_skill", "critical", "No skill", detail)
    elif model.skill < LOW_SKILL:
        detail = f"Its skill over one step is only {model.skill:.2f}. Plan with care."
        yield Finding("low_skill", "warning", "Low skill", detail)
    elif poor:
        steps, skill = min(poor, key=lambda each: int(each[0]))
        detail = f"Its skill over {steps} steps is only {skill:.2f}. Plan fewer steps ahead."
        yield Finding("poor_rollouts", "warning", f"Low skill over {steps} steps", detail)


def _duration(seconds: float) -> str:
    for unit, size in (("days", 86_400), ("hours", 3600), ("minutes", 60)):
        if seconds >= 2 * size:
            return f"{seconds // size:.0f} {unit}"
    return f"{seconds:.0f} seconds"
