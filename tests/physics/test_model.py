"""A model that starts from a physics, through every verb."""

import shutil

import casadi as ca
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from oeelm import ForwardModel, InputError
from oeelm_client import Predictor
from oeelm_client.core import files
from tests.control import test_c
from tests.model import systems
from tests.physics import robots
from tests.physics.robots import KINDS, error, function, iterated, learned, new

every_kind = pytest.mark.parametrize("kind", KINDS)


@pytest.mark.parametrize("kind", ["pendulum", "car"])
def test_before_the_first_sample_it_is_the_physics(kind):
    model, (_, system, physics) = new(kind), KINDS[kind]
    stream = system(60)
    state, plan, past = stream.states[20], stream.actions[20:], ([], [])
    symbols = physics.sx_in()
    slopes = ca.Function("d", symbols, [ca.jacobian(physics(*symbols), ca.vcat(symbols))])
    for asked in model, model.predictor():
        assert_allclose(asked.rollout(state, plan, past=past), iterated(physics, state, plan))
        _, d_state, d_action, _ = asked.linearize(state, plan[0], past=past)
        assert_allclose(np.c_[d_state, d_action], slopes(state, plan[0]).full(), atol=1e-9)
    assert_allclose(
        model.learn(*stream.rows(0)), iterated(physics, stream.states[0], stream.actions[:1])[0]
    )


def test_an_untaught_model_inverts_its_physics():
    model, physics = new("pendulum", history=0), KINDS["pendulum"][2]
    target = physics([0.3, 1.0], [7.5]).full()[:, 0]
    action, _, reached = model.inverse([0.3, 1.0], {"dq": target[1]})
    assert reached
    assert action == pytest.approx([7.5], abs=0.01)


@every_kind
def test_it_is_never_much_worse_than_the_physics_and_soon_better_than_either_part(kind):
    both, plain, system = new(kind), new(kind, physics=None), KINDS[kind][1]
    stream, test = systems.noisy(system(1000), 1e-4), system(300, seed=1)
    alone, done = error(both, test), 0
    for count in (3, 10, 31, 32, 60, 150, 1000):
        for model in both, plain:
            model.learn_many(*stream.rows(slice(done, count)))
        done = count
        assert error(both, test) < 1.2 * alone
    assert error(both, test) < min(0.3 * alone, error(plain, test))
    assert both.status().episodes == 1
    assert both.status().excitation == pytest.approx(plain.status().excitation)


def test_the_classic_learner_takes_a_physics_too():
    model, test = new("pendulum", learner="classic", history=0), systems.pendulum(300, seed=1)
    alone = error(model, test)
    model.learn_many(*systems.pendulum(1500))
    assert error(model, test) < 0.7 * alone


def test_far_from_its_data_it_is_the_physics_again_and_says_that_it_is_unsure():
    model, stream = learned("pendulum")
    state, plan, past = np.array([0.0, -40.0]), np.full((10, 1), -20.0), ([], [])
    near = model.rollout(stream.next_states[-1], stream.actions[:10], return_std=True)[1]
    for asked in model, model.predictor():
        path, std = asked.rollout(state, plan, past=past, return_std=True)
        assert_allclose(path, iterated(KINDS["pendulum"][2], state, plan), atol=0.01)
        assert (std > 30 * near).all()


def test_a_channel_that_has_never_moved_follows_the_physics():
    physics, rng = function(lambda s, a: [0.9 * s + a], 2, 2), np.random.default_rng(0)
    actions = rng.normal(size=(1000, 2)) * [1, 0]
    model = ForwardModel(2, 2, physics=physics, features=32)
    model.learn_many(*systems.noisy(systems.run(lambda s, a: 0.9 * s + a, [0, 0], actions), 1e-3))
    plan = np.tile([0.0, 1.0], (20, 1))
    for asked in model, model.predictor():
        assert_allclose(asked.rollout([0, 0], plan), iterated(physics, [0, 0], plan), atol=0.01)


@every_kind
def test_the_predictors_file_and_casadi_answer_as_the_model_does(kind):
    model, stream = learned(kind)
    predictor = Predictor.from_bytes(model.predictor().to_bytes())
    step, weights = new(kind).predictor().to_casadi()[0], predictor.weights(steady=False)
    state, past = stream.states[500], systems.past_of(stream, 500, model.channels.history)
    for size in (1, 4, 12):  # among the data, at their rim, and where the residual has faded
        plans = size * stream.actions[:90].reshape(3, 30, -1)
        ours, theirs = (
            m.rollout(state, plans, past=past, return_std=True) for m in (model, predictor)
        )
        assert_allclose(theirs, ours, rtol=2e-3, atol=1e-3)
        assert_array_equal(model.rollout(state, plans, past=past), ours[0])
        expected = model.predict(state, plans[0, 0], past=past)
        found = step(state, plans[0, 0], weights, *past[: 2 * bool(model.channels.history)])
        assert_allclose(found.full()[:, 0], expected, atol=1e-5)


@every_kind
@pytest.mark.parametrize("size", [1, 12])
def test_jacobians_agree_with_finite_differences(kind, size):
    model, stream = learned(kind)
    predictor, past = model.predictor(), systems.past_of(stream, 500, model.channels.history)
    step, states = np.r_[stream.states[500], size * stream.actions[500]], stream.states.shape[1]
    ends = (step + nudge * np.eye(len(step)) for nudge in (1e-6, -1e-6))
    after, before = (predictor.predict(*np.hsplit(end, [states]), past=past) for end in ends)
    _, d_state, d_action, _ = model.linearize(*np.split(step, [states]), past=past)
    assert_allclose(np.c_[d_state, d_action], (after - before).T / 2e-6, atol=1e-5, rtol=1e-4)


