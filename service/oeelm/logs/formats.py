"""Opening a file or a folder as the kind of log that it is."""

from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path

from oeelm.logs import arrays, signatures
from oeelm.logs.compression import is_packed, open_bytes
from oeelm.logs.delimited import DelimitedTable
from oeelm.logs.folders import files_in
from oeelm.logs.log import Log
from oeelm.logs.named import bind_names
from oeelm.logs.options import LogOptions
from oeelm.logs.parquet import ParquetTable
from oeelm.logs.signatures import MATLAB, MCAP, NPY, PARQUET, ROS1, SQLITE, ULOG
from oeelm_client.errors import InputError

HEAD_BYTES = 4096
_PARQUET = (".parquet", ".pq")
_STORAGE = (".db3", ".mcap", ".db3.zstd", ".mcap.zstd")
_SINGLE = (".csv", ".tsv", ".csv.gz", ".tsv.gz", ".npz", ".mat", ".ulg", ".bag")


def log_paths(paths: Sequence[Path]) -> list[Path]:
    """A folder that is no log itself stands for the logs in it."""
    found = []
    for path in paths:
        if path.is_dir() and not _is_bag(path):
            bags = {file.parent: None for file in files_in(path, *_STORAGE, deep=True)}
            inside = [*bags, *files_in(path, *_SINGLE)]
            found += [path] if _parquet_files(path) or not inside else inside
        else:
            found.append(path)
    return found


def open_path(path: Path, options: LogOptions) -> Log:
    if not path.exists():
        raise InputError("there is no such file")
    if path.name == "metadata.yaml":
        return _open_bag(path.parent, options)
    if path.is_dir():
        return _open_bag(path, options) if _is_bag(path) else _open_parquet_folder(path)
    if not path.is_file():
        raise InputError("a log is read twice, so it must be a file and not a pipe")
    signatures.refuse_pointer(path)
    with open_bytes(path) as file, path.open("rb") as raw:
        head, packed = file.read(HEAD_BYTES), is_packed(raw.read(8))
    suffix = path.suffix.lower()

    if head.startswith(ULOG):
        _need("pyulog", "ulog", "a ULog")
        from oeelm.logs.ulog import FlightLog

        return FlightLog(path)
    if packed and head.startswith((MCAP, ROS1, SQLITE, PARQUET, NPY, MATLAB)):
        raise InputError("only text and ULog are read while they are packed. Unpack it first")
    if head.startswith((MCAP, ROS1, SQLITE)) or path.name.lower().endswith((".bag", *_STORAGE)):
        return _open_bag(path, options)
    if head.startswith(PARQUET) or suffix in _PARQUET:
        return bind_names(ParquetTable([path]))
    if head.startswith(NPY) or suffix == ".npz":
        return arrays.read_numpy(path)
    # Version 4 has no signature, `save -ascii` writes a text, and version 7.3 is not read.
    if head.startswith(MATLAB) or (suffix == ".mat" and b"\0" in head[:4]):
        _need("scipy", "mat", "a MATLAB file")
        return arrays.read_matlab(path)
    signatures.refuse_other_kinds(path, head, options.encoding != LogOptions.encoding)
    return bind_names(DelimitedTable(path, options))


def _is_bag(folder: Path) -> bool:
    if files_in(folder, *_STORAGE):
        return True
    metadata = folder / "metadata.yaml"
    return metadata.is_file() and b"rosbag2_bagfile_information" in metadata.read_bytes()


def _open_bag(path: Path, options: LogOptions) -> Log:
    _need("rosbags", "ros", "a bag")
    from oeelm.logs.bags import Bag

    return Bag(path, options)


def _parquet_files(folder: Path) -> list[Path]:
    """LeRobot keeps the steps in `data`, and other tables in `meta`."""
    inside = files_in(folder / "data", *_PARQUET, deep=True) if (folder / "data").is_dir() else []
    return inside or files_in(folder, *_PARQUET, deep=True)


def _open_parquet_folder(folder: Path) -> Log:
    if not (files := _parquet_files(folder)):
        raise InputError("this folder is no ROS bag, and holds no Parquet file or other log")
    for file in files:
        signatures.refuse_pointer(file)
    return bind_names(ParquetTable(files, folder))


def _need(module: str, extra: str, kind: str) -> None:
    if find_spec(module) is None:
        raise InputError(f"reading {kind} needs the `{extra}` extra: pip install {module}")
