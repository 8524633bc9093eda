"""What a server counts and times for each model. A request only bumps a few plain numbers."""

import logging
import time
from bisect import bisect_left
from collections import Counter, defaultdict
from typing import Any

from oeelm.server.http.refusals import message_of
from oeelm_client.core.errors import OeelmError

log = logging.getLogger("oeelm")

BOUNDS = (1e-5, 2.5e-5, 5e-5, 1e-4, 2.5e-4, 5e-4, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 1.0)

_WARNING_SECONDS = 60  # between two lines in the log about one model's refused samples

# These start at 0, because Prometheus sees no increase in a series' first value.
_REASONS = (
    *("malformed", "not_finite", "wrong_length", "unknown_channel", "missing_channel"),
    *("not_unit", "invalid", "limit", "storage_failed"),
)


class Histogram:
    """Seconds, by `BOUNDS`. It is several times cheaper than prometheus_client's, which locks."""

    def __init__(self) -> None:
        self.counts = [0] * (len(BOUNDS) + 1)
        self.sum = 0.0

    def observe(self, seconds: float, times: int = 1) -> None:
        self.counts[bisect_left(BOUNDS, seconds)] += times
        self.sum += seconds * times


class Meters:
    """They start from 0 when the server loads the model.

    In a fleet, the refusals go on from `earlier`: what the model's last node said of it.
    """

    def __init__(self, name: str, earlier: dict[str, Any]) -> None:
        self.refusals = Counter(dict.fromkeys(_REASONS, 0))  # of samples, by error code
        self.duplicates = 0
        self.shortcut = 0
        self.update = Histogram()
        self.requests: defaultdict[str, Histogram] = defaultdict(Histogram, learn=Histogram())
        self._name = name
        self._refused_earlier: int = earlier.get("refused", 0)
        self.last_refusal: str | None = earlier.get("last_refusal")
        self.last_refusal_time: float | None = earlier.get("last_refusal_time")
        self.began = time.time() - (earlier.get("idle_seconds") or 0.0)
        self._next_warning = 0.0

    @property
    def refused_total(self) -> int:
        return self._refused_earlier + self.refusals.total()

    def refused(self, samples: int, error: OeelmError) -> None:
        """Count them, and warn unless that was done within the last minute."""
        message, now = message_of(error), time.monotonic()
        self.refusals[error.code] += samples
        self.last_refusal, self.last_refusal_time = message, time.time()
        if now >= self._next_warning:
            self._next_warning = now + _WARNING_SECONDS
            total = self.refusals.total()
            log.warning("Model %r refuses samples (%d so far): %r", self._name, total, message)
