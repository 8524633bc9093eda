"""Turning a table's cells into numbers and times, or refusing them by line and value."""

from typing import NamedTuple

import numpy as np
import polars as pl

from oeelm.kernels.compiled import Floats
from oeelm.logs.options import LogOptions, TimeUnit
from oeelm_client.errors import InputError

# How programs write a failed reading, in lower case.
NO_VALUE = frozenset(
    {"", "-", "--", "?", "na", "n/a", "#n/a", "<na>", "null", "none", "nat", "nan", "-nan"}
    | {"inf", "+inf", "-inf", "infinity", "-infinity", "-nan(ind)", "#div/0!", "#num!", "#value!"}
)
_FLAGS = {"true": 1.0, "false": 0.0}
_PER_SECOND: dict[TimeUnit, int] = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}
_EPOCH_SECONDS = (1e9, 4e9)  # the years 2001 to 2096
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
            raise InputError(f"{where}: {self.cells[row]!r:.60} {why}")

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
            raise InputError(f"column {column.name!r} holds {cells.dtype}, not numbers")
        array = values.to_numpy()
        failed = ~np.isfinite(array) & cells.is_not_null().to_numpy()
        return np.where(failed, np.inf, array)

    def microseconds(self, column: Column) -> pl.Series:
        """Whole microseconds, so that every way of writing a time gives the same number."""
        cells = column.cells
        if cells.dtype == pl.Datetime:
            nanoseconds = cells.dt.epoch("ns")
        elif cells.dtype in (pl.Duration, pl.Time):
            nanoseconds = cells.cast(pl.Duration("ns")).dt.total_nanoseconds()
        elif cells.dtype == pl.String and cells.str.contains(r"^\d{4}-\d\d-\d\d").any():
            nanoseconds = _iso_times(column)
        else:
            nanoseconds = self._counted_times(column)
        return (nanoseconds + 500) // 1000

    def _counted_times(self, column: Column) -> pl.Series:
        try:
            rough = self.numbers(column)
        except InputError as error:
            raise InputError(f"{error}. --time takes numbers or ISO 8601 times") from None
        known = np.isfinite(rough)
        if self._unit is None and known.any():
            self._unit = self._find_unit(rough[known], column.name)
        # A float would lose the last digits of a time since 1970.
        billionths = self._with_points(column).cast(pl.Decimal(38, 9), strict=False).to_physical()
        times = (billionths // _PER_SECOND[self._unit or "s"]).cast(pl.Int64, strict=False)
        column.refuse(times.is_null() & pl.Series(known), "is too large a time; see --time-unit")
        return times

    def _find_unit(self, times: Floats, name: str) -> TimeUnit:
        typical = float(np.median(times))
        for unit, per_second in _PER_SECOND.items():
            if _EPOCH_SECONDS[0] <= typical / per_second < _EPOCH_SECONDS[1]:
                return unit
        intervals = np.diff(times)
        intervals = intervals[intervals > 0]
        if len(intervals) and (times % 1 == 0).all():
            interval, rate = float(np.median(intervals)), self._rate
            if rate is None or interval * rate > 1.5:
                raise InputError(
                    f"the times in {name!r} are whole numbers about {interval:g} apart; "
                    "say what they count with --time-unit s, ms, us or ns"
                )
        return "s"

    def _with_points(self, column: Column) -> pl.Series:
        text = column.cells.cast(pl.String).str.replace("\N{MINUS SIGN}", "-", literal=True)
        if not self._decimal_comma or column.cells.dtype != pl.String:
            return text
        wrong = text.str.contains(r"^[-+]?[\d,]*\.")
        column.refuse(wrong, "has a point, but this file has decimal commas")
        return text.str.replace(",", ".", literal=True)


def _iso_times(column: Column) -> pl.Series:
    text = column.cells.str.replace(" ", "T").str.replace(",", ".")
    zoned, naive = (
        text.str.to_datetime(form, time_unit="ns", strict=False).dt.epoch("ns")
        for form in _ISO_FORMATS
    )
    times = zoned.fill_null(naive)
    column.refuse(times.is_null() & column.has_value(), "is not an ISO 8601 time with seconds")
    return times
