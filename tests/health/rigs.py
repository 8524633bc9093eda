"""A damped two-axis robot, on which a fault has a known size."""

import numpy as np

from oeelm import ForwardModel

NAMES = {"state": ["x", "y"], "action": ["left", "right"]}


def drive(steps, seed, gain=1.0, push=0.0, noise=0.02, size=1.0):
    """The right motor has a `gain` and a `push`, and actions of that `size`. Each may vary."""
    rng = np.random.default_rng(seed)
    actions, states = rng.normal(size=(steps, 2)), np.zeros((steps + 1, 2))
    actions[:, 1] *= size
    efforts = np.c_[actions[:, 0], gain * actions[:, 1] + push] + rng.normal(0, noise, (steps, 2))
    for t, effort in enumerate(efforts):
        states[t + 1] = 0.7 * states[t] + effort
    return states[:-1], actions, states[1:]


def new_model(**settings):
    return ForwardModel(**NAMES, features=16, ramps=16, **settings)


def story(model):
    return [(event.kind, event.channel) for event in model.events() if event.kind != "told"]
