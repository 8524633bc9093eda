"""Guessing a log's clock, state and action: from the names, then from the values.

A guess is tried on the log before it is given, so a command that is made of it runs.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import filterfalse

import numpy as np

from oeelm.logs.cells import unit_in_name
from oeelm.logs.joined import JoinedTables
from oeelm.logs.log import Account, ColumnError, Log, examples
from oeelm.logs.options import LogOptions, TimeUnit
from oeelm.logs.reading import Logs, record
from oeelm.logs.tables import Table
from oeelm_client.channels import UNIT_TOLERANCE
from oeelm_client.errors import InputError
from oeelm_client.signals.selection import Selection
from oeelm_client.signals.steps import SECOND, Floats, Signal

TRIAL_ROWS = 200_000  # of each log, that are looked at
MOST_CHANNELS = 64  # in the state, and in the action
LONGEST_VECTOR = 40  # A longer array is a scan, a map or a matrix.
SLOWEST = 1 / 20  # A state channel with a smaller share of the fastest one's samples is left out.


def _words(expression: str) -> re.Pattern[str]:
    return re.compile(expression, re.IGNORECASE)


_TIME = _words(r"time(?!out)|stamp|^t(\W|_|$)|\.t$|(^|[\W_])(nano|n|u|m)?secs?$|^date$")
_FRACTION = _words(r"(nano|n|u|micro)secs?$")
_EPISODE = _words(r"^(episode|trial|run)(_?(id|index))?$")
_ACTION = _words(
    r"(^|\.)u(\.|_|\[|\d|$)|^a(\.|_|\[|\d|$)|action|cmd|command|ctrl|torque|tau|throttle|steer|thrust"
    r"|pwm|^rcou\."
)
# Where a log has names of one of these kinds, the first kind is its action. PX4 logs its commands
# at several stages. A setpoint stands in for a command that was not logged.
_USUAL_ACTIONS = (
    _words(r"^actuator_(motors|servos)\.control\["),
    _words(r"^actuator_controls_0\.control\["),
    _words(r"^actuator_outputs\.output\["),
    _ACTION,
    _words(r"setpoint|desired|target|_(des|ref)(\W|_|\d|$)"),
)
_NO_SIGNAL = _words(
    r"covariance|[./]effort([.\d\[]|$)|\.layout\.|header\.|^/(tf_static|rosout|clock|parameter_events)"
    r"|^/diagnostics|(^|[\W_])(index|idx|id|seq|count|counter|frame|regime|label|mode|status"
    r"|(flag|reward|done|terminal|timeout)s?|success|terminated|truncated)$"
    r"|^unnamed|^step$|^next[._]"
    r"|(^|\.)(ranges|intensities)[\d\[]|\.(angle|range)_(min|max|increment)$|\.(width|height|step)$"
    r"|^/.*(scan|image|camera_info|cloud|costmap|marker|/map\b|/plan\b|/path\b)"
)
_MEASURED = _words(r"meas|actual|feedback|estimate|sensor|state")  # and so no command
_ODOMETRY = _words(r"(.*\.pose\.pose\.)orientation\.w")
# Where a log has names of one of these kinds, the first kind is its state.
_USUAL_STATES = (
    _words(r"^observation\.state\b"),
    _words(r"^vehicle_(angular_velocity\.xyz\[|attitude\.q\[|local_position\.v[xyz]$)"),
    _words(r"^/(?!tf\.).*\.(position|velocity|twist|pose|orientation|angular_velocity)\b"),
    _words(r"^(?!/tf\.)"),
    _words(r""),
)


def guess(logs: Logs, options: LogOptions, notes: list[str]) -> LogOptions | None:
    """Options under which the logs give transitions. What the user should know goes to `notes`."""
    log = logs[0][1]
    options = replace(_guess_columns(log, options, notes), most_rows=TRIAL_ROWS)
    cause = "No column holds a signal."
    for simpler in _simpler(options):
        try:
            for choice in _choices(logs, _with_time_unit(log, simpler, notes)):
                try:
                    record(logs, choice)
                    return replace(choice, most_rows=None)
                except InputError as error:
                    cause = f"The guess was refused: {error}."
        except InputError as error:
            cause = f"The guess was refused: {error}."
    notes.append(cause)
    return None


def _guess_columns(log: Log, options: LogOptions, notes: list[str]) -> LogOptions:
    """The time, the episode, and a filter if rows of several sources take turns."""
    tables = list(log.tables.values()) if isinstance(log, JoinedTables) else [log]
    first = tables[0]
    if not isinstance(first, Table):
        return options
    clocks = [n for n, numeric in zip(first.columns, first.numeric, strict=True) if numeric]
    clocks = [n for n in clocks if _TIME.search(n) and all(n in each.columns for each in tables)]
    time = next(iter(clocks), None)
    if len(clocks) > 1 and _FRACTION.search(clocks[1]) and not unit_in_name(clocks[0]):
        time = ",".join(clocks[:2]) if re.search(r"secs?$", clocks[0]) else time
    episode = None if options.join else next(filter(_EPISODE.search, first.columns), None)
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
        and not (_TIME.search(name.rpartition("/")[2]) or _NO_SIGNAL.search(name))
        and not _EPISODE.search(name)
        and not ("[" in name and name.rpartition("[")[0] in long)
    ]


def _choices(logs: Logs, options: LogOptions) -> Iterator[LogOptions]:
    """States and actions to try, the likeliest first."""
    log = logs[0][1]

    def named(words: re.Pattern[str]) -> Callable[[str], bool]:
        return lambda name: words.search(log.full_name(name)) is not None

    names = _candidates(log, options)
    names = [name for name in names if all(other.choices().matches(name) for _, other in logs[1:])]
    if options.action:
        action = log.choices().select(options.action, "--action", log.reserved(options))
    else:
        kinds = (list(filter(named(usual), names)) for usual in _USUAL_ACTIONS)
        action = next(filter(None, kinds), [])
        action = list(filterfalse(named(_MEASURED), action)) or action
    taken = {*action, *log.choices().select(options.context, "--context")}
    free = [name for name in filterfalse(named(_ACTION), names) if name not in taken]
    if not free and not options.action:
        free, action = action, []
    for usual in _USUAL_STATES:
        state = list(filter(named(usual), free))[: 4 * MOST_CHANNELS]
        signals = _read(log, state + action, options) if state else {}
        if not (state := _moving([name for name in state if name in signals], signals)):
            continue
        if not options.action:
            action = _moving([name for name in action if name in signals], signals)
        state = [name for name in state if not _is_flag(signals[name])] or state
        spans = {name: _duration(signals[name]) for name in state}
        state = [name for name in state if spans[name] >= max(spans.values()) / 2]
        counts = {name: len(signals[name].values) for name in state}
        state = [name for name in state if counts[name] >= SLOWEST * max(counts.values())]
        one_topic = [name for name in state if counts[name] == max(counts.values())]
        for chosen, commands in ((state, action), (one_topic, action), (one_topic, [])):
            yield _choice(options, chosen[:MOST_CHANNELS], commands[:MOST_CHANNELS], signals)
        return


def _choice(
    options: LogOptions, state: list[str], action: list[str], signals: dict[str, Signal]
) -> LogOptions:
    rates = [signals[name].rate() for name in state]
    slower = float(f"{min(rates):.3g}") if min(rates) < max(rates) / 1.5 else None
    quaternions = list(_quaternions(state, signals))
    for four in quaternions:  # An `Odometry` says where the robot is.
        match = _ODOMETRY.fullmatch(four[0])
        position = [f"{match[1]}position.{axis}" for axis in "xyz"] if match else []
        if position and set(position) <= set(state) and not options.pose_position:
            quaternions = [each for each in quaternions if each != four]
            options = replace(
                options, pose_position=[",".join(position)], pose_orientation=[",".join(four)]
            )
    return replace(
        options,
        state=state,
        action=options.action or action,
        angles=options.angles or [name for name in state if _wraps(signals[name])],
        quaternions=options.quaternions or list(map(",".join, quaternions)),
        rate=options.rate or slower,
    )


def _read(log: Log, names: list[str], options: LogOptions) -> dict[str, Signal]:
    """Each of the columns that can be read at all, with no row skipped for another's sake."""
    while names:
        try:
            selection = Selection(names, [], [], [], missing="predict")
            return log.read(selection, replace(options, keep_wild=True), Account())
        except ColumnError as error:
            if not set(error.columns) & set(names):
                raise
            names = [name for name in names if name not in error.columns]
    return {}


