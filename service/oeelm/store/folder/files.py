"""The files of one model.

    checkpoint   two records: a `Checkpoint`, then the model's file
    journal-N    a segment of the journal, with a record for each entry
    length       how many entries were synced at least

A crash may cut the journal's last record short, so the journal alone cannot show that its end is
missing. `length` can. It is never synced and may lag or be absent, since it is only a lower bound.
"""

import os
import struct
from contextlib import suppress
from pathlib import Path

from oeelm.model import Snapshot
from oeelm.store.contents import Checkpoint, Contents, DamageError, encode
from oeelm.store.folder.journal import segments
from oeelm.store.folder.records import header_for, read_records, sync_folder, write_atomically

_LENGTH = struct.Struct("<Q")


def write_checkpoint(folder: Path, checkpoint: Checkpoint, snapshot: Snapshot) -> int:
    """Replace the checkpoint, then remove the journal that it covers. Returns its size."""
    head, file = encode(checkpoint), snapshot.to_parts()
    parts = (header_for(head), head, header_for(*file), *file)
    write_atomically(folder / "checkpoint", *parts)
    for number, path in segments(folder).items():
        if number < checkpoint.segment:
            with suppress(OSError):  # the next checkpoint tries again
                path.unlink()
    return sum(map(len, parts))


def read_checkpoint(folder: Path) -> Contents:
    try:
        records = list(read_records(folder / "checkpoint", appended=False))
    except FileNotFoundError as error:
        raise DamageError(str(error)) from None
    if len(records) != 2:
        raise DamageError("the checkpoint is truncated")
    return Contents.decode(*records)


def journal_files(folder: Path, checkpoint: Checkpoint) -> dict[int, Path]:
    """The segments after a checkpoint. A folder or a pipe of such a name is someone else's."""
    found = segments(folder).items()
    return {n: path for n, path in found if n >= checkpoint.segment and path.is_file()}


def read_journal(folder: Path, contents: Contents) -> None:
    """Add the entries to `contents`. Raises `DamageError` after those that are whole."""
    for path in journal_files(folder, contents.checkpoint).values():
        with suppress(OSError), path.open("rb") as file:
            os.fsync(file.fileno())  # a killed server had not yet
        contents.extend(read_records(path), path.name)
    with suppress(OSError):
        sync_folder(folder)
    if (missing := _read_length(folder) - contents.entries) > 0:
        raise DamageError(f"the journal's end is missing, with at least {missing} entries")


def read_copy(folder: Path) -> Contents:
    """The checkpoint, and as much of the journal as is whole."""
    contents = read_checkpoint(folder)
    with suppress(DamageError):
        read_journal(folder, contents)
    return contents


def write_length(folder: Path, entries: int) -> None:
    payload = _LENGTH.pack(entries)
    with suppress(OSError):  # the journal's own writes report a failing disk
        file = os.open(folder / "length", os.O_WRONLY | os.O_CREAT, 0o666)
        try:
            os.write(file, header_for(payload) + payload)
        finally:
            os.close(file)


def _read_length(folder: Path) -> int:
    try:
        return int(_LENGTH.unpack(next(read_records(folder / "length")))[0])
    except (OSError, DamageError, StopIteration, struct.error):
        return 0
