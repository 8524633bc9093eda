"""The examples' closed loops, each beside what it should be compared with.

A trial runs one seed, and gives some figures for each condition. The simulations wait for their
controllers, so timing plays no part.
"""

import numpy as np

from benchmarks.report import print_table
from examples import feedforward, nmpc, vehicle
from oeelm import ForwardModel

SIMULATOR, PD_ALONE = "true simulator", "PD alone"


def spread(values, digits=1):
    """The median, and the range."""
    middle, least, most = np.median(values), np.min(values), np.max(values)
    return f"{middle:.{digits}f} ({least:.{digits}f} to {most:.{digits}f})"


def by_condition(trials):
    return {name: np.array([trial[name] for trial in trials]) for name in trials[0]}


def true_rollout(car, plans):
    """From the measured state, as a model's is, but knowing the physics and the delay."""
    states, paths = np.tile(car.state, (len(plans), 1)), []
    for actions in [*car.on_the_way, *plans.swapaxes(0, 1)][: plans.shape[1]]:
        paths.append(states := vehicle.move(states, actions))
    return np.stack(paths, axis=1)


def vehicle_trial(seed):
    def error(rollout, learn=None):
        return 100 * vehicle.drive(rollout, np.random.default_rng([seed, 1]), learn)[60:].mean()

    def planning_on(model):
        return error(lambda car, plans: model.rollout(car.state, plans), model.learn)

    def practised(**settings):
        model = ForwardModel(**vehicle.CHANNELS | settings, seed=seed)
        model.learn_many(*vehicle.practice(np.random.default_rng(seed)))
        return model

    model = practised(history="auto")
    paused = model.copy()
    paused.learning = False
    return {
        SIMULATOR: error(true_rollout),
        '`pose`, `history="auto"`': planning_on(model),
        "the same, with learning paused": planning_on(paused),
        "`pose`, no history": planning_on(practised()),
        '`history="auto"`, no pose': planning_on(
            practised(history="auto", pose=None, angles=["yaw"])
        ),
    }


def vehicle_report(trials):
    errors = by_condition(trials)
    rows = [(name, spread(e), spread(e / errors[SIMULATOR], 2)) for name, e in errors.items()]
    header = "Planning on", "Error (cm)", "Over the simulator's"
    print_table(f"The car under MPPI, {len(trials)} seeds", header, rows)


def arm_trial(seed):
    errors = {PD_ALONE: feedforward.track(None, seed)}
    for name, dither in ("feedforward", 0.0), ("feedforward, dither of 0.2 Nm", 0.2):
        model = ForwardModel(**feedforward.CHANNELS, seed=seed)
        errors[name] = feedforward.track(model, seed, dither)
    return {name: 1000 * feedforward.settled(each) for name, each in errors.items()}


def arm_report(trials):
    errors, rows = by_condition(trials), []
    for name, error in errors.items():
        gain = errors[PD_ALONE] / error
        rows.append((name, *(spread(a[:, phase], 1) for phase in (0, 1) for a in (error, gain))))
    header = "Controller", "Error (mrad)", "Times better", "With the load", "Times better"
    print_table(f"The arm with `inverse`, {len(trials)} seeds", header, rows)


def nmpc_trial(seed):
    results = {}
    controller = nmpc.build_controller(ForwardModel(**nmpc.CHANNELS).predictor().to_casadi()[0])
    for name, follow in ("new at every step", True), ("frozen at the reversal", False):
        errors = 100 * nmpc.drive(
            ForwardModel(**nmpc.CHANNELS, seed=seed), controller, seed, follow
        )
        after = errors[nmpc.REVERSED :]
        last_astray = np.flatnonzero(after > 10).max(initial=-1)
        results[name] = (
            errors[20 : nmpc.REVERSED].mean(),
            after.max(),
            after[-80:].mean(),
            last_astray + 1,
        )
    return results


def nmpc_report(trials):
    rows = []
    for name, figures in by_condition(trials).items():
        steps = figures[:, 3]
        recovered = steps[steps <= nmpc.END - nmpc.REVERSED - 80]
        took = spread(recovered, 0) if len(recovered) else "never"
        rows.append((name, *map(spread, figures.T[:3]), f"{len(recovered)} of {len(steps)}", took))
    header = "Weights", "Healthy (cm)", "Largest", "At the end", "Recovered", "Steps to recover"
    print_table(f"The rover under nonlinear MPC, {len(trials)} seeds", header, rows)


PARTS = {
    "vehicle": (vehicle_trial, vehicle_report, 5),
    "arm": (arm_trial, arm_report, 20),
    "nmpc": (nmpc_trial, nmpc_report, 20),
}
