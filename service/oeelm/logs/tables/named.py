"""Tables whose rows say what their numbered columns hold, as `rostopic echo -p` writes them.

Beside `name0` and `name1`, the column `position0` is one joint in this row and may be another in
the next. So is `transforms0.x` beside `transforms0.child_frame_id`. Such columns get the names
that they have in a bag, `position.hip` and `transforms.base.x`, and are put together row by row.
"""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import polars as pl

from oeelm.logs.log import Account, counted
from oeelm.logs.tables.table import Block, Table
from oeelm_client.signals.binding import check_label

_INDEX = r"(?:[._]?(\d+)|\[(\d+)\])"
_NAME_LIST = re.compile(rf"(.*[./]|)(?:joint_)?names?{_INDEX}", re.IGNORECASE)
_OWN_NAME = re.compile(rf"(.*[^\d._]){_INDEX}\.(?:child_frame_id|name|\w+_name)", re.IGNORECASE)
MOST_NAMES = 256


class _Slot(NamedTuple):
    """A numbered column, and the column that says what it holds."""

    values: int
    labels: int
    group: str  # the same for all slots that may hold one another's joints


_Source = int | tuple[list[_Slot], str]  # a column as it stands, or the slots to search for a name


def bind_names(table: Table) -> Table:
    """The table itself, if it has no such columns."""
    arrays = _arrays(table)
    return _NamedTable(table, arrays) if arrays else table


class _NamedTable(Table):
    """Names are listed if any column's meaning changes, and are aliases otherwise."""

    def __init__(self, table: Table, arrays: dict[tuple[str, str], list[_Slot]]) -> None:
        self._table = table
        self._slots = {slot.values: slot for slots in arrays.values() for slot in slots}
        self._last = max(self._slots)
        labels, varies = self._survey()
        named: list[tuple[str, _Source]] = []
        for (before, after), slots in arrays.items():
            found = sorted(set().union(*(labels[slot.labels] for slot in slots)))[:MOST_NAMES]
            named += [(f"{before}.{label}{after}", (slots, label)) for label in found]
        listed, aliases = (named, []) if varies else ([], named)
        for place, name in reversed(list(enumerate(table.columns + table.aliases))):
            hidden = place >= len(table.columns) or (varies and place in self._slots)
            (aliases if hidden else listed).insert(0, (name, place))
        self._sources = [source for _, source in [*listed, *aliases]]
        numeric = [
            table.numeric[source if isinstance(source, int) else source[0][0].values]
            for _, source in listed
        ]
        super().__init__([name for name, _ in listed], numeric, [name for name, _ in aliases])
        self.place, self.episode = table.place, table.episode
        self.advice, self.notes = table.advice, table.notes

    def blocks(self, places: Sequence[int], account: Account) -> Iterator[Block]:
        sources = [self._sources[place] for place in places]
        needed = {source for source in sources if isinstance(source, int)}
        slots = [self._slots[place] for place in needed if place in self._slots]
        slots += [slot for source in sources if not isinstance(source, int) for slot in source[0]]
        needed |= {place for slot in slots for place in (slot.values, slot.labels, self._last)}
        short = 0
        for block in self._table.blocks(list(needed), account):
            cells = dict(zip(needed, block.columns, strict=True))
            if slots:
                short += self._tidy(cells, slots)
            yield block._replace(columns=[self._column(each, cells, account) for each in sources])
        if short:
            account.notes.append(
                f"{counted(short, 'row')} with fewer items than the header has could not be lined "
                "up with it, and were not read. Replay the bag that they came from."
            )

    def _column(self, source: _Source, cells: dict[int, pl.Series], account: Account) -> pl.Series:
        if not isinstance(source, int):
            slots, label = source
            found = (pl.when(cells[s.labels] == label).then(cells[s.values]) for s in slots)
            return pl.select(pl.coalesce(found)).to_series()
        if slot := self._slots.get(source):
            for label in cells[slot.labels].drop_nulls().unique(maintain_order=True):
                check_label(account.labels, self._table.columns[source], label)
        return cells[source]

    def _tidy(self, cells: dict[int, pl.Series], slots: list[_Slot]) -> int:
        """Make the names text, and blank the short rows. Returns how many those are.

        A message with fewer joints is written as a shorter row, with everything moved left.
        """
        labels = {slot.labels for slot in slots}
        for place in labels:
            cells[place] = cells[place].cast(pl.String).str.normalize("NFC")
        if self._table.columns[self._last].endswith("]"):  # Lists in cells do not move.
            return 0
        numbers = [cells[place].cast(pl.Float64, strict=False).is_not_null() for place in labels]
        short = pl.select(pl.any_horizontal(numbers)).to_series() & cells[self._last].is_null()
        for place in labels | {slot.values for slot in slots}:
            cells[place] = cells[place].set(short, None)
        return int(short.sum())

    def _survey(self) -> tuple[dict[int, set[str]], bool]:
        """The names in each column of names, and whether any column has more than one."""
        slots = list(self._slots.values())
        labels: dict[int, set[str]] = {slot.labels: set() for slot in slots}
        places = [*labels, self._last]
        per_row: dict[str, set[frozenset[str]]] = {slot.group: set() for slot in slots}
        for block in self._table.blocks(places, Account()):
            cells = dict(zip(places, block.columns, strict=True))
            self._tidy(cells, [slot._replace(values=slot.labels) for slot in slots])
            for place, found in labels.items():
                found.update(cells[place].drop_nulls().unique().head(MOST_NAMES))
            for group, sets in per_row.items():
                members = {str(s.labels): cells[s.labels] for s in slots if s.group == group}
                sets.update(map(frozenset, pl.DataFrame(members).unique().head(MOST_NAMES).rows()))
        # A row that lacks a joint or a frame is no sample of it, as a message in a bag is none.
        self.own_rates = any(len(sets) > 1 for sets in per_row.values())
        return labels, any(len(found) > 1 for found in labels.values())


def _arrays(table: Table) -> dict[tuple[str, str], list[_Slot]]:
    """The slots of each array, by what stands before and after the index in their names."""
    lists: dict[str, dict[int, int]] = {}  # by prefix: the place of each index's name
    own: dict[str, dict[int, int]] = {}  # by array: the same
    for place, name in enumerate(table.columns):
        for pattern, found in ((_NAME_LIST, lists), (_OWN_NAME, own)):
            if match := pattern.fullmatch(name):
                found.setdefault(match[1], {}).setdefault(int(match[2] or match[3]), place)

    arrays: dict[tuple[str, str], dict[int, _Slot]] = {}
    for place, name in enumerate(table.columns):
        if not table.numeric[place] or _NAME_LIST.fullmatch(name) or _OWN_NAME.fullmatch(name):
            continue
        for match in re.finditer(rf"(?<=[^\d._]){_INDEX}(?=\.|$)", name):
            before, after = name[: match.start()], name[match.end() :]
            index = int(match[1] or match[2])
            group = (
                before
                if before in own
                else max(filter(before.startswith, lists), key=len, default=None)
            )
            # A trajectory's points follow one another in time, and belong to no joint.
            if group is not None and not before.lower().endswith("points"):
                labels = own.get(before) or lists[group]
                arrays.setdefault((before, after), {})[index] = _Slot(
                    place, labels.get(index, -1), group
                )
                break
    return {
        key: list(slots.values())
        for key, slots in arrays.items()
        if slots.keys() == (own.get(key[0]) or lists[next(iter(slots.values())).group]).keys()
    }
