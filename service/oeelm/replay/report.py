"""A replay's result, and a log's overview, for a terminal or as JSON."""

import math
import re
from collections.abc import Iterator
from dataclasses import asdict
from itertools import groupby
from typing import Any

import numpy as np
from rich import box
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from oeelm.kernels.compiled import Floats
from oeelm.logs.log import counted
from oeelm.logs.reading import Recording
from oeelm.logs.suggest.overview import Overview
from oeelm.replay.learning import Outcome
from oeelm.replay.scores import PREDICTORS, Errors
from oeelm.replay.watching import Comparison, Story
from oeelm_client.core.text import printable
from oeelm_client.wire.health import Health

MOST_EVENTS = 20  # in a terminal
MOST_COMPARED = 12  # channels, likewise


def to_json(recording: Recording, outcome: Outcome, story: Story) -> dict[str, Any]:
    """Strict JSON: a figure that cannot be known is null."""

    def by_predictor(figures: Floats) -> dict[str, float | None]:
        return dict(zip(PREDICTORS, map(_known, figures.tolist()), strict=False))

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
        "events": [asdict(event) for event in story.events],
        "health": asdict(story.health),
        "logs": [
            {"name": name, "transitions": count, "state": health and health.state}
            for name, count, health in _logs(recording, story)
        ],
        "comparison": (found := story.comparison)
        and {
            "rms_error": {
                name: {"earlier": _known(earlier), "last": _known(last)}
                for name, (earlier, last) in zip(
                    recording.channels.state, found.rms().T.tolist(), strict=True
                )
            },
            "unfamiliar": found.unfamiliar,
        },
        "notes": recording.notes,
    }


def print_report(recording: Recording, outcome: Outcome, story: Story) -> None:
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
    console.print(
        "Channels show the RMS error in their own units. The normalised error is the squared error "
        "over the variance of the change. Each prediction was made before its outcome was "
        f"learned, and the first {outcome.warm_up:,} transitions are not scored."
    )
    for title, errors in (("One step", outcome.one_step), ("Ten steps", outcome.ten_steps)):
        if text := verdict(errors):
            console.print(f"{title} ahead, {text}.", style="bold")
    _print_events(console, story)
    _print_motors(console, story.health)
    if story.comparison:
        _print_comparison(console, recording, story.comparison)
    console.print(printable(headline(recording, story)), style="bold")


def headline(recording: Recording, story: Story) -> str:
    """The model's own word on the robot."""
    *earlier, (name, length) = recording.logs
    if story.health.state == "undiagnosed":
        return "The classic learner does not diagnose the robot."
    sentence = f"At the end of {name}, {story.health.summary}"
    step = story.health.since - story.samples_before
    for other, count in recording.logs if earlier and story.health.state == "changed" else ():
        sentence += f" (step {step:,} of {other})" * (0 < step <= count)
        step -= count
    end = max(story.readings)
    states = [each.state for learned, each in story.readings.items() if learned > end - length]
    if story.health.state != "changed" and "changed" in states:
        sentence += (
            f", but it differed in about {states.count('changed') / len(states):.0%} of the log"
        )
    return sentence + "."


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
    """The model's normalised error beside that of the best of the others."""
    model, *others = errors.mean
    rivals = zip(others, ("the linear model", "no change", "the physics alone"), strict=False)
    rival, name = min(rivals, key=lambda each: math.inf if math.isnan(each[0]) else each[0])
    if not (0 < model < math.inf and 0 < rival < math.inf):
        return ""
    if 0.95 <= model / rival <= 1.05:
        return f"oeelm is no better or worse than {name}"
    if model < rival:
        return f"oeelm has {min(1 - model / rival, 0.99):.0%} less error than {name}"
    return f"oeelm is worse than {name}, with {model / rival:.3g} times its error"


def _known(figure: float) -> float | None:
    return figure if math.isfinite(figure) else None


def _logs(recording: Recording, story: Story) -> Iterator[tuple[str, int, Health | None]]:
    """Each with its transitions, and the health at its end."""
    learned = 0
    for name, count in recording.logs:
        learned += count
        yield name, count, story.readings.get(learned)


def _print_motors(console: Console, health: Health) -> None:
    table = _figures("Motor", "gain", "outside effort")
    for name, motor in health.motors.items():
        gain = "-" if motor.gain is None else f"{motor.gain:.2f} +- {2 * (motor.gain_std or 0):.2f}"
        if motor.gain is not None or motor.offset is not None:
            table.add_row(
                Text(printable(name)), gain, "-" if motor.offset is None else f"{motor.offset:+.3g}"
            )
    if table.rows:
        console.print(table)


@np.errstate(all="ignore")
def _print_comparison(console: Console, recording: Recording, found: Comparison) -> None:
    last = printable(recording.logs[-1][0])
    earlier, later = found.rms()
    table = _figures("Without adapting", "earlier logs", "last log", "ratio")
    for n in np.argsort(-np.nan_to_num(later / earlier), kind="stable")[:MOST_COMPARED]:
        figures = (_figure(earlier[n]), _figure(later[n]), _figure(later[n] / earlier[n]))
        table.add_row(Text(printable(recording.channels.state[n])), *figures)
    console.print(table)
    console.print(
        f"These are the RMS errors of a copy of the model that had not seen {last}, the most "
        f"changed first. In {found.unfamiliar:.0%} of that log, a state or an action is beyond "
        "what the copy had seen, which raises its errors too."
    )
    if found.before.state == "learning":
        console.print(
            f"The earlier logs are too short for a baseline, so part of {last} went into it. Go by "
            "the errors above, or give more of the healthy robot."
        )
    elif found.before.state == "changed":
        console.print(
            f"The robot had changed before {last}. To judge that log against the robot as it was "
            "then, pass --baseline."
        )


def _figures(title: str, *columns: str) -> Table:
    figures = (Column(name, justify="right") for name in columns)
    return Table(Column(title, overflow="fold"), *figures, box=box.SIMPLE)


def _figure(figure: float) -> str:
    return f"{figure:.3g}" if math.isfinite(figure) else "-"


def _print_events(console: Console, story: Story) -> None:
    if not story.events:
        return console.print()
    table = Table(
        Column("Sample", justify="right"), Column("Event", overflow="fold"), box=box.SIMPLE
    )
    for event in story.events[-MOST_EVENTS:]:
        table.add_row(f"{event.sample:,}", Text(printable(event.summary)))
    console.print(table)
    if len(story.events) > MOST_EVENTS:
        console.print(f"These are the last {MOST_EVENTS} events; --json has more.\n")


def _table(title: str, names: list[str], errors: Errors) -> Table:
    def cells(figures: Floats) -> list[Text]:
        best = min(filter(math.isfinite, figures), default=None)
        return [Text(_figure(figure), "bold" if figure == best else "") for figure in figures]

    columns = ("oeelm", "linear", "nothing changes", "physics alone")
    table = _figures(title, *columns[: len(errors.mean)])
    for name, rms in zip(names, errors.rms.T, strict=True):
        table.add_row(Text(printable(name)), *cells(rms))
    table.add_section()
    table.add_row("normalised error", *cells(errors.mean))
    return table


def _console() -> Console:
    return Console(markup=False, emoji=False, highlight=False)
