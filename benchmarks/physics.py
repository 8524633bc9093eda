"""What a physics buys, and what it costs. Run `python -m benchmarks.physics`.

MuJoCo simulates the seven-joint arm of `examples/arm.urdf` at 100 Hz, with friction, with noisy
sensors, and with each link a fifth heavier or lighter than the URDF says. The physics is the
example's: the URDF as it stands. Errors are measured on a motion that no method has learned.
"""

import argparse
import time

import mujoco
import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.peers import gp
from benchmarks.report import print_table
from examples.from_urdf import CHANNELS, DT, JOINTS, URDF, drive, dynamics, step_function
from oeelm import ForwardModel

COUNTS = 50, 200, 5000
PACES = {"Brisk": 1.0, "Slow": 0.35}
STEPS, PAST = 10, 12
SPEEDS = np.s_[..., len(JOINTS) :]
FRICTION = np.array([1.0, 1.0, 0.8, 0.8, 0.2, 0.2, 0.1])  # N m dry, and as much again at 2 rad/s
NOISE = np.repeat([1e-4, 2e-3], len(JOINTS))  # rad, and rad/s


def record(seed, pace):
    """A run to learn from and one to test on, of one arm."""
    rng, nominal = np.random.default_rng(seed), dynamics(URDF)
    arm = mujoco.MjModel.from_xml_path(str(URDF))
    arm.opt.timestep, arm.dof_frictionloss, arm.dof_damping = DT / 10, FRICTION, FRICTION / 2
    factors = rng.choice([0.8, 1.2], arm.nbody)
    arm.body_mass *= factors
    arm.body_inertia *= factors[:, None]

    def run(count):
        data = mujoco.MjData(arm)

        def robot(state, effort):
            if not data.time:
                data.qpos = state[: arm.nq]
            data.qfrc_applied = effort
            mujoco.mj_step(arm, data, nstep=10)
            return rng.normal(np.r_[data.qpos, data.qvel], NOISE)

        return drive(robot, nominal, count, rng, pace)

    return run(COUNTS[-1]), run(2000)


def errors(roll_out, states, efforts):
    """The root mean square error of the speeds after one step, and after `STEPS`."""
    starts = np.arange(PAST, len(efforts) - STEPS, STEPS)[:, None]
    before, after = starts + np.arange(-PAST, 0), starts + np.arange(STEPS)
    paths = roll_out(states[starts[:, 0]], efforts[after], past=(states[before], efforts[before]))
    return np.sqrt(np.mean((paths - states[after + 1])[SPEEDS] ** 2, axis=(0, 2)))[[0, -1]]


def with_a_gp(physics, states, efforts):
    """A `rollout` that iterates the physics plus a Gaussian process's mean."""

    def guess(states, efforts):
        return physics(states.T, efforts.T).full().T

    residual = gp.fit(np.c_[states[:-1], efforts], states[1:] - guess(states[:-1], efforts))

    def roll_out(states, plans, past):
        path = [states]
        for efforts in plans.swapaxes(0, 1):
            path.append(guess(path[-1], efforts) + residual(np.c_[path[-1], efforts]))
        return np.stack(path[1:], axis=1)

    return roll_out


def compare(physics, states, efforts, test):
    """(counts, methods, 2) errors."""
    models = [ForwardModel(**CHANNELS, physics=given) for given in (physics, None)]
    alone, rows = errors(models[0].rollout, *test), []
    for start, end in zip((0, *COUNTS), COUNTS, strict=False):
        for model in models:
            model.learn_many(states[start:end], efforts[start:end], states[start + 1 : end + 1])
        peer = with_a_gp(physics, states[: end + 1], efforts[:end])
        ours, plain = (errors(model.rollout, *test) for model in models)
        rows.append([ours, alone, plain, errors(peer, *test)])
    return rows


def costs(physics, states, efforts):
    """Microseconds for a sample with the physics and without. They take turns, for a fair load."""
    models = [ForwardModel(**CHANNELS, physics=given) for given in (physics, None)]
    times = np.zeros((len(efforts) // 250, len(models)))
    for turn, rows in enumerate(np.split(np.arange(len(efforts)), len(times))):
        samples = list(zip(states[rows], efforts[rows], states[rows + 1], strict=True))
        for which, model in enumerate(models):
            began = time.process_time()
            for sample in samples:
                model.learn(*sample)
            times[turn, which] = 1e6 * (time.process_time() - began) / len(rows)
    return np.median(times, axis=0)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--arms", type=int, default=1, help="each takes about two minutes")
    parser.add_argument("--cost", action="store_true", help="measure only the time of a sample")
    given, physics = parser.parse_args(), step_function(dynamics(URDF))
    rows = []
    for name, pace in {} if given.cost else PACES.items():
        runs = (record(seed, pace) for seed in range(given.arms))
        found = np.mean([compare(physics, *run, test) for run, test in runs], axis=0)
        for count, row in zip(COUNTS, found, strict=True):
            rows.append([name, f"{count:,}", *(f"{one:.3f}, {many:.2f}" for one, many in row)])
    if rows:
        methods = "With the physics", "The physics alone", "No physics", "The physics and a GP"
        title = f"Error of the speeds in rad/s, after 1 and {STEPS} steps"
        print_table(title, ["Motion", "Samples", *methods], rows)
    ours, plain = costs(physics, *record(0, 1.0)[0])
    operations = len(ForwardModel(**CHANNELS, physics=physics).channels.program.steps)
    print(f"A sample takes {ours:.0f} µs with {operations:,} operations of physics,", end=" ")
    print(f"and {plain:.0f} µs without: {ours / plain:.2f} times as long.")


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
