"""Prometheus metrics, gathered at each scrape from the models' descriptions and meters."""

import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import accumulate, chain
from typing import Any

from prometheus_client import PROCESS_COLLECTOR, generate_latest
from prometheus_client.core import (
    CounterMetricFamily,
    GaugeMetricFamily,
    HistogramMetricFamily,
    Metric,
)
from prometheus_client.registry import Collector

from oeelm.server.http.messages import Description
from oeelm.server.monitoring.meters import BOUNDS, Histogram, Meters
from oeelm.store import Store, StoredModel
from oeelm_client.wire.condition import SEVERITIES
from oeelm_client.wire.events import Event

# The name after `oeelm_`, the key in `stored_families`, and the help.
_PER_MODEL = (
    ("samples_learned_total", "samples", "Samples learned"),
    ("samples_observed_total", "observed", "Samples accepted, including those while paused"),
    ("samples_duplicate_total", "duplicates", "Samples that came again and were not learned"),
    ("samples_shortcut_total", "shortcut", "Samples that were answered without ASGI"),
    ("episodes_total", "episodes", "Episodes started"),
    ("glitches_total", "glitches", "Samples too wild to learn or to measure"),
    ("last_sample_timestamp_seconds", "last_sample", "When a sample last came, or the model"),
    ("last_refusal_timestamp_seconds", "last_refusal", "When a sample was last refused, or 0"),
    ("learning", "learning", "1 while learning, 0 while paused"),
    ("moving", "moving", "1 if the recent samples show motion"),
    ("normalised_error", "normalised_error", "Recent squared error over the change's variance"),
    ("skill", "skill", "1 is perfect and 0 as good as 'nothing changes'; 0 unless moving"),
    ("history_used", "history_used", "Past steps that the model uses"),
    ("events_total", "events", "Events noticed or told"),
    ("body", "body", "The number of the current body"),
    ("body_changes_total", "body_changes", "Changes to a new or a known body"),
    ("body_returns_total", "body_returns", "Changes to a known body"),
    ("features", "features", "Features in the model"),
    ("features_replaced_total", "features_replaced", "Features replaced"),
    ("features_archived", "features_archived", "Features in the archive"),
    ("streams", "streams", "Connected streams"),
    ("model_memory_bytes", "memory", "Memory that the model counts for against the limit"),
    ("journal_samples", "journalled", "Samples that a restart would replay"),
    ("checkpoints_total", "checkpoints", "Checkpoints written"),
    ("storage_failing", "storage_failing", "1 from a storage failure until the next checkpoint"),
    ("storage_failures_total", "storage_failures", "Failed writes and syncs"),
)

# A gauge with more labels: its name after `oeelm_`, the labels after `model`, the help, and its
# values by label. A value that is `None` is left out.
Gauge = tuple[str, list[str], str, Mapping[Any, float | None]]


def stored_families(
    stored: StoredModel, meters: Meters, describe: Callable[[StoredModel], Description]
) -> Iterator[Metric]:
    if stored.ended:  # its database is away, and another node may have it by now
        yield from _model_families(stored.name, {"storage_failing": bool(stored.failure)})
        return
    model = describe(stored)
    values = vars(model) | {
        "features": stored.model.spec.features,
        "events": stored.model.last_event_id,
        "memory": stored.memory,
        "journalled": stored.journalled,
        "checkpoints": stored.checkpoints,
        "storage_failing": stored.failure is not None,
        "storage_failures": stored.failures,
        "duplicates": meters.duplicates,
        "shortcut": meters.shortcut,
        "last_sample": _last_sample(model),
        "last_refusal": model.last_refusal_time or 0,
    }
    yield from _model_families(model.name, values)
    yield from _gauges(model.name, [*_standing(model), *_measured(model, stored.events())])
    yield from _metered_families(model.name, meters)


def unheld_families(model: Description) -> Iterator[Metric]:
    """Of a model that no node of a fleet holds: that its robot is silent, and any fault it has."""
    values = {"learning": model.learning, "samples": model.samples, "streams": 0}
    yield from _model_families(model.name, values | {"last_sample": _last_sample(model)})
    yield from _gauges(model.name, _standing(model))


def _last_sample(model: Description) -> float:
    return model.last_sample_time or time.time() - (model.idle_seconds or 0.0)


