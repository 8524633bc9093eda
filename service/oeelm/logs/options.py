"""What the user says about a log. Each field is the option of `oeelm replay` with that name."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from oeelm_client.signals.selection import Patterns

TimeUnit = Literal["s", "ms", "us", "ns"]


@dataclass(frozen=True)
class LogOptions(Patterns):
    episode: str | None = None
    where: Sequence[str] = ()
    join: bool = False
    keep_wild: bool = False

    time: str | None = None
    time_unit: TimeUnit | None = None
    rate: float | None = None
    max_gap: float | None = None

    separator: str | None = None
    decimal_comma: bool = False
    skip_lines: int = 0
    names: str | None = None
    encoding: str | None = None

    most_rows: int | None = None  # No option: a suggested command is tried on a long log's start.
