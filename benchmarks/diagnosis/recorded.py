"""Faults that really happened: `python -m benchmarks.diagnosis.recorded LOG.csv...`."""

from itertools import pairwise
from pathlib import Path
from typing import Annotated

import numpy as np
import polars as pl
import typer

from benchmarks.accuracy.product import ALARMS
from benchmarks.diagnosis.faults import PATIENCE, part
from benchmarks.report import print_table
from oeelm import ForwardModel

FIRST, SHORTEST = 1500, 50  # healthy samples before a fault is tried, and samples of a fault


def alarms(model: ForwardModel, after: int = 0) -> list[int]:
    return [e.sample - after for e in model.events() if e.kind in ALARMS and e.sample > after]


def examine(path: Path, healthy: list[str]) -> list[str]:
    """One model learns the healthy stretches. Each fault goes to a copy, as a first one would."""
    table = pl.read_csv(path, infer_schema_length=None)
    state, action = (table.select(f"^{kind}\\..*$").to_numpy().astype(float) for kind in "sa")
    rows = np.flatnonzero(table["episode"][1:] == table["episode"][:-1])
    samples, regime = (state[rows], action[rows], state[rows + 1]), table["regime"].to_numpy()[rows]
    model, delays = ForwardModel(state=state.shape[1], action=action.shape[1]), []
    for start, stop in pairwise(np.flatnonzero(np.r_[True, regime[1:] != regime[:-1], True])):
        if regime[start] in healthy:
            model.learn_many(*part(samples, start, stop))
        elif model.samples >= FIRST and stop - start >= SHORTEST:
            damaged = model.copy()
            damaged.learn_many(*part(samples, start, min(stop, start + PATIENCE)))
            delays.append(alarms(damaged, model.samples)[:1])
    seen = [delay[0] for delay in delays if delay]
    median = f"{np.median(seen):.0f}" if seen else ""
    false = f"{len(alarms(model))} in {model.samples:,}"
    return [path.stem, f"{len(seen)} of {len(delays)}", median, false]


def main(
    logs: Annotated[list[Path], typer.Argument(exists=True, dir_okay=False)],
    healthy: Annotated[list[str], typer.Option(help="Regimes.")] = ["healthy", "normal"],  # noqa: B006
) -> None:
    """Each log has the columns `episode` and `regime`, the state `s.*` and the action `a.*`."""
    header = ["Log", "Faults seen", "Median delay", "False alarms"]
    print_table("Recorded faults", header, [examine(path, healthy) for path in logs])


if __name__ == "__main__":
    typer.run(main)
