"""Guessing a log's clock, state and action: from the names, then from the values.

A guess is tried on the log before it is given, so a command that is made of it runs.
"""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import compress, filterfalse

import numpy as np

from oeelm.logs.log import Account, ColumnError, Log, examples
from oeelm.logs.options import LogOptions, TimeUnit
from oeelm.logs.reading import Logs, record
from oeelm.logs.suggest import names as words
from oeelm.logs.suggest import values
from oeelm.logs.tables.cells import unit_in_name
from oeelm.logs.tables.ends import FLAG
from oeelm.logs.tables.joined import JoinedTables
from oeelm.logs.tables.table import Table
from oeelm_client.core.errors import InputError
from oeelm_client.signals.grid import Grid
from oeelm_client.signals.selection import Selection
from oeelm_client.signals.steps import SECOND, Signal, steps_from_rows
from oeelm_client.signals.timing import TimingError
from oeelm_client.signals.wraps import angle_option, find_period

TRIAL_ROWS = 200_000  # of each log, that are looked at
MOST_CHANNELS = 64  # in the state, and in the action
LONGEST_VECTOR = 40  # A longer array is a scan, a map or a matrix.
SLOWEST = 1 / 20  # A state channel with a smaller share of the fastest one's samples is left out.


def guess(logs: Logs, options: LogOptions, notes: list[str]) -> LogOptions | None:
    """Options under which the logs give transitions. What the user should know goes to `notes`."""
    log = logs[0][1]
    options = replace(_guess_columns(log, options, notes), most_rows=TRIAL_ROWS)
    cause = "No column holds a signal."
    for simpler in _simpler(options):
        try:
            for choice in _choices(logs, _with_time_unit(log, simpler, notes), notes):
                try:
                    found = _tried(logs, choice, notes)
                    if not found.action and not found.context:
                        notes.append(
                            "No action was found, by the names or in the data. Give the robot's "
                            "commands with --action: without them a model cannot plan."
                        )
                    return replace(found, most_rows=None)
                except InputError as error:
                    cause = f"The guess was refused: {error}."
        except InputError as error:
            cause = f"The guess was refused: {error}."
    notes.append(cause)
    return None


def _tried(logs: Logs, options: LogOptions, notes: list[str]) -> LogOptions:
    """The options, with what a refusal of the actions' timing proposes."""
    try:
        record(logs, options)
        return options
    except TimingError as error:
        if not error.remedy or (mended := replace(options, **error.remedy)) == options:
            raise
        found = _tried(logs, mended, notes)
        notes.append(f"{error.message[0].upper()}{error.message[1:]}.")
        return found


def _guess_columns(log: Log, options: LogOptions, notes: list[str]) -> LogOptions:
    """The time, the episode, and a filter if rows of several sources take turns."""
    tables = list(log.tables.values()) if isinstance(log, JoinedTables) else [log]
    first = tables[0]
    if not isinstance(first, Table):
        return options
    clocks = [n for n, numeric in zip(first.columns, first.numeric, strict=True) if numeric]
    clocks = [
        n for n in clocks if words.TIME.search(n) and all(n in each.columns for each in tables)
    ]
    time = next(iter(clocks), None)
    if len(clocks) > 1 and words.FRACTION.search(clocks[1]) and not unit_in_name(clocks[0]):
        time = ",".join(clocks[:2]) if re.search(r"secs?$", clocks[0]) else time
    episode = None if options.join else next(filter(words.EPISODE.search, first.columns), None)
    options = replace(options, time=options.time or time, episode=options.episode or episode)
    for table in tables:
        if isinstance(table, Table) and (turns := table.taking_turns(options)):
            notes.append(f"The rows take turns between {turns[0]!r} = {examples(turns[1])}.")
            return replace(options, where=[f"{turns[0]}={turns[1][0]}"])
    return options


def _simpler(options: LogOptions) -> Iterator[LogOptions]:
    """A column that is named like a time or an episode need not be one."""
    yield options
    if options.time and not options.join:
        yield replace(options, time=None, time_unit=None)
    if options.episode or options.where:
        yield from _simpler(replace(options, episode=None, where=()))


