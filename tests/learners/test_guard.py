"""Fails when the model, on its defaults, predicts or diagnoses worse than it does today.

The robots and the protocol are those of `benchmarks.accuracy`. After a change that is meant to move
the errors, `python -m tests.learners.test_guard` prints them anew.
"""

from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from scipy.stats import gmean

from benchmarks import robots
from benchmarks.accuracy import logs, product, scoring

# A robot's samples, and its errors after one step and after ten: the means of five seeds.
ERRORS = {
    "arm2_damage": (8000, 0.00212, 0.00652),
    "arm6_dwell": (4000, 0.00324, 0.015),
    "car_delayed": (4000, 0.13, 0.0628),
    "quadrotor": (4000, 0.0409, 0.0471),
    "walker": (4000, 0.261, 0.316),
}
# Another processor rounds differently, which acts as another seed would. These allow for that.
MOST_FOR_ONE, MOST_FOR_ALL = 1.4, 1.12


@cache
def log_of(robot):
    with TemporaryDirectory() as folder:
        robots.record(robot, ERRORS[robot][0]).write_csv(Path(folder, f"{robot}.csv"))
        return logs.read_folder(Path(folder))[0]


@cache
def run(robot, **settings):
    """The two errors, and the model."""
    contender = product.Product(log_of(robot), "auto", **settings)
    figures = scoring.score(contender, log_of(robot))
    return np.array([figures["step"], figures["rollout"]]), contender.model


def ratios(**settings):
    return np.array([run(robot, **settings)[0] / ERRORS[robot][1:] for robot in ERRORS])


def test_it_predicts_as_well_as_it_did():
    assert ratios().max() < MOST_FOR_ONE, dict(zip(ERRORS, ratios(), strict=True))
    assert gmean(ratios()).max() < MOST_FOR_ALL


def test_the_bounds_would_catch_a_weaker_learner():
    assert gmean(ratios(rehearsals=0)).max() > MOST_FOR_ALL


def test_changes_of_body_are_reported_soon_and_little_else():
    delays, false_alarms = [], {}
    for robot in ERRORS:
        log = log_of(robot)
        found = product.detection(log.body_changes(), *product.alarms(run(robot)[1], len(log.age)))
        delays += found["delays"]
        false_alarms[robot] = round(found["false_alarms"] * len(log.age) / 10_000)
    assert len(delays) == 4 and None not in delays and np.median(delays) < 80, delays
    assert sum(false_alarms.values()) <= 2, false_alarms


if __name__ == "__main__":
    for robot, (samples, *_) in ERRORS.items():
        step, rollout = np.mean([run(robot, seed=seed)[0] for seed in range(5)], axis=0)
        print(f'    "{robot}": ({samples}, {step:.3g}, {rollout:.3g}),')
