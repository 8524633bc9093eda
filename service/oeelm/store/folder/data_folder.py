"""A data folder as a `Storage`."""

import asyncio
import logging
from pathlib import Path
from weakref import WeakValueDictionary

from oeelm.store.contents import Contents, DamageError
from oeelm.store.folder import files
from oeelm.store.folder.journal import segments
from oeelm.store.folder.layout import Layout
from oeelm.store.folder.writer import FolderWriter
from oeelm.store.storage import Damage, Storage, not_found, reason
from oeelm_client.errors import StorageError

log = logging.getLogger("oeelm")

_CHECK_SECONDS = 5.0  # between looks at the files of idle models; a sync looks at its own


class DataFolder(Storage):
    """Holds the folder's lock until `close`. Raises `StorageError` if it cannot be used."""

    def __init__(self, path: Path) -> None:
        self.layout = Layout(path)
        self._writers: WeakValueDictionary[str, FolderWriter] = WeakValueDictionary()
        self._found = set(self.layout.names())  # at the start
        self._in_place: dict[str, Damage] = {}  # what could not be read, and was not moved
        self._checker: asyncio.Task[None] | None = None

    def close(self) -> None:
        self.layout.close()

    @property
    def failure(self) -> str | None:
        failing = any(writer.failure and not writer.closed for writer in self._writers.values())
        return "the data folder cannot be written; see the log" if failing else None

    async def start(self) -> list[str]:
        self._checker = asyncio.create_task(self._check_forever())
        return await self.names()

    async def stop(self) -> None:
        if self._checker:
            self._checker.cancel()

    async def _check_forever(self) -> None:
        while True:
            await asyncio.sleep(_CHECK_SECONDS)
            for writer in list(self._writers.values()):
                if not writer.closed:
                    await writer.check()

    async def names(self) -> list[str]:
        return await asyncio.to_thread(self.layout.names)

    def writer(self, name: str) -> FolderWriter:
        writer = self._writers[name] = FolderWriter(name, self.layout, 1, {})
        return writer

    async def read(self, name: str) -> tuple[Contents, FolderWriter]:
        if name not in self._found:
            raise not_found(name)
        try:
            found = await asyncio.to_thread(self._read, name)
        except (OSError, MemoryError, StorageError) as error:
            if name not in self._in_place:
                log.error("Cannot read the model %r, whose files are left alone: %s", name, error)
            self._in_place[name] = Damage(name, str(self.layout.path_of(name)), reason(error))
            raise StorageError(f"cannot read the model {name!r}: {reason(error)}") from None
        if found is None:
            self._forget(name)
            raise not_found(name)
        self._in_place.pop(name, None)
        self._writers[name] = found[1]
        return found

    def _read(self, name: str) -> tuple[Contents, FolderWriter] | None:
        path, damage = self.layout.path_of(name), None
        try:
            contents = files.read_checkpoint(path)
        except DamageError as error:
            if path.exists():
                log.error("The model %r is damaged, and its files are kept aside: %s", name, error)
                try:
                    self.layout.set_aside(name, str(error))
                except OSError as failure:
                    raise StorageError(f"{error}, and cannot be moved: {reason(failure)}") from None
            return None
        try:
            files.read_journal(path, contents)
        except DamageError as error:
            damage = contents.cut_short_by(error)
            log.error("The journal of %r is damaged, and a copy is kept aside: %s", name, damage)
            try:
                self.layout.set_aside(name, damage, copy=True)
            except OSError as failure:
                log.error("Cannot keep the files of %r aside: %s", name, failure)
        journal = files.journal_files(path, contents.checkpoint)
        sizes = {
            file.name: file.stat().st_size for file in (path / "checkpoint", *journal.values())
        }
        segment = max(contents.checkpoint.segment, max(segments(path), default=0) + 1)
        writer = FolderWriter(name, self.layout, segment, sizes)
        writer.failure, writer.distrusted = damage, damage is not None
        return contents, writer

    async def delete(self, name: str) -> None:
        writer = self._writers.get(name)
        if name not in self._found and (writer is None or writer.closed):
            raise not_found(name)
        if writer:
            writer.closed = True  # so that it does not miss its files
        try:
            await asyncio.to_thread(self.layout.remove, name)
        except OSError as error:
            if writer:
                writer.closed = False
            raise StorageError(f"cannot remove the model {name!r}: {reason(error)}") from None
        self._forget(name)

    def _forget(self, name: str) -> None:
        self._found.discard(name)
        self._writers.pop(name, None)
        self._in_place.pop(name, None)

    async def damaged(self) -> list[Damage]:
        return [*self._in_place.values(), *await asyncio.to_thread(self.layout.damaged)]
