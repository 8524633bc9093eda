"""A model's journal: numbered files of records, which are only ever appended to.

An append is one `write`, which is all that surviving the death of the process takes. A SQLite
commit costs several times the time and over ten times the bytes, and would share its one writer
with the checkpoints.
"""

import os
from collections.abc import Callable
from pathlib import Path

from oeelm.store.folder.records import header_for, sync_folder


def segments(folder: Path) -> dict[int, Path]:
    """The journal's files by number, oldest first."""
    numbered = ((path.name.removeprefix("journal-"), path) for path in folder.glob("journal-*"))
    return dict(sorted((int(number), path) for number, path in numbered if number.isdecimal()))


class Journal:
    """Appends to a new segment, whose file is created by the first record."""

    def __init__(self, folder: Path, segment: int) -> None:
        self.sizes: dict[int, int] = {}  # what each segment must hold at least, in bytes
        self._folder = folder
        self._segment = segment
        self._file: int | None = None
        self._size = 0  # of the whole records in the file
        self._torn = False  # part of a record may follow them
        self._retired: list[int] = []  # files that are complete, but not yet synced
        self._new_file = False

    @property
    def _path(self) -> Path:
        return self._folder / f"journal-{self._segment}"

    def append(self, payload: bytes) -> None:
        """Raises `OSError` if the record is not in the file. A later append may succeed."""
        if self._file is None:
            flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL | os.O_APPEND
            self._file = os.open(self._path, flags, 0o666)
            self._new_file = True
        if self._torn:
            os.ftruncate(self._file, self._size)
        self._torn = True
        record = header_for(payload) + payload
        written = os.write(self._file, record)
        while written < len(record):  # the disk is filling: the next write raises the cause
            written += os.write(self._file, record[written:])
        self._torn = False
        self._size += written
        self.sizes[self._segment] = self._size

    def rotate(self) -> int:
        """Send later records to a segment that holds nothing yet, and return its number."""
        if self._file is not None:
            self._retired.append(self._file)
            self._file, self._size, self._torn = None, 0, False
            self._segment += 1
        while os.path.lexists(self._path):  # a file of someone else's
            self._segment += 1
        return self._segment

    def sync_job(self) -> Callable[[], None]:
        """A function that syncs all records so far, for another thread. Run one at a time."""
        current, retired, new_file = self._file, self._retired, self._new_file
        self._retired, self._new_file = [], False

        def sync() -> None:
            try:
                for file in retired if current is None else [*retired, current]:
                    os.fsync(file)
                if new_file:
                    sync_folder(self._folder)
            finally:
                for file in retired:
                    os.close(file)

        return sync
