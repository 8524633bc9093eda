"""A query finds its past if it can, and is otherwise answered as a model without history would."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from oeelm import ForwardModel, InputError, Predictor
from oeelm.model.trails import RECENT
from tests.model.systems import LINEAR, SATELLITE, A, B, Stream, linear, noisy, past_of, satellite

DELAY = 4


def late(count, seed=0):
    """The linear system, whose commands act four steps after they are given."""
    states, applied, next_states = noisy(linear(count + DELAY, seed), 1e-3)
    return Stream(states[:count], applied[DELAY:], next_states[:count])


def taught(stream, **settings):
    model = ForwardModel(**LINEAR, features=32, **settings)
    model.learn_many(*stream)
    return model


@pytest.fixture(scope="module")
def delayed():
    return taught(stream := late(4000)), stream


def rms(values):
    return np.sqrt(np.mean(np.square(values)))


@pytest.mark.parametrize("history", ["auto", 5])
@pytest.mark.parametrize("behind", [0, 1, 7, RECENT])
def test_a_recent_state_has_its_past_in_every_verb(history, behind):
    model, stream = ForwardModel(**SATELLITE, history=history, features=8), satellite(200)
    model.learn_many(*stream, sources="bus")
    state, plan = stream.next_states[-1 - behind], stream.actions[:5]
    past = past_of(stream, 200 - behind, model.channels.history)
    for each in (model, ForwardModel.from_bytes(model.to_bytes())):
        assert_array_equal(each.rollout(state, plan), model.rollout(state, plan, past=past))
    found, given = (model.inverse(state, {"wx": 0.1}, **how) for how in ({}, {"past": past}))
    assert_array_equal(found.action, given.action)
    found, given = (
        model.linearize(state, plan[0], **how) for how in ({"source": "bus"}, {"past": past})
    )
    assert_array_equal(found.d_past[1], given.d_past[1])


def test_an_older_state_and_another_episodes_are_refused_under_a_fixed_history():
    model = taught(stream := linear(100), history=2)
    with pytest.raises(InputError, match="nor a recent one"):
        model.predict(stream.next_states[-2 - RECENT], [0, 0])
    model.learn(np.zeros(3), [0, 1], B @ [0, 1])
    with pytest.raises(InputError, match="nor a recent one"):
        model.predict(stream.next_states[-1], [0, 0])
    start = model.predict(np.zeros(3), [1, 0], past=([], []))
    assert_array_equal(model.predict(np.zeros(3), [1, 0]), start)


ROUNDINGS = {
    "single": lambda state: state.astype(np.float32),
    "three decimals": lambda state: state.round(3),
    "six digits": lambda state: [float(f"{value:g}") for value in state],
    "a finite difference": lambda state: state + np.array([0, 1e-6, 0]),
}


@pytest.mark.parametrize("rounding", ROUNDINGS)
def test_a_rounded_state_has_its_past(delayed, rounding):
    model, stream = delayed
    for t in range(4000 - RECENT, 4000):
        state, action, _ = stream.rows(t)
        exact = model.predict(state, action, past=past_of(stream, t, 12))
        assert_allclose(model.predict(ROUNDINGS[rounding](state), action), exact, atol=6e-4)


def test_a_state_that_is_merely_close_gets_no_past(delayed):
    model, stream = delayed
    near, action = stream.next_states[-1] + [0, 2e-3, 0], stream.actions[0]
    assert_allclose(model.predict(near, action), model.predictor().predict(near, action), atol=1e-5)


def test_without_a_past_the_answers_are_as_right_as_without_history_and_their_std_covers(delayed):
    (model, stream), test = delayed, late(700, seed=1)
    steps = np.arange(20, 680)[:, None] + np.arange(10)
    starts, plans, truth = test.states[steps[:, 0]], test.actions[steps], test.next_states[steps]
    plain = taught(stream, history=0).rollout(starts, plans) - truth
    for each in (model, Predictor.from_bytes(model.predictor().to_bytes())):
        predicted, std = each.predict(starts, plans[:, 0], return_std=True)
        assert rms(predicted - truth[:, 0]) < 1.1 * rms(plain[:, 0])
        assert 0.8 < np.mean(abs(predicted - truth[:, 0]) < 1.645 * std) < 0.98
        paths, std = each.rollout(starts, plans, return_std=True)
        assert rms(paths - truth) < 1.1 * rms(plain)
        assert 0.8 < np.mean(abs(paths - truth) < 1.645 * std) < 0.98


def test_a_program_that_gives_no_past_gets_the_robots_own_jacobians_and_inverse():
    model = taught(stream := noisy(linear(4000), 1e-3))
    for each in (model, model.predictor()):
        for state in (stream.next_states[-1], np.array([0.1, -0.2, 0.05])):
            next_state, d_state, d_action, d_past = each.linearize(state, [0.3, -0.2])
            assert_array_equal(next_state, each.predict(state, [0.3, -0.2]))
            assert_allclose(np.hstack((d_state, d_action)), np.hstack((A, B)), atol=0.02)
            assert d_past[0].shape == (12, 3, 3) and not d_past[0].any()
            found = each.inverse(state, A @ state + B @ [0.4, 0.1])
            assert_allclose(found.action, [0.4, 0.1], atol=0.03)


def test_a_batch_may_mix_rows_with_and_without_a_past(delayed):
    model, stream = delayed
    states, plans = stream.states[[5, -1, 9, -3]], stream.actions[:12].reshape(4, 3, 2)
    paths, std = model.rollout(states, plans, return_std=True)
    actions = model.inverse(states, {"v": [0.1, 0.2, 0.3, 0.4]}, steps=6).action
    for row, (state, plan) in enumerate(zip(states, plans, strict=True)):
        assert_array_equal(model.rollout(state, plan, return_std=True), (paths[row], std[row]))
        alone = model.inverse(state, {"v": 0.1 * (row + 1)}, steps=6)
        assert_allclose(alone.action, actions[row], atol=1e-6)
