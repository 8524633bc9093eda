"""Small systems whose dynamics are known, as streams of samples."""

from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

A = np.array([[0.9, 0.1, 0.0], [-0.2, 0.8, 0.1], [0.05, 0.0, 0.7]])
B = np.array([[0.1, 0.0], [0.5, -0.2], [0.0, 0.3]])

LINEAR = {"state": ["x", "v", "w"], "action": ["push", "pull"]}
PENDULUM = {"state": ["q", "dq"], "action": ["torque"], "angles": ["q"]}
# As in ROS, the scalar stands last.
SATELLITE = {
    "state": ["qx", "qy", "qz", "qw", "wx", "wy", "wz", "wheel"],
    "action": ["tx", "ty", "tz"],
    "angles": ["wheel"],
    "quaternions": [["qw", "qx", "qy", "qz"]],
}
CAR = {
    "state": ["x", "y", "yaw", "vx", "vy", "wz"],
    "action": ["throttle", "steer"],
    "pose": {"position": ["x", "y"], "orientation": ["yaw"], "velocity": ["vx", "vy"]},
}
DRONE = {
    "state": ["vx", "vy", "vz", "qx", "qy", "qz", "qw", "x", "y", "z", "wx", "wy", "wz"],
    "action": ["thrust", "roll", "pitch", "yaw"],
    "pose": {
        "position": ["x", "y", "z"],
        "orientation": ["qw", "qx", "qy", "qz"],
        "velocity": ["vx", "vy", "vz"],
    },
}
# The drone, as if it were a vehicle on hilly ground whose height is an ordinary channel.
ROVER = DRONE | {"pose": DRONE["pose"] | {"position": ["x", "y"]}}


class Stream(NamedTuple):
    states: np.ndarray
    actions: np.ndarray
    next_states: np.ndarray

    def rows(self, index):
        return Stream(*(part[index] for part in self))

    def samples(self):
        return zip(*self, strict=True)


def run(step, start, actions):
    path = [np.asarray(start, float)]
    for action in actions:
        path.append(step(path[-1], action))
    return Stream(np.array(path[:-1]), actions, np.array(path[1:]))


def noisy(stream, size, seed=0):
    noise = np.random.default_rng(seed).normal(0, size, np.add(stream.states.shape, [1, 0]))
    return Stream(stream.states + noise[:-1], stream.actions, stream.next_states + noise[1:])


def random_actions(count, width, seed):
    return np.random.default_rng(seed).uniform(-1, 1, (count, width))


def wrap(angle):
    return np.angle(np.exp(1j * angle))


def linear(count, seed=0):
    return run(lambda s, a: A @ s + B @ a, [0.1 * seed, 0, 0], random_actions(count, 2, seed))


def pendulum(count, seed=0):
    """It is driven over the top, so its angle wraps again and again."""

    def step(state, action):
        speed = state[1] + 0.05 * (4 + 3 * action[0] - 3 * np.sin(state[0]) - state[1])
        return np.array([wrap(state[0] + 0.05 * speed), speed])

    return run(step, [0, 0], random_actions(count, 1, seed))


def satellite(count, seed=0):
    """A tumbling body, with a wheel. Its quaternion keeps w >= 0, so it often changes sign."""

    def step(state, action):
        attitude = Rotation.from_quat(state[:4])
        spin = 0.9 * state[4:7] + action + 0.1 * attitude.apply([0, 0, 1], inverse=True)
        q = (attitude * Rotation.from_rotvec(0.1 * spin)).as_quat(canonical=True)
        return np.r_[q, spin, wrap(state[7] + 0.2 + 0.1 * spin[0])]

    return run(step, [0, 0, 0, 1, 0, 0, 0, 0], random_actions(count, 3, seed))


def car(count, seed=0):
    """It slides a little. Its velocity is in the world's frame."""

    def step(state, action):
        turn = Rotation.from_rotvec([0, 0, state[2]]).as_matrix()[:2, :2]
        forward, sideways = state[3:5] @ turn
        velocity = state[3:5] + 0.1 * turn @ [2 + 3 * action[0] - forward, -5 * sideways]
        spin = 0.7 * state[5] + 0.5 * forward * action[1]
        return np.r_[state[:2] + 0.1 * velocity, wrap(state[2] + 0.1 * spin), velocity, spin]

    return run(step, np.zeros(6), random_actions(count, 2, seed))


def drone(count, seed=0):
    """It rights itself, and drifts where its tilt takes it."""

    def step(state, action):
        attitude = Rotation.from_quat(state[3:7])
        up = attitude.apply([0, 0, 1], inverse=True)
        spin = 0.8 * state[10:] + 0.5 * action[1:] + np.cross([0, 0, 1], up) + [0, 0, 0.1]
        push = attitude.apply([0, 0, 10 + 3 * action[0]]) - [0, 0, 9.8] - state[:3]
        velocity = state[:3] + 0.05 * push
        q = (attitude * Rotation.from_rotvec(0.05 * spin)).as_quat(canonical=True)
        return np.r_[velocity, q, state[7:10] + 0.05 * velocity, spin]

    return run(step, np.eye(13)[6], random_actions(count, 4, seed))


KINDS = {
    "satellite": (SATELLITE, satellite),
    "car": (CAR, car),
    "drone": (DRONE, drone),
    "rover": (ROVER, drone),
}


def past_of(stream, row, steps):
    return stream.states[row - steps : row], stream.actions[row - steps : row]
