"""Tables with one number in a row, beside its time and its name, as telemetry is often exported.

Each name becomes a column of its own, which is empty in the rows of the others.
"""

import re
from collections.abc import Iterator, Sequence

import polars as pl

from oeelm.logs.log import Account
from oeelm.logs.options import LogOptions
from oeelm.logs.tables.cells import is_datum
from oeelm.logs.tables.table import Block, Table
from oeelm_client.core.errors import InputError

_KEY = re.compile(r"_?(key|name|signal|channel|topic|tag|field|variable|parameter|metric)(.?name)?")
_VALUE = re.compile(r"_?(value|val|data|reading)")
MOST_KEYS = 10_000


def spread_keys(table: Table, options: LogOptions) -> Table:
    """The table itself, if it is not of this kind or `--where` chooses among its names."""
    names = [name.lower() for name in table.columns]
    values = [place for place, name in enumerate(names) if _VALUE.fullmatch(name)]
    keys = [place for place, name in enumerate(names) if _KEY.fullmatch(name)]
    if table.numeric == [True, False, True] or values:
        turns = table.taking_turns(options, any_text=True)
        keys = keys or ([table.columns.index(turns[0])] if turns else [])
        values = values or [2]
    if len(values) != 1 or not keys:
        return table
    filtered = [table.choices().matches(text.partition("=")[0]) for text in options.where]
    if [table.columns[keys[0]]] in filtered:
        return table
    examples: dict[str, str] = {}  # a value of each key
    for block in table.blocks([keys[0], values[0]], Account()):
        key, value = (cells.cast(pl.String) for cells in block.columns)
        pairs = pl.DataFrame({"key": key, "value": value}).drop_nulls()
        examples |= dict(pairs.unique("key", keep="last", maintain_order=True).rows())
        if len(examples) > MOST_KEYS:
            raise InputError(
                f"{table.columns[keys[0]]!r} has over {MOST_KEYS:,} names; see --where"
            )
    return _KeyedTable(table, keys[0], values[0], examples) if len(examples) > 1 else table


class _KeyedTable(Table):
    own_rates = True

    def __init__(self, table: Table, key: int, value: int, examples: dict[str, str]) -> None:
        self._table, self._key, self._value = table, key, value
        self._kept = [place for place in range(len(table.columns)) if place not in (key, value)]
        super().__init__(
            [table.columns[place] for place in self._kept] + list(examples),
            [table.numeric[place] for place in self._kept] + list(map(is_datum, examples.values())),
        )
        self.place = table.place
        self.advice = (
            f"Each name in {table.columns[key]!r} is a channel, whose numbers are in "
            f"{table.columns[value]!r}"
        )
        self.notes = [*table.notes, self.advice + "."]

    def blocks(self, places: Sequence[int], account: Account) -> Iterator[Block]:
        for block in self._table.blocks([*self._kept, self._key, self._value], account):
            *kept, keys, values = block.columns
            keys = keys.cast(pl.String)
            yield block._replace(
                columns=[
                    kept[n] if n < len(kept) else values.set(keys.ne_missing(self.columns[n]), None)
                    for n in places
                ]
            )
