"""`oeelm replay`: learn from recorded logs, and show whether that beats a linear model."""

import math
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, BadParameter, Option

from oeelm.cli.settings import with_settings

COLUMNS, TIME, TEXT, MODEL, RESULTS = "Columns", "Time", "Text files", "Model", "Results"


def _option(panel: str, metavar: str | None, text: str, *names: str, **more: Any) -> Any:
    return Option(*names, metavar=metavar, help=text, rich_help_panel=panel, **more)


def _positive(value: float | None) -> float | None:
    if value is not None and not 0 < value < math.inf:
        raise BadParameter("must be a positive number")
    return value


def _separator(value: str | None) -> str | None:
    value = {"tab": "\t", r"\t": "\t"}.get(value or "", value)
    if value is not None and (len(value.encode()) != 1 or value in '"\r\n'):
        raise BadParameter("must be one character, or 'tab'")
    return value


@with_settings
def replay(
    logs: Annotated[
        list[Path],
        Argument(help="CSV, Parquet, .npz, .mat, HDF5, ULog, ROS bags, or folders of them."),
    ],
    state: Annotated[
        list[str] | None,
        _option(COLUMNS, "NAMES", "Names or patterns such as 's.*'. Repeat it, or use commas."),
    ] = None,
    action: Annotated[list[str] | None, _option(COLUMNS, "NAMES", "The commands.")] = None,
    angles: Annotated[
        list[str] | None,
        _option(
            COLUMNS,
            "NAME[=PERIOD]",
            "States that wrap: in radians, or as in yaw=360.",
        ),
    ] = None,
    quaternion: Annotated[
        list[str] | None, _option(COLUMNS, "W,X,Y,Z", "Four state channels, the scalar first.")
    ] = None,
    context: Annotated[
        list[str] | None, _option(COLUMNS, "NAMES", "Inputs that are measured, not commanded.")
    ] = None,
    pose_position: Annotated[
        list[str] | None, _option(COLUMNS, "X,Y[,Z]", "State channels that say where the robot is.")
    ] = None,
    pose_orientation: Annotated[
        list[str] | None, _option(COLUMNS, "NAMES", "Its heading, or a quaternion as W,X,Y,Z.")
    ] = None,
    pose_velocity: Annotated[
        list[str] | None,
        _option(COLUMNS, "NAMES", "Its velocity, if that is in the world's frame."),
    ] = None,
    missing: Annotated[
        Literal["refuse", "predict"] | None,
        _option(COLUMNS, None, "'predict' keeps the rows that lack a state value."),
    ] = None,
    where: Annotated[
        list[str] | None, _option(COLUMNS, "COLUMN=VALUE", "Read only the rows with this value.")
    ] = None,
    keep_wild: Annotated[
        bool, _option(COLUMNS, None, "Learn the values far beyond all others, too.", "--keep-wild")
    ] = False,
    episode: Annotated[
        str | None, _option(COLUMNS, "COLUMNS", "A change of a value starts an episode.")
    ] = None,
    time: Annotated[
        str | None,
        _option(TIME, "COLUMN", "The clock, or two as in sec,nanosec. A bag's: recorded, header."),
    ] = None,
    join: Annotated[
        bool, _option(TIME, None, "The files are topics of one run: join them by time.", "--join")
    ] = False,
    rate: Annotated[
        float | None,
        _option(TIME, "HZ", "Steps a second. By default, the log's own.", callback=_positive),
    ] = None,
    time_unit: Annotated[
        Literal["s", "ms", "us", "ns"] | None, _option(TIME, None, "What the clock counts.")
    ] = None,
    max_gap: Annotated[
        float | None,
        _option(TIME, "SECONDS", "A longer silence starts an episode.", callback=_positive),
    ] = None,
    action_shift: Annotated[
        int | None,
        _option(TIME, "STEPS", "The actions are stamped so many steps late.", min=0, max=1000),
    ] = None,
    hold_actions: Annotated[
        bool, _option(TIME, None, "The actions are as slow as they are logged.", "--hold-actions")
    ] = False,
    separator: Annotated[
        str | None, _option(TEXT, "CHAR", "Between the fields.", callback=_separator)
    ] = None,
    decimal_comma: Annotated[
        bool, _option(TEXT, None, "1,234 is a fraction.", "--decimal-comma")
    ] = False,
    skip_lines: Annotated[
        int, _option(TEXT, "N", "Lines to ignore at the top.", min=0, max=100_000)
    ] = 0,
    names: Annotated[str | None, _option(TEXT, "A,B,...", "Names for all the columns.")] = None,
    encoding: Annotated[str | None, _option(TEXT, "NAME", "Such as cp1252.")] = None,
    url: Annotated[
        str | None, _option(MODEL, "ADDRESS", "Learn on this server. OEELM_TOKEN gives the token.")
    ] = None,
    model: Annotated[
        str | None, _option(MODEL, "NAME", "The server's model, created if need be.")
    ] = None,
    baseline: Annotated[
        bool, _option(RESULTS, None, "The robot was healthy until the last log.", "--baseline")
    ] = False,
    as_json: Annotated[bool, _option(RESULTS, None, "Print JSON.", "--json")] = False,
    plot: Annotated[Path | None, _option(RESULTS, "FILE", "Draw errors and health.")] = None,
    save: Annotated[
        Path | None, _option(RESULTS, "FILE", "Write the model, for `oeelm models import`.")
    ] = None,
    **given: Any,
) -> None:
    """Learn from recorded logs, and compare the errors with a linear model's.

    Given several logs, also say how the last one differs.
    Without --state, list the columns and a command to start from.
    """
    from oeelm.logs.options import LogOptions
    from oeelm.replay import command

    if (url is None) != (model is None):
        raise BadParameter("--url and --model go together")
    options = LogOptions(
        state=state or (),
        action=action or (),
        angles=angles or (),
        quaternions=quaternion or (),
        context=context or (),
        pose_position=pose_position or (),
        pose_orientation=pose_orientation or (),
        pose_velocity=pose_velocity or (),
        missing=missing,
        episode=episode,
        where=where or (),
        join=join,
        keep_wild=keep_wild,
        time=time,
        time_unit=time_unit,
        rate=rate,
        max_gap=max_gap,
        action_shift=action_shift,
        hold_actions=hold_actions,
        separator=separator,
        decimal_comma=decimal_comma,
        skip_lines=skip_lines,
        names=names,
        encoding=encoding,
    )
    if not state:
        return command.show_overview(logs, options, as_json)
    settings = {name: value for name, value in given.items() if value is not None}
    command.run(
        logs,
        options,
        settings,
        (url, model) if url is not None and model is not None else None,
        as_json,
        plot,
        save,
        baseline,
    )
