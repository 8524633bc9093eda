"""The first release, taken from this repository's history, to run beside the present one.

Run as a module, this file is the process that times it: a line in names a task, and a line out
gives the seconds of each call.
"""

import json
import os
import subprocess
import sys
import tarfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from io import BytesIO
from itertools import repeat
from pathlib import Path
from unittest.mock import patch

from benchmarks.report import RESULTS
from benchmarks.speed.measure import SPEC, Workload, stopwatch
from oeelm import ForwardModel

COMMIT = "9b15b5c"
_ROOT = Path(__file__).parents[2]
Block = Callable[[], list[float]]


@contextmanager
def for_new_processes() -> Iterator[None]:
    """Python processes that start meanwhile import the first release."""
    folder = RESULTS / COMMIT
    if not folder.exists():
        archive = subprocess.check_output(
            ["git", "archive", COMMIT, "service", "client"], cwd=_ROOT
        )
        with tarfile.open(fileobj=BytesIO(archive)) as files:
            files.extractall(folder, filter="data")
    with patch.dict(os.environ, PYTHONPATH=f"{folder / 'service'}{os.pathsep}{folder / 'client'}"):
        yield


def tasks(work: Workload) -> dict[str, Block]:
    """What both releases are timed on, each with a model of its own."""
    learner, planner = (work.warmed(ForwardModel(**SPEC)) for _ in range(2))
    query = work.arrays[0][100], work.batch(30_000)[1].reshape(1000, 30, -1)
    return {
        "learn": stopwatch(learner.learn, work.samples(), 1000),
        "rollouts": stopwatch(planner.rollout, repeat(query), 1),
    }


@contextmanager
def block(task: str, work: Workload) -> Iterator[Block]:
    """One of `tasks`, run by the first release."""
    command, pipe = [sys.executable, "-m", __name__, str(work.scale)], subprocess.PIPE
    with for_new_processes():
        process = subprocess.Popen(command, cwd=_ROOT, stdin=pipe, stdout=pipe, text=True)

    def run() -> list[float]:
        print(task, file=process.stdin, flush=True)
        return json.loads(process.stdout.readline())

    with process:
        yield run


if __name__ == "__main__":
    blocks = tasks(Workload(float(sys.argv[1])))
    for line in sys.stdin:
        print(json.dumps(blocks[line.strip()]()), flush=True)
