"""The kernels against the NumPy transcription, on the same samples and random numbers."""

import numpy as np
import pytest
from numba import njit

from oeelm.kernels.rng import new_generator, uniform
from oeelm.learners.classic import ClassicLearner
from tests.learners.classic.transcription import Transcription

ADAPTATION = {
    "match": (0.0, 1.0),
    "target_frequency": 0.25,
    "target_density": 0.25,
    "density_rate": 0.2,
}
CASES = {
    "fixed": {"regime": "fixed"},
    "selection": {"regime": "selection"},
    "evolution": {},
    "several replaced at once": {"features": 501},
    "one feature": {"features": 1, "replacement_rate": 0.01},
    "magnitude tester": {"features": 400, "regime": "selection", "tester": "magnitude"},
    "few mature": {"tester": "magnitude", "maturity": 50, "replacement_rate": 0.05},
    "step-size tester": {"features": 400, "regime": "selection", "tester": "step_size"},
    "steps that overshoot": {"tester": "step_size", "learning_rate": 1.0},
    "archive that fills": {"archive": True, "archive_rate": 1e-3},
    "bounded archive": {"archive": True, "archive_rate": 1e-3, "archive_limit": 7},
    "backpropagation": {"regime": "fixed", "backpropagation": True},
    "darwinian": {"backpropagation": True},
    "lamarckian": {"backpropagation": True, "inheritance": "lamarckian"},
    "adaptation": {"regime": "fixed", **ADAPTATION},
    "first combination": {"regime": "fixed", "protected": 0.4, **ADAPTATION},
    "second combination": {"regime": "selection", **ADAPTATION},
    "third combination": {"regime": "selection", "protected": 0.4, **ADAPTATION},
    "everything": {"archive": True, "archive_rate": 1e-4, "backpropagation": True, **ADAPTATION},
    "other rates": {"match": 0.5, "norm_decay": 0.9, "utility_decay": 0.99, "mutation_rate": 0.3},
    "sums as wide as a byte": {"inputs": 126, "match": 0.52},
    "wider sums": {"inputs": 130, "match": 0.52},
}


@njit
def draw(generator):
    return uniform(generator)


class KernelRandom:
    """The kernels' stream of random numbers, behind NumPy's interface."""

    def __init__(self, seed):
        self.generator = new_generator(seed)

    def random(self, size=None):
        if size is None:
            return draw(self.generator)
        return np.array([draw(self.generator) for _ in range(size)])


def assert_agreement(options, x):
    y = np.sin(x[:, :5].sum(axis=1)) + np.random.default_rng(1).normal(size=len(x))
    learner = ClassicLearner(seed=3, **options)
    plain = Transcription(rng=KernelRandom(3), **options)

    np.testing.assert_allclose(learner.learn_many(x, y), plain.learn_many(x, y), atol=1e-9)

    features = learner.features()
    np.testing.assert_allclose(learner.readout(), plain.w, atol=1e-9)
    np.testing.assert_allclose(features.weights, plain.v, atol=1e-9)
    np.testing.assert_allclose(-features.bias, plain.theta, atol=1e-9)
    np.testing.assert_array_equal(features.age, plain.t - plain.born)
    assert np.flatnonzero(features.archived).tolist() == sorted(plain.archived)
    if options.get("regime") != "fixed":
        np.testing.assert_allclose(features.utility, plain.u, atol=1e-9)


@pytest.mark.parametrize("case", CASES)
def test_every_prediction_agrees_on_bits(case):
    options = {"inputs": 20, **CASES[case]}
    x = np.random.default_rng(0).integers(0, 2, (2000, options["inputs"])).astype(float)
    assert_agreement(options, x)


@pytest.mark.parametrize("case", ["evolution", "lamarckian"])
def test_every_prediction_agrees_on_real_numbers_among_bits(case):
    x = np.random.default_rng(0).normal(0.5, 0.5, (2000, 20))
    x[::3] = x[::3] > 0.5
    assert_agreement({"inputs": 20, **CASES[case]}, x)
