"""The first lines of a text log: which separator it has, where its header is, where data starts."""

import csv
import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from oeelm.logs.log import counted
from oeelm.logs.options import LogOptions
from oeelm.logs.tables import lists
from oeelm.logs.tables.cells import NO_VALUE, is_datum
from oeelm_client.core.errors import InputError

SEPARATORS = "\t;,| "  # A tie goes to the earlier one: "0,5;1,5" has two numbers either way.
COMMENT = r"^#(\s|#|$)"  # whereas "#3" may be a label
HEAD_ROWS = 200  # of the data, that show its layout
LONGEST_LINE = 100_000  # characters that are looked at to find the separator
_NUMBER = r"[-+]?\.?\d[-+.\de]*"


class Layout(NamedTuple):
    separator: str
    names: list[str]
    numeric: list[bool]  # for each column: does it start with numbers or times?
    named: bool  # False if the names are made up
    data_start: int  # how many lines stand above the data
    width: int  # of most rows
    head: list[list[str]]  # the first rows of that width


def find_layout(lines: Sequence[str], options: LogOptions) -> Layout:
    lines = [""] * options.skip_lines + lists.on_one_line(lines[options.skip_lines :])
    if options.names is None:
        _refuse_channels_in_rows([line for line in lines if line.strip()])
    top = _below_settings(lines)
    lines = lines[: top + HEAD_ROWS]
    separator = options.separator or max(
        SEPARATORS,
        key=lambda mark: sum(_values_in(split(line[:LONGEST_LINE], mark)) for line in lines[top:]),
    )
    rows = [split(line, separator) for line in lines]
    data = [row for row in rows[top:] if _data_in(row) and not _is_comment(row)]
    if not data:
        hint = "; see --separator and --skip-lines" if len(lines) > 1 else ""
        raise InputError(f"there is no row of numbers at its start{hint}")
    widths = Counter(len(row) for row in data for cell in row if is_datum(cell))
    width = widths.most_common(1)[0][0]  # of the rows that hold most of the numbers
    numeric = _numeric_columns([row for row in data if len(row) == width])

    header = _header(rows, numeric)
    names = [] if header is None else _header_cells(lines[header], separator)
    below = 0 if header is None else header + 1
    # Between the header and the data there may be a row of units, or a rule.
    start = next((n for n in range(below, len(rows)) if _data_in(rows[n])), below)
    if header is None:
        start = next((n for n, row in enumerate(rows) if _is_data(row, numeric)), start)
    filled = max(_filled_width(row) for row in data if len(row) == width)
    if options.names is not None:
        names = split(options.names, ",")
        if not filled <= len(names) <= width:
            raise InputError(f"--names has {len(names)} names, but the rows have {filled} fields")
    elif header is not None and len(names) < filled:
        raise InputError(
            f"the header on line {header + 1} has {len(names)} names, but the rows have {filled} "
            "fields; name them with --names, or see --skip-lines and --separator"
        )
    named = bool(names)
    names += [""] * (width - len(names))
    numeric += [False] * (len(names) - width)
    # A separator at the end of each line leaves a column with neither a name nor values.
    count = max(filled, _filled_width(names))
    names = [name or f"column_{place + 1}" for place, name in enumerate(names[:count])]
    head = [row for row in rows[start:] if len(row) == width]
    return Layout(separator, names, numeric[:count], named, start, width, head)


def _below_settings(lines: Sequence[str]) -> int:
    """A line from which on there is data: where several start with a number, or near the end."""
    starts = "".join("1" if re.match(r"[\s\"']*[-+.]*\d", line) else "0" for line in lines)
    return starts.find("11111") if "11111" in starts else max(len(lines) - HEAD_ROWS, 0)


def _refuse_channels_in_rows(lines: Sequence[str]) -> None:
    cells = re.split(r"[\s;,|]+", lines[0].strip().lower()) if lines else []
    numbers = sum(re.fullmatch(_NUMBER, cell) is not None for cell in cells)
    if numbers > max(10 * len(lines), 0.9 * len(cells), 50):
        raise InputError(
            f"its channels seem to lie in rows: there are {numbers:,} numbers in the first of only "
            f"{counted(len(lines), 'line')}. Transpose it, so that each step has a row, or save it "
            "as .npz or .mat, in which a matrix may lie either way"
        )


def split(line: str, separator: str) -> list[str]:
    """The stripped cells of one line."""
    reader = csv.reader([as_csv(line, separator)], delimiter=separator, skipinitialspace=True)
    return [cell.strip() for cell in next(reader)]


def as_csv(text: str, separator: str) -> str:
    """With one separator between two cells, and none in a cell that has no quotes."""
    if separator == " ":  # Several in a row only align the columns.
        text = "\n".join(" ".join(line.split()) for line in text.split("\n"))
    return lists.quoted(text, separator)


def _data_in(row: list[str]) -> int:
    return sum(map(is_datum, row))


def _values_in(row: list[str]) -> int:
    """With a list as all its items, so that the commas in it are not taken for the separator."""
    return _data_in(row) + sum(
        cell.count(",") + cell.count(" ") for cell in filter(lists.is_list, row)
    )


def _is_comment(row: list[str]) -> bool:
    return re.match(COMMENT, row[0]) is not None


def _is_text(cell: str) -> bool:
    return not is_datum(cell) and cell.lower() not in NO_VALUE


def _filled_width(row: list[str]) -> int:
    return max((place + 1 for place, cell in enumerate(row) if cell), default=0)


def _numeric_columns(rows: list[list[str]]) -> list[bool]:
    columns = zip(*rows, strict=True)
    return [_data_in(list(cells)) >= sum(map(_is_text, cells)) for cells in columns]


def _is_data(row: list[str], numeric: list[bool]) -> bool:
    if len(row) < len(numeric) or not _data_in(row) or _is_comment(row):
        return False
    return not any(_is_text(cell) for cell, number in zip(row, numeric, strict=False) if number)


def _header(rows: list[list[str]], numeric: list[bool]) -> int | None:
    """The line above the data that best fills its columns; titles and notes have other widths."""
    first = next((n for n, row in enumerate(rows) if _is_data(row, numeric)), 0)
    numbers = [str(place) for place in range(len(numeric))]
    if len(numbers) > 2 and rows[first] in (numbers, ["", *numbers[:-1]]):
        return first  # pandas's names for columns that have none

    settings = (n for n in range(first) if _data_in(rows[n]) and not _is_comment(rows[n]))
    last_setting = max(settings, default=-1)

    def fit(line: int) -> tuple[int, int, bool]:
        cells = [cell for cell in rows[line] if cell]
        unnamed_index = len(rows[line]) == len(cells) + 1 > 2 and not rows[line][0]  # of pandas
        return (
            -abs(len(cells) + unnamed_index - len(numeric)),
            -_data_in(cells),
            line > last_setting,
        )

    candidates = [line for line in range(first) if any(rows[line])]
    header = max(candidates, key=fit, default=None)
    if header is None or (len(numeric) > 2 and sum(map(bool, rows[header])) < 2):
        return None
    return header


def _header_cells(line: str, separator: str) -> list[str]:
    """NumPy and MATLAB write the header as a comment."""
    return split(re.sub(r"^\ufeff?( *[#%]+ *)?", "", line), separator)
