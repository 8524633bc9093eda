"""CPU time and delay for a sample, in a fleet of one node and in a server with a data folder."""

import gc
import time
from contextlib import suppress

import numpy as np
import psutil

from benchmarks.load import connect, drive
from benchmarks.report import print_table
from benchmarks.speed.measure import Workload, duration
from deploy.local.fleet import running_fleet
from deploy.local.programs import Node


def cpu_seconds(program):
    """Of a process and its children, those that have ended too."""
    root, seconds = psutil.Process(program.process.pid), 0.0
    for process in (root, *root.children(recursive=True)):
        with suppress(psutil.NoSuchProcess):
            seconds += sum(process.cpu_times()[:4])
    return seconds


def cost(robots: int = 24, seconds: float = 8, rounds: int = 4, scale: float = 1):
    """The two take turns, so that both meet the same machine."""
    work = Workload(scale)
    with running_fleet(nodes=1) as fleet:
        alone = Node(fleet.folder / "alone.log", data_dir=fleet.folder / "data").launch().wait()
        try:
            programs = {
                "folder": {"A server with a data folder": alone},
                "fleet": {"A node": fleet.nodes[0], "HAProxy": fleet.router},
            }
            programs["fleet"]["PostgreSQL"] = fleet.database
            groups = {"folder": connect(alone.url, robots, work)}
            groups["fleet"] = connect(fleet.url, robots, work)
            spent = dict.fromkeys([name for each in programs.values() for name in each], 0.0)
            delays, log_bytes = {kind: [] for kind in groups}, -_log_position(fleet)
            gc.freeze()
            for _ in range(rounds):
                for kind, group in groups.items():
                    before = {name: cpu_seconds(each) for name, each in programs[kind].items()}
                    delays[kind].append(drive(group, seconds))
                    time.sleep(0.5)  # for the last sync
                    for name, program in programs[kind].items():
                        spent[name] += cpu_seconds(program) - before[name]
            log_bytes += _log_position(fleet)
        finally:
            alone.stop()
    samples, usual = sum(map(len, delays["fleet"])), spent["A server with a data folder"]
    print_table(
        f"CPU time for each sample, with {robots} robots at 100 Hz",
        ["Process", "Time", "Times the first"],
        [[name, duration(used / samples), f"{used / usual:.2f}"] for name, used in spent.items()],
    )
    print_table(
        "From when a sample is due until its acknowledgement",
        ["Storage", "Median", "p99"],
        [[kind, *map(duration, np.percentile(each, [50, 99]))] for kind, each in delays.items()],
    )
    print(f"PostgreSQL's write-ahead log grew by {log_bytes / samples:.0f} bytes for each sample.")


def _log_position(fleet):
    return int(fleet.database.sql("SELECT pg_current_wal_lsn() - '0/0'"))
