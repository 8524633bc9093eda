"""A rough physics for each of the tests' systems, and models that have learned the rest."""

from functools import cache

import casadi as ca
import numpy as np

from oeelm import ForwardModel
from tests.model import systems


def function(step, states, actions):
    state, action = ca.SX.sym("state", states), ca.SX.sym("action", actions)
    return ca.Function("physics", [state, action], [ca.vertcat(*step(state, action))])


def pendulum(s, a):
    """It does not wrap its angle."""
    speed = s[1] + 0.05 * (4 + 2.4 * a[0] - 3.6 * ca.sin(s[0]) - 0.9 * s[1])
    return s[0] + 0.05 * speed, speed


def car(s, a):
    """Its heading is in degrees."""
    yaw = s[2] * np.pi / 180
    turn = ca.blockcat([[ca.cos(yaw), -ca.sin(yaw)], [ca.sin(yaw), ca.cos(yaw)]])
    forward, sideways = ca.vertsplit(turn.T @ s[3:5])
    velocity = s[3:5] + 0.1 * turn @ ca.vertcat(2 + 2.4 * a[0] - forward, -4 * sideways)
    spin = 0.7 * s[5] + 0.6 * forward * a[1]
    return s[:2] + 0.1 * velocity, s[2] + 18 / np.pi * spin, velocity, spin


def car_in_degrees(count, seed=0):
    states, actions, next_states = systems.car(count, seed)
    units = [1, 1, 180 / np.pi, 1, 1, 1]
    return systems.Stream(states * units, actions, next_states * units)


def drone(s, a):
    """Its quaternion is not normalised, and has the other sign."""
    vector, scalar = s[3:6], s[6]
    cross = ca.skew(vector)
    attitude = ca.SX.eye(3) + 2 * scalar * cross + 2 * cross @ cross
    spin = 0.8 * s[10:] + 0.4 * a[1:] + ca.cross(ca.DM([0, 0, 1]), attitude[2, :].T)
    velocity = s[:3] + 0.05 * (attitude[:, 2] * (10 + 3.6 * a[0]) - ca.DM([0, 0, 9.8]) - s[:3])
    rate = ca.vertcat(scalar * spin + cross @ spin, -ca.dot(vector, spin))
    return velocity, -(s[3:7] + 0.025 * rate), s[7:10] + 0.05 * velocity, spin


KINDS = {
    "pendulum": (systems.PENDULUM | {"history": 2}, systems.pendulum, function(pendulum, 2, 1)),
    "car": (
        systems.CAR | {"angles": {"yaw": 360}, "context": ["steer"]},
        car_in_degrees,
        function(car, 6, 2),
    ),
    "drone": (systems.DRONE | {"history": 0}, systems.drone, function(drone, 13, 4)),
}


def new(kind, **settings):
    channels, _, physics = KINDS[kind]
    return ForwardModel(**channels | {"physics": physics, "features": 32} | settings)


@cache
def learned(kind):
    """The model, which tests must not change, and its samples."""
    model, stream = new(kind), KINDS[kind][1](1200)
    model.learn_many(*stream)
    return model, stream


def iterated(physics, state, actions):
    return systems.run(lambda s, a: physics(s, a).full()[:, 0], state, actions).next_states


def error(model, stream):
    """The root mean square of the one-step errors along one episode."""
    rows = np.arange(model.channels.history, len(stream.states))
    before = rows[:, None] + np.arange(-model.channels.history, 0)
    some, past = stream.rows(rows), stream.rows(before)[:2]
    predicted = model.predict(some.states, some.actions, past=past)
    misses = model.predictor()._encoding.change(predicted, some.next_states)
    return np.sqrt(np.mean(misses**2))
