"""A healthy arm repeats a set of tasks: `python -m benchmarks.diagnosis.endurance`."""

from collections.abc import Iterator
from typing import Annotated

import numpy as np
import typer
from numba import njit

from oeelm import ForwardModel

TASKS, LENGTH, DT = 6, 600, 0.02


@njit
def _follow(state: np.ndarray, goals: np.ndarray, noise: np.ndarray) -> np.ndarray:
    """A two-link arm with friction, under PD control. Gives rows of its readings and torques."""
    rows = np.empty((len(goals), 6))
    for t in range(len(goals)):
        rows[t, :4] = seen = state + noise[t, :4]
        error = goals[t] - seen[:2]
        rows[t, 4:] = np.array([30, 12]) * error - np.array([4, 1.2]) * seen[2:] + noise[t, 4:]
        for _ in range(4):
            q1, q2, d1, d2 = state
            a, b, c = 0.47 + 0.26 * np.cos(q2), 0.13 * (1 + np.cos(q2)), 0.18
            turn, weight = 0.13 * np.sin(q2), 3.1 * np.sin(q1 + q2)
            f1 = rows[t, 4] + turn * d2 * (2 * d1 + d2) - 7 * np.sin(q1) - weight
            f1 -= 0.3 * d1 + 0.15 * np.tanh(10 * d1)
            f2 = rows[t, 5] - turn * d1 * d1 - weight - 0.2 * d2 - 0.1 * np.tanh(10 * d2)
            state[2] += DT / 4 * (c * f1 - b * f2) / (a * c - b * b)
            state[3] += DT / 4 * (a * f2 - b * f1) / (a * c - b * b)
            state[:2] += DT / 4 * state[2:]
    return rows


def tasks(rng: np.random.Generator) -> Iterator[np.ndarray]:
    """Paths of their own size and speed, in random order. Each starts and ends at rest."""
    time, paths = DT * np.arange(LENGTH)[:, None, None], []
    for _ in range(TASKS):
        waves = np.sin(
            time * rng.uniform(0.3, rng.uniform(1, 4), (2, 3)) + rng.uniform(0, 6, (2, 3))
        )
        envelope = np.sin(np.pi * np.minimum(np.arange(LENGTH) / (LENGTH - 50), 1))[:, None]
        paths.append(
            envelope * (rng.uniform(0.15, 0.5) * waves.sum(-1) + rng.uniform(-0.5, 0.5, 2))
        )
    state = np.zeros(4)
    while True:
        noise = rng.normal(0, [2e-4, 2e-4, 5e-3, 5e-3, 0.2, 0.2], (LENGTH, 6))
        yield _follow(state, paths[rng.integers(TASKS)], noise)


def main(
    samples: Annotated[int, typer.Option(min=1)] = 1_000_000,
    seed: Annotated[int, typer.Option(min=0)] = 0,
) -> None:
    """Print every event, and the motors' gains at the end. It takes about a minute."""
    model, last = ForwardModel(state=4, action=2), np.zeros((0, 6))
    for task in tasks(np.random.default_rng(seed)):
        rows, last = np.r_[last, task], task[-1:]
        model.learn_many(rows[:-1, :4], rows[:-1, 4:], rows[1:, :4])
        if model.samples >= samples:
            break
    for event in model.events():
        print(f"{event.sample:,}: {event.summary}")
    print(f"{len(model.events())} events in {model.samples:,} samples.", model.health().motors)


if __name__ == "__main__":
    typer.run(main)
