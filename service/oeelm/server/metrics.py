"""Prometheus metrics, gathered at each scrape from the models' status, events and meters."""

import time
from collections.abc import Iterable, Iterator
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

from oeelm.model import Status
from oeelm.server.meters import BOUNDS, Histogram, Meters
from oeelm.store import Store, StoredModel
from oeelm_client.events import Event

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

# Gauges with more labels: the name after `oeelm_`, the labels after `model`, and the help.
_LABELLED = (
    ("error", ["channel"], "Recent root mean square error, in the channel's units"),
    ("horizon_skill", ["steps"], "The skill of rollouts whose outcomes have arrived"),
    ("excitation", ["channel"], "The share of an action's variation that nothing else explains"),
    ("body_info", ["body_name"], "1, with the name of the current body"),
    ("body_event_timestamp_seconds", ["kind", "channel"], "When the latest event of body came"),
    ("motor_gain", ["channel"], "The strength of the motor that this event blames; 1 is as before"),
    ("sensor_stuck", ["channel"], "1 for each sensor that is stuck"),
    ("sensor_missing_samples", ["channel"], "Samples in a row for which a sensor has been missing"),
)


def stored_families(stored: StoredModel, meters: Meters) -> Iterator[Metric]:
    if stored.ended:  # its database is away, and another node may have it by now
        yield from _model_families(stored.name, {"storage_failing": bool(stored.failure)})
        return
    status, metered, now = stored.model.status(), meters.status(), time.time()
    since_refusal = metered["last_refusal_seconds"]
    values = vars(status) | {
        "features": stored.model.spec.features,
        "events": stored.model.last_event_id,
        "streams": stored.positions.connected,
        "memory": stored.memory,
        "journalled": stored.journalled,
        "checkpoints": stored.checkpoints,
        "storage_failing": stored.failure is not None,
        "storage_failures": stored.failures,
        "duplicates": meters.duplicates,
        "shortcut": meters.shortcut,
        "last_sample": now - metered["idle_seconds"],
        "last_refusal": 0 if since_refusal is None else now - since_refusal,
    }
    yield from _model_families(stored.name, values)
    series = _labelled_series(status, stored.events())
    for name, labels, meaning in _LABELLED:
        family = GaugeMetricFamily(f"oeelm_{name}", meaning, labels=["model", *labels])
        for key, value in series[name].items():
            family.add_metric([stored.name, *(key if type(key) is tuple else [key])], value)
        yield family
    yield from _metered_families(stored.name, meters)


def unheld_families(description: dict[str, Any]) -> Iterator[Metric]:
    """Of a model that no node of a fleet holds: enough to say that its robot is silent."""
    values = {"learning": description["learning"], "samples": description["samples"], "streams": 0}
    values["last_sample"] = time.time() - description["idle_seconds"]
    return _model_families(description["name"], values)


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


def _labelled_series(status: Status, events: list[Event]) -> dict[str, dict[Any, float]]:
    """For each of `_LABELLED`, its values by label.

    They say how things stand, and count nothing, so they hold when a model restarts or moves.
    """
    sensors = {event.channel: event.kind for event in events if event.kind.startswith("sensor")}
    latest = [event for event in events if not event.kind.startswith("sensor")][-1:]
    horizons = status.horizon_skill.items()
    return {
        "error": status.error,
        "horizon_skill": {steps: skill for steps, skill in horizons if skill is not None},
        "excitation": status.excitation,
        "body_info": {status.body_name or "": 1},
        "body_event_timestamp_seconds": {
            (event.kind, event.channel or ""): event.time or 0 for event in latest
        },
        "motor_gain": {event.channel: event.gain for event in latest if event.gain is not None},
        "sensor_stuck": {name: 1 for name, kind in sensors.items() if kind == "sensor_stuck"},
        "sensor_missing_samples": {**status.missing},
    }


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
