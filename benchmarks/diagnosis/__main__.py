"""The command. It takes about three minutes."""

from collections import Counter
from itertools import islice
from typing import Annotated

import numpy as np
import typer

from benchmarks.diagnosis import loads
from benchmarks.diagnosis.faults import GAINS, examine
from benchmarks.diagnosis.robots import HEALTHY
from benchmarks.report import print_table
from benchmarks.robots import HELD_OUT, ROWS

ROBOTS = HEALTHY | {
    f"{name} †": HELD_OUT[name] for name in ("arm7_fast", "arm6_loop", "soft_arm", "quadrotor")
}
KINDS = *GAINS, "stuck"


def main(
    history: Annotated[str, typer.Option(help="A number of steps, or auto.")] = "auto",
) -> None:
    """Print Markdown tables. Robots marked † are the held-out ones of the learner."""
    length = int(history) if history.isdecimal() else history
    rows, total, gains = [], Counter(), []
    for name, robot in ROBOTS.items():
        _, _, states, actions = zip(*islice(robot(np.random.default_rng(0)), ROWS), strict=True)
        samples = np.array(states[:-1]), np.array(actions[:-1]), np.array(states[1:])
        counts, weak = examine(samples, length)
        rows.append(_row(name, counts, ROWS))
        total.update(counts)
        gains += weak
    rows.append(_row("All", total, ROWS * len(ROBOTS)))
    header = ["Robot", *map(str.capitalize, KINDS), "False alarms in 10,000"]
    print_table("Faults named", header, rows)
    print(f"Of {total['right'] + total['wrong']} names given, {total['right']} were right.")
    print(f"The median gain of a motor at half strength was {np.median(gains):.2f}.\n")
    header = ["The model is", "Seen", "Named", f"Error over the next {loads.AFTER} samples"]
    print_table("Returns of a load", header, loads.rows(length))


def _row(name: str, counts: Counter, samples: int) -> list[str]:
    shares = [f"{counts[f'{kind} named']}/{counts[kind]}" for kind in KINDS]
    return [name, *shares, f"{1e4 * counts['false alarms'] / samples:.1f}"]


if __name__ == "__main__":
    typer.run(main)