def _with_time_unit(log: Log, options: LogOptions, notes: list[str]) -> LogOptions:
    """Where the clock's unit is unclear: the one in its name, or one that gives a usual rate."""
    if options.time is None or options.time_unit or log.has_clock:
        return options
    names = _candidates(log, options)[:MOST_CHANNELS]
    try:
        _read(log, names, options)
        return options
    except InputError as error:
        if error.code != "time_unit":
            raise
    unit: TimeUnit | None = unit_in_name(options.time)
    if unit is None:
        signals = _read(log, names, replace(options, time_unit="us"))
        counts = SECOND / max(map(Signal.rate, signals.values()))  # between two rows
        if counts <= 1:
            raise InputError(f"{options.time!r} only counts the rows")
        unit = "ms" if counts < 500 else "us" if counts < 500_000 else "ns"
        notes.append(f"That {options.time!r} counts {unit} is a guess: check --time-unit.")
    return replace(options, time_unit=unit)


def _candidates(log: Log, options: LogOptions) -> list[str]:
    """The columns whose names do not speak against their being signals."""
    reserved = log.reserved(options)
    long = {name.rpartition("[")[0] for name in log.columns if name.endswith(f"[{LONGEST_VECTOR}]")}
    return [
        name
        for name, numeric in zip(log.columns, log.numeric, strict=True)
        if numeric
        and name not in reserved
        and not (words.TIME.search(name.rpartition("/")[2]) or words.NO_SIGNAL.search(name))
        and not (words.EPISODE.search(name) or FLAG.fullmatch(name))
        and not ("[" in name and name.rpartition("[")[0] in long)
    ]


def _choices(logs: Logs, options: LogOptions, notes: list[str]) -> Iterator[LogOptions]:
    """States and actions to try, the likeliest first."""
    log = logs[0][1]

    def named(words: re.Pattern[str]) -> Callable[[str], bool]:
        return lambda name: words.search(log.full_name(name)) is not None

    names = _candidates(log, options)
    names = [name for name in names if all(other.choices().matches(name) for _, other in logs[1:])]
    if options.action:
        action = log.choices().select(options.action, "--action", log.reserved(options))
    else:
        action = _action(log, names, options, notes)
    taken = {*action, *log.choices().select(options.context, "--context")}
    free = [*filterfalse(named(words.ACTION), names)]
    free = [name for name in free if name not in taken]
    if not free and not options.action:
        free, action = names, []
    for usual in words.USUAL_STATES:
        state = list(filter(named(usual), free))[: 4 * MOST_CHANNELS]
        signals = _read(log, state + action, options) if state else {}
        if not (state := values.moving([name for name in state if name in signals], signals)):
            continue
        state = [name for name in state if not values.is_checksum(signals[name], 8)] or state
        state = [name for name in state if not values.is_flag(signals[name])] or state
        spans = {name: _duration(signals[name]) for name in state}
        state = [name for name in state if spans[name] >= max(spans.values()) / 2]
        counts = {name: len(signals[name].values) for name in state}
        state = [name for name in state if counts[name] >= SLOWEST * max(counts.values())]
        one_topic = [name for name in state if counts[name] == max(counts.values())]
        for chosen, commands in ((state, action), (one_topic, action), (one_topic, [])):
            yield _choice(options, chosen[:MOST_CHANNELS], commands[:MOST_CHANNELS], signals)
        return


def _action(log: Log, names: list[str], options: LogOptions, notes: list[str]) -> list[str]:
    """What is called a command. Where the names leave doubt, what drives the other channels."""

    def those(among: list[str], kind: re.Pattern[str], matching: bool = True) -> list[str]:
        return [name for name in among if bool(kind.search(log.full_name(name))) == matching]

    named = next(filter(None, (those(names, usual) for usual in words.USUAL_ACTIONS)), [])
    named = [name for name in names if name in log.commands] or named
    named = list(_signals(log, those(named, words.MEASURED, False) or named, options))
    # A wrench is as often a sensor's reading as a command.
    if plain := those(those(named, words.BARE_WRENCH, False), words.MEASURED, False):
        return plain
    signals = _signals(log, those(names, words.WRENCH) + those(names, words.WRENCH, False), options)
    driving = those(those(_drivers(signals, options), words.MEASURED, False), words.MOTION, False)
    if driving:
        notes.append(f"The action is a guess from the data: {examples(driving)} drove the rest.")
    # It is taken whole, though the data may show only some of its parts at work.
    action = driving or named
    wrenches = set(map(words.family, those(action, words.WRENCH)))
    parts = [name for name in those(list(signals), words.WRENCH) if words.family(name) in wrenches]
    return [name for name in names if name in action or name in parts]


