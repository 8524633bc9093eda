"""The files that make up a bag, opened with `rosbags` in whatever state a recorder has left them.

A ROS 2 bag's `metadata.yaml` is written last, so a crash leaves none. It is used only for its list
of files: they say all the rest themselves.
"""

import re
import shutil
import sqlite3
import sys
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from rosbags import rosbag1, rosbag2
from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from oeelm.logs.folders import files_in
from oeelm.logs.log import examples
from oeelm.logs.signatures import MCAP, ROS1, SQLITE, ZSTD, refuse_pointer
from oeelm_client.errors import InputError

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

_DEFINITIONS = ("ros2msg", "ros2idl")  # A recorder that finds none writes "unknown", or nothing.


class BagFiles:
    def __init__(self, path: Path) -> None:
        self.notes: list[str] = []
        self._copies: list[TemporaryDirectory[str]] = []  # which are deleted with this object
        files = self._storage(path)
        # A recorder that crashes just after it has split the bag leaves an empty file.
        empty = [each for each in files if not each.stat().st_size]
        if empty == files:
            raise InputError("the bag is empty")
        if empty:
            self.notes.append(f"Files of the bag are empty: {examples(f.name for f in empty)}.")
        self._files = [self._readable(each) for each in files if each not in empty]

    @contextmanager
    def open(self) -> Iterator[list[Any]]:
        """A reader for each file, in the order of recording."""
        with ExitStack() as stack:
            yield [stack.enter_context(_opened(file)) for file in self._files]

    def _storage(self, path: Path) -> list[Path]:
        if not path.is_dir():
            return [path]
        present = files_in(path, ".db3", ".mcap", ".db3.zstd", ".mcap.zstd")
        # While a file is being packed or unpacked, there are both.
        present = [each for each in present if each.with_suffix("") not in present]
        try:
            text = (path / "metadata.yaml").read_bytes()
            metadata = YAML(typ="safe").load(text)["rosbag2_bagfile_information"]
            # Foxy lists each file with its folder.
            listed = [path / Path(name).name for name in metadata["relative_file_paths"]]
        except (OSError, YAMLError, LookupError, TypeError, ValueError):
            self.notes.append("The bag's metadata.yaml is missing or damaged; all files were read.")
            return present
        if not (found := [each for each in listed if each.exists()] or present):
            raise InputError(
                f"the bag's files are missing: {examples(each.name for each in listed)}"
            )
        if absent := [each.name for each in listed if each not in found]:
            self.notes.append(f"metadata.yaml lists files that are not there: {examples(absent)}.")
        names = {each.name.removesuffix(".zstd") for each in found}
        if unlisted := [f.name for f in present if f.name.removesuffix(".zstd") not in names]:
            self.notes.append(
                f"Not in metadata.yaml, and so not read: {examples(unlisted)}. If these belong to "
                "the bag, run `ros2 bag reindex` on it."
            )
        return found

    def _readable(self, file: Path) -> Path:
        """The file, or a copy of it: unpacked, or mended where `rosbags` would misread it."""
        refuse_pointer(file)
        if _head(file).startswith(ZSTD):
            file = self._unpacked(file)
        log = file.with_name(file.name + "-wal")
        has_log = log.exists() and log.stat().st_size > 0
        if not _head(file).startswith(SQLITE) or not (has_log or _needs_mending(file)):
            return file
        copy = self._temporary(re.sub(r"[?#%]", "_", file.stem) + ".db3")
        shutil.copyfile(file, copy)
        if has_log:  # SQLite's write-ahead log holds the latest messages.
            shutil.copyfile(log, copy.with_name(copy.name + "-wal"))
            self.notes.append(f"The recorder left {log.name} behind; its messages were read too.")
        try:
            with closing(sqlite3.connect(copy, isolation_level=None)) as database:
                database.execute("PRAGMA journal_mode = DELETE")
                if _unknown_definitions(database):
                    database.execute(
                        "DELETE FROM message_definitions WHERE encoding NOT IN (?, ?)", _DEFINITIONS
                    )
        except sqlite3.Error as error:
            raise damaged(file, error) from None
        return copy

    def _unpacked(self, file: Path) -> Path:
        copy = self._temporary(file.name.removesuffix(".zstd"))
        try:
            with zstd.open(file) as source, copy.open("wb") as target:
                shutil.copyfileobj(source, target)
        except (EOFError, zstd.ZstdError) as error:
            raise InputError(f"{file.name} is cut short or damaged ({error})") from None
        return copy

    def _temporary(self, name: str) -> Path:
        self._copies.append(TemporaryDirectory())
        return Path(self._copies[-1].name, name)


