"""A replay's result as a picture: error and health along the logs, and each channel's error."""

from collections.abc import Callable
from pathlib import Path
from textwrap import fill, shorten
from typing import Any, Literal

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.backend_bases import FigureCanvasBase
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, NullFormatter

from oeelm.logs.reading import Recording
from oeelm.replay.learning import Outcome
from oeelm.replay.report import headline, verdict
from oeelm.replay.scores import Errors
from oeelm.replay.watching import Comparison, Story
from oeelm_client.core.errors import InputError
from oeelm_client.core.text import printable

STYLES: tuple[dict[str, Any], ...] = (  # in the order of `scores.PREDICTORS`
    {"label": "oeelm", "color": "#0072b2", "zorder": 4},
    {"label": "linear model", "color": "#e69f00", "zorder": 3},
    {"label": "nothing changes", "color": "#999999", "zorder": 2},
    {"label": "physics alone", "color": "#009e73", "zorder": 3},
)
STATES = {"learning": "#eeeeee", "healthy": "#dcefe0", "changed": "#f9dedc"}
EVENT_COLOUR = "#b3261e"
MOST_EVENTS = 12  # that are spelled out
MOST_MOTORS = 8  # those whose gain is furthest from 1
MOST_NAMED_LOGS = 8
COLUMNS = 80  # of the comparison's map
LEGEND: dict[str, Any] = {"loc": "upper left", "bbox_to_anchor": (1, 1), "frameon": False}
_SETTINGS: dict[Any, Any] = {
    "text.parse_math": False,  # A name may hold a dollar sign.
    "text.usetex": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlelocation": "left",
    "axes.titlesize": 11,
    "legend.fontsize": 9,
}


def check_format(path: Path) -> None:
    if path.suffix[1:].lower() not in FigureCanvasBase.get_supported_filetypes():
        raise InputError(f"--plot {path}: the name must end in .png, .svg, .pdf or the like")


def save_plot(path: Path, recording: Recording, outcome: Outcome, story: Story) -> None:
    names = [printable(name) for name in recording.channels.state]
    by_channel = min(0.4 + 0.22 * len(names), 30)
    panels: list[tuple[float, Callable[[Axes], None]]] = []  # that share the logs' axis, in inches
    if story.health.state != "undiagnosed":
        panels.append((1.3, lambda axes: _draw_health(axes, story)))
    if _gains(story):
        panels.append((1.5, lambda axes: _draw_gains(axes, story)))
    if comparison := story.comparison:
        panels.append((by_channel, lambda axes: _draw_comparison(axes, names, comparison)))
    panels.append((2.2, lambda axes: _draw_curve(axes, outcome)))
    inches = [height for height, _ in panels]
    captions = 0.19 * min(len(story.events), MOST_EVENTS + 1) + 0.01
    parts = (sum(inches) + 0.5 * len(inches) + 0.5, captions, by_channel + 1)

    with matplotlib.rc_context(_SETTINGS):
        figure = Figure(figsize=(12, sum(parts) + 0.4), layout="constrained")
        title = fill(printable(headline(recording, story)), 115, max_lines=3)
        figure.suptitle(title, fontweight="bold", x=0.01, ha="left")
        top, middle, bottom = figure.subfigures(3, 1, squeeze=False, height_ratios=parts).flat
        timeline = top.subplots(len(panels), sharex=True, squeeze=False, height_ratios=inches)[:, 0]
        for axes, (_, draw) in zip(timeline, panels, strict=True):
            draw(axes)
        _draw_logs(list(timeline), recording)
        middle.text(0.02, 1, _draw_events(timeline[0], story), color=EVENT_COLOUR, size=9, va="top")
        left, right = bottom.subplots(1, 2, sharey=True)
        _draw_channels(left, "One step", outcome.one_step)
        _draw_channels(right, "Ten steps", outcome.ten_steps)
        left.set_yticks(range(len(names)), names)
        left.set_ylim(len(names) - 0.5, -0.5)
        figure.savefig(path, dpi=110)


def _draw_health(axes: Axes, story: Story) -> None:
    learned, readings = list(story.readings), list(story.readings.values())
    for state, colour in STATES.items():
        spans = zip([0, *learned], learned, readings, strict=False)
        if bars := [(start, end - start) for start, end, each in spans if each.state == state]:
            where = axes.get_xaxis_transform()
            axes.broken_barh(bars, (0, 1), color=colour, label=state, transform=where)
    axes.plot(learned, [each.score for each in readings], color="#222222")
    axes.axhline(1, color=EVENT_COLOUR, linestyle=":", linewidth=1, label="alarm")
    axes.set(ylim=(0, 1.3 * max(1, *(each.score for each in readings))), ylabel="score")
    axes.set_title("Health: the evidence that the robot differs from its baseline")
    axes.legend(**LEGEND)


def _gains(story: Story) -> dict[str, Any]:
    """Each motor's gain and its deviation, as two rows, if they were ever known."""
    found = {}
    for name in story.health.motors:
        motors = (each.motors[name] for each in story.readings.values())
        figures = np.array([(each.gain, each.gain_std) for each in motors], float).T
        if np.isfinite(figures).any():
            found[name] = figures
    furthest = sorted(found, key=lambda name: -np.nanmax(np.abs(found[name][0] - 1)))
    return {name: found[name] for name in furthest[:MOST_MOTORS]}


