"""A model of the worst power cut: nothing survives that was not synced, not even a file's name.

`python tests/store/power.py LEDGER ARGUMENTS...` is `oeelm` with its syncs recorded.
"""

import json
import os
import stat
import sys
import threading
from pathlib import Path


class Ledger:
    """A file for each inode, with its content or its entries as of its latest sync."""

    def __init__(self, path):
        self.path = Path(path)
        self._lock, self._pinned = threading.Lock(), {}

    def begin(self, root):
        """All that is in `root` now counts as synced. Returns a stand-in for `os.fsync`."""
        self.path.mkdir(exist_ok=True)
        for record in self.path.iterdir():
            record.unlink()
        root.mkdir(exist_ok=True)
        for path in (root, *root.rglob("*")):
            self._sync(self._pinned[self._pin(path)])
        return self._sync

    def end(self):
        for descriptor in self._pinned.values():
            os.close(descriptor)

    def _pin(self, path, folder=None):
        """An open file's inode is not used again."""
        descriptor = os.open(path, os.O_RDONLY, dir_fd=folder)
        if self._pinned.setdefault(inode := os.fstat(descriptor).st_ino, descriptor) != descriptor:
            os.close(descriptor)
        return inode

    def _sync(self, descriptor):
        with self._lock:
            inode = self._pin(path := f"/proc/self/fd/{descriptor}")
            if stat.S_ISDIR(os.fstat(descriptor).st_mode):
                content = json.dumps(dict(self._entries(descriptor))).encode()
            else:
                content = Path(path).read_bytes()
            (self.path / "draft").write_bytes(content)
            (self.path / "draft").replace(self.path / str(inode))

    def _entries(self, folder):
        for name in os.listdir(folder):  # noqa: PTH208
            try:
                inode = self._pin(name, folder)
            except FileNotFoundError:
                continue
            yield name, (inode, stat.S_ISDIR(os.fstat(self._pinned[inode]).st_mode))

    def after_the_cut(self, root, target):
        """Make `target` what is left of `root`."""
        self._rebuild(target, root.stat().st_ino, True)

    def _rebuild(self, path, inode, is_folder):
        record = self.path / str(inode)
        content = record.read_bytes() if record.exists() else b""
        if not is_folder:
            return path.write_bytes(content)
        path.mkdir()
        for name, entry in json.loads(content or "{}").items():
            self._rebuild(path / name, *entry)


if __name__ == "__main__":
    from oeelm.cli import app

    os.fsync = Ledger(sys.argv.pop(1)).begin(Path(os.environ["OEELM_DATA_DIR"]))
    app()
