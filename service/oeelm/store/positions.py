"""How far each stream has come, and which source of the model it feeds."""

import time
from collections.abc import Callable
from itertools import count

from msgspec import Struct

from oeelm_client.core.errors import OeelmError, StreamEndedError

SOURCE_PREFIX = "#"
_RETURN_SECONDS = 600.0  # for the robots to connect again after their model was loaded


class Position(Struct, array_like=True, frozen=True, gc=False):
    """What is stored of a stream.

    Its source is named after its `slot`, the lowest number that was free. So a model keeps no
    more such sources than it has streams at a time, and its file holds no random stream ID.
    """

    stream: str | None  # the ID, if it is resumable
    slot: int
    last_seq: int = 0
    fresh: bool = True  # no sample yet, so the source's episode is still an earlier stream's
    gap: bool = False  # a `seq` was left out since the last sample


class Feed:
    """One socket's right to feed a model, until `ended` says why it has lost it."""

    def __init__(self, position: Position, on_end: Callable[[OeelmError], None] | None) -> None:
        self.position = position
        self.source = f"{SOURCE_PREFIX}{position.slot}"
        self.on_end = on_end  # None while no socket is attached
        self.ended: OeelmError | None = None
        self.idle_since = time.monotonic()
        self.restored = on_end is None  # it may have had a socket when the last server ended
        self._asked = 0
        self._synced = 0
        self._awaited = 0, 0  # a count of the journal's entries, and the `seq` that it covers

    def synced_seq(self, entries: int, synced: int) -> int:
        """A `seq` up to which the stream is safe, while `synced` of the journal's `entries` are.

        One frame at a time is watched on its way to the disk, so this lags by up to a sync.
        """
        if synced >= entries:
            self._synced = self.position.last_seq
        elif synced >= self._awaited[0]:
            self._synced = max(self._synced, self._awaited[1])
            self._awaited = entries, self.position.last_seq
        return self._synced

    def note_query(self, seq: int | None) -> None:
        """A client may number its queries with its samples' counter, which leaves no gap."""
        if seq == max(self.position.last_seq, self._asked) + 1:
            self._asked = seq

    def gap_before(self, seq: int) -> bool:
        return self.position.gap or seq > max(self.position.last_seq, self._asked) + 1

    def end(self, cause: OeelmError) -> None:
        self.ended = cause
        if self.on_end:
            self.on_end(cause)


class Positions:
    """The open sockets of one model, and the stream IDs that may come back."""

    def __init__(self) -> None:
        self._slots: dict[int, Feed] = {}

    @property
    def connected(self) -> int:
        return sum(feed.on_end is not None for feed in self._slots.values())

    def find(self, stream: str | None) -> Feed | None:
        feeds = self._slots.values() if stream else ()
        return next((feed for feed in feeds if feed.position.stream == stream), None)

    def source_for(self, name: str | int | None) -> str | int | None:
        """The model's name for the source that a query names, as `#` + ID for a stream's own."""
        if isinstance(name, str) and name.startswith(SOURCE_PREFIX):
            feed = self.find(name.removeprefix(SOURCE_PREFIX))
            return feed.source if feed else None
        return name

    def attach(self, stream: str | None, on_end: Callable[[OeelmError], None]) -> Feed:
        """Begin a stream, or take one over from its older socket."""
        if older := self.find(stream):
            older.end(StreamEndedError("a newer socket took over this stream ID"))
            position = older.position
        else:
            position = Position(stream, next(slot for slot in count() if slot not in self._slots))
        feed = self._slots[position.slot] = Feed(position, on_end)
        return feed

    def detach(self, feed: Feed) -> None:
        feed.on_end, feed.idle_since = None, time.monotonic()
        if self._slots.get(feed.position.slot) is feed and not _resumable(feed.position):
            del self._slots[feed.position.slot]

    def expire(self, seconds: float, keep: int, sockets: int) -> None:
        """Forget the IDs that were idle for `seconds`, and all but the `keep` least idle.

        After a load every ID is idle. So for a while, as many more stay as there can be `sockets`.
        """
        idle = [feed for feed in self._by_last_use()[::-1] if feed.on_end is None]
        for rank, feed in enumerate(idle):
            idle_for = time.monotonic() - feed.idle_since
            may_return = feed.restored and idle_for < _RETURN_SECONDS
            if rank >= keep + may_return * sockets or idle_for > seconds:
                del self._slots[feed.position.slot]

    def _by_last_use(self) -> list[Feed]:
        return sorted(self._slots.values(), key=lambda feed: (bool(feed.on_end), feed.idle_since))

    def end_all(self, cause: OeelmError) -> None:
        for feed in self._slots.values():
            if not feed.ended:
                feed.end(cause)

    def end_resumable(self, cause: OeelmError) -> None:
        """End the open streams that have an ID, and so can go on over another socket."""
        for feed in self._slots.values():
            if feed.on_end and feed.position.stream and not feed.ended:
                feed.end(cause)

    def stored(self) -> list[Position]:
        """The longest idle first, which is the order in which to restore them."""
        return [feed.position for feed in self._by_last_use() if _resumable(feed.position)]

    def restore(self, position: Position) -> None:
        """Note a stored position. Whatever else held its slot or its ID had expired."""
        known = self._slots.get(position.slot)
        if known and known.position.stream == position.stream:
            known.position, known.idle_since = position, time.monotonic()
            return
        if expired := self.find(position.stream):
            del self._slots[expired.position.slot]
        self._slots[position.slot] = Feed(position, None)


def _resumable(position: Position) -> bool:
    return position.stream is not None and position.last_seq > 0
