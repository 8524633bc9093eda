"""What a log holds, whatever its format."""

from typing import NamedTuple, Protocol

from oeelm.kernels.compiled import Floats, Ints
from oeelm.logs.options import LogOptions


class Signal(NamedTuple):
    """The samples of one channel. A value that is not finite is a failed reading."""

    values: Floats
    times: Ints | None  # microseconds; None if each row of the log is one step
    parts: Ints  # where each part starts, and the last one ends. Time never goes back in a part.


class Log(Protocol):
    columns: list[str]
    numeric: list[bool]  # for each column
    advice: str  # for a user who names a column that is not there
    notes: list[str]  # what the user should know about how the file was read
    rows: int  # rows or messages read
    skipped: int  # those of them with an empty or non-finite value

    def read(self, channels: list[str], options: LogOptions) -> dict[str, Signal]:
        """Each channel's signal. All have the same number of parts."""
