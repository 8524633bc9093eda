"""What a server counts and times for each model. A request only bumps a few plain numbers."""

import logging
import time
from bisect import bisect_left
from collections import Counter, defaultdict
from typing import Any

from oeelm.server.refusals import message_of
from oeelm_client.errors import OeelmError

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

    In a fleet, `status` goes on from `earlier`, which is what the model's last node said of it.
    """

    def __init__(self, name: str, earlier: dict[str, Any]) -> None:
        self.refusals = Counter(dict.fromkeys(_REASONS, 0))  # of samples, by error code
        self.duplicates = 0
        self.shortcut = 0
        self.update = Histogram()
        self.requests: defaultdict[str, Histogram] = defaultdict(Histogram, learn=Histogram())
        self._name = name
        self._refused_earlier: int = earlier.get("refused", 0)
        self._last_refusal: tuple[str, float] | None = None  # its message and time
        if message := earlier.get("last_refusal"):
            self._last_refusal = message, time.monotonic() - earlier["last_refusal_seconds"]
        self._last_sample: float = time.monotonic() - earlier.get("idle_seconds", 0.0)
        self._next_warning = 0.0

    def learned(self, samples: int, seconds_each: float) -> None:
        self._last_sample = time.monotonic()
        self.update.observe(seconds_each, samples)

    def refused(self, samples: int, error: OeelmError) -> None:
        """Count them, and warn unless that was done within the last minute."""
        message, now = message_of(error), time.monotonic()
        self.refusals[error.code] += samples
        self._last_refusal = message, now
        if now >= self._next_warning:
            self._next_warning = now + _WARNING_SECONDS
            total = self.refusals.total()
            log.warning("Model %r refuses samples (%d so far): %r", self._name, total, message)

    def status(self) -> dict[str, Any]:
        """The fields of a model's description that only its server knows."""
        now = time.monotonic()
        message, then = self._last_refusal or (None, None)
        return {
            "refused": self._refused_earlier + self.refusals.total(),
            "last_refusal": message,
            "last_refusal_seconds": None if then is None else now - then,
            "idle_seconds": now - self._last_sample,
        }
