"""Gives an arm's PD controller a feedforward torque, from a model that learns as the arm moves.

Run `python examples/feedforward.py`. Halfway through, the arm picks up a load, and is not told.
"""

from math import cos, sin

import numpy as np

from oeelm import ForwardModel

DT = 0.01
LIMIT = np.array([40.0, 20.0])  # Nm
KP, KD = np.array([250.0, 100.0]), np.array([20.0, 5.0])
PD_ALONE, LOADED, END = 500, 2500, 4500  # the steps at which each phase ends or begins
# Under tight feedback a load may go unreported. One past step lets the model feel it all the same.
CHANNELS = {"state": ["q1", "q2", "dq1", "dq2"], "action": ["tau1", "tau2"], "dt": DT, "history": 1}


def arm(state, torque, load):
    """Stands in for the robot: two links of 0.5 m under gravity, with friction."""
    q1, q2, dq1, dq2 = state.tolist()
    upper, lower, length, dt = 1.5, 1.0 + load, 0.5, DT / 4  # masses at the links' ends
    for _ in range(4):
        inertia, coupling = lower * length**2, lower * length**2 * sin(q2)
        m11 = upper * length**2 + 2 * inertia * (1 + cos(q2)) + 0.1
        m12, m22 = inertia * (1 + cos(q2)), inertia + 0.05
        weight = 9.81 * length * lower * cos(q1 + q2)
        f1 = torque[0] + coupling * dq2 * (2 * dq1 + dq2) - 0.5 * dq1 - weight
        f1 -= 9.81 * length * (upper + lower) * cos(q1)
        f2 = torque[1] - coupling * dq1**2 - 0.3 * dq2 - weight
        dq1 += dt * (m22 * f1 - m12 * f2) / (m11 * m22 - m12**2)
        dq2 += dt * (m11 * f2 - m12 * f1) / (m11 * m22 - m12**2)
        q1, q2 = q1 + dt * dq1, q2 + dt * dq2
    return np.array([q1, q2, dq1, dq2])


def reference(rng):
    """The wanted state at each step: a sum of sines, which never repeats."""
    rates, phases = rng.uniform(0.8, 2.5, (3, 2)), rng.uniform(0, 2 * np.pi, (3, 2))
    angles = rates * DT * np.arange(END + 1)[:, None, None] + phases
    q, dq = 0.25 * np.sin(angles).sum(axis=1), 0.25 * (rates * np.cos(angles)).sum(axis=1)
    return np.hstack((q + np.array([-0.3, 0.8]), dq))


def track(model, seed=0, dither=0.0):
    """The joints' errors at each step. Without a model, the PD controller works alone."""
    rng = np.random.default_rng(seed)
    wanted = reference(rng)
    truth, errors = wanted[0], []
    state = truth
    for step in range(END):
        miss = wanted[step] - state
        torque = KP * miss[:2] + KD * miss[2:] + rng.normal(0, dither, 2)
        if model and step >= PD_ALONE:
            # Which torque would change the speeds as the reference does?
            dq1, dq2 = state[2:] + wanted[step + 1, 2:] - wanted[step, 2:]
            torque += model.inverse(state, {"dq1": dq1, "dq2": dq2}, -LIMIT, LIMIT).action
        torque = np.clip(torque, -LIMIT, LIMIT)

        truth = arm(truth, torque.tolist(), load=0.5 if step >= LOADED else 0.0)
        next_state = truth + rng.normal(0, [2e-5, 2e-5, 5e-4, 5e-4])  # the sensors' noise
        if model:
            model.learn(state, torque, next_state)
        state = next_state
        errors.append(truth[:2] - wanted[step + 1, :2])
    return np.array(errors)


def settled(errors):
    """The root mean square error over the last 5 s without the load, and with it."""
    return np.sqrt([np.mean(errors[end - 500 : end] ** 2) for end in (LOADED, END)])


def main():
    for name, model in ("PD alone", None), ("with feedforward", ForwardModel(**CHANNELS)):
        free, loaded = 1000 * settled(track(model))
        print(f"{name}, error in mrad: {free:.2f}\n{name} and a load: {loaded:.2f}")


if __name__ == "__main__":
    main()
