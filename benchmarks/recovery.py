"""Does a model get over a faulty stretch of its inputs? `python -m benchmarks.recovery`.

A noisy pendulum is learned, meets one fault, and then has clean samples. The figure is the error
on fresh data, over that of a model which had the same samples without the fault.
"""

import numpy as np

from benchmarks.report import print_table
from oeelm import ForwardModel

BEFORE, AFTER, FRESH = 10_000, 5000, 2000
SEEDS = 15  # the pendulum seldom swings over the top, so one seed says little
SPEED, TORQUE = 1, 2  # columns of a log
# What -> the column, the rows relative to the fault's start, and what becomes of their values.
FAULTS = {
    "The speed reads 65535 for 100 samples": (SPEED, slice(0, 100), lambda v, _: 65535 + 0 * v),
    "The speed is noise of 1e6 for 200": (SPEED, slice(0, 200), lambda v, r: r.normal(v, 1e6)),
    "The action reads 32767 for 100": (TORQUE, slice(0, 100), lambda v, _: 32767 + 0 * v),
    "The speed was in degrees until then": (SPEED, slice(-BEFORE, 0), lambda v, _: np.degrees(v)),
    "The log starts with nine rows near 1e154": (
        slice(None),
        slice(-BEFORE, 9 - BEFORE),
        lambda v, r: r.uniform(1e153, 1e154, v.shape),
    ),
}


def pendulum(rows: int, seed: int) -> np.ndarray:
    """Rows of the angle, the speed and the torque."""
    rng, log = np.random.default_rng(seed), np.zeros((rows, 3))
    angle = speed = torque = 0.0
    for row, kick in zip(log, rng.normal(size=rows), strict=True):
        torque = 0.9 * torque + 2 * kick
        row[:] = angle, speed, torque
        speed += 0.05 * (torque - 9.8 * np.sin(angle) - 0.7 * speed - 0.5 * angle)
        angle += 0.05 * speed
    log[:, :2] += rng.normal(0, 0.005, (rows, 2))
    return log


def error_after(fault: str | None, history: int | str, seed: int = 0) -> float:
    log, fresh = pendulum(BEFORE + 200 + AFTER, seed), pendulum(FRESH, seed + 1000)
    if fault:
        column, rows, change = FAULTS[fault]
        spoiled = slice(BEFORE + rows.start, BEFORE + rows.stop), column
        log[spoiled] = change(log[spoiled], np.random.default_rng(seed))
    model = ForwardModel(state=2, action=1, history=history, seed=seed)
    model.learn_many(log[:-1, :2], log[:-1, 2:], log[1:, :2])
    model.learning = False
    missed = model.learn_many(fresh[:-1, :2], fresh[:-1, 2:], fresh[1:, :2]) - fresh[1:, :2]
    return float(np.sqrt(((missed**2).mean(axis=0) / np.diff(fresh[:, :2], axis=0).var(0)).mean()))


def main() -> None:
    histories = 0, 2, "auto"
    errors = {
        fault: np.array([[error_after(fault, h, seed) for seed in range(SEEDS)] for h in histories])
        for fault in (None, *FAULTS)
    }
    rows = [
        [fault, *(f"{np.median(r):.2f}, {r.max():.2f}" for r in errors[fault] / errors[None])]
        for fault in FAULTS
    ]
    header = ["Fault", *(f"`history={history!r}`" for history in histories)]
    title = f"Error {AFTER:,} samples later, over a clean run's: the median seed and the worst"
    print_table(title, header, rows)


if __name__ == "__main__":
    main()
