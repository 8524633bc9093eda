"""Does a model get over what came before? `python -m benchmarks.recovery`.

A noisy gimbal meets one kind of trouble, which ends at sample `END`. The figures are its mean
squared error soon afterwards, over that of a model begun at that moment, and over that of one whose
log had no trouble.
"""

from collections.abc import Callable
from functools import cache

import numpy as np

from benchmarks.report import print_table
from oeelm import ForwardModel

END, SCORED = 2500, slice(2900, 3600)
SEEDS = 5
ANGLES, SPEED, STATE, TORQUE = slice(0, 2), 2, slice(0, 4), 4  # columns of a log


@cache
def gimbal(seed: int, effort: tuple[float, float] = (1, 1), tilt: float = 0) -> np.ndarray:
    """Rows of two angles, their speeds and the torques.

    Until `END`, the random torques are scaled by `effort`, and the first is raised by `tilt`.
    """
    rng, log = np.random.default_rng(seed), np.zeros((SCORED.stop + 1, 6))
    angles, speeds, drive = np.zeros((3, 2))
    for t, kick in enumerate(rng.normal(size=(len(log), 2))):
        drive = 0.9 * drive + 1.5 * kick
        torques = drive * effort + (tilt, 0) if t < END else drive
        log[t] = *angles, *speeds, *torques
        pull = (9, 6) * np.sin(angles) * np.cos(angles[::-1] / 2) + 1.5 * angles + 1.1 * speeds
        speeds = speeds + 0.04 * (torques - pull + 0.3 * speeds.prod() * np.sin(angles[::-1]))
        angles = angles + 0.04 * speeds
    log[:, STATE] += rng.normal(0, 0.001, (len(log), 4))
    return log


def spoiled(start: int, end: int, columns, change: Callable) -> Callable[[int], np.ndarray]:
    def log(seed: int) -> np.ndarray:
        rows = gimbal(seed).copy()
        rows[start:end, columns] = change(rows[start:end, columns])
        return rows

    return log


def garbage(values: np.ndarray) -> np.ndarray:
    return np.random.default_rng(0).normal(values, 1e6)


NEW_MOTIONS = {
    "It starts at rest": lambda seed: gimbal(seed, (0, 0)),
    "One axis moves first": lambda seed: gimbal(seed, (1, 0)),
    "It starts with motions of 3%": lambda seed: gimbal(seed, (0.03, 0.03)),
    "It starts in a small region elsewhere": lambda seed: gimbal(seed, (0.1, 0.1), tilt=7),
}
FAULTS = {
    "The speed is off by 3 for one sample": spoiled(END - 1, END, SPEED, lambda v: v + 3),
    "The speed reads 65535 for 100": spoiled(END - 100, END, SPEED, lambda v: 65535),
    "The action reads 32767 for 100": spoiled(END - 100, END, TORQUE, lambda v: 32767),
    "The speed is noise of 1e6 for 200": spoiled(END - 200, END, SPEED, garbage),
    "The first nine rows are near 1e9": spoiled(0, 9, slice(None), lambda v: 1e3 * garbage(v)),
}
LASTING_FAULTS = {
    "The speed reads 65535 for 1,000": spoiled(END - 1000, END, SPEED, lambda v: 65535),
    "The state is in degrees for 1,000": spoiled(END - 1000, END, STATE, np.degrees),
    "The speed is noise of 1e6 for 1,000": spoiled(END - 1000, END, SPEED, garbage),
    "The state starts in degrees": spoiled(0, END, STATE, np.degrees),
    "The angles start in thousandths": spoiled(0, END, ANGLES, lambda v: 1000 * v),
    "The action starts in per cent": spoiled(0, END, TORQUE, lambda v: 100 * v),
}
CASES = NEW_MOTIONS | FAULTS | LASTING_FAULTS


def error(log: np.ndarray, seed: int, start: int = 0) -> float:
    states, actions = log[start:, STATE], log[start:-1, TORQUE:]
    model, scored = ForwardModel(state=4, action=2, seed=seed), SCORED.start - start
    missed = (model.learn_many(states[:-1], actions, states[1:]) - states[1:])[scored:]
    return float((missed**2 / np.diff(states[scored:], axis=0).var(axis=0)).mean())


@cache
def untroubled(seed: int) -> np.ndarray:
    """The errors of a model begun at `END`, and of one with a clean log."""
    return np.array([error(gimbal(seed), seed, start) for start in (END, 0)])


def ratios(case: str, seed: int = 0) -> np.ndarray:
    return error(CASES[case](seed), seed) / untroubled(seed)


def main() -> None:
    rows = []
    for case in CASES:
        columns = np.array([ratios(case, seed) for seed in range(SEEDS)]).T
        rows.append([case, *(f"{np.median(each):.2f}, {each.max():.2f}" for each in columns)])
    header = ["What came before", "Over a new model's", "Over a clean run's"]
    print_table(f"Error: the median and the worst of {SEEDS} seeds", header, rows)


if __name__ == "__main__":
    main()
