"""Measure accuracy: `python -m benchmarks.accuracy [FOLDER]`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from benchmarks.accuracy import ablation, comparison, logs
from benchmarks.accuracy.jobs import OEELM, run_all
from benchmarks.peers import GRIDS
from benchmarks.report import RESULTS, save_figure
from oeelm.model import warm_up
from oeelm_client.core.errors import InputError

LEARNERS = [OEELM, *GRIDS]
HISTORIES = [0, 2, 6]


def main(
    folder: Annotated[
        Path | None, Argument(help="CSV logs, in place of the simulated robots.")
    ] = None,
    state: Annotated[str, Option(help="The pattern of the state's columns.")] = "s.*",
    action: Annotated[str, Option(help="That of the action's, or '' for none.")] = "a.*",
    only: Annotated[str, Option(help="Only the logs whose name contains this.")] = "",
    learner: Annotated[list[str], Option(help="Repeat it to choose several.")] = LEARNERS,
    history: Annotated[list[str], Option(help="oeelm's; likewise.")] = ["auto"],  # noqa: B006
    peer_history: Annotated[list[int], Option(min=0, help="A peer gets its best.")] = HISTORIES,
    seeds: Annotated[int, Option(min=1, help="Of oeelm; their errors are averaged.")] = 3,
    conditions: Annotated[bool, Option(help="Add ablations under hard conditions.")] = False,
    ablations: Annotated[bool, Option(help="Set oeelm against its own variants.")] = False,
    redo: Annotated[bool, Option(help="Run oeelm again, though its source is the same.")] = False,
    plot: Annotated[Path, Option(help="Learning curves, at the first history.")] = (
        RESULTS / "accuracy.png"
    ),
    cache: Annotated[Path, Option(help="Keeps logs and results.")] = RESULTS / "accuracy",
) -> None:
    """Print Markdown tables of errors, beside each peer's best setting for each log.

    A log has a row for each step, and may have a column `episode`. In a file named
    *_damage.csv, a column `regime` names the body.
    """
    if unknown := set(learner) - set(LEARNERS):
        raise typer.BadParameter(f"unknown learner {min(unknown)!r}; choose among {LEARNERS}")
    if not all(length.isdecimal() or length == "auto" for length in history):
        raise typer.BadParameter("a history is a number of steps, or auto")
    history = [int(length) if length.isdecimal() else length for length in history]
    try:
        sets = (
            {"Logs": logs.read_folder(folder, state, action)} if folder else logs.simulated(cache)
        )
    except InputError as error:
        raise typer.BadParameter(str(error)) from None
    sets = {title: [log for log in part if only in log.name] for title, part in sets.items()}
    every = [log for part in sets.values() for log in part]
    if not every:
        raise typer.BadParameter(f"no log's name contains {only!r}")
    if ablations or OEELM in learner:
        warm_up()  # once, and not in each worker

    if ablations:
        results = run_all(ablation.jobs(every, history, seeds, conditions), cache, redo)
    else:
        jobs = comparison.jobs(every, history, learner, seeds, peer_history)
        results = run_all(jobs, cache, redo)
        save_figure(comparison.learning_curves(results, every, history[0], learner), plot)
    for title, part in sets.items():
        if part and ablations:
            ablation.print_ablations(title, results, part, history)
        elif part:
            comparison.print_errors(title, results, part, history, learner)
            if OEELM in learner:
                comparison.print_diagnosis(title, results, part, history)


if __name__ == "__main__":
    typer.run(main)
