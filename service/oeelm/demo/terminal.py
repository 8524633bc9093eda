"""What the demo prints: a chart that grows line by line, and a summary."""

import math

from rich.console import Console
from rich.table import Table
from rich.text import Text

from oeelm.demo.robot import DT, FAILED_STRENGTH
from oeelm.demo.story import END, FAILS, REPAIRED, Record, verdict

_LINE = 250  # samples
_SETTLED = 1000  # samples at the end of each phase
_EVENTS = {
    FAILS: f"The elbow motor drops to {FAILED_STRENGTH:.0%} strength. The model is not told.",
    REPAIRED: "The motor is repaired.",
}


class Chart:
    """Prints a bar for each stretch of samples, on a logarithmic scale."""

    def __init__(self, console: Console) -> None:
        self._console, self._shown, self._noticed = console, 0, 0
        console.print("A MuJoCo arm waves at random, and the model starts from nothing.")
        console.print("[bold]Robot time   Error in the elbow's next speed, rad/s")

    def show(self, record: Record) -> None:
        for noticed in record.events[self._noticed :]:
            words = f"{noticed.sample * DT:8.1f} s   The model {verdict(noticed)}."
            self._console.print(Text(words, "cyan"))
        self._noticed = len(record.events)
        if len(record.actual) < self._shown + _LINE:
            return
        start, self._shown = self._shown, self._shown + _LINE
        error = record.error(record.learning, start, self._shown)
        bar = "#" * min(max(round(20 * math.log10(error / 0.002)), 1), 50)
        colour = "red" if FAILS <= start < REPAIRED else "green"
        self._console.print(
            Text.assemble(f"{self._shown * DT:8.1f} s   {error:.4f} ", (bar, colour))
        )
        if event := _EVENTS.get(self._shown):
            self._console.print(f"{self._shown * DT:8.1f} s   {event}", style="bold")


def summary(record: Record) -> Table:
    table = Table(
        "Arm",
        "oeelm",
        "Frozen before the failure",
        '"Nothing changes"',
        title=f"Error in rad/s over the last {_SETTLED * DT:g} s of each phase",
    )
    for phase, stop in (("Healthy", FAILS), ("Motor failed", REPAIRED), ("Repaired", END)):
        span = stop - _SETTLED, stop
        frozen = f"{record.error(record.frozen, *span):.4f}" if stop > FAILS else ""
        learning = record.error(record.learning, *span)
        table.add_row(phase, f"{learning:.4f}", frozen, f"{record.size(*span):.4f}")
    return table


def diagnosis(record: Record) -> Text:
    """What was done to the arm, and then what the model made of it in its own words."""
    done = (
        f"The elbow motor had {FAILED_STRENGTH:g} of its strength from sample {FAILS + 1:,}"
        f" to {REPAIRED:,}. Untold, the model diagnosed"
    )
    if not record.events:
        return Text(f"{done} nothing.")
    lines = (f"\n  At sample {event.sample:,}: {event.summary}" for event in record.events)
    return Text.assemble(f"{done}:", *((line, "bold") for line in lines))
