"""A rollout's `std` knows where the plan goes, and whether the robot has just changed."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from oeelm import ForwardModel, Predictor
from tests.model.systems import noisy, past_of, run


def crane(count, seed, force=1.0, bias=0.0, strength=1.0):
    """A load on a stiffening rope, with drag."""

    def step(state, action):
        pull = strength * action[0] - 3 * state[0] - 2 * state[0] ** 3
        speed = state[1] + 0.04 * (pull - state[1] * (0.8 + 0.5 * abs(state[1])))
        return np.array([state[0] + 0.04 * speed, speed])

    white = np.random.default_rng(seed).normal(size=count + 9)
    actions = bias + force * np.convolve(white, np.ones(10) / 3, "valid")[:, None]
    return noisy(run(step, [0, 0], actions), 1e-3, seed)


@pytest.fixture(scope="module")
def model():
    model = ForwardModel(["x", "v"], ["force"], features=64)
    model.learn_many(*crane(4000, 0))
    return model


def misses_and_stds(model, stream, with_past):
    steps = np.arange(100, len(stream.states) - 10, 3)[:, None] + np.arange(-12, 10)
    past = stream.states[steps[:, :12]], stream.actions[steps[:, :12]]
    starts, plans = stream.states[steps[:, 12]], stream.actions[steps[:, 12:]]
    paths, std = model.rollout(starts, plans, past=past if with_past else None, return_std=True)
    return abs(paths - stream.next_states[steps[:, 12:]])[:, -1], std[:, -1]


@pytest.mark.parametrize("with_past", [True, False])
@pytest.mark.parametrize("motion", [{}, {"force": 3}, {"force": 6}, {"bias": 6}], ids=str)
def test_the_interval_covers_on_any_motion_and_is_not_far_too_wide(model, motion, with_past):
    stream = crane(900, 1, **motion)
    miss, std = misses_and_stds(model, stream, with_past)
    assert np.mean(miss < 1.645 * std) > 0.7
    assert np.mean(std**2) < 4**2 * np.mean(miss**2)
    predictor = Predictor.from_bytes(model.predictor().to_bytes())
    assert_allclose(misses_and_stds(predictor, stream, with_past)[1], std, rtol=0.01)


def test_the_interval_covers_nine_in_ten_while_the_model_learns(model):
    model, stream, covered = model.copy(), crane(4000, 1), []
    for end in range(10, 4000, 10):
        model.learn_many(*stream.rows(slice(end - 10, end)))
        states, plan, reached = stream.rows(slice(end, end + 10))
        path, std = model.rollout(states[0], plan, return_std=True)
        covered.append(abs(path - reached)[-1] < 1.645 * std[-1])
    assert 0.85 < np.mean(covered) < 0.95


def test_it_grows_along_a_plan_that_leaves_the_data(model):
    plans = np.zeros((2, 30, 1))
    plans[1, 15:] = 8.0
    for each in (model, model.predictor()):
        mild, wild = each.rollout([0.01, 0.02], plans, return_std=True)[1]
        assert_allclose(wild[:15], mild[:15], rtol=1e-3)
        assert (wild[-1] > 10 * mild[-1]).all()
        mild, wild = each.predict([0.01, 0.02], [[0.0], [20.0]], return_std=True)[1]
        assert (wild > 3 * mild).all()


@pytest.mark.parametrize("learning", [True, False])
def test_it_widens_within_a_few_samples_of_a_change(model, learning):
    model, weak, covered = model.copy(), crane(70, 2, strength=0.4), []
    model.learning = learning
    for t in range(60):
        if t >= 8:
            path, std = model.rollout(weak.states[t], weak.actions[t : t + 10], return_std=True)
            covered.append(abs(path - weak.next_states[t : t + 10])[-1] < 1.645 * std[-1])
        model.learn(*weak.rows(t))
    assert np.mean(covered) > 0.7


def test_it_widens_when_another_body_is_named_and_narrows_if_that_is_the_same(model):
    model, stream = model.copy(), crane(900, 3)

    def std():
        query = stream.states[50], stream.actions[50:60]
        return model.rollout(*query, past=past_of(stream, 50, 12), return_std=True)[1][-1]

    before = std()
    model.set_body("with a hook")
    assert (std() > 5 * before).all()
    model.learn_many(*stream)
    assert (std() < 2 * before).all()


def test_a_target_is_not_reached_where_the_model_has_never_been(model):
    for each in (model, model.predictor()):
        for state, known in (([0.1, 0.1], True), ([2.0, 0.1], False)):
            target = {"v": each.predict(state, [0.5])[1]}  # which the model believes that it meets
            assert each.inverse(state, target).reached == known


def test_samples_that_continue_no_episode_still_give_a_predictor_its_std():
    model, stream, test = ForwardModel(2, 1, features=32), crane(4000, 0), crane(500, 1)
    model.learn_many(*stream.rows(np.random.default_rng(0).permutation(4000)))
    predicted, std = model.predictor().predict(*test[:2], return_std=True)
    assert 0.75 < np.mean(abs(predicted - test.next_states) < 1.645 * std) < 0.99
