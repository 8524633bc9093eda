"""Models that have learned, one for each way in which a state can be encoded."""

from functools import cache

import numpy as np

from oeelm import ForwardModel
from tests.model import systems


def car_in_degrees(count):
    states, actions, next_states = systems.car(count)
    units = [1, 1, 180 / np.pi, 1, 1, 1]
    return systems.Stream(states * units, actions, next_states * units)


KINDS = {
    "linear": (systems.LINEAR, systems.linear, 0),
    "pendulum": (systems.PENDULUM, systems.pendulum, "auto"),
    "satellite": (systems.SATELLITE | {"angles": {"wheel": np.pi}}, systems.satellite, 2),
    "car": (systems.CAR | {"angles": {"yaw": 360}}, car_in_degrees, "auto"),
    "drone": (systems.DRONE, systems.drone, 1),
    "rover": (systems.ROVER, systems.drone, 1),
}


@cache
def learned(kind):
    """The model, which tests must not change, and its samples."""
    channels, system, history = KINDS[kind]
    model, stream = ForwardModel(**channels, history=history, features=32), system(1200)
    model.learn_many(*stream)
    return model, stream


def points(kind):
    """(state, action, past): on the path, at a standstill, and far outside the data."""
    model, stream = learned(kind)
    steps = model.channels.history
    for row in (100, 501, 1199):
        yield stream.states[row], stream.actions[row], systems.past_of(stream, row, steps)
    state, action = stream.states[700], stream.actions[700]
    yield state, action, (np.tile(state, (steps, 1)), np.tile(action, (steps, 1)))
    far = state.copy()
    turning = [place for places in model.channels.quaternion_index for place in places]
    far[np.setdiff1d(range(len(far)), turning)] += 40
    yield far, action - 30, systems.past_of(stream, 700, steps)
