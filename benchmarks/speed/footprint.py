"""What a server takes: to start, in memory, and when it has nothing to do."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from unittest.mock import patch

import numpy as np
import psutil

from benchmarks.speed.measure import SPEC, Row, Workload, alone, duration
from oeelm import ForwardModel
from oeelm.demo.process import temporary_server
from oeelm_client import Client


def start(work: Workload) -> Iterator[Row]:
    state, action, next_state = next(work.samples())
    starts, firsts = [], []
    for _ in range(4):  # the first may compile, and is left out
        began = time.perf_counter()
        with temporary_server() as (url, _):
            starts.append(time.perf_counter() - began)
            with Client(url) as client:
                model = client.model("first", **SPEC)
                requests = (
                    (model.learn, state, action, next_state),
                    (model.learn_many, *work.batch(8)),
                    (model.predict, state, action),
                    (model.rollout, state, [action] * 10),
                    (model.linearize, state, action),
                    (model.features,),
                    (model.predictor,),
                )
                firsts.append(max(_seconds(*request) for request in requests))
    ready, first = np.median(starts[1:]), np.median(firsts[1:])
    yield alone("A second start, until ready", ready, "{:.2f} s")
    yield alone("The slowest first request of each kind", 1e3 * first, "{:.1f} ms")
    command = [Path(sys.executable).with_name("oeelm"), "--help"]
    yield alone("`oeelm --help`", _seconds(subprocess.check_output, command), "{:.2f} s")


def first_start(work: Workload) -> Iterator[Row]:
    """Until a server is ready, with no kernel in the cache."""

    def start_afresh() -> None:
        with (
            tempfile.TemporaryDirectory() as empty,
            patch.dict(os.environ, NUMBA_CACHE_DIR=empty),
            temporary_server(),
        ):
            pass

    yield alone("The first start after installation", _seconds(start_afresh), "{:.0f} s")


def size(work: Workload) -> Iterator[Row]:
    """By the server's resident memory, so that all that comes with a model counts."""
    rows, models = work.sized(10_000), 10
    with temporary_server() as (url, pid), Client(url) as client:
        resident = []
        for index in range(models + 3):
            client.model(f"robot{index}", **SPEC).learn_many(*work.batch(rows))
            time.sleep(0.5)  # for its checkpoint
            resident.append(psutil.Process(pid).memory_info().rss / 1e6)
    each = (resident[-1] - resident[2]) / models  # the first ones also fill the server's buffers
    yield alone("A server with one model", resident[0], "{:.0f} MB")
    yield alone("Each of ten more models", each, "{:.1f} MB")
    file = work.warmed(ForwardModel(**SPEC)).to_bytes()
    yield alone("A model's file", len(file) / 1e6, "{:.1f} MB")


def idle(work: Workload) -> Iterator[Row]:
    with temporary_server() as (url, pid), Client(url) as client:
        work.warmed(client.model("idle", **SPEC))
        server, seconds = psutil.Process(pid), work.sized(10)
        time.sleep(2)  # for the journal's last sync
        before = sum(server.cpu_times()[:2])
        time.sleep(seconds)
        used = sum(server.cpu_times()[:2]) - before
    what = f"An idle server with an open stream, over {duration(seconds)}"
    yield alone(what, 100 * used / seconds, "{:.1f}% of a core")


def memory(work: Workload) -> Iterator[Row]:
    """The server's resident memory after each tenth of 5 million samples."""
    batches, per_tenth, resident = work.batches(1000), work.sized(500), []
    with temporary_server() as (url, pid), Client(url) as client:
        model = client.model("memory", **SPEC)
        for _ in range(10):
            for _ in range(per_tenth):
                model.learn_many(*next(batches))
            resident.append(psutil.Process(pid).memory_info().rss / 1e6)
            print(f"  {model.samples:,} samples: {resident[-1]:.1f} MB", file=sys.stderr)
    yield Row(
        f"A server's memory, at its highest up to {model.samples:,} samples",
        f"{max(resident):.1f} MB",
        "After a tenth of them",
        f"{resident[0]:.1f} MB",
        max(resident) / resident[0],
        "{:.3f} times as much",
    )


def _seconds(call, *arguments) -> float:
    began = time.perf_counter()
    call(*arguments)
    return time.perf_counter() - began
