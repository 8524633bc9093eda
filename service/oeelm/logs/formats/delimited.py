"""CSV, TSV and their kin, read a block at a time so that unused columns take no memory."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import IO

import polars as pl

from oeelm.logs.formats.files import open_bytes
from oeelm.logs.formats.layout import COMMENT, HEAD_ROWS, as_csv, find_layout, split
from oeelm.logs.log import Account, ColumnError
from oeelm.logs.options import LogOptions
from oeelm.logs.tables import lists
from oeelm.logs.tables.cells import NO_VALUE, is_datum
from oeelm.logs.tables.table import Block, Table
from oeelm_client.core.errors import InputError

HEAD_CHARACTERS = 1 << 19  # in which the data must start, beyond the first lines
BLOCK_CHARACTERS = 1 << 22
LONGEST_QUOTE = 100  # lines


class DelimitedTable(Table):
    place = "line"

    def __init__(self, path: Path, encoding: str, options: LogOptions) -> None:
        self._path = path
        self._encoding = encoding
        try:
            with self._open() as file:
                head = list(islice(file, options.skip_lines + HEAD_ROWS))
                head += file.readlines(HEAD_CHARACTERS)
            self._layout = find_layout(head, options)
        except (csv.Error, UnicodeError) as error:
            raise InputError(f"cannot be read as text: {error}") from None
        self._sources: list[tuple[int, int | None]] = []  # each column's field, and index in a list
        names, numeric = [], []
        for field, name in enumerate(self._layout.names):
            cells = [row[field] for row in self._layout.head if field < len(row)]
            items = lists.longest(cells)
            names += [f"{name}[{index}]" for index in range(len(items))] or [name]
            numeric += [is_datum(item) or item.lower() in NO_VALUE for item in items]
            numeric += [] if items else [self._layout.numeric[field]]
            self._sources += [(field, index) for index in range(len(items))] or [(field, None)]
        # Columns of one name are also called `q:1` and `q:2`.
        counts = Counter(names)
        self._twins = {
            place: [other for other, each in enumerate(names) if each == name]
            for place, name in enumerate(names)
            if counts[name] > 1
        }
        self._sources += [self._sources[place] for place in self._twins]
        aliases = [f"{names[n]}:{same.index(n) + 1}" for n, same in self._twins.items()]
        super().__init__(names, numeric, aliases)
        if not self._layout.named:
            self.advice = (
                "The file seems to have no header: choose columns as column_1, column_2 and so on, "
                "or name them all with --names. If it has one, see --skip-lines"
            )
            self.notes.append("There is no header, so the columns are numbered.")
        elif self._layout.data_start > 1:
            self.advice = "If the wrong line was taken for the header, see --skip-lines"

    def blocks(self, places: Sequence[int], account: Account) -> Iterator[Block]:
        """A name that several columns have will do as long as they agree."""
        twins = [(n, twin) for n, place in enumerate(places) for twin in self._twins.get(place, ())]
        for block in self._blocks([*places, *(twin for _, twin in twins)], account):
            for (n, twin), cells in zip(twins, block.columns[len(places) :], strict=True):
                if not cells.equals(block.columns[n]):
                    name = self.columns[twin]
                    raise ColumnError(
                        f"columns {places[n] + 1} and {twin + 1} are both called {name!r}, and "
                        f"differ. Choose {name + ':1'!r} or {name + ':2'!r}, or see --names",
                        [name],
                    )
            yield block._replace(columns=block.columns[: len(places)])

    def _blocks(self, places: Sequence[int], account: Account) -> Iterator[Block]:
        line = self._layout.data_start + 1
        sources = [self._sources[place] for place in places]
        fields = list(dict.fromkeys(field for field, _ in sources))
        longer = set()
        with self._open() as file:
            for _ in range(self._layout.data_start):
                file.readline()
            text = _next_lines(file)
            while text:
                following = _next_lines(file)
                if not following:
                    text = self._without_cut_line(text, fields, account)
                if text:
                    lines, cells = self._parse(text, line, fields)
                    for field in {field for field, index in sources if index is not None}:
                        cells[field] = lists.items(cells[field])
                        known = sum(each == field for each, _ in set(self._sources))
                        if (cells[field].list.len() > known).any():
                            longer.add(repr(self._layout.names[field]))
                    yield Block(lines, [_item(cells[field], index) for field, index in sources])
                line += text.count("\n")
                text = following
        if longer:
            account.notes.append(
                f"The lists in {', '.join(sorted(longer))} grow longer after the first "
                f"{HEAD_ROWS} rows, and the further items were not read; see --skip-lines."
            )

    @contextmanager
    def _open(self) -> Iterator[IO[str]]:
        with open_bytes(self._path) as file:
            yield io.TextIOWrapper(file, self._encoding, errors="backslashreplace")

    def _parse(
        self, text: str, line: int, fields: Sequence[int]
    ) -> tuple[pl.Series, dict[int, pl.Series]]:
        """The line of each row, and the cells of some fields."""
        width, separator = len(self._layout.names), self._layout.separator
        try:
            frame = pl.read_csv(
                # The first line gives Polars the width. One more column catches longer rows.
                (separator * width + "\n" + as_csv(text, separator)).encode(),
                has_header=False,
                separator=separator,
                schema={str(place): pl.String for place in range(width + 1)},
                truncate_ragged_lines=True,
            )
        except pl.exceptions.PolarsError as error:
            lines = enumerate(text.split("\n"), line)
            if odd := next((number for number, each in lines if each.count('"') % 2), None):
                raise InputError(f"line {odd}: a quote is not closed") from None
            raise InputError(f"from line {line}: {str(error).splitlines()[0]}") from None

        def cell(place: int) -> pl.Expr:
            stripped = pl.col(str(place)).str.strip_chars().str.strip_chars('"')
            return pl.when(stripped != "").then(stripped)

        others = pl.all().exclude("0", "line")
        empty = cell(0).is_null() & pl.all_horizontal(others.is_null() | others.is_in(["", " "]))
        first = cell(0).str.to_lowercase().fill_null("")
        comment = first.str.contains("^#" if self._layout.numeric[0] else COMMENT)
        comment &= ~first.is_in(list(NO_VALUE))
        frame = frame.slice(1).with_row_index("line", line).filter(~empty & ~comment)
        if len(long := frame.filter(cell(width).is_not_null())):
            raise InputError(
                f"line {long['line'][0]} has more fields than the {width} columns; "
                "mend it, or see --separator"
            )
        return frame["line"], {field: frame.select(cell(field)).to_series() for field in fields}

    def _without_cut_line(self, text: str, fields: Sequence[int], account: Account) -> str:
        """A logger that was stopped leaves part of a line, and a power cut leaves zero bytes."""
        above, _, last = text.rstrip("\0\n\x1a").rpartition("\n")
        cells = split(last, self._layout.separator)
        if not any(cells) or re.match(COMMENT, last) or last.startswith("```"):
            return above
        if last.count('"') % 2 and above.count('"') % 2:
            return text  # It ends a quoted cell of several lines.
        ended = text.endswith("\n")
        count = len(self._layout.names)
        cut_number = self._layout.numeric[-1] and not is_datum(cells[-1]) and cells[-1] != ""
        if len(cells) < min(self._layout.width, count) or (
            not ended and (cut_number or last.count('"') % 2)
        ):
            account.rows += 1
            account.skipped += 1
            account.notes.append("The last line is cut short, and was skipped.")
            return above
        if count - 1 in fields and not ended:
            account.notes.append(
                "The last line has no line end; its last value was taken as whole."
            )
        return f"{above}\n{last}" if above or text.startswith("\n") else last


def _item(cells: pl.Series, index: int | None) -> pl.Series:
    if index is None:
        return cells
    # A spreadsheet takes a list for a text, so it has points even where the file has commas.
    texts = cells.list.get(index, null_on_oob=True)
    numbers = texts.cast(pl.Float64, strict=False)
    exact = numbers.null_count() == texts.null_count() and not (numbers.abs() > 2**53).any()
    return numbers if exact else texts


def _next_lines(file: IO[str]) -> str:
    """A block of whole lines, which does not end inside a quoted cell."""
    text = file.read(BLOCK_CHARACTERS) + file.readline()
    quotes = text.count('"')
    for _ in range(LONGEST_QUOTE):
        if quotes % 2 == 0:
            break
        line = file.readline()
        quotes += line.count('"')
        text += line
    return text
