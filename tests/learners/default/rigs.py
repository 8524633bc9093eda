"""A small robot whose body can be changed, and ways to score a model on it."""

import numpy as np

from oeelm import ForwardModel


def swing(count, seed=0, motor=1.0, gravity=9.0, noise=0.002, knock=0.0, other=1.0):
    """(states, actions, next states) of two coupled pendulums under smooth random torques.

    `motor` and `other` are the two motors' strengths. One step in ten, each pendulum is knocked
    by about `knock`.
    """
    knocker = np.random.default_rng([seed, 1])
    knocks = knock * knocker.normal(size=(count, 2)) * (knocker.random((count, 2)) < 0.1)
    rng = np.random.default_rng(seed)
    states, actions = np.zeros((count + 1, 4)), np.zeros((count, 2))
    torque = np.zeros(2)
    for t, kick in enumerate(rng.normal(size=(count, 2))):
        actions[t] = torque = 0.8 * torque + 2.0 * kick
        q, dq = states[t, :2], states[t, 2:]
        pull = gravity * np.sin(q) + 2.0 * (q - q[::-1]) + 0.8 * dq + 0.5 * q
        dq = dq + 0.05 * (torque * (motor, other) - pull) + knocks[t]
        states[t + 1] = *(q + 0.05 * dq), *dq
    states += noise * rng.normal(size=states.shape)
    return states[:-1], actions, states[1:]


def rows(log, start, end=None):
    return tuple(part[start:end].copy() for part in log)


def new_model(**settings):
    return ForwardModel(**{"state": 4, "action": 2, **settings})


def error(predicted, log):
    """Squared error over the variance of the change, as a mean over the channels."""
    states, _, next_states = log
    return float((((predicted - next_states) ** 2).mean(0) / (next_states - states).var(0)).mean())


def online_error(model, log):
    return error(model.learn_many(*log), log)


def frozen_error(model, log):
    """The error on one episode, with nothing learned from it."""
    frozen = model.copy()
    frozen.learning = False
    return online_error(frozen, log)
