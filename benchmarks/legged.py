"""Legged robots that plan on a model while it learns: `python -m benchmarks.legged`.

The planner is that of `examples/legged.py`. The first episode is at random, and in the last
quarter of the episodes the first motor is dead.
"""

import time
from itertools import pairwise, product
from multiprocessing import get_context
from typing import Annotated

import gymnasium
import numpy as np
import typer
from threadpoolctl import threadpool_limits

from benchmarks.report import print_table
from examples.legged import episode, running, scorer
from oeelm import ForwardModel

# Name -> Gymnasium's name, its options, and what a state is worth.
ROBOTS = {
    "cheetah": ("HalfCheetah-v5", {}, running),
    "swimmer": ("Swimmer-v5", {}, lambda paths: 10 * paths[..., 3]),
    "ant": (
        "Ant-v5",
        {"include_cfrc_ext_in_observation": False},
        lambda paths: paths[..., 13] - 10 * (paths[..., 2] ** 2 + paths[..., 3] ** 2 > 0.15),
    ),
}


class Network:
    """The peer: two layers of 128 SiLU units, and two Adam steps on 64 stored samples a sample.

    It predicts with a moving average of its weights, and takes its scales from 200 samples.
    """

    def __init__(self, state, action, seed):
        self.rng, self.inputs, self.samples = np.random.default_rng(seed), state + action, 0
        self.shapes = [
            (rows + 1, units) for rows, units in pairwise([self.inputs, 128, 128, state])
        ]
        draws = [self.rng.normal(0, shape[0] ** -0.5, shape) for shape in self.shapes]
        self.weights = np.concatenate(draws, axis=None, dtype=np.float32)
        self.averaged, self.steps = self.weights.copy(), 0
        self.momentum, self.power = np.zeros((2, len(self.weights)), np.float32)
        self.stored = np.empty((100_000, self.inputs + state), np.float32)

    def _pass(self, weights, z):
        """The output, and for each layer its matrix, its input and its units' slopes."""
        tape, start = [], 0
        for shape in self.shapes:
            matrix = weights[start : (start := start + shape[0] * shape[1])].reshape(shape)
            a = z @ matrix[:-1] + matrix[-1]
            if start == len(weights):
                return a, [*tape, (matrix, z, None)]
            sigmoid = (1 + np.tanh(a / 2)) / 2
            tape.append((matrix, z, (a, sigmoid)))
            z = a * sigmoid

    def learn(self, state, action, next_state):
        self.stored[self.samples] = np.concatenate((state, action, next_state - state))
        self.samples += 1
        if self.samples == 200:
            self.centre, self.scale = self.stored[:200].mean(0), self.stored[:200].std(0) + 1e-6
        for _ in range(2 * (self.samples >= 200)):
            rows = (
                self.stored[self.rng.integers(self.samples, size=64)] - self.centre
            ) / self.scale
            output, tape = self._pass(self.weights, rows[:, : self.inputs])
            back, parts = (output - rows[:, self.inputs :]) / len(rows), []
            for matrix, z, units in reversed(tape):
                if units:
                    a, sigmoid = units
                    back = back * sigmoid * (1 + a * (1 - sigmoid))
                parts[:0] = z.T @ back, back.sum(axis=0)
                back = back @ matrix[:-1].T
            self._adam(np.concatenate(parts, axis=None))

    def _adam(self, gradient):
        self.steps += 1
        self.momentum = 0.9 * self.momentum + 0.1 * gradient
        self.power = 0.999 * self.power + 0.001 * gradient * gradient
        rate = 0.002 * (1 - 0.999**self.steps) ** 0.5 / (1 - 0.9**self.steps)
        self.weights -= rate * self.momentum / (np.sqrt(self.power) + 1e-8)
        self.averaged = 0.98 * self.averaged + 0.02 * self.weights

    def rollout(self, state, plans):
        paths, inputs = np.empty((*plans.shape[:2], len(state))), self.inputs
        states = np.broadcast_to(state, paths[:, 0].shape)
        for step in range(plans.shape[1]):
            x = np.hstack((states, plans[:, step]), dtype=np.float32)
            output, _ = self._pass(self.averaged, (x - self.centre[:inputs]) / self.scale[:inputs])
            paths[:, step] = states = states + self.centre[inputs:] + self.scale[inputs:] * output
        return paths


def trial(robot_name, model_name, caution, seed, episodes, steps):
    """The mean speed in each episode, and the milliseconds of processor time for a step."""
    name, options, worth = ROBOTS[robot_name]
    robot, rng = gymnasium.make(name, **options), np.random.default_rng(seed)
    sizes = {"state": robot.observation_space.shape[0], "action": robot.action_space.shape[0]}
    if model_name == "network":
        model = Network(**sizes, seed=seed)
    else:
        model = ForwardModel(**sizes, effort=model_name, seed=seed)
    score, strength, speeds = scorer(model, worth, caution), np.ones(sizes["action"]), []
    began = time.process_time()
    for number in range(episodes):
        strength[0] = number < episodes - episodes // 4
        speeds.append(episode(robot, model, score if number else None, rng, steps, strength))
    return [*speeds, 1000 * (time.process_time() - began) / (episodes * steps)]


def main(
    robot: Annotated[str, typer.Option(help=" or ".join(ROBOTS))] = "swimmer",
    model: Annotated[list[str], typer.Option()] = ["normal", "high", "network"],  # noqa: B006
    caution: Annotated[list[float], typer.Option(help="For oeelm on the cheetah.")] = [0.0],  # noqa: B006
    seeds: Annotated[int, typer.Option(min=1)] = 3,
    episodes: Annotated[int, typer.Option(min=2)] = 16,
    steps: Annotated[int, typer.Option(min=200)] = 500,
) -> None:
    """Print each episode's mean speed in m/s, averaged over the seeds."""
    conditions = list(product(model, caution))
    trials = [(robot, *c, seed, episodes, steps) for c in conditions for seed in range(seeds)]
    with get_context("spawn").Pool(None, threadpool_limits, (1,)) as pool:
        results = np.reshape(pool.starmap(trial, trials, 1), (len(conditions), seeds, -1))
    rows = [[*c, *each.mean(0).round(2)] for c, each in zip(conditions, results, strict=True)]
    print_table(robot, ["Model", "Caution", *map(str, range(1, episodes + 1)), "ms a step"], rows)


if __name__ == "__main__":
    typer.run(main)
