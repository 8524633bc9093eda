"""HDF5, as D4RL, robomimic and ALOHA write it, and MATLAB's version 7.3, which is built on it."""

import re
from pathlib import Path
from typing import Any

import h5py

from oeelm.logs.formats.arrays import ArrayTable
from oeelm.logs.formats.files import in_natural_order
from oeelm.logs.tables import lists
from oeelm_client.core.errors import InputError

MOST_BYTES = 1 << 32  # of one array. A small file may declare a huge one.
_TRIAL = re.compile(r"(demo|ep|episode|rollout|run|traj|trajectory|trial|)_?\d+", re.IGNORECASE)


def read_hdf5(path: Path) -> ArrayTable:
    try:
        with h5py.File(path, "r", locking=False) as file:
            variables = _value(file)
    except Exception as error:  # A damaged file raises whatever it runs into.
        raise InputError(f"cannot be read as HDF5: {error}") from None
    return ArrayTable(variables)


def _value(node: Any) -> Any:
    """A variable as `ArrayTable` takes it. Images are None, and stay on the disk."""
    if isinstance(node, h5py.Group):
        return _group(node)
    if not isinstance(node, h5py.Dataset) or node.shape is None or _is_image(node):
        return None
    kind = node.attrs.get("MATLAB_class")
    if kind in (b"char", "char") or node.attrs.get("MATLAB_empty"):
        return ""
    if "MATLAB_object_decode" in node.attrs:
        return None
    if h5py.check_ref_dtype(node.dtype):  # MATLAB's cells, or one field of an array of structs
        return [_value(node.file[each]) for each in node[()].flat]
    if h5py.check_string_dtype(node.dtype):
        return ""
    return node[()] if kind is None else node[()].T.squeeze()[()]  # MATLAB reverses the axes.


def _group(group: Any) -> Any:
    names = in_natural_order(name for name in group if not name.startswith("#"))
    members = {name: _value(group.get(name)) for name in names}
    if "MATLAB_sparse" in group.attrs:
        return None
    if "MATLAB_class" in group.attrs:
        if all("MATLAB_class" in group[name].attrs for name in names):
            return members
        items = zip(*members.values(), strict=True)  # of an array of structs
        return [dict(zip(names, each, strict=True)) for each in items]
    trials = [each for name, each in members.items() if _TRIAL.fullmatch(name)]
    return tuple(trials) if trials and all(isinstance(t, dict) for t in trials) else members


def _is_image(dataset: Any) -> bool:
    sizes = [size for size in dataset.shape if size > 1]
    if len(sizes) > 3 or dataset.nbytes > MOST_BYTES:
        return True
    pixels = dataset.dtype == "uint8" and dataset.size > lists.LONGEST * max(sizes[:1], default=1)
    return len(sizes) > 1 and (pixels or min(sizes) > lists.LONGEST)
