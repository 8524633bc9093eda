"""One robot and one server, which journals."""

import asyncio
import tempfile
import time
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import numpy as np
import uvloop
from websockets.asyncio.client import ClientConnection

from benchmarks.speed import bare
from benchmarks.speed.echo import echo_server
from benchmarks.speed.measure import (
    SPEC,
    WARM_UP,
    Row,
    Workload,
    faster,
    interleave,
    longer,
    stopwatch,
    typical,
)
from oeelm import ForwardModel
from oeelm.demo.pace import paced
from oeelm.demo.process import temporary_server
from oeelm_client import Client
from tests.serving import Server

BLOCK = 500  # calls


def round_trip(work: Workload) -> Iterator[Row]:
    """25,000 samples for each model, which takes it through two checkpoints."""

    async def trips(socket: ClientConnection, frames: Iterator[bytes]) -> list[float]:
        seconds = []
        for frame in list(islice(frames, BLOCK)):
            began = time.perf_counter()
            await socket.send(frame)
            reply = await socket.recv()
            seconds.append(time.perf_counter() - began)
            if socket is stream:
                bare.check_learned(reply)
        return seconds

    with (
        echo_server() as echo_url,
        temporary_server() as (url, _),
        Client(url) as client,
        asyncio.Runner(loop_factory=uvloop.new_event_loop) as runner,
    ):
        model = work.warmed(client.model("client", **SPEC))
        work.warmed(client.model("bare", **SPEC)).close()
        stream = runner.run(bare.open_stream(url, "bare"))
        echo = runner.run(bare.open_socket(echo_url))
        to_learn, to_echo = (bare.learn_frames(work, WARM_UP) for _ in range(2))
        echoed, learned, by_client = interleave(
            work.sized(50),
            lambda: runner.run(trips(echo, to_echo)),
            lambda: runner.run(trips(stream, to_learn)),
            stopwatch(model.learn, work.samples(), BLOCK),
        )
        runner.run(stream.close())
        runner.run(echo.close())
    for what, ours in (("the echo's client", learned), ("`Client`", by_client)):
        for name, share in (("median", 50), ("p99", 99)):
            yield longer(
                f"`learn` round trip with {what}, {name}",
                np.percentile(ours, share),
                "Bare Starlette echo",
                np.percentile(echoed, share),
            )


def frames(work: Workload) -> Iterator[Row]:
    """Sent back to back, as `learn_many` does with a long array, and each after the last reply."""
    rows, count = 256, 40
    with (
        tempfile.TemporaryDirectory() as folder,
        Server(Path(folder) / "data", max_batch=rows) as server,
        Client(server.url) as client,
    ):
        remote, local = map(work.warmed, (client.model("frames", **SPEC), ForwardModel(**SPEC)))
        blocks = [stopwatch(one.learn_many, work.batches(rows), count) for one in (local, remote)]
        blocks.append(stopwatch(remote.learn_many, work.batches(rows * count), 1))
        theirs, awaited, streamed = map(typical, interleave(work.sized(16), *blocks))
    for how, ours in (("back to back", streamed / count), ("each awaited", awaited)):
        what = f"Frames of {rows} samples, {how}"
        yield faster(what, ours, "Learning in process", theirs)


def send(work: Workload) -> Iterator[Row]:
    """Medians: back to back, and in a loop that sleeps between its steps."""
    with temporary_server() as (url, _), Client(url) as client:
        model = work.warmed(client.model("send", **SPEC))

        def flushed(block):
            def run() -> list[float]:
                seconds = block()
                model.flush()
                return seconds

            return run

        for how, period in (("back to back", 0.0), ("at 1 kHz", 0.001)):
            samples = (sample for sample, _ in zip(work.samples(), paced(period), strict=True))
            blocks = [
                flushed(stopwatch(verb, samples, BLOCK)) for verb in (model.send, model.learn)
            ]
            ours, theirs = map(np.median, interleave(work.sized(6), *blocks))
            yield longer(f"`send`, {how}", ours, f"`learn`, {how}", theirs)
        if model.dropped:
            raise RuntimeError("samples were dropped, which is quicker than sending them")
