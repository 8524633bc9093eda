"""Run `python -m benchmarks.control [vehicle] [arm] [nmpc] [speed]`. With no name, all four run."""

from enum import StrEnum
from multiprocessing import get_context
from typing import Annotated

import typer
from threadpoolctl import threadpool_limits

from benchmarks.control import loops, speed

Part = StrEnum("Part", ["vehicle", "arm", "nmpc", "speed"])


def main(
    parts: Annotated[list[Part] | None, typer.Argument()] = None,
    seeds: Annotated[int | None, typer.Option(min=1, help="5, 20 and 20 if unset.")] = None,
    jobs: Annotated[int | None, typer.Option(min=1, help="Processes; one a core if unset.")] = None,
) -> None:
    """Print a table for each part. The robots and the controllers are those of `examples/`."""
    for part in parts or Part:
        if part == "speed":
            with threadpool_limits(1):
                speed.report()
            continue
        trial, report, count = loops.PARTS[part]
        with get_context("spawn").Pool(jobs, threadpool_limits, (1,)) as pool:
            report(pool.map(trial, range(seeds or count), chunksize=1))


if __name__ == "__main__":
    typer.run(main)
