"""Simulated robots that tempt a fault detector: they dwell, repeat a path, and log measured torque.

All are healthy but `loaded_arm`, whose load changes.
"""

from collections.abc import Iterator
from functools import partial
from itertools import count, cycle, pairwise, repeat

import numpy as np

from benchmarks.robots.arms import Targets, hanging_arm, industrial_arm
from benchmarks.robots.log import Robot, Step
from benchmarks.robots.signals import smooth_noise

HOME = np.array([0.2, 0.7, 1.1, 0.1, 0.8, 0.0])
LOADS = {"0 kg": 0.0, "0.5 kg": 0.5, "1 kg": 1.0}


def _visit(poses: Iterator[np.ndarray], move: int, dwells: Iterator[int], load: float) -> Targets:
    """Minimum-jerk moves with a dwell after each. Every other move carries the load."""
    t = np.arange(move)[:, None] / move
    for (start, end), dwell, held in zip(pairwise(poses), dwells, cycle((0.0, load))):
        for target in start + (end - start) * t**3 * (10 - 15 * t + 6 * t**2):
            yield target, held
        yield from repeat((end, held), dwell)


def dwelling_arm(rng: np.random.Generator) -> Iterator[Step]:
    """At 125 Hz, it repeats six poses, between which some joints rest, and dwells at each."""
    moves = rng.uniform(-0.6, 0.6, (6, 6)) * (rng.random((6, 6)) < 0.7)
    dwells = (int(rng.integers(20, 250)) for _ in count())
    return industrial_arm(rng, _visit(cycle(HOME + moves), 150, dwells, 0.0), 8, 1e-5, True)


def picking_arm(rng: np.random.Generator) -> Iterator[Step]:
    """At 50 Hz, it carries a light part between poses that never repeat."""
    poses = (HOME + rng.uniform(-0.7, 0.7, 6) * (rng.random(6) < 0.8) for _ in count())
    dwells = (int(rng.integers(0, 120)) for _ in count())
    return industrial_arm(rng, _visit(poses, 80, dwells, 0.2), 20, 1e-4, False)


def tracing_arm(rng: np.random.Generator) -> Iterator[Step]:
    """At 500 Hz, it repeats one smooth path of five seconds."""
    phases, sizes = rng.uniform(0, 2 * np.pi, (3, 6)), rng.uniform(0.05, 0.25, (3, 6))
    harmonics = 2 * np.pi * np.arange(1, 4)[:, None] / 2500
    path = ((HOME + (sizes * np.sin(harmonics * t + phases)).sum(0), 0.0) for t in count())
    return industrial_arm(rng, path, 2, 1e-6, False)


def pendulum(rng: np.random.Generator, noise: float) -> Iterator[Step]:
    """At 50 Hz, under torques whose size changes every few seconds, and is sometimes zero."""
    angle = speed = 0.0
    for step, push in enumerate(smooth_noise(rng, 1, steps=10)):
        if step % 400 == 0:
            size = rng.choice([0.0, 1.0, 3.0, 6.0]) if step else 2.0
        yield Step(0, "healthy", rng.normal([angle, speed], noise), size * push)
        speed += 0.02 * (size * push[0] - 9.8 * np.sin(angle) - 0.7 * speed - 0.5 * angle)
        angle += 0.02 * speed


def loaded_arm(rng: np.random.Generator) -> Iterator[Step]:
    """A hanging two-link arm under random torques at 50 Hz, which carries 0, 0.5 or 1 kg."""
    return hanging_arm(rng, {name: (load, 1.0) for name, load in LOADS.items()})


HEALTHY: dict[str, Robot] = {
    "dwelling_arm": dwelling_arm,
    "picking_arm": picking_arm,
    "tracing_arm": tracing_arm,
    "pendulum": partial(pendulum, noise=2e-3),
    "exact_pendulum": partial(pendulum, noise=0.0),
}