def _moving(names: list[str], signals: dict[str, Signal]) -> list[str]:
    """Those that are mostly known, that vary, and that are no counters. A vector stays whole."""
    known = [name for name in names if np.isfinite(signals[name].values).mean() >= 0.5]

    def moves(name: str) -> bool:
        values = signals[name].values[np.isfinite(signals[name].values)]
        return bool(np.ptp(values) > 0) and not _counts(values)

    moving = set(filter(moves, known))
    vectors = {name[:-1] for name in moving if re.search(r"\.[xyz]$", name)}
    moving.update(*(four for four in _quaternions(known, signals) if moving & set(four)))
    return [name for name in known if name in moving or name[:-1] in vectors]


def _counts(values: Floats) -> bool:
    """Whether they rise by the same amount in nearly every row, or are seconds since 1970."""
    if len(values) <= 20:
        return False
    steps = np.diff(values)
    usual = np.median(steps)
    steady = usual > 0 and (np.abs(steps - usual) <= 1e-3 * usual).mean() > 0.9
    return bool(steady or (values.min() >= 1e9 and (steps >= 0).all()))


def _is_flag(signal: Signal) -> bool:
    return np.array_equal(np.unique(signal.values[np.isfinite(signal.values)]), [0, 1])


def _wraps(signal: Signal) -> bool:
    """Whether it keeps within one turn, and its large jumps are mostly of nearly a whole one."""
    values = signal.values[np.isfinite(signal.values)]
    steps = np.abs(np.diff(values))
    jumps = steps[steps > np.pi]
    return bool(len(jumps) and np.ptp(values) < 2.01 * np.pi and np.median(jumps) > 1.85 * np.pi)


def _duration(signal: Signal) -> int:
    return 0 if signal.times is None else int(np.ptp(signal.times))


def _quaternions(names: Sequence[str], signals: dict[str, Signal]) -> Iterator[list[str]]:
    """Four channels with the usual names, the scalar first, that are of unit length."""
    for name in names:
        if name.endswith("w"):
            four = [name[:-1] + axis for axis in "wxyz"]
        elif re.search(r"^\w+[:\d]*\.q\[0\]$", name):  # as PX4 has it
            four = [f"{name[:-3]}[{index}]" for index in range(4)]
        else:
            continue
        if set(four) <= set(names) and len({len(signals[each].values) for each in four}) == 1:
            length = np.linalg.norm([signals[each].values for each in four], axis=0)
            if (np.abs(length - 1) <= UNIT_TOLERANCE).mean() >= 0.5:
                yield four
