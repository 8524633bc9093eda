"""What every log offers, whatever its format, and the account that is kept of reading one."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from oeelm.logs.options import LogOptions
from oeelm_client.core.errors import InputError
from oeelm_client.signals.selection import Columns, Selection
from oeelm_client.signals.steps import Floats, Signal

MOST_EXAMPLES = 8


class ColumnError(InputError):
    """A refusal that a choice of other columns would avoid."""

    def __init__(self, message: str, columns: Sequence[str]) -> None:
        super().__init__(message)
        self.columns = columns


@dataclass
class Account:
    """What became of a log's rows, or of the messages of its chosen topics."""

    rows: int = 0
    skipped: int = 0  # for a value or a time that is empty, not finite or wild
    replaced: int = 0  # by a later one of the same time
    notes: list[str] = field(default_factory=list)  # what the user should know of the reading
    labels: dict[str, str] = field(default_factory=dict)  # the joint or frame behind an index

    def add(self, other: "Account", prefix: str = "") -> None:
        self.rows += other.rows
        self.skipped += other.skipped
        self.replaced += other.replaced
        self.notes += [prefix + note for note in other.notes]


class Log(ABC):
    """An opened log. Reading does not change it, so it can be read again with other choices."""

    def __init__(
        self, columns: list[str], numeric: list[bool], aliases: Sequence[str] = ()
    ) -> None:
        self.columns = columns
        self.numeric = numeric  # for each column: does it start with numbers or times?
        self.aliases = list(aliases)  # see `Columns`
        self.advice = ""  # for a user who names a column that is not there
        self.notes: list[str] = []  # what holds for any reading
        self.commands: list[str] = []  # the columns that only an action can be, by their length
        self.has_clock = False  # of its own, so that `--time` names no column

    def choices(self) -> Columns:
        return Columns(self.columns, self.aliases)

    def full_name(self, name: str) -> str:
        """All that the log says of a column, from which its role is guessed."""
        return name

    def reserved(self, options: LogOptions) -> list[str]:
        """The columns that give the time, the episode or a filter, which patterns leave out."""
        return []

    @abstractmethod
    def read(
        self, selection: Selection, options: LogOptions, account: Account
    ) -> dict[str, Signal]:
        """The signal of each state and action channel."""


def refuse_table_options(options: LogOptions, kind: str, clocks: Sequence[str]) -> None:
    """For a log of topics, which has its own clocks."""
    if options.episode is not None:
        raise InputError(f"--episode is for tables; in {kind}, gaps start the episodes")
    if options.where:
        raise InputError(f"--where is for tables; in {kind}, choose a joint or frame by its name")
    if options.time not in (None, *clocks):
        choices = " or ".join(map(repr, clocks))
        raise InputError(f"for {kind}, --time is {choices}, not {options.time!r}")


def refuse_empty(values: Mapping[str, Floats]) -> None:
    if empty := [name for name, each in values.items() if not np.isfinite(each).any()]:
        raise ColumnError(f"there is no finite value of {examples(map(repr, empty))}", empty)


def examples(items: Iterable[object]) -> str:
    """The first few, with commas."""
    listed = list(items)
    more = len(listed) - MOST_EXAMPLES
    return ", ".join(map(str, listed[:MOST_EXAMPLES])) + (f" and {more:,} more" * (more > 0))


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
