"""Records on disk: a length, the length inverted, a CRC-32, then the payload.

The length is stored twice so that a damaged one is not taken for a file that was cut short.
"""

import os
import struct
import zlib
from collections.abc import Iterator
from pathlib import Path

from oeelm.store.contents import DamageError

_HEADER = struct.Struct("<III")
_ALL_BITS = 0xFFFFFFFF
_SECTOR = 512  # bytes that a disk writes whole


def header_for(*payload: bytes | memoryview) -> bytes:
    length = checksum = 0
    for part in payload:
        length, checksum = length + len(part), zlib.crc32(part, checksum)
    return _HEADER.pack(length, length ^ _ALL_BITS, checksum)


def read_records(path: Path, appended: bool = True) -> Iterator[bytes]:
    """The payloads of a file, in order.

    A crash can leave the last record cut short, and a power cut zeros in place of the last sectors
    that were `appended`: that ends the file. Anything else raises `DamageError`, after the
    records before it.
    """
    with path.open("rb") as file:
        while len(header := file.read(_HEADER.size)) == _HEADER.size:
            start = file.tell() - _HEADER.size
            length, inverted, checksum = _HEADER.unpack(header)
            if length ^ inverted == _ALL_BITS:
                payload = file.read(length)
                if len(payload) < length:
                    return
                if zlib.crc32(payload) == checksum:
                    yield payload
                    continue
            last_sector = (file.tell() - 1) // _SECTOR * _SECTOR
            file.seek(max(start, last_sector))
            if appended and not file.read().strip(b"\0"):
                return
            raise DamageError(f"{path.name} fails its checksum at byte {start}")


def sync_folder(path: Path) -> None:
    """Make the creation, renaming and removal of a folder's files survive a power cut."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def write_atomically(path: Path, *parts: bytes | memoryview) -> None:
    """After a crash at any moment, `path` has either its old content or the new."""
    draft = path.with_name(path.name + ".draft")
    try:
        with draft.open("wb") as file:
            file.writelines(parts)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        if draft.exists():
            draft.unlink()
    sync_folder(path.parent)
