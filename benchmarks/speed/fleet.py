"""How many robots at 100 Hz one server process carries."""

import gc
import sys
from collections.abc import Iterator

import numpy as np

from benchmarks.load import connect, drive
from benchmarks.speed.measure import Row, Workload, alone, duration
from oeelm.demo.process import temporary_server

SIZES = (4, 8, 12, 16, 20, 24, 28, 32, 40, 48, 64, 96)
MOST_P99 = 0.01
RUNS = 3  # of five seconds for each size; their median counts


def fleet(work: Workload) -> Iterator[Row]:
    """The fleet grows until it has missed the bound at two sizes in a row."""
    robots, carried, misses = [], 0, 0
    with temporary_server() as (url, _):
        gc.freeze()  # a full collection in this process would count against the server
        for size in SIZES:
            robots += connect(url, size - len(robots), work, first=len(robots))
            p99 = np.median([np.percentile(drive(robots, 5 * work.scale), 99) for _ in range(RUNS)])
            print(f"  {size} robots: p99 {duration(p99)}", file=sys.stderr)
            carried, misses = (size, 0) if p99 < MOST_P99 else (carried, misses + 1)
            if misses == 2:
                break
        for robot in robots:
            robot.socket.close()
    yield alone("Robots at 100 Hz on one core, with a p99 under 10 ms", carried, "{}")
