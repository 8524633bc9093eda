"""What is exported is all that matters, and what could not have been exported is refused."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from oeelm.kernels.handle import named_arrays
from oeelm.learners.default import DefaultLearner
from oeelm.learners.inputs import Inputs
from tests.learners.default.rigs import swing


def new(features=21):
    return DefaultLearner(Inputs(range(4, 6)), 4, features, "evolution", True, 0, rehearsals=2)


def learn(learner, log):
    states, actions, next_states = log
    predicted, glitch = np.empty_like(states), np.empty(len(states), bool)
    learner.learn(np.hstack((states, actions)), next_states - states, predicted, glitch)
    return predicted


@pytest.fixture
def trained():
    learner = new()
    learn(learner, swing(2000))
    learn(learner, swing(1003, seed=1, motor=-1.0))
    return learner


def test_a_restored_learner_has_every_array_and_goes_on_bit_for_bit(trained):
    restored = new()
    restored.restore(trained.export(), 2)
    theirs = dict(named_arrays(restored._state))
    for name, array in named_arrays(trained._state):
        used = {"features.power": 21, "features.momentum": 21, "reversal.median": 4}.get(name)
        assert_array_equal(theirs[name][..., :used], array[..., :used], name)
    future = swing(7000, seed=2)  # a return, and a memory that overflows
    assert_array_equal(learn(restored, future), learn(trained, future))


def test_no_padding_and_no_empty_row_is_stored(trained):
    arrays = trained.export()
    assert arrays["features.weights"].shape == (7, 21)
    assert arrays["readout.weights"].shape[-2:] == (4, 28)
    assert arrays["readout.covariance"].shape == (28 * 29 // 2,)
    assert arrays["memory.inputs"].shape == (3003, 6)


@pytest.mark.parametrize("std", [False, True])
def test_a_frozen_copy_answers_as_the_learner_did(trained, std):
    x = np.hstack(swing(30, seed=3)[:2])
    frozen, predicted, spread = trained.freeze(std), trained.predict(x), trained.std(x)
    learn(trained, swing(500, seed=2))
    assert_array_equal(frozen.predict(x), predicted)
    np.testing.assert_allclose(frozen.network().predict(x), predicted, atol=1e-9)
    if std:
        assert_array_equal(frozen.std(x), spread)
    else:
        with pytest.raises(ValueError, match="frozen without"):
            frozen.std(x)


def test_an_impossible_number_is_refused(trained):
    indices = ["bodies.current_slot", "bodies.stood_in_slot", "memory.slot"]
    indices += ["candidates.parent", "whitening.pivot"]
    cases = [(name, value) for name in indices for value in (-2, 10_000)]
    cases += [("inputs.gain", -1), ("filter.share", 2), ("readout.weights", 1e30)]
    for name, value in cases:
        arrays = trained.export()
        arrays[name][0] = value
        with pytest.raises(ValueError, match=f"'{name}' is out of range"):
            new().restore(arrays, 2)


def test_arrays_of_another_size_are_refused(trained):
    with pytest.raises(ValueError, match="expected float32"):
        new(features=22).restore(trained.export(), 2)
    arrays = trained.export()
    arrays["memory.inputs"] = arrays["memory.inputs"][1:]
    with pytest.raises(ValueError, match=r"memory\.inputs"):
        new().restore(arrays, 2)
