"""Seeded simulated robots. `record("arm7")` gives one robot's log.

Settings are chosen on the `TUNING` robots only. The `HELD_OUT` ones show how well they carry over.
"""

from itertools import islice

import numpy as np

from benchmarks.robots import arms, soft_arm, vehicles, walkers
from benchmarks.robots.flaws import delayed, filtered
from benchmarks.robots.log import Log, Robot

ROWS = 12_000

TUNING: dict[str, Robot] = {
    "arm7": arms.arm7,
    "car": vehicles.car,
    "walker": walkers.walker,
    "arm2_damage": arms.arm2_damage,
    "arm6_dwell": arms.arm6_dwell,
    "car_delayed": delayed(vehicles.car, 10),
}
HELD_OUT: dict[str, Robot] = {
    "arm7_fast": arms.arm7_fast,
    "soft_arm": soft_arm.soft_arm,
    "quadrotor": vehicles.quadrotor,
    "ant": walkers.ant,
    "walker_damage": walkers.walker_damage,
    "arm6_loop": arms.arm6_loop,
    "quadrotor_filtered": filtered(vehicles.quadrotor, 5),
}


def record(name: str, rows: int = ROWS, seed: int = 0) -> Log:
    """Run the robot for `rows` steps."""
    robot = (TUNING | HELD_OUT)[name]
    steps = islice(robot(np.random.default_rng(seed)), rows)
    return Log(*map(np.array, zip(*steps, strict=True)))
