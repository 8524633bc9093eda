"""Parquet files, and folders of them such as LeRobot's. Each file starts an episode.

A struct's fields and a list's items are columns: `pose.x`, `q[0]`.
"""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import polars as pl

from oeelm.logs.log import Account
from oeelm.logs.tables.table import Block, Table
from oeelm_client.core.errors import InputError

BLOCK_ROWS = 1 << 18
HEAD_ROWS = 200
LARGEST_CELL = 4096  # numbers that become columns. More are an image.


class ParquetTable(Table):
    def __init__(self, files: Sequence[Path], folder: Path | None = None) -> None:
        self._files, self._folder = files, folder
        leaves = _leaves_of(self._scan(files[0]), files[0])
        names = _lerobot_names(folder) if folder else {}
        if not names.keys() <= leaves.keys():
            names = {}
        self._leaves = [*leaves, *names]  # of each column, and of each alias
        numeric = [number for _, number in leaves.values()]
        super().__init__([names.get(name, name) for name in leaves], numeric, list(names))
        if "episode_index" in leaves:  # LeRobot puts many episodes into one file.
            self.episode = "episode_index"

    def blocks(self, places: Sequence[int], account: Account) -> Iterator[Block]:
        names, rows = [self._leaves[place] for place in places], 0
        for file in self._files:
            frame = self._scan(file)
            leaves = _leaves_of(frame, file)
            if absent := [name for name in names if name not in leaves]:
                if not len(_collect(frame.head(1), file)):
                    continue
                raise InputError(f"{file.name} has no column {absent[0]!r}, unlike the first file")
            chosen = [leaves[name][0].alias(str(n)) for n, name in enumerate(names)]
            whole = _collect(frame.select(chosen), file).with_row_index("row", rows + 1)
            for number, block in enumerate(whole.iter_slices(BLOCK_ROWS)):
                yield Block(block["row"], block.drop("row").get_columns(), first=number == 0)
            rows += len(whole)

    def _scan(self, file: Path) -> pl.LazyFrame:
        """In a folder, a subfolder such as `episode=3` gives a column."""
        return pl.scan_parquet(file, glob=False, hive_partitioning=self._folder is not None)


def _collect(frame: pl.LazyFrame, file: Path) -> pl.DataFrame:
    try:
        return frame.collect()
    except pl.exceptions.PolarsError as error:
        cause = str(error).splitlines()[0]
        raise InputError(f"{file.name} cannot be read as Parquet: {cause}") from None


def _leaves_of(frame: pl.LazyFrame, file: Path) -> dict[str, tuple[pl.Expr, bool]]:
    head = _collect(frame.head(HEAD_ROWS), file)
    return {
        name: (expression, number)
        for place, cells in enumerate(head.iter_columns())
        for name, expression, number in _leaves(cells.name.strip(), pl.nth(place), cells)
    }


def _leaves(name: str, column: pl.Expr, head: pl.Series) -> Iterator[tuple[str, pl.Expr, bool]]:
    """The name and expression of each plain value in a column, and whether it is a number."""
    head = head.alias("")  # To Polars, some names are patterns.
    if head.dtype == pl.Struct:
        for place, field in enumerate(head.struct.unnest().iter_columns()):
            yield from _leaves(f"{name}.{field.name}", column.struct[place], field)
    elif head.dtype == pl.Array:
        yield from _leaves(name, column.arr.to_list(), head.arr.to_list())
    elif head.dtype == pl.List:
        length = max(head.list.len().drop_nulls(), default=0)
        if _size(head) > LARGEST_CELL:
            yield name, column, False
            return
        for place in range(length):
            item = column.list.get(place, null_on_oob=True)
            yield from _leaves(f"{name}[{place}]", item, head.list.get(place, null_on_oob=True))
    else:
        number = head.dtype.is_numeric() or head.dtype.is_temporal() or head.dtype == pl.Boolean
        yield name, column, number


def _size(cells: pl.Series) -> int:
    """How many values the first cell holds."""
    cells = cells.head(1)
    while cells.dtype in (pl.List, pl.Array):
        cells = cells.explode(empty_as_null=True)
    return len(cells)


def _lerobot_names(folder: Path) -> dict[str, str]:
    """`action[2]` becomes `action.elbow`, where the folder's `meta/info.json` says so."""
    renamed: dict[str, str] = {}
    try:
        features = json.loads((folder / "meta" / "info.json").read_bytes())["features"]
        for column, feature in features.items():
            names: Any = feature.get("names") or []
            if isinstance(names, dict):  # of each name's index, or of groups of names
                by_index = all(isinstance(each, int) for each in names.values())
                names = sorted(names, key=names.__getitem__) if by_index else names.values()
            names = [n for each in names for n in (each if isinstance(each, list) else [each])]
            if feature.get("shape") == [len(set(names))] and len(names) > 1:
                renamed |= {f"{column}[{n}]": f"{column}.{name}" for n, name in enumerate(names)}
    except (OSError, ValueError, LookupError, TypeError, AttributeError):
        return {}  # The data can be read without it.
    return renamed