def _standing(model: Description) -> Iterator[Gauge]:
    """The condition and the health. They count nothing, so they hold through a restart."""
    assert model.condition
    findings, level = model.condition.findings, SEVERITIES.index(model.condition.severity)
    found = {(each.code, each.severity, each.channel or ""): 1 for each in findings}
    yield "condition", ["code", "severity", "channel"], "1 for each finding", found
    yield "condition_level", [], "The worst: 0 is ok, 1 info, 2 warning, 3 critical", {(): level}
    if (health := model.health) is None:
        return
    yield "health_state", ["state"], "1, with the robot's standing state", {health.state: 1}
    yield "health_score", [], "Evidence of a change; an alarm is raised at 1", {(): health.score}
    stuck = {each.channel: 1 for each in health.suspects if each.kind == "stuck"}
    yield "sensor_stuck", ["channel"], "1 for each sensor that is stuck", stuck
    gains, deviations, offsets = (
        {name: getattr(motor, figure) for name, motor in health.motors.items()}
        for figure in ("gain", "gain_std", "offset")
    )
    for each in health.suspects[:1]:  # a sudden fault has its size sooner than slow wear has
        if each.kind == "gain" and gains.get(each.channel) is None:
            gains[each.channel] = each.size
    yield "motor_gain", ["channel"], "A motor's strength relative to the baseline", gains
    yield "motor_gain_std", ["channel"], "The uncertainty of that", deviations
    yield "motor_offset", ["channel"], "The outside effort on it, in the action's units", offsets


def _measured(model: Description, events: list[Event]) -> Iterator[Gauge]:
    yield "error", ["channel"], "Recent root mean square error, in its own units", model.error
    yield "horizon_skill", ["steps"], "The skill of recent rollouts", model.horizon_skill
    yield "excitation", ["channel"], "The share of an action that is its own", model.excitation
    yield "sensor_missing_samples", ["channel"], "Samples in a row without a value", model.missing
    yield "body_info", ["body_name"], "1, with the current body's name", {model.body_name or "": 1}
    latest = [event for event in events if not event.kind.startswith("sensor")][-1:]
    times = {(event.kind, event.channel or ""): event.time or 0 for event in latest}
    yield "body_event_timestamp_seconds", ["kind", "channel"], "The latest event of body", times


def _gauges(model: str, gauges: Iterable[Gauge]) -> Iterator[Metric]:
    for name, labels, meaning, values in gauges:
        family = GaugeMetricFamily(f"oeelm_{name}", meaning, labels=["model", *labels])
        for key, value in values.items():
            if value is not None:
                family.add_metric([model, *(key if type(key) is tuple else [key])], value)
        yield family


def _metered_families(model: str, meters: Meters) -> Iterator[Metric]:
    refused = CounterMetricFamily(
        "oeelm_samples_refused", "Samples refused, by error code", labels=["model", "reason"]
    )
    update = HistogramMetricFamily(
        "oeelm_update_duration_seconds", "Time to learn one sample", labels=["model"]
    )
    request = HistogramMetricFamily(
        "oeelm_request_duration_seconds",
        "Time from taking up a request to its encoded reply",
        labels=["model", "operation"],
    )
    for reason, count in meters.refusals.items():
        refused.add_metric([model, reason], count)
    _add(update, [model], meters.update)
    for operation, histogram in meters.requests.items():
        _add(request, [model, operation], histogram)
    yield from (refused, update, request)


def _add(family: HistogramMetricFamily, labels: list[str], histogram: Histogram) -> None:
    buckets = zip([*map(str, BOUNDS), "+Inf"], accumulate(histogram.counts), strict=True)
    family.add_metric(labels, list(buckets), histogram.sum)


def _model_families(model: str, values: dict[str, Any]) -> Iterator[Metric]:
    """Those of `_PER_MODEL` whose keys are in `values`."""
    for name, key, meaning in _PER_MODEL:
        if key in values:
            kind = CounterMetricFamily if name.endswith("_total") else GaugeMetricFamily
            family = kind(f"oeelm_{name}", meaning, labels=["model"])
            family.add_metric([model], values[key])
            yield family


def server_families(store: Store, damaged: int) -> Iterator[Metric]:
    yield GaugeMetricFamily("oeelm_models", "Models served", len(store.models))
    yield GaugeMetricFamily("oeelm_loading_models", "Models not served yet", len(store.loading))
    yield GaugeMetricFamily("oeelm_ready", "0 while /readyz gives 503", store.failure is None)
    yield GaugeMetricFamily("oeelm_damaged_models", "Models kept aside", damaged)
    yield CounterMetricFamily(
        "oeelm_creation_failures", "New models that could not be written", store.failed_creations
    )
    yield from PROCESS_COLLECTOR.collect()


class Exposition:
    """Prometheus text, formatted a model at a time so that the sockets can have turns between."""

    def __init__(self) -> None:
        self._families: dict[str, list[bytes]] = {}  # whose lines must stand together

    def add(self, families: Iterable[Metric]) -> None:
        for family in families:
            help_line, type_line, series = generate_latest(_One(family)).split(b"\n", 2)
            head = [help_line, b"\n", type_line, b"\n"]
            self._families.setdefault(family.name, head).append(series)

    def text(self) -> bytes:
        return b"".join(chain.from_iterable(self._families.values()))


@dataclass
class _One(Collector):
    family: Metric

    def collect(self) -> list[Metric]:
        return [self.family]
