"""Keeps compiled kernels on disk, for as long as none of their sources changes.

Numba's own cache looks only at the file of the kernel that Python calls. After an upgrade that
changed a kernel or a constant in another file, the old machine code would go on running.
"""

import ast
import hashlib
from functools import cache
from pathlib import Path
from typing import Any

import numba
from numba.core.caching import FunctionCache

import oeelm_client

_PACKAGES = {"oeelm": Path(__file__).parents[1], "oeelm_client": Path(oeelm_client.__file__).parent}


class SourceCache(FunctionCache):
    def __init__(self, function: Any) -> None:
        super().__init__(function)
        # Numba drops what it has stored when its version differs. It looks at that before it
        # unpickles the rest, which may name classes that an upgrade has removed.
        stamp = fingerprint(Path(function.__code__.co_filename))
        self._cache_file._version = f"{numba.__version__} {stamp}"
        self._cache_file._source_stamp = stamp


@cache
def fingerprint(source: Path) -> str:
    return hashlib.sha256(b"".join(map(Path.read_bytes, sources(source)))).hexdigest()


def sources(source: Path) -> list[Path]:
    """A file and all that it imports of this project, however indirectly."""
    files = [source]
    for file in files:
        files += [other for other in _imports(file) if other not in files]
    return files


@cache
def _imports(file: Path) -> list[Path]:
    """The project's files that a file names in `from a.b import c`, as all its modules import."""
    found = []
    for node in ast.parse(file.read_bytes()).body:
        if isinstance(node, ast.ImportFrom) and node.module:
            package, *parts = node.module.split(".")
            if package in _PACKAGES:
                base = _PACKAGES[package].joinpath(*parts)
                for name in node.names:
                    places = base / f"{name.name}.py", base.with_suffix(".py"), base / "__init__.py"
                    found.append(next(filter(Path.is_file, places)))
    return list(dict.fromkeys(found))
