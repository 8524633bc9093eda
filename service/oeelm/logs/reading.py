"""From files to steps. All files are read and checked before anything is learned."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from oeelm.logs.formats.opening import log_paths, open_path
from oeelm.logs.log import Account, Log, counted, examples
from oeelm.logs.options import LogOptions
from oeelm.logs.tables.joined import JoinedTables
from oeelm.logs.tables.table import Table
from oeelm_client.core.errors import InputError
from oeelm_client.signals.binding import check_label
from oeelm_client.signals.grid import Grid
from oeelm_client.signals.selection import Selection, choose
from oeelm_client.signals.steps import Steps, check_rotations, concatenate, steps_from_rows
from oeelm_client.signals.timing import check_timing
from oeelm_client.signals.wraps import check_wraps

UNUSED_SHARE = 0.05  # of the samples, that may lie outside every episode without a note

Logs = list[tuple[str, Log]]  # each with the path that messages give


@dataclass
class Recording:
    """Everything that was read. The counts are those of `Account`."""

    channels: Selection
    steps: Steps
    rate: float | None  # Hz
    rows: int
    skipped: int
    notes: list[str]
    replaced: int = 0
    logs: Sequence[tuple[str, int]] = ()  # the name of each, and its transitions


def open_log(path: Path, options: LogOptions) -> Log:
    with _naming(str(path)):
        return open_path(path, options)


def open_logs(paths: Sequence[Path], options: LogOptions) -> Logs:
    paths = log_paths(paths)
    if not options.join:
        return [(str(path), open_log(path, options)) for path in paths]
    tables: dict[Path, Table] = {}
    refusals = []  # A topic that stayed silent leaves an empty file, which harms no other.
    if len({path.resolve() for path in paths}) < len(paths):
        raise InputError("--join: a file is given twice")
    for path in paths:
        try:
            log = open_log(path, options)
        except InputError as error:
            if not path.exists():
                raise
            refusals.append(error.message)
            continue
        if not isinstance(log, Table):
            raise InputError("--join is for tables; a bag or a ULog holds all its topics already")
        tables[path] = log
    if not tables:
        raise InputError(refusals[0])
    return [(examples(paths), JoinedTables(tables, refusals))]


def read_logs(paths: Sequence[Path], options: LogOptions) -> Recording:
    return record(open_logs(paths, options), options)


def record(logs: Logs, options: LogOptions) -> Recording:
    """The first log settles what the patterns mean, and the rate if none is given."""
    path, log = logs[0]
    join = "If each file holds another topic, pass --join" * (len(logs) > 1)
    with _naming(path, log.advice, join):
        selection = choose(log.choices(), options, log.reserved(options))
    total, rate, steps = Account(), options.rate, []
    for path, log in logs:
        account = Account(notes=list(log.notes))
        with _naming(path, log.advice, join):
            found, rate = _steps(log, selection, options, rate, account)
            for channel, label in account.labels.items():
                check_label(total.labels, channel, label)
        steps.append(found.shifted(options.action_shift) if options.action_shift else found)
        if not found.episodes() and len(logs) > 1:
            account.notes.append("No transition was found.")
        total.add(account, f"{Path(path).name}: " if len(logs) > 1 else "")

    whole = concatenate(steps)
    if not whole.episodes():
        causes = [note for note in total.notes if "kipped" in note or "no episode" in note]
        raise InputError(
            f"no two steps follow each other in one episode ({total.skipped:,} of {total.rows:,} "
            f"rows were skipped). {''.join(f'{cause} ' for cause in causes[:2])}Check --episode, "
            "--rate and --max-gap, and give --time if the columns come at different rates"
        )
    total.notes += check_timing(whole, selection, rate, options)
    parts = [
        (Path(path).name, len(s.transitions())) for (path, _), s in zip(logs, steps, strict=True)
    ]
    return Recording(
        selection, whole, rate, total.rows, total.skipped, total.notes, total.replaced, parts
    )


def _steps(
    log: Log, selection: Selection, options: LogOptions, rate: float | None, account: Account
) -> tuple[Steps, float | None]:
    signals = log.read(selection, options, account)
    for names in selection.quaternions:
        if count := check_rotations(signals, names):
            account.skipped += 0 if selection.may_be_missing() else count
            account.notes.append(
                f"{', '.join(names)} is not a unit quaternion in {counted(count, 'row')}, and was "
                "skipped there."
            )
    account.notes += check_wraps(
        {name: signals[name].values for name in selection.state}, selection
    )
    if signals[selection.state[0]].times is None:
        if options.rate or options.max_gap or options.time_unit:
            account.notes.append("Without --time nothing is resampled: each row is a step.")
        steps = steps_from_rows(signals, selection)
    else:
        grid = Grid(signals, selection, rate, options.max_gap)
        del signals
        _note_resampling(grid, rate, account)
        steps, rate = grid.steps(), grid.rate
    if selection.may_be_missing() and (count := int(np.isnan(steps.states).sum())):
        account.notes.append(f"The model's predictions stood in for {count:,} missing values.")
    return steps, rate


def _note_resampling(grid: Grid, rate: float | None, account: Account) -> None:
    notes = account.notes
    account.replaced += grid.replaced
    if account.replaced:
        notes.append(
            f"{account.replaced:,} of {account.rows:,} rows were replaced by a later one of the "
            "same time. If several sensors share the rows, keep one with --where; if the clock is "
            "too coarse, choose another with --time."
        )
    unused, samples = grid.unused()
    if unused > UNUSED_SHARE * samples:
        notes.append(
            f"{unused:,} of {samples:,} samples of the state lie in no episode: another channel "
            "was not known then, or they stand alone between gaps. Leave out a channel that starts "
            "late or stops early, or see --max-gap."
        )
    if rate is None:
        notes.append(f"The rate of {grid.rate:g} Hz is the log's own; --rate sets your loop's.")
        if grid.rate < 2:
            notes.append("If that is too slow to be true, see --time-unit.")
    rates = grid.own_rates.items()
    if slow := [f"{name} ({own:.3g} Hz)" for name, own in rates if own < grid.rate / 1.5]:
        notes.append(
            f"Sampled less often than {grid.rate:g} Hz, so partly interpolated and too easy to "
            f"predict: {examples(slow)}."
        )


@contextmanager
def _naming(path: str, *advice: str) -> Iterator[None]:
    """Put the path before an error's message, and advice after that for an unknown column."""
    try:
        yield
    except InputError as error:
        helps = filter(None, advice) if error.code == "unknown_channel" else ()
        name = Path(path).name  # A message about one file of a folder starts with its name.
        named = error.message.startswith(f"{name} ")
        message = path + error.message.removeprefix(name) if named else f"{path}: {error}"
        raise InputError(". ".join([message, *helps]), error.code) from None
