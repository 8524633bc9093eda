"""What `pose` and `missing="predict"` give: `python -m benchmarks.settings`.

The robots are the simulated ones of `benchmarks.robots`, with noisy sensors and hidden motor lag.
"""

import argparse

import numpy as np
from scipy.spatial.transform import Rotation

from benchmarks.report import print_table
from benchmarks.robots import record
from oeelm import ForwardModel

HORIZON, PAST = 30, 12
STEP = 0.01  # the quadrotor's, in seconds
QUADROTOR = {
    "state": ["x", "y", "z", "vx", "vy", "vz", "qx", "qy", "qz", "qw", "wx", "wy", "wz"],
    "action": 4,
    "quaternions": [["qw", "qx", "qy", "qz"]],
    "history": "auto",
}
POSE = {
    "position": ["x", "y", "z"],
    "orientation": ["qw", "qx", "qy", "qz"],
    "velocity": ["vx", "vy", "vz"],
}
PLACES = {
    "Where it learned": (0.0, 0.0),
    "Turned by 90°": (np.pi / 2, 0.0),
    "Turned by 180°": (np.pi, 0.0),
    "1,000 km away": (0.0, 1e6),
    "1,000 km away, turned by 130°": (np.radians(130), 1e6),
}
BURSTS = {"Singly": 1, "In bursts of 10": 10, "In bursts of 50": 50}


def flight(rows, seed):
    """The quadrotor's log in the world's frame, as a navigation filter would give it."""
    log = record("quadrotor", rows, seed)
    velocity, up, spin = np.split(log.state, 3, axis=1)
    attitudes, attitude = [], Rotation.identity()
    for tilt, rate in zip(up, spin, strict=True):
        measured = attitude.apply(tilt / np.linalg.norm(tilt))
        attitude = Rotation.from_rotvec(np.cross(measured, [0, 0, 1])) * attitude
        attitudes.append(attitude)
        attitude = attitude * Rotation.from_rotvec(STEP * rate)
    attitudes = Rotation.concatenate(attitudes)
    velocity = attitudes.apply(velocity)
    position = STEP * (np.cumsum(velocity, axis=0) - velocity / 2)
    return np.hstack((position, velocity, attitudes.as_quat(), spin)), log.action


def elsewhere(states, heading, distance):
    turn = Rotation.from_rotvec([0, 0, heading])
    position = turn.apply(states[:, :3]) + distance * np.array([0.6, 0.8, 0.0])
    attitude = (turn * Rotation.from_quat(states[:, 6:10])).as_quat()
    return np.hstack((position, turn.apply(states[:, 3:6]), attitude, states[:, 10:]))


def position_error(model, states, actions):
    """The root mean square distance at the end of rollouts, in millimetres."""
    starts = np.arange(PAST, len(states) - HORIZON, 10)
    before, ahead = starts[:, None] + np.arange(-PAST, 0), starts[:, None] + np.arange(HORIZON)
    paths = model.rollout(states[starts], actions[ahead], past=(states[before], actions[before]))
    return 1e3 * np.sqrt(((paths[:, -1, :3] - states[starts + HORIZON, :3]) ** 2).sum(1).mean())


def pose_table(rows, seeds):
    errors = np.zeros((seeds, len(PLACES), 2))
    for seed in range(seeds):
        states, actions = flight(rows + 2000, seed)
        for column, pose in enumerate((POSE, None)):
            model = ForwardModel(**QUADROTOR, pose=pose, seed=seed)
            model.learn_many(states[:rows], actions[:rows], states[1 : rows + 1])
            for row, place in enumerate(PLACES.values()):
                later = elsewhere(states[rows:], *place)
                errors[seed, row, column] = position_error(model, later, actions[rows:])
    print_table(
        f"The quadrotor's position error after {HORIZON} steps (mm)",
        ["Place", "With `pose`", "Without"],
        [
            [place, *(f"{e:.1f}" for e in row)]
            for place, row in zip(PLACES, errors.mean(0), strict=True)
        ],
    )


def gaps(rows, burst, rng):
    """A tenth of the rows, in bursts at random places."""
    blocks = -(-rows // burst)
    return np.repeat(rng.permutation(blocks) < blocks / 10, burst)[:rows]


def learn(log, readings, seed):
    """The predictions, and how many events the model reported."""
    sizes = log.state.shape[1], log.action.shape[1]
    model = ForwardModel(*sizes, history="auto", missing="predict", seed=seed)
    predicted = model.learn_many(readings[:-1], log.action[:-1], readings[1:])
    return predicted, len(model.events())


def held(readings):
    """With the last value in place of each missing one."""
    latest = np.where(np.isnan(readings), 0, np.arange(len(readings))[:, None])
    return np.take_along_axis(readings, np.maximum.accumulate(latest), axis=0)


def error_ratio(log, predicted, clean, rows):
    """Over the second half of `rows`: the channels' mean of the error over that on clean data."""
    rows = rows & (np.arange(len(rows)) >= len(rows) / 2)
    ours, theirs = (((p - log.state[1:])[rows] ** 2).mean(axis=0) for p in (predicted, clean))
    return np.sqrt(ours / theirs).mean()


def missing_table(rows, seeds):
    table = []
    for robot in ("car", "quadrotor", "arm7"):
        results = np.zeros((seeds, len(BURSTS), 6))
        for seed in range(seeds):
            log, rng = record(robot, rows, seed), np.random.default_rng(seed)
            clean, clean_events = learn(log, log.state, seed)
            for row, burst in enumerate(BURSTS.values()):
                lost, readings = gaps(rows, burst, rng), log.state.copy()
                lost[0] = False
                readings[lost, -1 - seed % log.state.shape[1]] = np.nan
                predicted, events = learn(log, readings, seed)
                holding, held_events = learn(log, held(readings), seed)
                everywhere = np.ones(rows - 1, bool)
                results[seed, row] = (
                    error_ratio(log, predicted, clean, ~lost[:-1]),
                    error_ratio(log, predicted, clean, everywhere),
                    error_ratio(log, holding, clean, everywhere),
                    *(events, held_events, clean_events),
                )
        for name, row in zip(BURSTS, results.swapaxes(0, 1), strict=True):
            ratios, events = row[:, :3].mean(axis=0), row[:, 3:].sum(axis=0)
            table.append(
                [robot, name, *(f"{r:.2f}" for r in ratios), *(f"{n:.0f}" for n in events)]
            )
    header = ["Robot", "A tenth is missing", "From whole states", "From all states", "Holding"]
    header += ["Events", "Events, holding", "Events, clean"]
    print_table("One-step error over that on clean data", header, table)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=8000, help="samples learned in each run")
    parser.add_argument("--seeds", type=int, default=3)
    arguments = parser.parse_args()
    pose_table(arguments.rows, arguments.seeds)
    missing_table(arguments.rows, arguments.seeds)
