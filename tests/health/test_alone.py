"""Health without the learner: its verdicts on a known system, and its mathematics."""

import numpy as np
import pytest
from numba import njit

from oeelm.health import Monitor, Names, Tuning, regression
from oeelm.kernels.handle import Handle
from oeelm.kernels.simd import aligned_zeros
from oeelm.learners.base import Counts
from oeelm.learners.inputs import Inputs
from oeelm.learners.packed import all_inputs, new_packed
from oeelm.learners.report import KnownBody, Report
from tests.health.rigs import drive

TRUTH = np.array([[-0.3, 0, 1, 0], [0, -0.3, 0, 1]])  # from the state and action to the change


class Oracle:
    """Knows the healthy robot, learns nothing, and notes what it is told."""

    def __init__(self):
        self.verbs, self.body, self.rescalings = [], 0, np.zeros(1, np.int64)
        fields = dict.fromkeys(Report._fields)
        fields |= {"learned": np.ones(1, bool), "named": np.zeros(2, bool)}
        self.report = Report(**fields | {"number": np.array([0, -1])})

    def own_network(self, into=None):
        network = into or new_packed(all_inputs(4), 4, 0, 1, 2)
        network.state.inputs[:] = np.array([[0], [1], [-9], [9]])
        network.state.outputs[:] = np.array([[0], [1], [-99], [99]])
        network.state.readouts[..., :4], network.state.softness[:] = TRUTH, 1.0
        return network

    def counts(self):
        return Counts(0, 0, 0, self.body)

    def bodies(self):
        return [KnownBody(number, 0, 0) for number in self.report.number.tolist() if number >= 0]

    def begin_body(self, since, drop=False, motor=None, gain=1.0):
        self.verbs.append((since, motor, gain))
        self.report.number[1] = self.body = 1


@pytest.mark.parametrize("gain", [0.0, 0.5, -1.0, 2.0])
def test_the_learner_is_told_the_motor_its_gain_and_the_onset(gain):
    learner, samples, findings = Oracle(), np.zeros(1, np.int64), []
    names = Names(["left", "right"], ["x", "y"], np.ones(2))
    monitor = Monitor(learner, Inputs(range(2, 4)), names, samples, findings.append, Tuning())
    states, actions, next_states = drive(2100, 0, gain=np.where(np.arange(2100) < 2000, 1, gain))
    for x, y in zip(np.c_[states, actions], next_states - states, strict=True):
        samples += 1
        monitor.observe(x, y, TRUTH @ x)
        if findings:
            break
    [(since, motor, found)] = learner.verbs
    assert (motor, found) == (1, pytest.approx(gain, abs=0.05))
    assert samples[0] - since == pytest.approx(2000, abs=5)
    assert findings[0].cause.channel == "right"


@njit
def _fit(model, tuning, features, targets, row, system):
    for t in range(len(features)):
        regression.learn(model.state, features[t], targets[t], row, tuning.state)
    regression.solve(model.state, 2, 0, system, tuning.state)


def test_the_running_regression_is_batch_ridge_regression():
    rng, tuning = np.random.default_rng(0), Tuning()
    features = rng.normal(size=(300, 5)) * [1, 1e3, 1e-3, 1, 1] + 7
    targets = features @ rng.normal(size=(5, 2)) + rng.normal(size=(300, 2))
    model, space = Handle(regression.new_regression(5, 2)), aligned_zeros((8, 16), np.float64)
    _fit(model, Handle(tuning), features, targets, space[0], space[1:])

    covariance = np.cov(np.c_[features, targets].T, bias=True)
    system = covariance[:5, :5] * (1 + tuning.ridge * np.eye(5))
    slopes = np.linalg.solve(system, covariance[:5, 5:])
    weights = model.state.weights[regression.NEWEST]
    assert weights[:, :5] == pytest.approx(slopes.T)
    assert weights[:, 5] == pytest.approx(targets.mean(0) - features.mean(0) @ slopes)
    left = np.diag(covariance[5:, 5:] - covariance[5:, :5] @ slopes)
    assert model.state.unexplained == pytest.approx(left)
