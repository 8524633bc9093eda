"""What is stored of a model, in a data folder and in a database alike.

This is write-ahead logging: a `Checkpoint` with the model's file, and a journal with an `Entry`
for each later change. Both are MessagePack, and later versions must go on reading them. The
journal is cut into numbered segments, so that a checkpoint can drop whole ones.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, Self

import msgspec

from oeelm.model import ServedModel, Snapshot
from oeelm.store.positions import Position
from oeelm_client.errors import InputError, StorageError


class DamageError(Exception):
    """Stored bytes are not what was written."""


class Checkpoint(msgspec.Struct):
    generation: str
    segment: int = 1  # the first of the journal that comes after it
    entries: int = 0  # the number of the first entry there
    positions: list[Position] = []
    event_times: dict[int, float] = {}


class Entry(msgspec.Struct, array_like=True, gc=False):
    """One change: samples, a refused frame that only moves a position, a command, or a time."""

    number: int  # one higher each time, so that a missing entry shows
    position: Position | None = None  # of a resumable stream, after this entry
    ends: list[str] = []  # sources whose episodes end before the samples
    rows: bytes = b""  # packed; with the next two, the fields of `Samples`
    sources: list[str] = []
    first: list[bool | None] = []
    learning: bool | None = None
    set_body: str | None = None
    rename_body: tuple[int, str] | None = None
    noticed: tuple[int, float] | None = None  # the id of the latest event, and the time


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
            self.journal.append(entry)

    def cut_short_by(self, error: Exception) -> str:
        """What to tell the operator of a journal that could not be read to its end."""
        samples, learning = self.model.samples, self.model.learning
        for entry in self.journal:
            learning = learning if entry.learning is None else entry.learning
            samples += learning * len(entry.sources)
        return f"{error}; the model goes on from sample {samples}"
