"""What is stored of a model, in a data folder and in a database alike.

This is write-ahead logging: a `Checkpoint` with the model's file, and a journal with an `Entry`
for each later change. Both are MessagePack, and later versions must go on reading them. The
journal is cut into numbered segments, so that a checkpoint can drop whole ones.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any, Self

import msgspec

from oeelm.model import ServedModel, Snapshot
from oeelm.store.positions import Position
from oeelm_client.core.errors import InputError, StorageError


class DamageError(Exception):
    """Stored bytes are not what was written."""


# How the reason begins for which a whole file was set aside, when only the loader was at fault.
LOADER_REFUSED = "the model file is inconsistent"


class Checkpoint(msgspec.Struct):
    generation: str
    segment: int = 1  # the first of the journal that comes after it
    entries: int = 0  # the number of the first entry there
    positions: list[Position] = []
    event_times: dict[int, float] = {}
    last_sample_time: float | None = None
    notes: bytes = b""


class Entry(msgspec.Struct, array_like=True, omit_defaults=True, gc=False):
    """One change: samples, a refused frame that only moves a position, a command, or a note.

    It is stored as an array, so a new field goes last.
    """

    number: int  # one higher each time, so that a missing entry shows
    position: Position | None = None  # of a resumable stream, after this entry
    ends: list[str] = []  # sources whose episodes end before the samples
    rows: bytes = b""  # packed; with the next two, the fields of `Samples`
    sources: list[str] = []
    first: list[bool | None] = []
    learning: bool | None = None
    set_body: str | None = None  # with the next, the commands of format 2
    rename_body: tuple[int, str] | None = None
    noticed: tuple[int, float] | None = None  # the id of the latest event, and the time
    time: float | None = None  # when the samples came
    command: tuple[str, bytes] | None = None  # a method of the model, and its arguments in JSON
    notes: bytes | None = None


encode = msgspec.msgpack.Encoder().encode
_decode_entry = msgspec.msgpack.Decoder(Entry).decode


@dataclass
class Contents:
    """A model as of its checkpoint, and the entries that it has yet to replay."""

    checkpoint: Checkpoint
    model: ServedModel
    journal: list[Entry] = field(default_factory=list)
    description: dict[str, Any] = field(default_factory=dict)  # its last holder's, in a fleet

    @classmethod
    def decode(cls, checkpoint: bytes, file: bytes) -> Self:
        """Raises `DamageError`, or `StorageError` for a file that a newer version can read."""
        try:
            model = ServedModel.restore(Snapshot.from_bytes(file))
            return cls(msgspec.msgpack.decode(checkpoint, type=Checkpoint), model)
        except (InputError, msgspec.DecodeError) as error:
            newer = isinstance(error, InputError) and error.code == "newer_format"
            raise (StorageError if newer else DamageError)(str(error)) from None

    @property
    def entries(self) -> int:
        """The number of the next entry."""
        return self.checkpoint.entries + len(self.journal)

    def extend(self, entries: Iterable[bytes | msgspec.Raw], where: str) -> None:
        """Add a segment's entries. Raises `DamageError` at the first that does not follow on."""
        for encoded in entries:
            try:
                entry = _decode_entry(encoded)
            except msgspec.DecodeError as error:
                raise DamageError(f"{where} holds no journal entry: {error}") from None
            if entry.number != self.entries:
                raise DamageError(f"entries are missing before those of {where}")
            if len(entry.rows) != 8 * self.model.channels.sample_size * len(entry.sources):
                raise DamageError(f"{where} holds samples of another model")
            if entry.set_body is not None:
                entry.command = "set_body", msgspec.json.encode({"name": entry.set_body})
            elif entry.rename_body:
                number, name = entry.rename_body
                entry.command = "rename_body", msgspec.json.encode({"number": number, "name": name})
            self.journal.append(entry)

    @property
    def samples(self) -> int:
        """How many the model will have learned after its journal."""
        return max(self._counts(), default=self.model.samples)

    def _counts(self) -> Iterator[int]:
        samples, learning = self.model.samples, self.model.learning
        for entry in self.journal:
            learning = learning if entry.learning is None else entry.learning
            samples += learning * len(entry.sources)
            yield samples

    def end_at(self, samples: int) -> None:
        """Leave out the sample after so many, and all that follows it."""
        for index, count in enumerate(self._counts()):
            if count > samples:
                last = self.journal[index]
                rows = max(len(last.sources) - (count - samples), 0)
                last.rows = last.rows[: 8 * self.model.channels.sample_size * rows]
                last.sources, last.first = last.sources[:rows], last.first[:rows]
                del self.journal[index + 1 :]
                return

    def cut_short_by(self, error: Exception) -> str:
        """What to tell the operator of a journal that could not be read to its end."""
        return f"{error}; the model goes on from sample {self.samples}"


def why_unloadable(snapshot: Snapshot) -> str | None:
    """Load it as the next start would. Only the arrays are spared their way through bytes."""
    try:
        read = Snapshot.from_bytes(replace(snapshot, arrays={}).to_bytes())
        ServedModel.restore(replace(read, arrays=snapshot.arrays))
    except Exception as error:
        return str(error) or type(error).__name__
    return None
