"""The parts that need no server."""

import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import cycle, repeat

import numpy as np

from benchmarks.peers import GRIDS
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
from oeelm import ClassicLearner, ForwardModel
from oeelm.model.served import ServedModel
from tests.learners.classic.transcription import Transcription


class OneAtATime:
    """A peer with `learn` as a model has it. It is given its scales, and sees no past."""

    def __init__(self, work: Workload, name: str) -> None:
        states, actions, next_states = work.arrays
        inputs = np.hstack((states, actions))
        self._centre, self._spread = inputs.mean(axis=0), inputs.std(axis=0)
        self._size, self._z = (next_states - states).std(axis=0), np.ones((1, inputs.shape[1] + 1))
        regressor, grid = GRIDS[name]
        self._regressor = regressor(self._z.size, len(self._size), **grid[0])

    def learn(self, state, action, next_state):
        self._z[0, :-1] = (np.concatenate((state, action)) - self._centre) / self._spread
        change = self._regressor.learn(self._z, ((next_state - state) / self._size)[None])
        return state + change[0] * self._size


def learn(work: Workload) -> Iterator[Row]:
    """The peers are those whose accuracy is measured."""
    models = [work.warmed(ForwardModel(**SPEC, history=history)) for history in ("auto", 0)]
    blocks = [stopwatch(model.learn, work.samples(), 1000) for model in models]
    blocks += [stopwatch(OneAtATime(work, name).learn, work.samples(), 200) for name in GRIDS]
    with _one_core():
        seconds = interleave(work.sized(20), *blocks)
        # Without the peers, which would leave a cold cache for one sample in a thousand.
        unbroken = interleave(work.sized(40), blocks[0])[0]
    ours, plain, *peers = map(typical, seconds)
    what = "Predict and learn one sample, in process"
    for name, theirs in zip(GRIDS, peers, strict=True):
        yield faster(what, ours, name, theirs)
    yield longer(what, ours, "`history=0`", plain)
    worst = np.percentile(unbroken, 99.9)
    yield longer("The 99.9th percentile of `learn`", worst, "Its mean", unbroken.mean())


@contextmanager
def _one_core() -> Iterator[None]:
    """For this process and those that it starts: a virtual machine's cores differ in speed."""
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(cores)})
    try:
        yield
    finally:
        os.sched_setaffinity(0, cores)


def classic(work: Workload) -> Iterator[Row]:
    rng, rows = np.random.default_rng(0), 2000
    x = rng.integers(2, size=(rows, 20)).astype(float)
    y = np.sin(x @ rng.normal(size=20)) + rng.normal(size=rows)
    blocks = [
        stopwatch(kind(20, 100, regime="evolution").learn_many, repeat((x, y)), 1)
        for kind in (ClassicLearner, Transcription)
    ]
    ours, theirs = (typical(seconds) / rows for seconds in interleave(work.sized(15), *blocks))
    what = "Classic learner, evolution, 100 features, a sample"
    yield faster(what, ours, "NumPy transcription", theirs)


def rollouts(work: Workload) -> Iterator[Row]:
    """Only the main thread shares a query among the cores, so another thread shows one core."""
    query = work.arrays[0][100], work.batch(30_000)[1].reshape(1000, 30, -1)
    block = stopwatch(work.warmed(ForwardModel(**SPEC)).rollout, repeat(query), 1)
    with ThreadPoolExecutor(1) as thread:
        blocks = block, lambda: thread.submit(block).result()
        shared, alone = map(typical, interleave(work.sized(30), *blocks))
    yield faster("1,000 rollouts of 30 steps", shared, "On one core", alone)


def scaling(work: Workload) -> Iterator[Row]:
    """Time for a sample, and memory, at ten times the channels, the features and the models."""
    usual = work.warmed(ForwardModel(**SPEC))
    walkers = [work.batch(2 * WARM_UP, start=97 * shift) for shift in range(10)]
    side_by_side = zip(*(np.hstack(parts) for parts in zip(*walkers, strict=True)), strict=True)
    wide = ForwardModel(**{name: 10 * size for name, size in SPEC.items()})
    large = ForwardModel(**SPEC, features=10 * usual.spec.features)
    ten = cycle([usual.copy() for _ in range(10)])
    in_turn = ((next(ten), *sample) for sample in work.samples() for _ in range(10))
    base, *others = map(
        typical,
        interleave(
            work.sized(10),
            stopwatch(usual.learn, work.samples(), 1000),
            stopwatch(wide.learn, cycle(side_by_side), 300),
            stopwatch(large.learn, work.samples(), 200),
            stopwatch(ForwardModel.learn, in_turn, 1000),
        ),
    )
    for what, seconds in zip(("channels", "features", "models, in turn"), others, strict=True):
        yield longer(f"A sample at ten times the {what}", seconds, "The default", base)
    small = ServedModel.memory(usual.spec) / 1e6
    for what, model in (("channels", wide), ("features", large)):
        size = ServedModel.memory(model.spec) / 1e6
        figures = f"{size:.1f} MB", "The default", f"{small:.1f} MB", size / small
        yield Row(f"Memory at ten times the {what}", *figures, "{:.3g} times as much")
