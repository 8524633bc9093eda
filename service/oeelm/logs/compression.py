"""Files that are packed with gzip, bzip2 or xz, opened as if they were not."""

import bz2
import gzip
import io
import lzma
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from oeelm_client.errors import InputError

_OPENERS: dict[bytes, Callable[[Path], Any]] = {
    b"\x1f\x8b": gzip.open,
    **{b"BZh%d1AY" % level: bz2.open for level in range(1, 10)},
    b"\xfd7zXZ\0": lzma.open,
}


def is_packed(head: bytes) -> bool:
    return head.startswith(tuple(_OPENERS))


@contextmanager
def open_bytes(path: Path) -> Iterator[IO[bytes]]:
    with path.open("rb") as file:
        head = file.peek(8)
        if not is_packed(head):
            yield file
            return
    opener = next(each for magic, each in _OPENERS.items() if head.startswith(magic))
    try:
        with opener(path) as file:
            yield file
    except (EOFError, OSError, zlib.error, lzma.LZMAError) as error:
        raise InputError(
            f"it is cut short or damaged ({error}); zcat, bzcat or xzcat can unpack its start"
        ) from None


@contextmanager
def open_text(path: Path, encoding: str) -> Iterator[IO[str]]:
    with open_bytes(path) as file:
        yield io.TextIOWrapper(file, encoding, errors="backslashreplace")
