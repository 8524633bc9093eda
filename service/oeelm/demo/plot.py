"""The demo's picture."""

from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from oeelm.demo.robot import DT, FAILED_STRENGTH
from oeelm.demo.story import END, FAILS, REPAIRED, Record, verdict
from oeelm_client.core.errors import InputError

_OURS, _FROZEN, _FAILURE = "#0b62a4", "#d9730d", "#fbe9e7"
_WINDOW = 50  # samples in each point of the error
_CLOSE_UP = 120  # samples


def check_path(path: Path) -> None:
    """Refuse before the run what `draw` would refuse after it."""
    if path.suffix.lower() not in (".png", ".svg", ".pdf"):
        raise InputError(f"--plot is {path}; expected a name that ends in .png, .svg or .pdf")
    if not path.parent.is_dir():
        raise InputError(f"--plot is {path}, but there is no folder {path.parent}")


def draw(record: Record, path: Path) -> None:
    figure = Figure(figsize=(11, 7), layout="constrained")
    axes = figure.subplot_mosaic("EEE;abc", height_ratios=(3, 2))
    figure.suptitle("A robot arm's motor fails, and its model adapts as it runs", weight="bold")
    _errors(axes["E"], record)
    for key, start, title in (
        ("a", FAILS - _CLOSE_UP // 3, "As the motor fails"),
        ("b", REPAIRED - 500, f"{(REPAIRED - 500 - FAILS) * DT:g} s later"),
        ("c", REPAIRED - _CLOSE_UP // 3, "As it is repaired"),
    ):
        _close_up(axes[key], record, start)
        axes[key].set(title=title, xlabel="Time (s)")
    axes["a"].set_ylabel("Elbow's change of speed\nin one step (rad/s)")
    figure.legend(*axes["b"].get_legend_handles_labels(), loc="outside lower center", ncols=3)
    for panel in axes.values():
        panel.axvspan(FAILS * DT, REPAIRED * DT, color=_FAILURE, zorder=0)
        panel.spines[["top", "right"]].set_visible(False)
    figure.savefig(path, dpi=110)


def _errors(axes: Axes, record: Record) -> None:
    for predicted, start, colour in ((record.frozen, FAILS, _FROZEN), (record.learning, 0, _OURS)):
        stops = range(max(start, _WINDOW), END + 1, 10)
        errors = [record.error(predicted, stop - _WINDOW, stop) for stop in stops]
        axes.plot(np.array(stops) * DT, errors, color=colour)
    axes.set(yscale="log", xlim=(0, END * DT), xlabel="Time (s)")
    axes.set_ylabel("Error in predicting the elbow's\nnext speed (rad/s, log scale)")
    low, high = axes.get_ylim()
    axes.set_ylim(low / 1.8, high * 2.2)
    axes.yaxis.set_major_formatter("{x:g}")

    edge = axes.get_xaxis_transform()
    for start, stop, label in (
        (0, FAILS, "Healthy: learning from scratch"),
        (FAILS, REPAIRED, f"Elbow motor at {FAILED_STRENGTH:.0%}"),
        (REPAIRED, END, "Repaired"),
    ):
        axes.text((start + stop) / 2 * DT, 0.95, label, transform=edge, ha="center", weight="bold")
    middle = (FAILS + REPAIRED) // 2
    for predicted, factor, label, colour in (
        (record.frozen, 1.9, "A frozen copy stays wrong", _FROZEN),
        (record.learning, 2.2, "oeelm relearns", _OURS),
    ):
        level = factor * record.error(predicted, middle, REPAIRED)
        axes.text(middle * DT, level, label, color=colour, ha="center", weight="bold")
    for event in record.events:
        seconds = event.sample * DT
        axes.plot(seconds, 0.04, "^", color=_OURS, transform=edge)
        axes.text(seconds + 0.8, 0.025, f"oeelm {verdict(event)}", color=_OURS, transform=edge)


def _close_up(axes: Axes, record: Record, start: int) -> None:
    span = slice(start, start + _CLOSE_UP)
    seconds = np.arange(span.start, span.stop) * DT
    axes.plot(seconds, record.actual[span], color="0.7", linewidth=4, label="What the arm did")
    axes.plot(seconds, record.frozen[span], color=_FROZEN, label="Predicted by the frozen copy")
    axes.plot(seconds, record.learning[span], color=_OURS, label="Predicted by oeelm")
    axes.set_xlim(seconds[0], seconds[-1])
