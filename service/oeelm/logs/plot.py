"""A replay's result as a picture: the learning curve, and the error of each channel."""

from pathlib import Path
from textwrap import shorten
from typing import Any, Literal

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.backend_bases import FigureCanvasBase
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, NullFormatter

from oeelm.logs.replay import Outcome
from oeelm.logs.report import verdict
from oeelm.logs.scores import Errors
from oeelm_client.errors import InputError
from oeelm_client.text import printable

STYLES: tuple[dict[str, Any], ...] = (
    {"label": "oeelm", "color": "#0072b2", "zorder": 4},
    {"label": "linear model", "color": "#e69f00", "zorder": 3},
    {"label": "nothing changes", "color": "#999999", "zorder": 2},
)
EVENT_COLOUR = "#b3261e"
MOST_EVENTS = 12  # that are spelled out
_SETTINGS: dict[Any, Any] = {
    "text.parse_math": False,  # A name may hold a dollar sign.
    "text.usetex": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlelocation": "left",
    "axes.titlesize": 11,
}


def check_format(path: Path) -> None:
    if path.suffix[1:].lower() not in FigureCanvasBase.get_supported_filetypes():
        raise InputError(f"--plot {path}: the name must end in .png, .svg, .pdf or the like")


def save_plot(path: Path, title: str, names: list[str], outcome: Outcome) -> None:
    lower = min(1.4 + 0.26 * len(names), 40)
    captions = 0.19 * min(len(outcome.events), MOST_EVENTS + 1) + 0.01
    with matplotlib.rc_context(_SETTINGS):
        figure = Figure(figsize=(12, 4 + captions + lower), layout="constrained")
        figure.suptitle(printable(title), fontweight="bold", x=0.01, ha="left")
        grid = figure.add_gridspec(3, 2, height_ratios=(3, captions, lower - 1.1))
        curve = figure.add_subplot(grid[0, :])
        _draw_curve(curve, outcome)
        _draw_events(curve, figure.add_subplot(grid[1, :]), outcome)
        left = figure.add_subplot(grid[2, 0])
        right = figure.add_subplot(grid[2, 1], sharey=left)
        right.tick_params(labelleft=False)
        _draw_channels(left, "One step", outcome.one_step)
        _draw_channels(right, "Ten steps", outcome.ten_steps)
        left.set_yticks(range(len(names)), [printable(name) for name in names])
        left.set_ylim(len(names) - 0.5, -0.5)
        figure.savefig(path, dpi=110)


def _draw_curve(axes: Axes, outcome: Outcome) -> None:
    learned, errors = outcome.curve
    for curve, style in zip(errors.T, STYLES, strict=True):
        axes.plot(learned, np.where(curve > 0, curve, np.nan), **style)
    axes.axvspan(0, outcome.warm_up, color="#eeeeee", label="not scored")
    axes.set(xlim=(0, outcome.transitions), xlabel="transitions learned", ylabel="normalised error")
    axes.set_title("Error one step ahead, while learning (lower is better)")
    axes.figure.legend(loc="upper right", ncols=4, frameon=False)
    if (errors > 0).any():
        axes.set_yscale("log")
        _plain_ticks(axes, "y")


def _draw_events(curve: Axes, captions: Axes, outcome: Outcome) -> None:
    """A line on the curve for each event. The first few have a number, and their sentence below."""
    lines = []
    for number, event in enumerate(outcome.events, 1):
        place = event.sample - outcome.samples_before
        curve.axvline(place, color=EVENT_COLOUR, linewidth=1, alpha=0.7, zorder=1)
        if number <= MOST_EVENTS:
            height = 0.98 - 0.07 * ((number - 1) % 3)  # so that neighbours do not cover each other
            where = curve.get_xaxis_transform()
            curve.text(place, height, f" {number}", color=EVENT_COLOUR, va="top", transform=where)
            lines.append(f"{number}. {shorten(printable(event.summary), 150)}")
    if len(outcome.events) > MOST_EVENTS:
        lines.append(f"and {len(outcome.events) - MOST_EVENTS} more")
    captions.set_axis_off()
    captions.text(0, 1, "\n".join(lines), color=EVENT_COLOUR, fontsize=9, va="top", in_layout=False)


def _draw_channels(axes: Axes, title: str, errors: Errors) -> None:
    axes.set_title(f"{title} ahead:\n{verdict(errors) or 'nothing to compare'}")
    axes.set_xlabel("normalised error")
    if (errors.normalised > 0).any():
        for figures, style, marker in zip(errors.normalised, STYLES, "oDs", strict=True):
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
