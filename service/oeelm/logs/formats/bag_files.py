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

from rosbags import rosbag1
from rosbags.rosbag2.storage_mcap import McapReader
from rosbags.rosbag2.storage_sqlite3 import Sqlite3Reader
from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from oeelm.logs.formats.files import files_in, head, is_packed, open_bytes
from oeelm.logs.formats.signatures import MCAP, ROS1, SQLITE, ZSTD, refuse_pointer
from oeelm.logs.log import examples
from oeelm_client.core.errors import InputError

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

SUMMARY_BYTES = 1 << 20  # at the end of an MCAP file, where it lists its topics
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
        if is_packed(file):
            file = self._unpacked(file)
        log = file.with_name(file.name + "-wal")
        has_log = log.exists() and log.stat().st_size > 0
        if not head(file).startswith(SQLITE) or not (has_log or _needs_mending(file)):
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
        with open_bytes(file) as source, copy.open("wb") as target:
            shutil.copyfileobj(source, target)
        return copy

    def _temporary(self, name: str) -> Path:
        self._copies.append(TemporaryDirectory())
        return Path(self._copies[-1].name, name)


def raw_messages(
    reader: Any, connections: list[Any], as_written: bool = False
) -> Iterator[tuple[Any, int, bytes]]:
    """Each message's connection, nanoseconds and bytes, unpacked if the recorder packed them."""
    read = _as_written if as_written else type(reader).messages
    try:
        # `rosbags` takes no connections for all.
        for connection, time, data in read(reader, connections) if connections else ():
            yield connection, time, zstd.decompress(data) if data[:4] == ZSTD else data
    except Exception as error:  # A damaged bag raises whatever its storage library does.
        raise damaged(reader.path, error) from None


def _as_written(reader: Any, connections: list[Any]) -> Iterator[tuple[Any, int, bytes]]:
    """`rosbags` sorts by time, which would interleave two runs of a simulator."""
    if isinstance(reader, McapReader):
        yield from reader.messages_scan(connections)
    elif isinstance(reader, rosbag1.Reader):  # It follows a single index as it stands.
        entries = [entry for each in connections for entry in reader.indexes[each.id]]
        reader.indexes[connections[0].id] = sorted(entries, key=lambda entry: entry[1:])
        yield from reader.messages(connections[:1])
    else:
        by_id = {each.id: each for each in connections}
        query = "SELECT topic_id, timestamp, data FROM messages WHERE topic_id IN ({}) ORDER BY id"
        rows = reader.dbconn.execute(query.format(",".join("?" * len(by_id))), tuple(by_id))
        yield from ((by_id[topic], time, data) for topic, time, data in rows)


def damaged(file: Path, error: Exception) -> InputError:
    """What is wrong with a file, and the tool that mends it."""
    start, name = head(file), file.name
    advice = ""
    if start.startswith(MCAP):
        with file.open("rb") as stream:
            stream.seek(max(file.stat().st_size - SUMMARY_BYTES, 0))
            end = stream.read()
        if "Profile" in str(error):
            found = re.search(
                rb"[\x04-\x0a]\0\0\0(json|protobuf|flatbuffer|cbor|msgpack|ros1)", end
            )
            kind = (
                f"its messages are {found[1].decode().upper()}"
                if found
                else "ROS 2 did not write it"
            )
            return InputError(
                f"{name} is MCAP, but {kind}, and only ROS 2's are read. Save each topic as CSV or "
                "Parquet with the Python package `mcap`, and replay those files with --join"
            )
        state = "damaged" if end.endswith(MCAP) else "cut short"
        advice = f"; it is {state}, and `mcap recover {name} -o whole.mcap` saves the rest"
    elif start.startswith(SQLITE):
        if "missing tables" in str(error):
            return InputError("this is an SQLite database, but no ROS bag. Save a table as CSV")
        advice = f"; it is cut short or damaged: try `sqlite3 {name} .recover | sqlite3 whole.db3`"
    elif start.startswith(ROS1):
        advice = f"; it is cut short or damaged, and `rosbag reindex {name}` saves the rest"
    return InputError(f"{name} cannot be read as a ROS bag ({str(error).rstrip('.')}){advice}")


class _Schemas(dict[int, Any]):
    """An MCAP file's schemas. `rosbags` would refuse the whole file for one of an unknown kind."""

    def __setitem__(self, key: int, schema: Any) -> None:
        known = schema.encoding in (*_DEFINITIONS, "omgidl")
        super().__setitem__(key, schema if known else schema._replace(encoding="", data=""))


@contextmanager
def _opened(file: Path) -> Iterator[Any]:
    start = head(file)
    reader: Any
    try:
        if start.startswith(MCAP) or file.suffix == ".mcap":
            reader = McapReader(file)
            reader.schemas = _Schemas()
        elif start.startswith(SQLITE) or file.suffix == ".db3":
            reader = Sqlite3Reader(file)
        else:
            reader = rosbag1.Reader(file)
        reader.open()
    except Exception as error:  # A damaged bag raises whatever its storage library does.
        raise damaged(file, error) from None
    with closing(reader):
        yield reader


def _needs_mending(file: Path) -> bool:
    """`rosbags` puts the path into a URI as it is."""
    if any(sign in str(file) for sign in "?#%"):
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
