"""The container of model files and predictor files: safetensors, which holds data and no code.

The one metadata entry, "oeelm", is a JSON object with the file's `kind`, its `format` number,
its `contents` besides the arrays, and a `checksum` of those contents and the arrays.
"""

import json
import os
import secrets
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeVar

import msgspec
import numpy as np
import safetensors.numpy
from numpy.typing import NDArray

from oeelm_client.core.errors import InputError

Arrays = dict[str, NDArray[Any]]
Parts = list[bytes | memoryview]
Contents = TypeVar("Contents")

_ENTRY = "oeelm"


class _Label(msgspec.Struct):
    """What every format has, and will have."""

    kind: str
    format: int
    checksum: Any = None
    contents: Any = None


def inconsistent(kind: str, cause: Exception) -> InputError:
    """The refusal of a file that is whole, but whose parts do not fit together."""
    return _damaged(kind, f"inconsistent ({cause})")


def pack(kind: str, version: int, contents: object, arrays: Arrays) -> bytes:
    """The file's bytes, which depend on the arguments alone."""
    return b"".join(pack_in_parts(kind, version, contents, arrays))


def pack_in_parts(kind: str, version: int, contents: object, arrays: Arrays) -> Parts:
    """The same in parts, which share the arrays' memory.

    safetensors' own writer would copy the arrays while it holds the interpreter's lock, which
    stalls a server's robots for ten milliseconds at every checkpoint.
    """
    plain = json.loads(json.dumps(msgspec.to_builtins(contents)))
    label = _Label(kind, version, _checksum(plain, arrays), plain)
    header: dict[str, Any] = {"__metadata__": {_ENTRY: json.dumps(msgspec.structs.asdict(label))}}
    names, end = sorted(arrays, key=lambda name: (-arrays[name].itemsize, name)), 0  # aligns them
    for name in names:
        array, span = arrays[name], (end, end := end + arrays[name].nbytes)
        header[name] = {"dtype": _code(array.dtype), "shape": array.shape, "data_offsets": span}
    text = msgspec.json.encode(header)
    text += b" " * (-len(text) % 8)
    return [len(text).to_bytes(8, "little") + text, *(_memory(arrays[name]) for name in names)]


def unpack(
    kind: str, newest: int, contents: type[Contents], data: bytes
) -> tuple[Contents, Arrays, int]:
    """A file's contents, arrays and format. Refuses one that is not whole, or not of this kind."""
    if data[8:9] != b"{":
        raise InputError(f"not an oeelm {kind} file: it has no safetensors header", "bad_file")
    try:
        arrays = safetensors.numpy.load(data)
    except (safetensors.SafetensorError, KeyError, ValueError) as error:
        raise _damaged(kind, f"truncated or corrupt ({error})") from None
    header = json.loads(data[8 : 8 + int.from_bytes(data[:8], "little")])
    entry = (header.get("__metadata__") or {}).get(_ENTRY)
    if entry is None:
        raise InputError(f"not an oeelm {kind} file: another program wrote it", "bad_file")
    try:
        label = msgspec.convert(json.loads(entry), _Label)
    except (ValueError, RecursionError) as error:
        raise _damaged(kind, f"corrupt ({error})") from None
    if label.kind != kind:
        raise InputError(f"not an oeelm {kind} file: its kind is {label.kind!r:.40}", "bad_file")
    if label.format > newest:
        raise InputError(
            f"the {kind} file has format {label.format}, which is newer than this release's"
            f" {newest}; upgrade oeelm",
            "newer_format",
        )
    if label.format < 1 or label.checksum != _checksum(label.contents, arrays):
        raise _damaged(kind, "corrupt (its checksum or format number is wrong)")
    try:
        return msgspec.convert(label.contents, contents), arrays, label.format
    except msgspec.ValidationError as error:
        raise inconsistent(kind, error) from None


def check_arrays(arrays: Arrays, like: Mapping[str, NDArray[Any]]) -> None:
    """Raise `ValueError` unless `arrays` are finite, and named, shaped and typed as `like`."""
    if odd := sorted(arrays.keys() ^ like.keys()):
        state = "missing" if odd[0] in like else "unknown"
        raise ValueError(f"the array {odd[0]!r:.80} is {state}")
    for name, expected in like.items():
        array = arrays[name]
        if (array.shape, array.dtype) != (expected.shape, expected.dtype):
            raise ValueError(
                f"the array {name!r} is {array.dtype}{list(array.shape)};"
                f" expected {expected.dtype}{list(expected.shape)}"
            )
        if not np.isfinite(array).all():
            raise ValueError(f"the array {name!r} is not finite")


def write_atomically(path: str | os.PathLike[str], data: bytes) -> None:
    """Whatever happens, `path` holds its old contents or all of `data`."""
    target = Path(path).resolve()
    draft = target.with_name(f".oeelm-{secrets.token_hex(8)}.tmp")
    try:
        with draft.open("xb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    except OSError as error:
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None
    finally:
        if draft.exists():
            draft.unlink()


def _damaged(kind: str, cause: str) -> InputError:
    return InputError(f"the {kind} file is {cause}", "bad_file")


def _code(dtype: "np.dtype[Any]") -> str:
    """safetensors' name for a type of number."""
    return "BOOL" if dtype.kind == "b" else f"{dtype.kind.upper()}{8 * dtype.itemsize}"


def _memory(array: NDArray[Any]) -> memoryview:
    return array.ravel().view(np.uint8).data


def _checksum(contents: object, arrays: Arrays) -> int:
    names = sorted(arrays)
    layout = [(name, _code(arrays[name].dtype), arrays[name].shape) for name in names]
    checksum = zlib.crc32(json.dumps([contents, layout], sort_keys=True).encode())
    for name in names:
        checksum = zlib.crc32(_memory(arrays[name]), checksum)
    return checksum
