"""Keeps one model's folder up to date, and knows when that fails. Only appends use the loop."""

import asyncio
import random
import time
from collections.abc import Callable

from oeelm.model import Snapshot
from oeelm.store.contents import Checkpoint
from oeelm.store.folder import files
from oeelm.store.folder.journal import Journal
from oeelm.store.folder.layout import Layout
from oeelm.store.folder.versions import VersionFolders
from oeelm.store.storage import Writer, reason
from oeelm_client.core.errors import StorageError
from oeelm_client.wire.versions import Version

# Seconds from an append to its fsync, which leaves the disk time to finish. They are drawn at
# random, or robots that started together would all sync at once ever after.
SYNC_AFTER = (0.3, 0.5)
AT_RISK = 1.0  # seconds of samples that are not synced, which their clients keep meanwhile


class FolderWriter(Writer):
    """An append is in the operating system's hands at once, and is synced in the background."""

    def __init__(self, name: str, layout: Layout, versions: VersionFolders) -> None:
        super().__init__(name)
        self.path = layout.path_of(name)
        self.closed = False
        self._layout = layout
        self._versions = versions
        self.go_on_from(0, 1, {})
        self._unsynced_since: float | None = None
        self._timer: asyncio.Task[None] | None = None
        self._syncing = asyncio.Lock()
        self._saves = 0  # odd during a save, when files come and go

    def go_on_from(self, entries: int, segment: int, sizes: dict[str, int]) -> None:
        """Append after so many entries, which are synced in files of these `sizes`."""
        self._entries = self.synced = entries
        self._journal = Journal(self.path, segment)
        self._sizes = sizes

    async def create(self, checkpoint: Checkpoint, snapshot: Snapshot) -> None:
        def create() -> int:
            with self._layout.creating(self.path) as draft:
                return files.write_checkpoint(draft, checkpoint, snapshot)

        try:
            sizes = {"checkpoint": await asyncio.to_thread(create)}
        except OSError as error:
            self.closed = True
            raise StorageError(f"cannot create the model {self.name!r}: {reason(error)}") from None
        self.go_on_from(checkpoint.entries, checkpoint.segment, sizes)

    def overdue(self) -> bool:
        since = self._unsynced_since
        return since is not None and time.monotonic() - since > AT_RISK

    async def catch_up(self) -> None:
        if self.overdue():
            await self._sync()

    def append(self, number: int, entry: bytes) -> None:
        if self.distrusted:
            raise StorageError(self.failure or "")
        try:
            self._layout.mark_format()
            self._journal.append(entry)
        except OSError as error:
            raise self.failed("write the journal", error) from None
        self._entries = number + 1
        if self._unsynced_since is None:
            self._unsynced_since = time.monotonic()
        if self._timer is None:
            self._timer = asyncio.create_task(self._sync_in_time())

    async def _sync_in_time(self) -> None:
        while (since := self._unsynced_since) is not None:
            await asyncio.sleep(since + random.uniform(*SYNC_AFTER) - time.monotonic())
            await self._sync()
        self._timer = None

    async def sync(self) -> None:
        await asyncio.shield(self._sync(wanted := self._entries))
        if self.synced < wanted and not self.closed:
            raise StorageError(self.failure or "")

    async def _sync(self, wanted: int | None = None) -> None:
        """Make all entries so far survive a power cut, or refuse further ones."""
        async with self._syncing:
            if wanted is not None and self.synced >= wanted:  # those who wait share a sync
                return
            entries, sync, look = self._entries, self._journal.sync_job(), self._look_job()
            began, is_news = time.monotonic(), entries > self.synced and not self.distrusted

            def job() -> str | None:
                sync()
                if is_news and not self.closed:
                    files.write_length(self.path, entries)
                return look()

            try:
                self._report_loss(await asyncio.to_thread(job))
                if not self.distrusted:
                    self.synced = max(self.synced, entries)
            except OSError as error:
                if not self.closed:
                    self.distrust(self.failed("sync the journal", error))
            self._unsynced_since = began if self._entries > entries else None

    async def check(self) -> None:
        await self._sync()

    def _look_job(self) -> Callable[[], str | None]:
        """A function for another thread that says which file has vanished or shrunk, if any.

        Writes to a file that was removed go on succeeding, so only looking shows it.
        """
        saves = self._saves
        sizes = self._sizes | {f"journal-{n}": size for n, size in self._journal.sizes.items()}

        def look() -> str | None:
            for name, size in sizes.items():
                try:
                    loss = (self.path / name).stat().st_size < size and f"{name} was cut short"
                except OSError as error:
                    loss = f"{name}: {reason(error)}"
                if loss and saves == self._saves and saves % 2 == 0:
                    return loss
            return None

        return look

    def _report_loss(self, loss: str | None) -> None:
        if loss and not (self.closed or self.distrusted):
            self.distrust(self.failed("find the files", loss))

    def rotate(self) -> int:
        return self._journal.rotate()

    async def save(self, checkpoint: Checkpoint, snapshot: Snapshot) -> None:
        def save() -> int:
            self._layout.prepare(self.name)
            size = files.write_checkpoint(self.path, checkpoint, snapshot)
            if self._entries <= checkpoint.entries:  # no journal is left for it to count
                (self.path / "length").unlink(missing_ok=True)
            return size

        await self._sync()
        self._saves += 1
        try:
            self._sizes = {"checkpoint": await asyncio.to_thread(save)}
            sizes = self._journal.sizes.items()
            self._journal.sizes = {n: size for n, size in sizes if n >= checkpoint.segment}
            self.synced = max(self.synced, checkpoint.entries)
        except OSError as error:
            raise self.failed("write a checkpoint", error) from None
        finally:
            self._saves += 1

    async def keep(self, version: Version) -> None:
        await self._sync()  # which also finds a file that has vanished or shrunk
        if self.distrusted:
            raise StorageError(self.failure or "")
        try:
            await asyncio.to_thread(self._versions.add, self.name, self.path, version)
        except OSError as error:
            raise StorageError(f"cannot keep a version of {self.name!r}: {reason(error)}") from None

    async def close(self) -> None:
        self.closed = True
        self._journal.rotate()
        await self._sync()
