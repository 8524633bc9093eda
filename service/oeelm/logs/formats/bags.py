"""ROS 1 bags, and ROS 2 bags in SQLite or MCAP."""

import heapq
from collections import Counter
from collections.abc import Collection, Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from rosbags import rosbag1

from oeelm.logs.formats.bag_files import BagFiles, raw_messages
from oeelm.logs.formats.bag_types import Decoder, find_decoder
from oeelm.logs.log import Account, Log, counted, examples, refuse_table_options
from oeelm.logs.options import LogOptions
from oeelm.logs.topics import check_values
from oeelm_client.core.errors import InputError
from oeelm_client.signals.binding import Binding
from oeelm_client.signals.catalogue import Catalogue
from oeelm_client.signals.selection import Selection, may_be_in
from oeelm_client.signals.steps import Signal
from oeelm_client.signals.tracks import Tracks

HEAD_MESSAGES = 20  # of each topic, which show its fields
RESET = 250_000_000  # nanoseconds. A topic's time that goes back by less is only out of order.
SORTED_MESSAGES = 2000  # that are held, to be put in order


class Bag(Log):
    """Its columns are the fields of its topics, and its rows are messages."""

    def __init__(self, path: Path, options: LogOptions) -> None:
        self._files = BagFiles(path)
        self._catalogue = Catalogue()
        self._decoders: dict[tuple[str, str], Decoder] = {}  # by topic and type
        unread = self._survey_heads()
        # Names may turn up late, as a gripper's joint does, and so may the items of an array that
        # starts out empty. Only the topics that could be chosen are searched to their end.
        items = options.items()
        self._survey(
            {
                topic
                for topic, _ in self._decoders
                if self._catalogue.may_grow(topic)
                and (not options.state or any(may_be_in(item, topic) for item in items))
            }
        )
        columns = self._catalogue.columns()
        super().__init__(list(columns.listed), [True] * len(columns.listed), columns.aliases)
        self.has_clock = True
        self.notes += self._files.notes
        wanted = [topic for topic in unread if any(may_be_in(item, topic) for item in items)]
        if causes := [f"{topic} ({unread[topic]})" for topic in wanted or unread]:
            self.advice = f"These topics cannot be read: {examples(causes)}"
            self.notes += [self.advice + "."] if wanted or not options.state else []

    def read(
        self, selection: Selection, options: LogOptions, account: Account
    ) -> dict[str, Signal]:
        refuse_table_options(options, "a bag", ("recorded", "header"))
        names = selection.state + selection.action
        binding = Binding(self._catalogue, selection, options.time == "header")
        tracks, undecoded = Tracks(names), Counter[str]()
        for topic, time, message in islice(self._messages(binding.topics), options.most_rows):
            account.rows += 1
            if message is None:
                undecoded[topic] += 1
            else:
                account.replaced += tracks.add(binding.samples(topic, message, time))
        binding.check_clocks()
        signals = tracks.signals()
        account.skipped += binding.failed + undecoded.total()
        account.labels |= binding.labels
        account.notes += binding.notes(options.rate or signals[names[0]].rate())
        for topic, count in undecoded.items():
            account.notes.append(f"Skipped {counted(count, 'message')} of {topic}: not decodable.")
        if jumps := len(signals[names[0]].segments) - 2:
            account.notes.append(
                f"The clock goes back {counted(jumps, 'time')}, and each starts an episode."
                + " --time recorded may be steadier." * (options.time == "header")
            )
        check_values(signals, selection, options, account)
        return signals

    def _survey_heads(self) -> dict[str, str]:
        """Find each topic's decoder and first fields. Returns why the other topics have none."""
        unread = {}
        with self._files.open() as readers:
            for reader in readers:
                for connection in reader.connections:
                    topic, key = connection.topic, (connection.topic, connection.msgtype)
                    if key in self._decoders or not connection.msgcount:
                        continue
                    head = [
                        data
                        for *_, data in islice(raw_messages(reader, [connection]), HEAD_MESSAGES)
                    ]
                    try:
                        ros1 = isinstance(reader, rosbag1.Reader)
                        self._decoders[key] = find_decoder(connection, head, ros1)
                    except InputError as error:
                        unread[topic] = error.message
                        continue
                    for data in head:
                        if (message := self._decode(key, data)) is not None:
                            self._catalogue.add(topic, message)
        return unread

    def _survey(self, topics: Collection[str]) -> None:
        for topic, _, message in self._messages(topics):
            if message is not None:
                self._catalogue.add(topic, message)

    def _messages(self, topics: Collection[str]) -> Iterator[tuple[str, int, Any]]:
        """In the order of recording: the topic, the microseconds, and the message or None."""
        with self._files.open() as readers:
            for reader in readers:
                connections = [each for each in reader.connections if each.topic in topics]
                written = raw_messages(reader, connections, as_written=True)
                for connection, nanoseconds, data in _sorted_within_runs(written):
                    message = self._decode((connection.topic, connection.msgtype), data)
                    yield connection.topic, (nanoseconds + 500) // 1000, message

    def _decode(self, key: tuple[str, str], data: bytes) -> Any:
        try:
            return self._decoders[key](data)
        except Exception:  # of `struct`, a codec or NumPy, as the bytes may have it
            return None


def _sorted_within_runs(
    written: Iterator[tuple[Any, int, bytes]],
) -> Iterator[tuple[Any, int, bytes]]:
    """A recorder's threads write a little out of order. A clock that is reset starts a new run."""
    held: list[tuple[int, int, Any]] = []
    latest: dict[str, int] = {}  # by topic
    for number, message in enumerate(written):
        connection, time, _ = message
        if time < latest.get(connection.topic, time) - RESET:
            yield from (each for *_, each in sorted(held))
            held, latest = [], {}
        latest[connection.topic] = time
        heapq.heappush(held, (time, number, message))
        if len(held) > SORTED_MESSAGES:
            yield heapq.heappop(held)[2]
    yield from (each for *_, each in sorted(held))
