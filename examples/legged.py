"""A legged robot learns to run from nothing, loses a motor, and runs again.

`python examples/legged.py [EPISODES [STEPS]]` takes a few minutes, and writes `legged.png`. The
planner knows nothing but the model, and nobody tells the model of the damage.
"""

import sys

import gymnasium
import numpy as np
from matplotlib.figure import Figure
from rich.progress import track

from oeelm import ForwardModel

MOTORS = ["back thigh", "back shin", "back foot", "front thigh", "front shin", "front foot"]
PITCH, SPEED = 1, 8  # among the channels of Gymnasium's HalfCheetah


class CrossEntropy:
    """Samples plans, keeps the best tenth, and samples again around those."""

    def __init__(self, rng, motors, score, horizon=12, samples=100):
        """`score(state, plans)` gives a number for each plan, the higher the better."""
        self.rng, self.score, self.samples = rng, score, samples
        self.best = np.zeros((samples // 10, horizon, motors))
        steps = np.arange(horizon)  # legs need noise that lasts a few steps
        self.smoothing = np.linalg.cholesky(0.5 ** abs(steps - steps[:, None]))

    def __call__(self, state):
        best, spread = np.pad(self.best[:, 1:], ((0, 0), (0, 1), (0, 0))), 0.5
        for _ in range(2):
            noise = self.smoothing @ self.rng.normal(size=(self.samples - 4, *best.shape[1:]))
            mean = best.mean(axis=0, keepdims=True)
            plans = np.concatenate((mean, best[:3], np.clip(mean + spread * noise, -1, 1)))
            best = plans[np.argsort(self.score(state, plans))[::-1][: len(best)]]
            spread = best.std(axis=0) + 0.05
        self.best = best
        return best[0, 0]


def running(paths):
    """What each state is worth: its speed, unless the cheetah is about to fall over."""
    return paths[..., SPEED] - 10 * (abs(paths[..., PITCH]) > 1)


def scorer(model, worth, caution=0.0):
    """`caution` is the price of doubt about the speed. Below zero, the planner seeks it out."""

    def score(state, plans):
        if caution:
            paths, std = model.rollout(state, plans, return_std=True)
            worths = worth(paths) - caution * std[..., SPEED]
        else:
            worths = worth(model.rollout(state, plans))
        return worths.sum(axis=1) - 0.1 * (plans**2).sum(axis=(1, 2))

    return score


def episode(robot, model, score, rng, steps, strength=1.0):
    """Returns the mean speed. Without a `score`, the robot acts at random."""
    motors, speeds = robot.action_space.shape[0], []
    state, _ = robot.reset(seed=int(rng.integers(2**31)))
    planner = CrossEntropy(rng, motors, score)
    for _ in range(steps):
        action = planner(state) if score else rng.uniform(-1, 1, motors)
        next_state, *_, info = robot.step(strength * action)
        model.learn(state, action, next_state)
        state = next_state
        speeds.append(info["x_velocity"])
    return np.mean(speeds)


def draw(speeds, broken_at, label):
    figure = Figure((8, 3), layout="constrained")
    axes = figure.subplots()
    axes.plot(range(1, len(speeds) + 1), speeds, "o-")
    axes.axvspan(broken_at + 0.5, len(speeds) + 0.5, color="tab:red", alpha=0.1, label=label)
    axes.set(xlabel="Episode", ylabel="Mean speed (m/s)", xlim=(0.5, len(speeds) + 0.5))
    axes.locator_params("x", integer=True)
    axes.legend(loc="upper left", frameon=False)
    figure.savefig("legged.png", dpi=100)


def main(episodes=20, steps=1000):
    robot, rng = gymnasium.make("HalfCheetah-v5"), np.random.default_rng(0)
    model = ForwardModel(state=17, action=MOTORS, effort="high")
    score, strength, speeds = scorer(model, running), np.ones(len(MOTORS)), []
    broken_at = episodes * 3 // 5
    for number in track(range(episodes), "Episodes"):
        strength[0] = number < broken_at
        speeds.append(episode(robot, model, score if number else None, rng, steps, strength))
    draw(speeds, broken_at, f"The {MOTORS[0]} is dead")
    for event in model.events():
        print(f"at sample {event.sample}, {event.summary}")
    print(f"speed in m/s, at random: {speeds[0]:.2f}")
    print(f"before the damage: {speeds[broken_at - 1]:.2f}")
    print(f"at the end: {speeds[-1]:.2f}")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
