"""The command. Run it while nothing else runs, after `make bench-setup`."""

import os
import platform
import sys
from enum import StrEnum
from typing import Annotated

import psutil
import typer

from benchmarks.report import print_table
from benchmarks.speed import fleet, footprint, in_process, round_trip, sending
from benchmarks.speed.measure import HEADER, Workload

PARTS = {
    "learn": in_process.learn,
    "classic": in_process.classic,
    "round-trip": round_trip.round_trip,
    "frames": round_trip.frames,
    "send": round_trip.send,
    "rollouts": in_process.rollouts,
    "sending": sending.sending,
    "fleet": fleet.fleet,
    "first-start": footprint.first_start,
    "start": footprint.start,
    "size": footprint.size,
    "idle": footprint.idle,
    "scaling": in_process.scaling,
    "memory": footprint.memory,
}
Part = StrEnum("Part", {name: name for name in PARTS})
MOST_STOLEN = 1.0  # percent; a virtual machine that loses more is unfair to the servers


def main(
    only: Annotated[
        list[Part] | None,
        typer.Option(help="Repeat it for several parts.", show_default="all but memory"),
    ] = None,
    memory: Annotated[bool, typer.Option("--memory", help="Add the 5 million samples.")] = False,
    scale: Annotated[float, typer.Option(min=0.01, help="Multiplies each part's length.")] = 1.0,
) -> None:
    """Print a Markdown table of speeds, for a default model of 17 state and 6 action channels."""
    names = only or [name for name in PARTS if name != "memory"]
    work, rows = Workload(scale), []
    for name in dict.fromkeys([*names, *["memory"] * memory]):
        print(f"Measuring {name}", file=sys.stderr)
        psutil.cpu_times_percent()
        rows += PARTS[name](work)
        if (stolen := getattr(psutil.cpu_times_percent(), "steal", 0)) >= MOST_STOLEN:
            print(f"  The host withheld {stolen:.0f}% of the CPU time.", file=sys.stderr)
    machine = f"{platform.machine()}, {os.cpu_count()} cores, Python {platform.python_version()}"
    print_table(f"Speed at scale {scale:g} ({machine})", HEADER, [row.cells() for row in rows])


if __name__ == "__main__":
    typer.run(main)
