"""Turning a table's cells into numbers and times, or refusing them by line and value."""

import re
from typing import NamedTuple

import numpy as np
import polars as pl

from oeelm.kernels.compiled import Floats
from oeelm.logs.log import ColumnError
from oeelm.logs.options import LogOptions, TimeUnit
from oeelm.logs.tables import lists
from oeelm_client.core.errors import InputError

# How programs write a failed reading, in lower case.
NO_VALUE = frozenset(
    {"", "-", "--", "?", "na", "n/a", "#n/a", "<na>", "null", "none", "nat", "nan", "-nan"}
    | {"inf", "+inf", "-inf", "infinity", "-infinity", "-nan(ind)", "#div/0!", "#num!", "#value!"}
)
_DATUM = re.compile(
    r"[-+]?(\d+([.,]\d+|\.)?|[.,]\d+)(e[-+]?\d+)?|true|false|\d{4}-\d\d-\d\d[T ]\d\d:[^;|\t]*",
    re.IGNORECASE,
)
_FLAGS = {"true": 1.0, "false": 0.0}
_PER_SECOND: dict[TimeUnit, int] = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}
_UNIT_IN_NAME: dict[TimeUnit, str] = {
    "ns": r"nano|nsec|(?<![a-z])ns\b",
    "us": r"micro|[uµ]sec|(?<![a-z])[uµ]s\b|timeus",
    "ms": r"milli|msec|(?<![a-z])ms\b|timems",
}
LONGEST_INTERVAL = 1.5  # Rows that seem to be more seconds apart may well count in a finer unit.
LONGEST_DATED_INTERVAL = 60  # likewise, for times that seem to count from 1970
_EPOCH_SECONDS = (1e9, 4e9)  # the years 2001 to 2096
_SERIAL_DAYS = ((36_900, 71_600), (730_800, 765_600))  # the same, since 1900 and since the year 0
_SHORTEST_INTERVAL = 2e-4  # Such times that are closer together count days rather than seconds.
_ISO_FORMATS = ("%Y-%m-%dT%H:%M:%S%.f%#z", "%Y-%m-%dT%H:%M:%S%.f")
_MAYBE_THOUSANDS = r"^[-+]?[1-9]\d{0,2},\d{3}$"


class Column(NamedTuple):
    """A block of one column. Its name is kept from Polars, to which `*` and `^a$` are patterns."""

    name: str
    cells: pl.Series
    lines: pl.Series  # where each cell stands in the file
    place: str  # the word for that: "line" or "row"

    def refuse(self, wrong: pl.Series, why: str) -> None:
        if wrong.any():
            row = wrong.arg_true()[0]
            where = f"{self.place} {self.lines[row]}, column {self.name!r}"
            raise ColumnError(f"{where}: {self.cells[row]!r:.60} {why}", [self.name])

    def has_value(self) -> pl.Series:
        """The column's own name is none: a logger that was restarted repeats its header."""
        words = self.cells.str.to_lowercase().fill_null("")
        return ~words.is_in([*NO_VALUE, self.name.lower()])