def _signals(log: Log, names: list[str], options: LogOptions) -> dict[str, Signal]:
    """Of those of the columns that could be commands."""
    signals = _read(log, names[: 4 * MOST_CHANNELS], options)
    moving = values.moving([name for name in names if name in signals], signals)
    return {name: signals[name] for name in moving if not values.is_checksum(signals[name], 16)}


def _drivers(signals: dict[str, Signal], options: LogOptions) -> list[str]:
    most = max((len(signal.values) for signal in signals.values()), default=0)
    names = [name for name in signals if len(signals[name].values) >= SLOWEST * most]
    names = names[:MOST_CHANNELS]
    if len(names) < 2:
        return []
    signals = {name: _unwrapped(signals[name]) for name in names}
    fastest = max(names, key=lambda name: signals[name].rate())
    others = [name for name in names if name != fastest]
    selection = Selection([fastest], others, [], [])  # An action is held, and so shows no future.
    try:
        timed = signals[fastest].times is not None
        steps = Grid(signals, selection).steps() if timed else steps_from_rows(signals, selection)
    except InputError:
        return []
    found = values.drivers(np.hstack(steps[:2]), steps.ages(), [fastest, *others])
    return [name for name in names if name in found]


def _unwrapped(signal: Signal) -> Signal:
    if period := find_period(signal.values):
        known, unwrapped = np.isfinite(signal.values), signal.values.copy()
        unwrapped[known] = np.unwrap(unwrapped[known], period=period)
        return signal._replace(values=unwrapped)
    return signal


def _choice(
    options: LogOptions, state: list[str], action: list[str], signals: dict[str, Signal]
) -> LogOptions:
    rates = [signals[name].rate() for name in state]
    slower = float(f"{min(rates):.3g}") if min(rates) < max(rates) / 1.5 else None
    quaternions = list(values.quaternions(state, signals))
    for four in quaternions:  # An `Odometry` says where the robot is.
        match = words.ODOMETRY.fullmatch(four[0])
        position = [f"{match[1]}position.{axis}" for axis in "xyz"] if match else []
        if position and set(position) <= set(state) and not options.pose_position:
            quaternions = [each for each in quaternions if each != four]
            options = replace(
                options, pose_position=[",".join(position)], pose_orientation=[",".join(four)]
            )
    turning = {name for four in values.quaternions(state, signals) for name in four}
    periods = {name: find_period(signals[name].values) for name in state if name not in turning}
    return replace(
        options,
        state=state,
        action=options.action or action,
        angles=options.angles
        or [angle_option(name, each) for name, each in periods.items() if each],
        quaternions=options.quaternions or list(map(",".join, quaternions)),
        rate=options.rate or slower,
    )


def _read(log: Log, names: list[str], options: LogOptions) -> dict[str, Signal]:
    """Each of the columns that can be read at all, with no row skipped for another's sake."""
    while names:
        try:
            state = [name for name in names if name not in log.commands]
            state = state or [n for n in compress(log.columns, log.numeric) if n not in names][:1]
            action = [name for name in names if name not in state]
            selection = Selection(state, action, [], [], missing="predict")
            return log.read(selection, replace(options, keep_wild=True), Account())
        except ColumnError as error:
            if not set(error.columns) & set(names):
                raise
            names = [name for name in names if name not in error.columns]
    return {}


def _duration(signal: Signal) -> int:
    return 0 if signal.times is None else int(np.ptp(signal.times))
