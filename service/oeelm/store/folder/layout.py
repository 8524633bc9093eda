"""The data folder: its lock, its format, and a folder in it for each model.

    format                     the number of this layout, and of the newest files that it may hold
    models/NAME.HASH/          a checkpoint and the journal after it
    versions/NAME.HASH/ID/     an earlier copy of those
    damaged/NAME.TIME.RANDOM/  what could not be read, with the reason

The hash of the name keeps `Arm` and `arm` apart on a file system that ignores case.
"""

import fcntl
import hashlib
import os
import secrets
import shutil
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from oeelm.store.folder.records import sync_folder, write_atomically
from oeelm.store.storage import Damage
from oeelm_client.core.errors import StorageError
from oeelm_client.wire.frames import check_name

# Raise it whenever an older version could misread what is written. That version then refuses the
# whole folder at its start, where otherwise it would take good files for damaged ones.
FORMAT = 3
_LEFTOVER = ".leftover"  # a model or a version that was half created or half deleted


def _folder_name(name: str) -> str:
    return f"{name}.{hashlib.sha256(os.fsencode(name)).hexdigest()[:16]}"


def _names_in(folder: Path) -> list[str]:
    """Files of any other name are not ours, and are left alone."""
    found = ((path.stem, path.name) for path in folder.glob("*.*"))
    return sorted(name for name, whole in found if whole == _folder_name(name))


class Layout:
    """Holds the folder's lock until `close`. Its methods block, and raise `OSError`."""

    def __init__(self, path: Path) -> None:
        self.path = path.absolute()
        self._models = self.path / "models"
        self._versions = self.path / "versions"
        self._damaged = self.path / "damaged"
        self._mending = threading.RLock()
        try:
            self._lock = self._take()
        except BlockingIOError:
            raise StorageError(f"another server is using the data folder {self.path}") from None
        except OSError as error:
            raise StorageError(f"cannot use the data folder {self.path}: {error}") from None
        for leftover in self._models.glob(f"*{_LEFTOVER}"):
            shutil.rmtree(leftover, ignore_errors=True)

    def _take(self) -> int:
        self.path.mkdir(parents=True, exist_ok=True)
        lock, marker = os.open(self.path, os.O_RDONLY), self.path / "format"
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            self._marked = False
            if not marker.exists():
                self.mark_format()
                sync_folder(self.path.parent)
            found = marker.read_text(errors="replace").strip()
            if found not in map(str, range(1, FORMAT + 1)):
                raise StorageError(
                    f"the data folder {self.path} has format {found[:20]!r}, and this version of"
                    f" oeelm reads up to format {FORMAT}: upgrade oeelm, or use another folder"
                )
            self._marked = found == str(FORMAT)
        except BaseException:
            os.close(lock)
            raise
        return lock

    def close(self) -> None:
        os.close(self._lock)

    def mark_format(self) -> None:
        """Comes before every write. Until the first, an older version can still have the folder."""
        if not self._marked:
            with self._mending:
                write_atomically(self.path / "format", b"%d\n" % FORMAT)
                self._marked = True

    def prepare(self, name: str) -> None:
        """Make ready for a model's checkpoint, even if its folder or the whole has vanished."""
        self._mend()
        if not self.path_of(name).is_dir():
            self.path_of(name).mkdir(parents=True)
            sync_folder(self._models)
            sync_folder(self.path)

    def _mend(self) -> None:
        """A folder that vanished is made anew. Another in its place is never written to."""
        with self._mending:
            if not self.path.exists():
                self._lock, lost = self._take(), self._lock
                os.close(lost)
            if not os.path.samestat(self.path.stat(), os.fstat(self._lock)):
                raise OSError(f"{self.path} is no longer the folder that the server opened")
            self._marked &= (self.path / "format").exists()
            self.mark_format()

    def names(self) -> list[str]:
        """The stored models."""
        return _names_in(self._models)

    def names_with_versions(self) -> list[str]:
        return _names_in(self._versions)

    def path_of(self, name: str) -> Path:
        check_name(name)
        return self._models / _folder_name(name)

    def versions_of(self, name: str) -> Path:
        return self._versions / self.path_of(name).name

    @contextmanager
    def creating(self, target: Path) -> Iterator[Path]:
        """A folder to fill. It becomes `target` whole, or not at all."""
        self._mend()
        draft = self._leftover()
        try:
            draft.mkdir(parents=True)
            yield draft
            self.move(draft, target)
        finally:
            shutil.rmtree(draft, ignore_errors=True)

    def move(self, source: Path, target: Path) -> None:
        """Give a folder its place for good, or leave it where it is."""
        target.parent.mkdir(parents=True, exist_ok=True)
        source.rename(target)
        try:
            for parent in target.relative_to(self.path).parents:
                sync_folder(self.path / parent)
        except OSError:
            target.rename(source)
            raise

    def remove(self, folder: Path) -> None:
        """It goes whole, or not at all."""
        leftover = self._leftover()
        with suppress(FileNotFoundError):  # an earlier attempt got this far, or it has vanished
            folder.rename(leftover)
        with suppress(FileNotFoundError):
            sync_folder(folder.parent)
        shutil.rmtree(leftover, ignore_errors=True)

    def _leftover(self) -> Path:
        return self._models / (secrets.token_hex(8) + _LEFTOVER)

    def set_aside(self, name: str, reason: str, copy: bool = False) -> None:
        """Move a model's files to `damaged`, or copy them."""
        stamp = time.strftime("%Y%m%dT%H%M%SZ", time.gmtime())
        target = self._damaged / f"{name}.{stamp}.{secrets.token_hex(2)}"
        self._damaged.mkdir(exist_ok=True)
        if copy:
            shutil.copytree(self.path_of(name), target)
        else:
            self.path_of(name).rename(target)
        with suppress(OSError):
            (target / "reason.txt").write_text(reason + "\n")

    def damaged(self) -> list[Damage]:
        """All that was ever kept aside, until an operator removes it."""
        found = []
        for path in sorted(self._damaged.glob("*.*.*")):
            reason = "not recorded"
            with suppress(OSError):
                reason = (path / "reason.txt").read_text(errors="replace").strip() or reason
            found.append(Damage(path.name.rsplit(".", 2)[0], str(path), reason))
        return found