@pytest.mark.skipif(not shutil.which("g++"), reason="needs gcc and g++")
def test_exported_c_holds_the_physics_and_refuses_the_weights_of_another(tmp_path):
    model, stream = learned("pendulum")
    other = new("pendulum", physics=function(lambda s, a: [s + a], 2, 1))
    program, paths = test_c.build(new("pendulum").predictor(), tmp_path), []
    for number, each in enumerate((model, other)):
        paths.append(tmp_path / str(number))
        paths[-1].write_bytes(each.predictor().to_weights_file(steady=False))
    past = systems.past_of(stream, 500, 2)
    queries = [(stream.states[500], [push], past) for push in (0.5, 9.0, 500.0)]
    _, said, rows = test_c.run(program, queries, paths)
    assert said[0].startswith("loaded")
    assert "other channels or settings" in said[1]
    assert_allclose(
        rows, [test_c.expected(model.predictor(), *each) for each in queries], atol=1e-9
    )


def test_the_inverse_finds_the_action_that_was_taken():
    model, stream = learned("pendulum")
    state, action, next_state = stream.rows(700)
    found = model.inverse(state, {"dq": next_state[1]}, past=systems.past_of(stream, 700, 2))
    assert found.action == pytest.approx(action, abs=0.02)


@every_kind
def test_a_saved_model_goes_on_bit_for_bit(kind):
    model, more = learned(kind)[0].copy(), KINDS[kind][1](200, seed=2)
    loaded = ForwardModel.from_bytes(model.to_bytes())
    assert_array_equal(model.learn_many(*more), [loaded.learn(*each) for each in more.samples()])
    assert loaded.to_bytes() == model.to_bytes()


def test_a_slow_sensor_is_bridged_by_the_physics():
    model, stream = new("pendulum", missing="predict"), systems.pendulum(2000)
    test, read = systems.pendulum(300, seed=1), np.vstack((stream.states, stream.next_states[-1]))
    alone = error(model, test)
    read[np.arange(len(read)) % 3 > 0, 1] = np.nan
    model.learn_many(read[:-1], stream.actions, read[1:])
    assert error(model, test) < 0.5 * alone


def test_a_weak_motor_is_named_with_its_gain():
    def rough(s, a):
        return [ca.DM(0.9 * systems.A) @ s + ca.DM(1.2 * systems.B) @ a]

    model = ForwardModel(**systems.LINEAR, physics=function(rough, 3, 2), features=32)
    actions = systems.random_actions(2300, 2, seed=0)
    applied = actions * np.where(np.arange(2300)[:, None] < 2000, 1, [1, 0.5])
    stream = systems.run(lambda s, a: systems.A @ s + systems.B @ a, np.zeros(3), applied)
    model.learn_many(*systems.noisy(stream._replace(actions=actions), 0.005))
    [event], health = model.events(), model.health()
    assert (event.channel, health.state) == ("pull", "changed")
    assert health.suspects[0].size == pytest.approx(0.5, abs=0.05)
    state, action, next_state = stream._replace(actions=actions).rows(slice(2000, None))
    assert np.std(model.predict(state, action) - next_state) < 0.01


@pytest.mark.parametrize("failure", [np.nan, np.inf, 1e200])
@pytest.mark.parametrize("threshold", [0.98, 0.3])
def test_a_physics_that_fails_for_some_inputs_does_no_harm_elsewhere(failure, threshold):
    def failing(s, a):
        return [part + ca.if_else(a[0] > threshold, failure, 0) for part in robots.pendulum(s, a)]

    model, stream = (
        new("pendulum", history=0, physics=function(failing, 2, 1)),
        systems.pendulum(1800),
    )
    test = systems.pendulum(300, seed=1)
    test = test.rows(test.actions[:, 0] <= threshold)
    assert np.isfinite(model.learn_many(*stream)).all()
    assert error(model, test) < 0.1 * error(new("pendulum", history=0), test)
    assert model.events() == []
    model = ForwardModel.from_bytes(model.to_bytes())
    for asked in model, model.predictor():
        answers = (
            *asked.rollout([0, 1], [[1.0]] * 5, return_std=True),
            *asked.linearize([0, 1], [1])[:3],
        )
        assert all(np.isfinite(answer).all() for answer in answers)
    step, weights = model.predictor().to_casadi(steady=False)
    assert_allclose(step([0, 1], [1], weights).full()[:, 0], model.predict([0, 1], [1]), atol=1e-5)


def test_a_physics_of_other_sizes_is_refused():
    with pytest.raises(
        InputError, match="takes 6 state and 2 action values, and the model has 2 and 1"
    ):
        new("pendulum", physics=KINDS["car"][2])


@pytest.mark.parametrize("kind", ["model", "predictor"])
def test_a_file_whose_physics_was_edited_is_refused(kind):
    model = learned("pendulum")[0]
    source = model if kind == "model" else model.predictor()
    contents, arrays, version = files.unpack(kind, 3, dict, source.to_bytes())
    settings = contents.get("spec", contents)
    settings["physics"] = settings["physics"].replace("\nsin ", "\nsin 99")
    with pytest.raises(InputError, match="out of range") as refusal:
        type(source).from_bytes(files.pack(kind, version, contents, arrays))
    assert refusal.value.code == "bad_file"
