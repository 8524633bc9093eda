"""Robots for the page to show."""

import threading
from contextlib import contextmanager

import numpy as np

from oeelm_client import OeelmError

STATE, ACTION = ["hip", "knee", "hip_speed", "knee_speed"], ["hip_motor", "knee_motor"]
CHAOTIC = {"state": ["x"], "features": 32}


def chaos(steps):
    """States and (no) actions of the logistic map: one step is easy, but errors grow quickly."""
    noise, states = np.random.default_rng(0), [0.3]
    for _ in range(steps):
        exact = 3.9 * states[-1] * (1 - states[-1])
        states.append(np.clip(exact + noise.normal(0, 2e-3), 0.01, 0.99))
    return np.array(states)[:, None], np.zeros((steps, 0))


class Robot:
    """Two coupled pendulums, each with a motor."""

    def __init__(self, client, name, state=STATE, action=ACTION, **settings):
        self.model = client.model(name, state=state, action=action, features=32, **settings)
        self.strength = np.ones(2)
        self.push = np.zeros(2)  # in the actions' units
        self.frozen = None  # the index of a state channel whose sensor is stuck
        self.measured = []  # the next state of each sample so far
        self._state = self._read = np.zeros(4)
        self._random = np.random.default_rng(0)

    def run(self, steps, source=None):
        rows = [self.step() for _ in range(steps)]
        return self.model.learn_many(*map(np.array, zip(*rows, strict=True)), source)

    def run_until(self, state):
        """Returns the model's health, once it is in this state."""
        for _ in range(100):
            self.run(200)
            if (health := self.model.health()).state == state:
                return health
        raise AssertionError(f"still not {state}: {health}")

    @contextmanager
    def streaming(self):
        """At about 200 Hz. It ends early if the model does."""
        stop = threading.Event()

        def stream():
            while not stop.wait(0.005):
                try:
                    self.model.send(*self.step())
                except OeelmError:
                    return

        thread = threading.Thread(target=stream)
        thread.start()
        try:
            yield
        finally:
            stop.set()
            thread.join()

    def step(self):
        state, action = self._read, self._random.uniform(-1, 1, 2)
        angles, speeds = self._state[:2], self._state[2:]
        pull = 4 * (self.strength * action + self.push) - 9 * np.sin(angles) - speeds + angles[::-1]
        speeds = speeds + 0.05 * pull + self._random.normal(0, 0.002, 2)
        self._state = np.concatenate((angles + 0.05 * speeds, speeds))
        self._read = np.where(np.arange(4) == self.frozen, state, self._state)
        self.measured.append(self._read)
        return state, action, self._read
