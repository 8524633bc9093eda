"""The versions in a data folder: each a copy of a model's folder, with `version.json` added."""

import logging
import os
import shutil
import threading
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import msgspec

from oeelm.store.folder.journal import segments
from oeelm.store.folder.layout import Layout
from oeelm.store.folder.records import write_atomically
from oeelm_client.wire.versions import Deleted, Version

log = logging.getLogger("oeelm")

_LABEL = "version.json"


class VersionFolders:
    """Its methods block, and raise `OSError`. A name's versions are added one at a time."""

    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self._labels: dict[str, list[Version]] = {}  # each listing asks for every deleted name's
        self._changing = threading.Lock()

    def path_of(self, name: str, id: int) -> Path:
        return self._layout.versions_of(name) / str(id)

    def of(self, name: str) -> list[Version]:
        """Oldest first."""
        with self._changing:
            if name in self._labels:
                return self._labels[name]
            found = []
            for id in self._ids(name):
                try:
                    label = (self.path_of(name, id) / _LABEL).read_bytes()
                    found.append(replace(msgspec.json.decode(label, type=Version), id=id))
                except (FileNotFoundError, NotADirectoryError, msgspec.DecodeError) as error:
                    log.error("Version %d of %r is damaged, and is left alone: %s", id, name, error)
            if found:
                self._labels[name] = found
            return found

    def _ids(self, name: str) -> list[int]:
        paths = self._layout.versions_of(name).glob("*")
        return sorted(int(path.name) for path in paths if path.name.isdecimal())

    def deleted(self) -> list[Deleted]:
        names = set(self._layout.names_with_versions()) - set(self._layout.names())
        kept = {name: self.of(name) for name in sorted(names)}
        return [Deleted(n, vs[-1].time, sum(v.size for v in vs)) for n, vs in kept.items() if vs]

    def add(self, name: str, source: Path, version: Version) -> None:
        """Copy a model's folder, whole or not at all. Its journal may grow meanwhile."""
        files = [source / "checkpoint", *filter(Path.is_file, segments(source).values())]
        id, size = max(self._ids(name), default=0) + 1, 0
        try:
            with self._layout.creating(self.path_of(name, id)) as draft:
                for file in files:
                    with shutil.copyfile(file, draft / file.name).open("rb") as copy:
                        os.fsync(copy.fileno())
                        size += os.fstat(copy.fileno()).st_size
                label = msgspec.json.encode(replace(version, id=id, size=size))
                write_atomically(draft / _LABEL, label)
        finally:
            self._forget(name)

    def drop(self, name: str, id: int | None = None) -> None:
        """One of them, or all."""
        folder = self._layout.versions_of(name)
        try:
            self._layout.remove(folder if id is None else self.path_of(name, id))
        finally:
            self._forget(name)
        with suppress(OSError):  # unless it holds others
            folder.rmdir()

    def _forget(self, name: str) -> None:
        with self._changing:
            self._labels.pop(name, None)
