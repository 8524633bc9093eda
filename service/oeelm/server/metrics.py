"""Prometheus metrics. A request only bumps a few plain numbers; the rest is done at a scrape."""

import logging
import time
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import accumulate, chain

from prometheus_client import PROCESS_COLLECTOR, generate_latest
from prometheus_client.core import (
    CounterMetricFamily,
    GaugeMetricFamily,
    HistogramMetricFamily,
    Metric,
)
from prometheus_client.registry import Collector

from oeelm.server.refusals import message_of
from oeelm.store import Store, StoredModel
from oeelm_client.errors import OeelmError

log = logging.getLogger("oeelm")

_WARNING_SECONDS = 60  # between two lines in the log about one model's refused samples

_BOUNDS = (1e-5, 2.5e-5, 5e-5, 1e-4, 2.5e-4, 5e-4, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 1.0)

# These start at 0, because Prometheus sees no increase in a series' first value.
_REASONS = (
    *("malformed", "not_finite", "wrong_length", "unknown_channel", "missing_channel"),
    *("not_unit", "invalid", "limit", "storage_failed"),
)

# The name after `oeelm_`, the key in `Meters.families`, and the help.
_PER_MODEL = (
    ("samples_learned_total", "samples", "Samples learned"),
    ("samples_observed_total", "observed", "Samples accepted, including those while paused"),
    ("samples_duplicate_total", "duplicates", "Samples that came again and were not learned"),
    ("samples_shortcut_total", "shortcut", "Samples that were answered without ASGI"),
    ("episodes_total", "episodes", "Episodes started"),
    ("glitches_total", "glitches", "Samples too wild to learn or to measure"),
    ("last_sample_timestamp_seconds", "last_sample", "When a sample last came, or the model"),
    ("learning", "learning", "1 while learning, 0 while paused"),
    ("moving", "moving", "1 if the recent samples show motion"),
    ("normalised_error", "normalised_error", "Recent squared error over the change's variance"),
    ("skill", "skill", "1 is perfect and 0 as good as 'nothing changes'; 0 unless moving"),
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


class Histogram:
    """Several times cheaper to update than prometheus_client's, which takes locks."""

    def __init__(self) -> None:
        self._counts = [0] * (len(_BOUNDS) + 1)
        self._sum = 0.0

    def observe(self, seconds: float, times: int = 1) -> None:
        self._counts[bisect_left(_BOUNDS, seconds)] += times
        self._sum += seconds * times

    def add_to(self, family: HistogramMetricFamily, *labels: str) -> None:
        buckets = zip([*map(str, _BOUNDS), "+Inf"], accumulate(self._counts), strict=True)
        family.add_metric(labels, list(buckets), self._sum)


class Meters:
    """What the server counts for one model. It starts from 0 with the process."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._refused = Counter(dict.fromkeys(_REASONS, 0))
        self._last_refusal: tuple[str, float] | None = None  # its message and time
        self._next_warning = 0.0
        self.duplicates = 0
        self.shortcut = 0
        self._last_sample = time.monotonic()
        self.update = Histogram()
        self.requests: defaultdict[str, Histogram] = defaultdict(Histogram, learn=Histogram())

    def learned(self, samples: int, seconds_each: float) -> None:
        self._last_sample = time.monotonic()
        self.update.observe(seconds_each, samples)

    def refused(self, samples: int, error: OeelmError) -> None:
        """Count them, and warn unless that was done within the last minute."""
        message, now = message_of(error), time.monotonic()
        self._refused[error.code] += samples
        self._last_refusal = message, now
        if now >= self._next_warning:
            self._next_warning = now + _WARNING_SECONDS
            total = self._refused.total()
            log.warning("Model %r refuses samples (%d so far): %r", self._name, total, message)

    def status(self) -> dict[str, object]:
        """The fields of a model's description that only its server knows."""
        now = time.monotonic()
        message, then = self._last_refusal or (None, None)
        return {
            "refused": self._refused.total(),
            "last_refusal": message,
            "last_refusal_seconds": None if then is None else now - then,
            "idle_seconds": now - self._last_sample,
        }

    def families(self, stored: StoredModel) -> Iterator[Metric]:
        status = stored.model.status()
        values = vars(status) | {
            "features": stored.model.spec.features,
            "streams": stored.positions.connected,
            "memory": stored.memory,
            "journalled": stored.journalled,
            "checkpoints": stored.checkpoints,
            "storage_failing": stored.failure is not None,
            "storage_failures": stored.failures,
            "duplicates": self.duplicates,
            "shortcut": self.shortcut,
            "last_sample": time.time() - (time.monotonic() - self._last_sample),
        }
        for name, key, meaning in _PER_MODEL:
            kind = CounterMetricFamily if name.endswith("_total") else GaugeMetricFamily
            family = kind(f"oeelm_{name}", meaning, labels=["model"])
            family.add_metric([stored.name], values[key])
            yield family
        yield from self._with_more_labels(stored.name, status.error)

    def _with_more_labels(self, model: str, errors: dict[str, float]) -> Iterator[Metric]:
        error = GaugeMetricFamily(
            "oeelm_error",
            "Recent root mean square error, in the channel's units",
            labels=["model", "channel"],
        )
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
        for channel, value in errors.items():
            error.add_metric([model, channel], value)
        for reason, count in self._refused.items():
            refused.add_metric([model, reason], count)
        self.update.add_to(update, model)
        for operation, histogram in self.requests.items():
            histogram.add_to(request, model, operation)
        yield from (error, refused, update, request)


def server_families(store: Store, damaged: int) -> Iterator[Metric]:
    yield GaugeMetricFamily("oeelm_models", "Models served", len(store.models))
    yield GaugeMetricFamily("oeelm_loading_models", "Models not served yet", len(store.loading))
    yield GaugeMetricFamily("oeelm_damaged_models", "Models kept aside", damaged)
    yield CounterMetricFamily(
        "oeelm_creation_failures", "New models that could not be written", store.failed_creations
    )
    yield from PROCESS_COLLECTOR.collect()


class Page:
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
