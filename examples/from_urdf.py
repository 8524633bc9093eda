"""From a URDF to a learned model. Run `python examples/from_urdf.py`.

The library adam turns the URDF into CasADi dynamics: `pip install 'adam-robotics[casadi]'`. A model
that is given those as its `physics` starts from them, and learns only what they leave out.
"""

import warnings
from pathlib import Path

import casadi as ca
import numpy as np
from adam.casadi import KinDynComputations

from oeelm import ForwardModel

warnings.filterwarnings("ignore", r"\s*casadi: a numpy function")  # which adam calls

URDF = Path(__file__).with_name("arm.urdf")
JOINTS = [f"joint{number}" for number in range(1, 8)]
CHANNELS = {
    "state": [f"{joint}.{part}" for part in ("position", "velocity") for joint in JOINTS],
    "action": [f"{joint}.effort" for joint in JOINTS],
}
DT = 0.01
HOME = np.array([0.0, 0.6, 0.0, 1.2, 0.0, 0.7, 0.0])


def dynamics(urdf):
    """(q, dq) -> the mass matrix and the bias forces, for an arm on a fixed base."""
    arm = KinDynComputations(str(urdf), JOINTS)
    q, dq = ca.SX.sym("q", len(JOINTS)), ca.SX.sym("dq", len(JOINTS))
    mass = arm.mass_matrix_fun()(np.eye(4), q)[6:, 6:]  # the first six are a floating base's
    bias = arm.bias_force_fun()(np.eye(4), q, np.zeros(6), dq)[6:]
    return ca.Function("dynamics", [q, dq], [mass, bias])


def step_function(dynamics, heavier=1.0, friction=0.0):
    """(state, action) -> the next state, with the acceleration held for one step."""
    q, dq, effort = (ca.SX.sym(name, len(JOINTS)) for name in ("q", "dq", "effort"))
    mass, bias = dynamics(q, dq)
    net = (effort - friction * ca.tanh(5 * dq)) / heavier - bias
    ddq = ca.ldl_solve(net, *ca.ldl(ca.tril2symm(ca.tril(mass)), False))
    next_state = ca.vertcat(q + DT * dq + DT**2 / 2 * ddq, dq + DT * ddq)
    return ca.Function("step", [ca.vertcat(q, dq), effort], [next_state])


def drive(robot, dynamics, count, rng, pace=1.0):
    """`count + 1` states and `count` efforts, under computed-torque control along smooth waves."""
    speeds, phases = rng.uniform((0.5, 0), (6, 2 * np.pi), (4, len(JOINTS), 2)).transpose(2, 0, 1)
    times = pace * DT * np.arange(count)[:, None, None]
    goals = HOME + 0.25 * np.sin(times * speeds + phases).sum(axis=1)
    states, efforts = [np.r_[goals[0], np.zeros(len(JOINTS))]], []
    for goal in goals:
        q, dq = np.split(states[-1], 2)
        mass, bias = (part.full() for part in dynamics(q, dq))
        ddq = 200 * (goal - q) - 25 * dq + rng.normal(0, 10 * pace, len(q))
        efforts.append(mass @ ddq + bias[:, 0])
        states.append(np.ravel(robot(states[-1], efforts[-1])))
    return np.array(states), np.array(efforts)


def main():
    rng, nominal = np.random.default_rng(0), dynamics(URDF)
    model = ForwardModel(**CHANNELS, dt=DT, physics=step_function(nominal))

    robot = step_function(nominal, heavier=1.2, friction=0.4)  # stands in for the real one
    states, efforts = drive(robot, nominal, 3000, rng)
    new_states, new_efforts = drive(robot, nominal, 1000, rng)

    def error():
        """Of the speeds, ten steps ahead, on a motion that the model never learns."""
        paths = model.rollout(new_states[:-1:10], new_efforts.reshape(-1, 10, len(JOINTS)))
        return np.sqrt(np.mean((paths[:, -1] - new_states[10::10])[:, len(JOINTS) :] ** 2))

    print(f"error in rad/s of the URDF alone: {error():.3f}")
    model.learn_many(states[:-1], efforts, states[1:])
    print(f"after 30 seconds of learning: {error():.3f}")


if __name__ == "__main__":
    main()
