"""`oeelm replay`: learn from recorded logs, and show whether that beats a linear model."""

import math
import re
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, BadParameter, Option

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


def _history(value: str | None) -> str | None:
    if value not in (None, "auto") and not re.fullmatch(r"[-+]?[0-9]+", value or ""):
        raise BadParameter("must be a number of steps, or 'auto'")
    return value


def replay(
    logs: Annotated[
        list[Path],
        Argument(help="CSV, Parquet, .npz, .mat, ULog, ROS bags or folders. Each is an episode."),
    ],
    state: Annotated[
        list[str] | None,
        _option(COLUMNS, "NAMES", "Names or patterns such as 's.*'. Repeat it, or use commas."),
    ] = None,
    action: Annotated[list[str] | None, _option(COLUMNS, "NAMES", "The commands.")] = None,
    angles: Annotated[
        list[str] | None, _option(COLUMNS, "NAMES", "State channels in radians that may wrap.")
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
        str | None, _option(COLUMNS, "COLUMN", "A change of its value starts an episode.")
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
    encoding: Annotated[str, _option(TEXT, "NAME", "Such as utf-16 or cp1252.")] = "utf-8-sig",
    history: Annotated[
        str | None, _option(MODEL, "N|auto", "Past steps that the model sees.", callback=_history)
    ] = None,
    features: Annotated[int | None, _option(MODEL, "N", "Hidden units.")] = None,
    learner: Annotated[
        Literal["default", "classic"] | None, _option(MODEL, None, "'classic' is the papers'.")
    ] = None,
    regime: Annotated[
        Literal["fixed", "selection", "evolution"] | None,
        _option(MODEL, None, "What becomes of weak features."),
    ] = None,
    archive: Annotated[bool | None, _option(MODEL, None, "The long-term memory.")] = None,
    rehearsals: Annotated[
        int | None, _option(MODEL, "N", "Stored samples to learn again at each update.")
    ] = None,
    seed: Annotated[int | None, _option(MODEL, "N", "Of the model's random choices.")] = None,
    url: Annotated[
        str | None, _option(MODEL, "ADDRESS", "Learn on this server. OEELM_TOKEN gives the token.")
    ] = None,
    model: Annotated[
        str | None, _option(MODEL, "NAME", "The server's model, created if need be.")
    ] = None,
    as_json: Annotated[bool, _option(RESULTS, None, "Print JSON.", "--json")] = False,
    plot: Annotated[Path | None, _option(RESULTS, "FILE", "Draw the errors.")] = None,
    save: Annotated[
        Path | None, _option(RESULTS, "FILE", "Write the model, for `oeelm models import`.")
    ] = None,
) -> None:
    """Learn from recorded logs, and compare the errors with a linear model's.

    Without --state, list the columns and a command to start from.
    """
    from oeelm.logs import command
    from oeelm.logs.options import LogOptions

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
        separator=separator,
        decimal_comma=decimal_comma,
        skip_lines=skip_lines,
        names=names,
        encoding=encoding,
    )
    if not state:
        return command.show_overview(logs, options, as_json)
    given = {
        "history": history if history in (None, "auto") else int(history or 0),
        "features": features,
        "learner": learner,
        "regime": regime,
        "archive": archive,
        "rehearsals": rehearsals,
        "seed": seed,
    }
    settings = {name: value for name, value in given.items() if value is not None}
    command.run(
        logs,
        options,
        settings,
        (url, model) if url is not None and model is not None else None,
        as_json,
        plot,
        save,
    )
