"""What the blocking and the asyncio remote model have in common."""

from collections.abc import Callable
from typing import Any

from oeelm_client.channels import Channels
from oeelm_client.errors import InputError
from oeelm_client.remote.catalogue import Description
from oeelm_client.remote.endpoint import Endpoint, Operation, closed
from oeelm_client.remote.learning import Learning
from oeelm_client.remote.queries import Queries
from oeelm_client.remote.session import Session
from oeelm_client.sources import Source
from oeelm_client.vectors import Vectors


class Attached:
    _notify: Callable[[], None]

    def __init__(self, endpoint: Endpoint, description: Description) -> None:
        self.name: str = description["name"]
        self.spec: dict[str, Any] = description["spec"]
        self.buffer = endpoint.buffer  # the most samples that `send` lets be `pending`
        self.channels = Channels.from_spec(self.spec)
        self._session = Session(endpoint, self.name, description["generation"])
        self._make_verbs()

    def _make_verbs(self) -> None:
        self._learning = Learning(self._session, self.channels)
        self._queries = Queries(self._session, self.channels, self._learning)

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.name!r} at {self._session.endpoint.url}>"

    def send(
        self,
        state: Vectors,
        action: Vectors,
        next_state: Vectors,
        *,
        source: Source = None,
        first: bool | None = None,
    ) -> bool:
        """Copy a sample into the buffer, from where it is learned exactly once. Never waits.

        Returns `False`, and counts the sample in `dropped`, if the buffer is full. The error for a
        bad sample comes from `flush`. Raises only if the stream has ended for good.
        """
        taken = self._learning.send(state, action, next_state, source, first)
        self._notify()
        return taken

    @property
    def samples(self) -> int:
        """How many samples the model has learned, by the server's latest reply."""
        return self._session.samples

    @property
    def pending(self) -> int:
        """How many samples in the buffer await their reply."""
        return self._session.outbox.rows

    @property
    def dropped(self) -> int:
        """How many samples `send` has turned away because the buffer was full."""
        return self._session.outbox.dropped.count

    @property
    def lost(self) -> int:
        """About how many samples the server has lost after acknowledging them. It is logged too."""
        return self._session.lost

    def _leave_parent(self) -> None:
        """In a forked child: leave the stream and its buffered samples to the parent."""
        ended = self._session.outbox.ended
        self._session.start_stream()
        self._session.outbox.ended = ended
        self._queries.stop_refreshing()
        self._make_verbs()

    def _await_hello(self) -> Operation[None]:
        try:
            yield from self._session.await_reply(self._session.opened)
        finally:
            if not self._session.opened.done:
                self._end()
        self._session.outbox.check_open()

    def _end(self) -> None:
        self._session.end(closed(f"the connection to {self.name!r} is closed"))


def check_refresh(seconds: float | None) -> None:
    if seconds is not None and not 0 < seconds < 1e6:
        raise InputError(f"refresh is {seconds}; expected a positive number of seconds, or None")