class Cells:
    """Reads the blocks of one file. The first cells that show a decimal mark or a unit fix it."""

    def __init__(self, options: LogOptions) -> None:
        self._rate = options.rate
        self._decimal_comma = True if options.decimal_comma else None
        self._unit = options.time_unit

    def find_decimal_mark(self, columns: list[Column]) -> None:
        if self._decimal_comma is not None:
            return
        texts = [column for column in columns if column.cells.dtype == pl.String]

        def count(pattern: str) -> float:
            return sum(int(column.cells.str.contains(pattern).sum()) for column in texts)

        points = count(r"^[-+]?\d*\.\d")
        commas = count(r"^[-+]?\d*,\d+([eE][-+]?\d+)?$") - count(_MAYBE_THOUSANDS)
        if points or commas:
            self._decimal_comma = commas > points
            return
        for column in texts:
            column.refuse(
                column.cells.str.contains(_MAYBE_THOUSANDS),
                "may have a decimal comma or a thousands separator; "
                "pass --decimal-comma, or save the file without thousands separators",
            )

    def numbers(self, column: Column) -> Floats:
        """NaN stands for an empty cell, and infinity for a value that is not finite."""
        cells = column.cells
        if cells.dtype == pl.String:
            values = self._with_points(column).cast(pl.Float64, strict=False)
            if values.null_count() > cells.null_count():
                flags = cells.str.to_lowercase().replace_strict(_FLAGS, default=None)
                values = values.fill_null(flags)
                column.refuse(values.is_null() & column.has_value(), "is not a number")
        elif cells.dtype.is_numeric() or cells.dtype in (pl.Boolean, pl.Null):
            values = cells.cast(pl.Float64)
        else:
            message = f"column {column.name!r} holds {cells.dtype}, not numbers"
            raise ColumnError(message, [column.name])
        array = values.to_numpy()
        failed = ~np.isfinite(array) & cells.is_not_null().to_numpy()
        return np.where(failed, np.inf, array)

    def microseconds(self, column: Column, rest: Column | None = None) -> pl.Series:
        """Whole microseconds, so that every way of writing a time gives the same number.

        `rest` is the fraction that goes with whole seconds, or the time that goes with a date.
        """
        cells = column.cells
        if rest is not None:
            return (self._in_two_columns(column, rest) + 500) // 1000
        if cells.dtype == pl.Datetime:
            nanoseconds = cells.dt.epoch("ns")
        elif cells.dtype in (pl.Duration, pl.Time):
            nanoseconds = cells.cast(pl.Duration("ns")).dt.total_nanoseconds()
        elif cells.dtype == pl.String and cells.str.contains(r"^\d{4}-\d\d-\d\d").any():
            nanoseconds = _iso_times(column)
        else:
            nanoseconds = self._counted_times(column)
        return (nanoseconds + 500) // 1000

    def _in_two_columns(self, whole: Column, rest: Column) -> pl.Series:
        if unit_in_name(whole.name) and not unit_in_name(rest.name):
            whole, rest = rest, whole
        text = whole.cells.cast(pl.String)
        if text.str.contains(r"^\d{4}-\d\d-\d\d$").any():
            return _iso_times(whole._replace(cells=text + "T" + rest.cells.cast(pl.String)))
        if not (unit := self._unit or unit_in_name(rest.name)):
            raise InputError(f"say what {rest.name!r} counts with --time-unit ms, us or ns")
        return self._counted_times(whole, "s") + self._counted_times(rest, unit)

    def _counted_times(self, column: Column, unit: TimeUnit | None = None) -> pl.Series:
        """Nanoseconds. A time that is too large to be one is null, like an empty cell."""
        try:
            rough = self.numbers(column)
        except InputError as error:
            raise InputError(f"{error}. --time takes numbers or ISO 8601 times") from None
        known = np.isfinite(rough)
        if unit is None and self._unit is None and known.any():
            self._unit = self._find_unit(rough[known], column.name)
        per_second = _PER_SECOND[unit or self._unit or "s"]
        # A float would lose the last digits of a time since 1970.
        billionths = self._with_points(column).cast(pl.Decimal(38, 9), strict=False).to_physical()
        times = (billionths // per_second).cast(pl.Int64, strict=False)
        lost = times.is_null() & pl.Series(known)
        if lost.sum() > max(known.sum() / 2, 1):
            column.refuse(lost, "is too large a time; see --time-unit")
        return times

    def _find_unit(self, times: Floats, name: str) -> TimeUnit:
        intervals = np.diff(times)
        intervals = intervals[intervals > 0]
        interval = float(np.median(intervals)) if len(intervals) else 0.0
        typical = float(np.median(times))
        for unit, per_second in _PER_SECOND.items():
            since_1970 = _EPOCH_SECONDS[0] <= typical / per_second < _EPOCH_SECONDS[1]
            # Half an hour of microseconds since a computer's start looks like a date in seconds.
            if since_1970 and interval / per_second <= LONGEST_DATED_INTERVAL:
                return unit
        if 0 < interval < _SHORTEST_INTERVAL and any(a < typical < b for a, b in _SERIAL_DAYS):
            raise InputError(
                f"the times in {name!r} look like the days of a spreadsheet or of MATLAB; "
                "save them as seconds or ISO 8601, or pass --time-unit s if they are seconds"
            )
        finer = (times % 1 == 0).mean() > 0.99 or unit_in_name(name)
        unclear = interval > LONGEST_INTERVAL or (interval and finer)
        if unclear and (self._rate is None or interval * self._rate > 1.5):
            raise InputError(
                f"the times in {name!r} are about {interval:g} apart; "
                "say what they count with --time-unit s, ms, us or ns",
                "time_unit",
            )
        return "s"

    def _with_points(self, column: Column) -> pl.Series:
        text = column.cells.cast(pl.String).str.replace("\N{MINUS SIGN}", "-", literal=True)
        if not self._decimal_comma or column.cells.dtype != pl.String:
            return text
        wrong = text.str.contains(r"^[-+]?[\d,]*\.")
        column.refuse(wrong, "has a point, but this file has decimal commas")
        return text.str.replace(",", ".", literal=True)


def is_datum(cell: str) -> bool:
    return _DATUM.fullmatch(cell) is not None or lists.is_list(cell)


def unit_in_name(name: str) -> TimeUnit | None:
    found = (unit for unit, words in _UNIT_IN_NAME.items() if re.search(words, name.lower()))
    return next(found, None)


def _iso_times(column: Column) -> pl.Series:
    text = column.cells.str.replace(" ", "T").str.replace(",", ".")
    zoned, naive = (
        text.str.to_datetime(form, time_unit="ns", strict=False).dt.epoch("ns")
        for form in _ISO_FORMATS
    )
    times = zoned.fill_null(naive)
    column.refuse(times.is_null() & column.has_value(), "is not an ISO 8601 time with seconds")
    return times
