"""A data folder as a `Storage`."""

import asyncio
import logging
import time
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar
from weakref import WeakValueDictionary

from oeelm.store.contents import LOADER_REFUSED, Contents, DamageError
from oeelm.store.folder import files
from oeelm.store.folder.journal import segments
from oeelm.store.folder.layout import Layout
from oeelm.store.folder.versions import VersionFolders
from oeelm.store.folder.writer import FolderWriter
from oeelm.store.storage import Damage, Storage, is_name, not_found, reason
from oeelm.store.versions import RECOVERED
from oeelm_client.core.errors import OeelmError, StorageError
from oeelm_client.wire.versions import Deleted, Version

log = logging.getLogger("oeelm")

T = TypeVar("T")

_CHECK_SECONDS = 5.0  # between looks at the files of idle models; a sync looks at its own


class DataFolder(Storage):
    """Holds the folder's lock until `close`. Raises `StorageError` if it cannot be used."""

    def __init__(self, path: Path) -> None:
        self.layout = Layout(path)
        self._versions = VersionFolders(self.layout)
        self._writers: WeakValueDictionary[str, FolderWriter] = WeakValueDictionary()
        self._found: set[str] = set()  # at the start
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
        await asyncio.to_thread(self._recover)
        self._found = set(await self.names())
        return sorted(self._found)

    def _recover(self) -> None:
        """See `Storage.recover`. Here it is done before any client can take a name."""
        for damage in self.layout.damaged()[::-1]:
            if not damage.reason.startswith(LOADER_REFUSED):
                continue
            name, source = damage.name, Path(damage.path)
            try:
                contents = files.read_copy(source)
                if (place := self.layout.path_of(name)).exists():
                    kept = time.time(), contents.samples, RECOVERED, contents.checkpoint.generation
                    self._versions.add(name, source, Version(0, *kept, 0))
                    self.layout.remove(source)
                    log.warning("An earlier model named %r opens again, as a version of it", name)
                else:
                    self.layout.mark_format()
                    self.layout.move(source, place)
                    (place / "reason.txt").unlink()
                    log.warning("The model %r, which was kept aside, opens again", name)
            except (DamageError, OSError, MemoryError, OeelmError) as error:
                log.info("%s stays aside: %s", source, error)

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
        writer = self._writers[name] = FolderWriter(name, self.layout, self._versions)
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
        writer = FolderWriter(name, self.layout, self._versions)
        writer.go_on_from(contents.entries, segment, sizes)
        writer.failure, writer.distrusted = damage, damage is not None
        return contents, writer

    async def delete(self, name: str) -> None:
        writer = self._writers.get(name)
        if name not in self._found and (writer is None or writer.closed):
            raise not_found(name)
        if writer:
            writer.closed = True  # so that it does not miss its files
        try:
            await asyncio.to_thread(self.layout.remove, self.layout.path_of(name))
        except OSError as error:
            if writer:
                writer.closed = False
            raise StorageError(f"cannot remove the model {name!r}: {reason(error)}") from None
        self._forget(name)

    def _forget(self, name: str) -> None:
        self._found.discard(name)
        self._writers.pop(name, None)
        self._in_place.pop(name, None)

    async def versions(self, name: str) -> list[Version]:
        if not is_name(name):
            return []
        return await _attempt(f"list the versions of {name!r}", self._versions.of, name)

    async def read_version(self, name: str, id: int) -> Contents:
        path = self._versions.path_of(name, id)
        return await _attempt(f"read version {id} of {name!r}", files.read_copy, path)

    async def drop_version(self, name: str, id: int) -> None:
        await _attempt(f"remove version {id} of {name!r}", self._versions.drop, name, id)

    async def purge(self, name: str) -> bool:
        def purge() -> bool:
            aside = [Path(damage.path) for damage in self.layout.damaged() if damage.name == name]
            for path in aside:
                self.layout.remove(path)
            if has_versions := self.layout.versions_of(name).exists():
                self._versions.drop(name)
            return has_versions or bool(aside)

        return is_name(name) and await _attempt(f"purge {name!r}", purge)

    async def deleted(self) -> list[Deleted]:
        return await _attempt("list the deleted models", self._versions.deleted)

    async def damaged(self) -> list[Damage]:
        return [*self._in_place.values(), *await asyncio.to_thread(self.layout.damaged)]


async def _attempt(doing: str, job: Callable[..., T], *arguments: object) -> T:
    try:
        return await asyncio.to_thread(job, *arguments)
    except OSError as error:
        raise StorageError(f"cannot {doing}: {reason(error)}") from None
