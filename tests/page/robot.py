"""Two coupled pendulums, each with a motor, that stream to a server from a thread."""

import threading
from contextlib import contextmanager

import numpy as np

from oeelm_client import OeelmError

STATE, ACTION = ["hip", "knee", "hip_speed", "knee_speed"], ["hip_motor", "knee_motor"]


class Robot:
    def __init__(self, client, name, state=STATE, action=ACTION):
        self.model = client.model(name, state=state, action=action, features=32)
        self.strength = np.ones(2)
        self.measured = []  # the next state of each sample so far
        self._state = np.zeros(4)
        self._random = np.random.default_rng(0)

    def run(self, steps):
        rows = [self._step() for _ in range(steps)]
        return self.model.learn_many(*map(np.array, zip(*rows, strict=True)))

    @contextmanager
    def streaming(self):
        """At about 200 Hz. It ends early if the model does."""
        stop = threading.Event()

        def stream():
            while not stop.wait(0.005):
                try:
                    self.model.send(*self._step())
                except OeelmError:
                    return

        thread = threading.Thread(target=stream)
        thread.start()
        try:
            yield
        finally:
            stop.set()
            thread.join()

    def _step(self):
        state, action = self._state, self._random.uniform(-1, 1, 2)
        angles, speeds = state[:2], state[2:]
        pull = 4 * self.strength * action - 9 * np.sin(angles) - speeds + angles[::-1]
        speeds = speeds + 0.05 * pull + self._random.normal(0, 0.002, 2)
        self._state = np.concatenate((angles + 0.05 * speeds, speeds))
        self.measured.append(self._state)
        return state, action, self._state
