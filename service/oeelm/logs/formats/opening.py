"""Opening a file or a folder as the kind of log that it is."""

import json
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path

from oeelm.logs.formats import arrays, signatures
from oeelm.logs.formats.delimited import DelimitedTable
from oeelm.logs.formats.files import files_in, is_packed, open_bytes
from oeelm.logs.formats.parquet import ParquetTable
from oeelm.logs.formats.signatures import HDF5, MATLAB, MCAP, NPY, PARQUET, ROS1, SQLITE, ULOG
from oeelm.logs.log import Log
from oeelm.logs.options import LogOptions
from oeelm.logs.tables.keyed import spread_keys
from oeelm.logs.tables.named import bind_names
from oeelm_client.core.errors import InputError

HEAD_BYTES = 4096
_PARQUET = (".parquet", ".pq")
_STORAGE = (".db3", ".mcap", ".db3.zstd", ".mcap.zstd")
_SINGLE = (".csv", ".tsv", ".csv.gz", ".tsv.gz", ".npz", ".mat", ".h5", ".hdf5", ".ulg", ".bag")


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
    if path.name.lower().endswith((".bag", *_STORAGE)):
        return _open_bag(path, options)
    with open_bytes(path) as file:
        head = file.read(HEAD_BYTES)
    suffix = path.suffix.lower()

    if head.startswith(ULOG):
        _need("pyulog", "ulog", "a ULog")
        from oeelm.logs.formats.ulog import FlightLog

        return FlightLog(path)
    if head.startswith((MCAP, ROS1, SQLITE)):
        return _open_bag(path, options)
    if head.startswith((PARQUET, NPY, MATLAB, *HDF5)) and is_packed(path):
        raise InputError("only text, ULog and bags are read while they are packed. Unpack it first")
    if head.startswith(PARQUET) or suffix in _PARQUET:
        return spread_keys(bind_names(ParquetTable([path])), options)
    if head.startswith(NPY) or suffix == ".npz":
        return arrays.read_numpy(path)
    if head.startswith(HDF5):
        _need("h5py", "hdf5", "HDF5, or MATLAB's version 7.3,")
        from oeelm.logs.formats.hdf5 import read_hdf5

        return read_hdf5(path)
    # Version 4 has no signature, and `save -ascii` writes a text.
    if head.startswith(MATLAB) or (suffix == ".mat" and b"\0" in head[:4]):
        _need("scipy", "mat", "a MATLAB file")
        return arrays.read_matlab(path)
    # This call of the standard library honours a byte-order mark, and otherwise gives UTF-8.
    encoding = options.encoding or json.detect_encoding(head)
    signatures.refuse_other_kinds(path, head, encoding)
    return spread_keys(bind_names(DelimitedTable(path, encoding, options)), options)


def _is_bag(folder: Path) -> bool:
    if files_in(folder, *_STORAGE):
        return True
    metadata = folder / "metadata.yaml"
    return metadata.is_file() and b"rosbag2_bagfile_information" in metadata.read_bytes()


def _open_bag(path: Path, options: LogOptions) -> Log:
    _need("rosbags", "ros", "a bag")
    from oeelm.logs.formats.bags import Bag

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
