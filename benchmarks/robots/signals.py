"""Endless commands and schedules that drive the robots."""

from collections.abc import Iterator, Sequence
from itertools import count, pairwise, repeat

import numpy as np


def smooth_noise(rng: np.random.Generator, size: int, steps: float) -> Iterator[np.ndarray]:
    """Gaussian noise of unit variance that forgets its value in about `steps` steps."""
    keep = np.exp(-1 / steps)
    value = rng.normal(size=size)
    while True:
        value = keep * value + np.sqrt(1 - keep**2) * rng.normal(size=size)
        yield value


def recurring(rng: np.random.Generator, bodies: Sequence[str]) -> Iterator[str]:
    """The body at each step. It changes every 1,000 to 3,000 steps: in order, then at random."""
    for body in bodies:
        yield from repeat(body, rng.integers(1000, 2000))
    while True:
        body = str(rng.choice([other for other in bodies if other != body]))
        yield from repeat(body, rng.integers(1000, 3000))


def pick_and_place(
    rng: np.random.Generator,
    home: np.ndarray,
    reach: float,
    move: int,
    new_after: int,
    dwell: int = 0,
) -> Iterator[tuple[str, np.ndarray]]:
    """A path's name and joint targets: three paths in turn, and a new one after `new_after` steps.

    A path leaves `home`, visits three poses within `reach` of it and returns, each in a
    minimum-jerk move of `move` steps, and waits `dwell` steps after each.
    """
    t = np.minimum(np.arange(move + dwell)[:, None] / move, 1)
    progress = t**3 * (10 - 15 * t + 6 * t**2)

    def draw() -> np.ndarray:
        poses = [home, *(home + rng.uniform(-reach, reach, (3, len(home)))), home]
        return np.vstack([a + (b - a) * progress for a, b in pairwise(poses)])

    paths = {name: draw() for name in ("path_a", "path_b", "path_c", "new_path")}
    for lap in count():
        name = list(paths)[lap // 2 % 3] if lap * 4 * len(t) < new_after else "new_path"
        for target in paths[name]:
            yield name, target


def loop(
    rng: np.random.Generator, home: np.ndarray, reach: float, period: int
) -> Iterator[tuple[str, np.ndarray]]:
    """One smooth path of three harmonics, repeated for ever."""
    harmonics = np.arange(1, 4)[:, None]
    sizes, phases = rng.uniform(0, (reach, 2 * np.pi), (3, len(home), 2)).transpose(2, 0, 1)
    for step in count():
        waves = sizes / harmonics * np.sin(2 * np.pi * harmonics * step / period + phases)
        yield "loop", home + waves.sum(axis=0)
