"""The parts that need no server."""

import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import cycle, repeat

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.speed import first_release, peers
from benchmarks.speed.measure import (
    SPEC,
    WARM_UP,
    Row,
    Target,
    Workload,
    faster,
    interleave,
    longer,
    stopwatch,
    typical,
)
from oeelm import ClassicLearner, ForwardModel
from oeelm.learners.default import tuning
from oeelm.model.served import ServedModel
from tests.learners.classic.transcription import Transcription


def learn(work: Workload) -> Iterator[Row]:
    auto, outputs = work.warmed(ForwardModel(**SPEC, history="auto")), SPEC["state"]
    spread, features = np.hstack(work.arrays[:2]).std(axis=0), auto.spec.features
    contestants = (
        (auto, 1000),
        (peers.FourierRls(outputs, features, spread), 1000),
        (peers.River(outputs, shared_scaler=True), 100),
        (peers.River(outputs, shared_scaler=False), 100),
        (peers.VowpalWabbit(outputs), 100),
    )
    blocks = [stopwatch(one.learn, work.samples(), calls) for one, calls in contestants]
    with _one_core(), first_release.block("learn", work) as released:
        seconds = interleave(work.sized(20), first_release.tasks(work)["learn"], released, *blocks)
    ours, first, automatic, rls, trimmed, river, wabbit = map(typical, seconds)
    what = "Predict and learn one sample, in process"
    yield faster(what, ours, "River", river, Target(10, 25))
    yield faster(what, ours, "River, one scaler for all outputs", trimmed, None)
    yield faster(what, ours, "Vowpal Wabbit", wabbit, None)
    yield faster(what, ours, f"Compiled RLS, {features} features", rls, None)
    yield longer(what, ours, "First release", first, Target(2.5, at_most=True))
    what = 'The same with `history="auto"`'
    yield longer(what, automatic, "`history=0`", ours, Target(3, 1.3, at_most=True))
    yield longer(what, automatic, "First release, `history=0`", first, Target(6, at_most=True))
    for which, calls in (("", seconds[0]), (', `history="auto"`', seconds[2])):
        what, worst = f"The 99.9th percentile of `learn`{which}", np.percentile(calls, 99.9)
        yield longer(what, worst, "Its mean", calls.mean(), Target(6, 2, at_most=True))


def arithmetic(work: Workload) -> Iterator[Row]:
    """A sample's products, set against the fastest that BLAS does any on one core."""
    model, size = work.warmed(ForwardModel(**SPEC)), 1024
    matrix = np.ones((size, size), np.float32)
    blocks = (
        stopwatch(model.learn, work.samples(), 1000),
        stopwatch(np.matmul, repeat((matrix, matrix)), 3),
    )
    with _one_core(), threadpool_limits(1):
        sample, product = map(typical, interleave(work.sized(20), *blocks))
    ours, peak = _operations(model.spec) / sample / 1e9, 2 * size**3 / product / 1e9
    rates = f"{ours:.0f} GFLOP/s", "A large product in BLAS", f"{peak:.0f} GFLOP/s"
    yield Row("A sample's arithmetic", *rates, ours / peak, "{:.0%} of it")


def _operations(spec) -> float:
    """In the matrix products of a mean sample, without history. Smaller terms are left out."""
    outputs, motors = len(spec.state), len(spec.action)
    inputs, batch = outputs + motors + 1, tuning.FRESH * (1 + spec.rehearsals)
    width = inputs + spec.features
    hidden, readout, covariance = 2 * inputs * spec.features, 2 * outputs * width, 2 * width**2
    step = 2 * batch * (hidden + readout) + inputs * hidden
    step += tuning.OUTPUTS_A_TURN * (covariance + 4 * batch * width)
    least_squares = (1.5 * covariance + readout) * (1 + 1 / tuning.STEADY_EVERY)
    predictions = 4 * hidden + (5 + motors) * readout  # the live, the reference's and the trial's
    return 2 * step / tuning.FRESH + least_squares + predictions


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
    yield faster(what, ours, "NumPy transcription", theirs, Target(20, 50))


def rollouts(work: Workload) -> Iterator[Row]:
    """Only the main thread shares a query among the cores, so another thread shows one core."""
    ours = first_release.tasks(work)["rollouts"]
    with first_release.block("rollouts", work) as released, ThreadPoolExecutor(1) as thread:
        blocks = ours, lambda: thread.submit(ours).result(), released
        shared, alone, theirs = map(typical, interleave(work.sized(30), *blocks))
    what = "1,000 rollouts of 30 steps"
    yield faster(what, shared, "First release", theirs, Target(1.25, 4))
    yield faster(f"{what}, on one core", alone, "First release", theirs, None)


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
        yield longer(f"A sample at ten times the {what}", seconds, "The default", base, None)
    small = ServedModel.memory(usual.spec) / 1e6
    for what, model in (("channels", wide), ("features", large)):
        size = ServedModel.memory(model.spec) / 1e6
        figures = f"{size:.1f} MB", "The default", f"{small:.1f} MB", size / small
        yield Row(f"Memory at ten times the {what}", *figures, "{:.3g} times as much")
