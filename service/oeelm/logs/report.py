"""A replay's result, and a log's overview, for a terminal or as JSON."""

import math
import re
from dataclasses import asdict
from itertools import groupby
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from oeelm.kernels.compiled import Floats
from oeelm.logs.log import counted
from oeelm.logs.overview import Overview
from oeelm.logs.reading import Recording
from oeelm.logs.replay import Outcome
from oeelm.logs.scores import PREDICTORS, Errors
from oeelm_client.text import printable

MOST_EVENTS = 20  # in a terminal


def to_json(recording: Recording, outcome: Outcome) -> dict[str, Any]:
    """Strict JSON: a figure that cannot be known is null."""

    def by_predictor(figures: Floats) -> dict[str, float | None]:
        numbers = [figure if math.isfinite(figure) else None for figure in figures.tolist()]
        return dict(zip(PREDICTORS, numbers, strict=True))

    def horizon(errors: Errors) -> dict[str, Any]:
        return {
            "scored": errors.scored,
            "normalised_error": by_predictor(errors.mean),
            "channels": {
                name: {
                    "rms_error": by_predictor(errors.rms[:, place]),
                    "normalised_error": by_predictor(errors.normalised[:, place]),
                }
                for place, name in enumerate(recording.channels.state)
            },
            "linear_forgetting": errors.forgetting,
            "linear_history": errors.history,
        }

    return {
        "state": recording.channels.state,
        "action": recording.channels.action,
        "rate": recording.rate,
        "rows": recording.rows,
        "skipped_rows": recording.skipped,
        "replaced_rows": recording.replaced,
        "episodes": recording.steps.episodes(),
        "transitions": outcome.transitions,
        "normalised_error": by_predictor(outcome.one_step.mean)["model"],
        "one_step": horizon(outcome.one_step),
        "ten_steps": horizon(outcome.ten_steps),
        "events": [asdict(event) for event in outcome.events],
        "notes": recording.notes,
    }


def print_report(recording: Recording, outcome: Outcome) -> None:
    console = _console()
    rate = f" at {recording.rate:g} Hz" if recording.rate else ""
    episodes = counted(recording.steps.episodes(), "episode")
    replaced = f" and replaced {recording.replaced:,}" if recording.replaced else ""
    console.print(
        f"Learned {outcome.transitions:,} transitions{rate} in {episodes}. "
        f"Skipped {recording.skipped:,}{replaced} of {recording.rows:,} rows."
    )
    for note in recording.notes:
        console.print(printable(note))
    for title, errors in (("One step", outcome.one_step), ("Ten steps", outcome.ten_steps)):
        if errors.scored:
            console.print(_table(f"{title} ahead", recording.channels.state, errors))
        else:
            console.print(f"\n{title} ahead: no episode is long enough.\n")
    _print_events(console, outcome)
    console.print(
        "Channels show the RMS error in their own units. The normalised error is the squared error "
        "over the variance of the change. Each prediction was made before its outcome was "
        f"learned, and the first {outcome.warm_up:,} transitions are not scored."
    )
    for title, errors in (("One step", outcome.one_step), ("Ten steps", outcome.ten_steps)):
        if text := verdict(errors):
            console.print(f"{title} ahead, {text}.", style="bold")


def print_overview(found: Overview) -> None:
    console = _console()
    for title, names in (("Numbers and times", found.columns), ("Other", found.other_columns)):
        if names:
            console.print(f"{title}:", style="bold")
            for _, group in groupby(names, lambda name: re.sub(r"\[\d+\]$", "[]", name)):
                items = [printable(name) for name in group]
                lines = [f"{items[0]} to {items[-1]}"] if len(items) > 4 else items
                console.print(*(f"  {line}" for line in lines), sep="\n", soft_wrap=True)
    for note in found.notes:
        console.print(printable(note))
    if found.command:
        console.print("\nChoose the state and the action. This is a guess:\n")
        console.print(f"  {printable(found.command)}", soft_wrap=True)
    else:
        console.print("\nChoose the state and the action, with --state and --action.")


def verdict(errors: Errors) -> str:
    """The model's normalised error beside that of the better of the other two."""
    model, linear, no_change = errors.mean
    rival, name = (linear, "the linear model") if linear < no_change else (no_change, "no change")
    if not (0 < model < math.inf and 0 < rival < math.inf):
        return ""
    if 0.95 <= model / rival <= 1.05:
        return f"oeelm is no better or worse than {name}"
    if model < rival:
        return f"oeelm has {min(1 - model / rival, 0.99):.0%} less error than {name}"
    return f"oeelm is worse than {name}, with {model / rival:.3g} times its error"


def _print_events(console: Console, outcome: Outcome) -> None:
    if not outcome.events:
        return console.print("The model reports no event, such as a change of the robot.\n")
    table = Table(
        Column("Sample", justify="right"), Column("Event", overflow="fold"), box=box.SIMPLE
    )
    for event in outcome.events[-MOST_EVENTS:]:
        table.add_row(f"{event.sample:,}", Text(printable(event.summary)))
    console.print(table)
    if len(outcome.events) > MOST_EVENTS:
        console.print(f"These are the last {MOST_EVENTS} events; --json has more.\n")


def _table(title: str, names: list[str], errors: Errors) -> Table:
    def cells(figures: Floats) -> list[Text]:
        best = min(filter(math.isfinite, figures), default=None)
        return [
            Text("-" if math.isnan(figure) else f"{figure:.3g}", "bold" if figure == best else "")
            for figure in figures
        ]

    figures = [Column(name, justify="right") for name in ("oeelm", "linear", "nothing changes")]
    table = Table(Column(title, overflow="fold"), *figures, box=box.SIMPLE)
    for name, rms in zip(names, errors.rms.T, strict=True):
        table.add_row(Text(printable(name)), *cells(rms))
    table.add_section()
    table.add_row("normalised error", *cells(errors.mean))
    return table


def _console() -> Console:
    return Console(markup=False, emoji=False, highlight=False)
