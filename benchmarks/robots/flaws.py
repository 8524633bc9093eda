"""What real logs suffer from, added to a simulated robot."""

from collections import deque
from collections.abc import Iterator

import numpy as np

from benchmarks.robots.log import Robot, Step


def delayed(robot: Robot, steps: int) -> Robot:
    """Each logged action takes effect so many steps later. The robot must have no feedback."""

    def run(rng: np.random.Generator) -> Iterator[Step]:
        waiting: deque[Step] = deque()
        for step in robot(rng):
            waiting.append(step)
            if len(waiting) > steps:
                yield waiting.popleft()._replace(action=step.action)

    return run


def filtered(robot: Robot, steps: float) -> Robot:
    """The state passes through a low-pass filter with this time constant."""

    def run(rng: np.random.Generator) -> Iterator[Step]:
        state = None
        for step in robot(rng):
            state = step.state if state is None else state + (step.state - state) / steps
            yield step._replace(state=state)

    return run
