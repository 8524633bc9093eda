"""Steers a car through a slalom by MPPI, a kilometre away from where its model was learned.

Run `python examples/vehicle.py`. The car's commands take effect 8 steps late, and the model is not
told. `pose` lets it plan in world coordinates anywhere, and `history="auto"` finds the delay.

`python examples/vehicle.py drive.csv` only writes the log that
`docs/getting-started/walkthrough.md` starts from.
"""

import sys

import numpy as np

from oeelm import ForwardModel

DT, DELAY, SPEED = 0.05, 8, 2.0
HORIZON, PLANS = 30, 128
CHANNELS = {
    "state": ["x", "y", "yaw", "speed", "yaw_rate"],
    "action": ["throttle", "steer"],
    "pose": {"position": ["x", "y"], "orientation": ["yaw"]},
    "dt": DT,
}
NOISE = np.array([0.002, 0.002, 0.002, 0.01, 0.01])  # of the sensors: m, rad, m/s, rad/s


def move(states, actions):
    """A car that understeers. Any leading axes are a batch."""
    x, y, yaw, speed, rate = np.moveaxis(states, -1, 0)
    throttle, steer = np.moveaxis(actions, -1, 0)
    speed = speed + DT * (2.5 + 2.5 * throttle - speed - 0.1 * rate**2)
    rate = rate + DT * 6 * (speed * np.tan(0.5 * steer) / (0.5 + 0.03 * speed**2) - rate)
    yaw = yaw + DT * rate
    return np.stack(
        (x + DT * speed * np.cos(yaw), y + DT * speed * np.sin(yaw), yaw, speed, rate), -1
    )


class Car:
    """Stands in for the robot."""

    def __init__(self, rng, start):
        self.rng, self.truth = rng, np.array(start, float)
        self.on_the_way = np.zeros((DELAY, 2))  # commands that have not arrived yet
        self.state = rng.normal(self.truth, NOISE)

    def step(self, action):
        self.truth = move(self.truth, self.on_the_way[0])
        self.on_the_way = np.vstack((self.on_the_way[1:], action))
        self.state = self.rng.normal(self.truth, NOISE)


def smooth_noise(rng, count, steps, hold):
    """(count, steps, 2): straight lines between random values, `hold` steps apart."""
    knots = np.arange(0, steps + hold, hold)
    blend = np.maximum(1 - np.abs(np.arange(steps)[:, None] - knots) / hold, 0)
    return blend @ rng.normal(size=(count, len(knots), 2))


def practice(rng, steps=3000):
    """The states, actions and next states of a drive at random, from the origin."""
    car = Car(rng, [0, 0, 0, SPEED, 0])
    actions = 0.4 * smooth_noise(rng, 1, steps, hold=15)[0] + rng.normal(0, 0.15, (steps, 2))
    actions, states = np.clip(actions, -1, 1), [car.state]
    for action in actions:
        car.step(action)
        states.append(car.state)
    return np.array(states[:-1]), actions, np.array(states[1:])


def write_log(path):
    states, actions, _ = practice(np.random.default_rng(0))
    header = ",".join(["time", *CHANNELS["state"], *CHANNELS["action"]])
    rows = np.c_[DT * np.arange(len(states)), states, actions]
    np.savetxt(path, rows, "%.6f", ",", header=header, comments="")


def slalom(steps):
    """Where the car should be after each step."""
    along = SPEED * DT * np.arange(1, steps + 1)
    return np.c_[-1000 - 0.5 * (1 - np.cos(along)), 300 + along]


def drive(rollout, rng, learn=None, steps=200):
    """The distance from the wanted position at each step. `rollout(car, plans)` gives paths."""
    car, wanted = Car(rng, [-1000, 300, np.pi / 2, SPEED, 0]), slalom(steps + HORIZON)
    plan, errors = np.zeros((HORIZON, 2)), []
    for step in range(steps):
        plans = np.clip(plan + 0.08 * smooth_noise(rng, PLANS, HORIZON, hold=5), -1, 1)
        misses = rollout(car, plans)[..., :2] - wanted[step : step + HORIZON]
        costs = np.square(misses).sum(axis=(1, 2))
        weights = np.exp((costs.min() - costs) / (0.1 * (np.median(costs) - costs.min()) + 1e-12))
        plan = np.tensordot(weights / weights.sum(), plans, axes=1)

        state = car.state
        car.step(plan[0])
        if learn:
            learn(state, plan[0], car.state)  # which also keeps the model's history of this car
        plan = np.vstack((plan[1:], plan[-1:]))
        errors.append(np.linalg.norm(car.truth[:2] - wanted[step]))
    return np.array(errors)


def main():
    rng = np.random.default_rng(0)
    model = ForwardModel(**CHANNELS, history="auto")
    model.learn_many(*practice(rng))
    errors = drive(lambda car, plans: model.rollout(car.state, plans), rng, model.learn)
    print(f"steps of the past that the model uses: {model.status().history_used}")
    print(f"mean error in cm, once under way: {100 * errors[60:].mean():.1f}")


if __name__ == "__main__":
    if sys.argv[1:]:
        write_log(sys.argv[1])
    else:
        main()