def raw_messages(reader: Any, connections: list[Any]) -> Iterator[tuple[Any, int, bytes]]:
    """Each message's connection, nanoseconds and bytes, unpacked if the recorder packed them."""
    try:
        # `rosbags` takes no connections for all.
        for connection, time, data in reader.messages(connections) if connections else ():
            yield connection, time, zstd.decompress(data) if data[:4] == ZSTD else data
    except Exception as error:  # A damaged bag raises whatever its storage library does.
        raise damaged(reader.path, error) from None


def damaged(file: Path, error: Exception) -> InputError:
    """What is wrong with a file, and the tool that mends it."""
    head, name = _head(file), file.name
    advice = ""
    if head.startswith(MCAP):
        with file.open("rb") as stream:
            stream.seek(-len(MCAP), 2)
            state = "damaged" if stream.read() == MCAP else "cut short"
        if "Profile" not in str(error):
            advice = f"; it is {state}, and `mcap recover {name} -o whole.mcap` saves the rest"
    elif head.startswith(SQLITE):
        if "missing tables" in str(error):
            return InputError("this is an SQLite database, but no ROS bag. Save a table as CSV")
        advice = f"; it is cut short or damaged: try `sqlite3 {name} .recover | sqlite3 whole.db3`"
    elif head.startswith(ROS1):
        advice = f"; it is cut short or damaged, and `rosbag reindex {name}` saves the rest"
    return InputError(f"{name} cannot be read as a ROS bag ({str(error).rstrip('.')}){advice}")


class _Schemas(dict[int, Any]):
    """An MCAP file's schemas. `rosbags` would refuse the whole file for one of an unknown kind."""

    def __setitem__(self, key: int, schema: Any) -> None:
        known = schema.encoding in (*_DEFINITIONS, "omgidl")
        super().__setitem__(key, schema if known else schema._replace(encoding="", data=""))


@contextmanager
def _opened(file: Path) -> Iterator[Any]:
    head = _head(file)
    reader: Any
    try:
        if head.startswith(ROS1) or file.suffix == ".bag":
            reader = rosbag1.Reader(file)
        else:
            reader = rosbag2.Reader(file)
            if head.startswith(MCAP):
                reader.storage.schemas = _Schemas()
        reader.open()
    except Exception as error:  # A damaged bag raises whatever its storage library does.
        raise damaged(file, error) from None
    with closing(reader):
        yield reader


def _head(file: Path) -> bytes:
    with file.open("rb") as stream:
        return stream.read(16)


def _needs_mending(file: Path) -> bool:
    """`rosbags` goes by the suffix, and puts the path into a URI as it is."""
    if file.suffix != ".db3" or any(sign in str(file) for sign in "?#%"):
        return True
    try:
        with closing(
            sqlite3.connect(f"{file.resolve().as_uri()}?immutable=1", uri=True)
        ) as database:
            return _unknown_definitions(database)
    except sqlite3.Error:
        return False  # Opening it will say why.


def _unknown_definitions(database: sqlite3.Connection) -> bool:
    if not database.execute("PRAGMA table_info(message_definitions)").fetchall():
        return False
    query = "SELECT 1 FROM message_definitions WHERE encoding NOT IN (?, ?)"
    return database.execute(query, _DEFINITIONS).fetchone() is not None