def _draw_gains(axes: Axes, story: Story) -> None:
    learned, gains, lines = list(story.readings), _gains(story), []
    for gain, std in gains.values():
        lines += axes.plot(learned, gain, marker=".", markersize=2)
        axes.fill_between(learned, gain - 2 * std, gain + 2 * std, alpha=0.15)
    axes.axhline(1, color="#999999", linewidth=1, zorder=0)
    axes.set_title("Each motor's strength, relative to the baseline, with two standard deviations")
    axes.set_ylabel("gain")
    axes.legend(lines, map(printable, gains), **LEGEND)


@np.errstate(all="ignore")
def _draw_comparison(axes: Axes, names: list[str], found: Comparison) -> None:
    groups = np.array_split(np.arange(len(found.numbers)), min(COLUMNS, len(found.numbers) // 20))
    squares = np.square(np.ma.masked_invalid(found.errors))
    ratios = (
        np.ma.sqrt(np.ma.array([squares[each].mean(axis=0) for each in groups])) / found.rms()[0]
    )
    edges = [*(found.numbers[each[0]] for each in groups), found.numbers[-1] + 1]
    rows = np.arange(len(names) + 1) - 0.5
    mesh = axes.pcolormesh(edges, rows, ratios.T.clip(1, 10), cmap="OrRd", norm=LogNorm(1, 10))
    axes.set_yticks(range(len(names)), names)
    axes.invert_yaxis()
    axes.set_title(
        "Error of a copy that no longer learns, as a multiple of that in the earlier logs"
    )
    bar = axes.figure.colorbar(mesh, cax=axes.inset_axes((1.02, 0, 0.015, 1)))
    bar.set_ticks([1, 2, 5, 10], labels=["1", "2", "5", "10 or more"])
    bar.minorticks_off()


def _draw_curve(axes: Axes, outcome: Outcome) -> None:
    learned, errors = outcome.curve
    for curve, style in zip(errors.T, STYLES, strict=False):
        axes.plot(learned, np.where(curve > 0, curve, np.nan), **style)
    axes.axvspan(0, outcome.warm_up, color="#eeeeee", label="not scored")
    axes.set(xlim=(0, outcome.transitions), xlabel="transitions learned", ylabel="normalised error")
    axes.set_title("Error one step ahead, while learning (lower is better)")
    axes.legend(**LEGEND)
    if (errors > 0).any():
        axes.set_yscale("log")
        _plain_ticks(axes, "y")


def _draw_logs(timeline: list[Axes], recording: Recording) -> None:
    """A line where each starts. Of many, only the last is marked."""
    starts = np.cumsum([0, *(count for _, count in recording.logs)])
    logs = list(zip(starts.tolist(), recording.logs, strict=False))
    for start, (name, _) in logs if len(logs) <= MOST_NAMED_LOGS else logs[-1:]:
        for axes in timeline if start else ():
            axes.axvline(start, color="#222222", linestyle="--", linewidth=1)
        where = timeline[-1].get_xaxis_transform()
        timeline[-1].text(start, 0.02, f" {printable(name)}", size=9, transform=where, clip_on=True)


def _draw_events(axes: Axes, story: Story) -> str:
    """A line for each event. The first few have a number. Returns their sentences."""
    lines = []
    for number, event in enumerate(story.events, 1):
        place = event.sample - story.samples_before
        axes.axvline(place, color=EVENT_COLOUR, linewidth=1, alpha=0.7)
        if number <= MOST_EVENTS:
            height = 0.98 - 0.13 * ((number - 1) % 3)  # so that neighbours do not cover each other
            where = axes.get_xaxis_transform()
            axes.text(place, height, f" {number}", color=EVENT_COLOUR, va="top", transform=where)
            lines.append(f"{number}. {shorten(printable(event.summary), 150)}")
    if len(story.events) > MOST_EVENTS:
        lines.append(f"and {len(story.events) - MOST_EVENTS} more")
    return "\n".join(lines)


def _draw_channels(axes: Axes, title: str, errors: Errors) -> None:
    axes.set_title(f"{title} ahead:\n{verdict(errors) or 'nothing to compare'}")
    axes.set_xlabel("normalised error")
    if (errors.normalised > 0).any():
        for figures, style, marker in zip(errors.normalised, STYLES, "oDs^", strict=False):
            shown = np.where(figures > 0, figures, np.nan)
            axes.plot(shown, range(len(shown)), marker, markersize=8, alpha=0.9, **style)
        axes.set_xscale("log")
        _plain_ticks(axes, "x")
        axes.grid(axis="y", color="#eeeeee")


def _plain_ticks(axes: Axes, direction: Literal["x", "y"]) -> None:
    """Matplotlib writes a logarithmic axis in mathematical markup, which is switched off."""
    axis = axes.xaxis if direction == "x" else axes.yaxis
    low, high = axis.get_view_interval()
    axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
    some = FuncFormatter(lambda value, _: f"{value:g}" if f"{value:e}"[0] in "235" else "")
    axis.set_minor_formatter(some if high < 100 * low else NullFormatter())
    axes.grid(axis=direction, color="#dddddd")
