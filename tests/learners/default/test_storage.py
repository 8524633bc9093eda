"""What is exported is all that matters, and what could not have been exported is refused."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from oeelm import ForwardModel
from oeelm.kernels.handle import named_arrays
from oeelm.learners.default import DefaultLearner, Sizes, Tuning
from oeelm.learners.inputs import Inputs
from tests.learners.default.rigs import new_model, rows, swing


def new(features=21):
    return DefaultLearner(
        Inputs(range(4, 6)), 4, Sizes(16, features, 2, 8192), "evolution", True, 0, Tuning()
    )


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
    restored.restore(trained.export(), 3)
    theirs = dict(named_arrays(restored._state))
    for name, array in named_arrays(trained._state):
        used = 21 if name in ("bumps.power", "bumps.momentum", "bumps.weights") else None
        assert_array_equal(theirs[name][..., :used], array[..., :used], name)
    future = swing(7000, seed=2)  # a return, and a memory that overflows
    assert_array_equal(learn(restored, future), learn(trained, future))


def test_no_padding_and_no_empty_row_is_stored(trained):
    arrays = trained.export()
    assert arrays["features.weights"].shape == (6 + 16 + 1, 21)
    assert arrays["readout.weights"].shape[-2:] == (4, 44)
    assert arrays["readout.covariance"].shape == (44 * 45 // 2,)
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
            new().restore(arrays, 3)


def test_arrays_of_another_size_are_refused(trained):
    with pytest.raises(ValueError, match="expected float32"):
        new(features=22).restore(trained.export(), 3)
    arrays = trained.export()
    arrays["memory.inputs"] = arrays["memory.inputs"][1:]
    with pytest.raises(ValueError, match=r"memory\.inputs"):
        new().restore(arrays, 3)


@pytest.mark.parametrize("settings", [{}, {"history": "auto"}, {"history": 2, "archive": False}])
def test_whatever_learning_leads_to_can_be_restored(settings):
    """The bounds on stored numbers must hold at every moment, or a checkpoint would be lost."""
    rng, model = np.random.default_rng(0), new_model(features=16, missing="predict", **settings)
    model.learn_many(*swing(1500))
    for seed in range(40):
        motors = rng.choice([1, 1, -1, 0, 0.4, 3], 3)
        states, actions, next_states = swing(200, seed, motor=motors[0], other=motors[1])
        channel, trouble = rng.integers(4), rng.choice(["none", "stuck", "missing", "unit", "rest"])
        factor = {"stuck": 0, "missing": np.nan, "unit": 10.0 ** rng.integers(-60, 60)}
        for part in (states, next_states):
            part[:, channel] *= factor.get(trouble, 1)
            part *= trouble != "rest"
        if model.spec.archive and seed % 7 == 3:
            model.set_body(str(seed % 3))
        for start in range(0, 200, 25):
            model.learn_many(*rows((states, actions, next_states), start, start + 25))
            data = model.to_bytes()
            assert model.copy().to_bytes() == data
        assert ForwardModel.from_bytes(data).to_bytes() == data
