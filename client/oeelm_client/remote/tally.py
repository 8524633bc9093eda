"""Warnings about what may go wrong a thousand times a second."""

import logging
import time

log = logging.getLogger("oeelm_client")

_QUIET = 10.0  # seconds between two warnings of one tally


class Tally:
    """Counts one kind of trouble. `message` may use `%(count)d` and `%(cause)s`, the latest."""

    def __init__(self, message: str) -> None:
        self.count = self._reported = 0
        self._message, self._cause = message, ""
        self._quiet_until = 0.0

    def add(self, cause: str = "") -> None:
        self.count += 1
        self._cause = cause

    def report(self, *, last: bool = False) -> None:
        """Warn if the count has grown: at once the first time and the `last`, else seldom."""
        if self.count > self._reported and (last or time.monotonic() >= self._quiet_until):
            self._reported, self._quiet_until = self.count, time.monotonic() + _QUIET
            log.warning(self._message, {"count": self.count, "cause": self._cause})
