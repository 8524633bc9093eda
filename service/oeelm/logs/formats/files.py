"""Finding the files of a folder, and opening one whether or not it is packed."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, TypeVar

from xopen import xopen

from oeelm_client.core.errors import InputError

Name = TypeVar("Name", str, Path)


@contextmanager
def open_bytes(path: Path) -> Iterator[BinaryIO]:
    # Given a name, `xopen` would trust its suffix, and browsers unpack a `.gz` without renaming it.
    with path.open("rb") as raw, open(raw.fileno(), "rb", closefd=False) as nameless:
        file = xopen(nameless, "rb", threads=0)
        try:
            with file:
                yield file
        except Exception as error:  # Each kind of packing has errors of its own.
            if file is nameless or isinstance(error, InputError):
                raise
            raise InputError(f"{path.name} is cut short or damaged ({error})") from None


def head(path: Path, size: int = 16) -> bytes:
    """The first bytes, as they are on the disk."""
    with path.open("rb") as file:
        return file.read(size)


def is_packed(path: Path) -> bool:
    with open_bytes(path) as file:
        return file.read(16) != head(path)


def files_in(folder: Path, *suffixes: str, deep: bool = False) -> list[Path]:
    """What is hidden, or in a `_temporary`, is left out."""

    def is_hidden(path: Path) -> bool:
        *folders, name = path.relative_to(folder).parts
        return name.startswith(".") or any(each.startswith((".", "_")) for each in folders)

    found = folder.rglob("*") if deep else folder.iterdir()
    files = (path for path in found if path.name.lower().endswith(suffixes) and path.is_file())
    return in_natural_order(path for path in files if not is_hidden(path))


def in_natural_order(names: Iterable[Name]) -> list[Name]:
    """`run_2` comes before `run_10`."""

    def order(name: Name) -> list[int | str]:
        parts = re.split(r"([0-9]+)", str(name))
        return [int(part) if place % 2 else part for place, part in enumerate(parts)]

    return sorted(names, key=order)
