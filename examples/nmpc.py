"""Drives a rover by nonlinear MPC in CasADi. The solver is built once, and follows the model.

Run `python examples/nmpc.py`, with the extra `casadi`. On the way, the left motor is reversed, and
nobody is told. The controller recovers by new weights alone.
"""

import casadi as ca
import numpy as np

from oeelm import ForwardModel

DT, HORIZON = 0.1, 8
REVERSED, END = 100, 400  # steps under control
CHANNELS = {
    "state": ["x", "y", "yaw", "speed", "yaw_rate"],
    "action": ["left", "right"],
    "pose": {"position": ["x", "y"], "orientation": ["yaw"]},
    "dt": DT,
}


def rover(state, action, rng):
    """Stands in for the robot: two driven wheels, on bumpy ground."""
    x, y, yaw, speed, rate = state
    left, right = np.tanh(action)
    speed += DT * (3 * (left + right) - 3 * speed) + rng.normal(0, 0.005)
    rate += DT * (10 * (right - left) - (4 + speed**2) * rate) + rng.normal(0, 0.01)
    yaw += DT * rate
    return np.array([x + DT * speed * np.cos(yaw), y + DT * speed * np.sin(yaw), yaw, speed, rate])


def figure_of_eight(steps):
    phase = 0.035 * np.arange(1, steps + 1)
    return np.array([2 * np.sin(phase), np.sin(2 * phase)])


def build_controller(step):
    """(state, weights, the path to follow, a first guess) -> the best plan, a column a step."""
    problem = ca.Opti()
    start = problem.parameter(step.size1_in("state"))
    weights = problem.parameter(step.size1_in("weights"))
    path, plan = problem.parameter(2, HORIZON), problem.variable(2, HORIZON)
    state, misses = start, []
    for k in range(HORIZON):
        state = step(state, plan[:, k], weights)
        misses.append(state[:2] - path[:, k])
    problem.minimize(ca.sumsqr(ca.hcat(misses)) + 1e-3 * ca.sumsqr(plan))
    problem.subject_to(problem.bounded(-1, ca.vec(plan), 1))
    quiet = {"print_level": 0, "sb": "yes", "max_iter": 30, "tol": 1e-4, "mu_init": 1e-4}
    problem.solver("ipopt", {"print_time": False, "detect_simple_bounds": True}, quiet)
    return problem.to_function("controller", [start, weights, path, plan], [plan])


def drive(model, controller, seed=0, follow_the_model=True):
    """The distance from the wanted position at each step."""
    rng, state = np.random.default_rng(seed), np.zeros(5)
    for action in rng.uniform(-0.8, 1, (200, 2)).repeat(3, axis=0):  # a minute of practice
        next_state = rover(state, action, rng)
        model.learn(state, action, next_state)
        state = next_state

    state, wanted = np.array([0, 0, np.pi / 4, 1, 0]), figure_of_eight(END + HORIZON)
    plan, errors = np.zeros((2, HORIZON)), []
    for step in range(END):
        if follow_the_model or step < REVERSED:
            weights = model.predictor().weights()
        plan = controller(state, weights, wanted[:, step : step + HORIZON], plan).full()
        action = plan[:, 0] + rng.normal(0, 0.03, 2)  # noise keeps each motor's effect visible
        next_state = rover(state, action * [-1 if step >= REVERSED else 1, 1], rng)
        model.learn(state, action, next_state)
        state, plan = next_state, np.c_[plan[:, 1:], plan[:, -1]]
        errors.append(np.linalg.norm(state[:2] - wanted[:, step]))
    return np.array(errors)


def main():
    model = ForwardModel(**CHANNELS)
    step, _ = model.predictor().to_casadi()  # before the model has learned anything
    errors = 100 * drive(model, build_controller(step))
    print(f"mean error in cm, healthy: {errors[20:REVERSED].mean():.1f}")
    print(f"largest, after the motor was reversed: {errors[REVERSED:].max():.1f}")
    print(f"mean at the end: {errors[-80:].mean():.1f}")


if __name__ == "__main__":
    main()
