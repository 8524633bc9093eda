"""What every model promises: with either learner, in process or through a server."""

from dataclasses import asdict
from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from oeelm import ForwardModel, InputError, OeelmError
from oeelm_client import Client
from tests.model.systems import (
    CAR,
    LINEAR,
    PENDULUM,
    SATELLITE,
    car,
    linear,
    past_of,
    pendulum,
    satellite,
)

START = ([], [])


@pytest.fixture(params=["local default", "local classic", "remote default", "remote classic"])
def new_model(request):
    place, learner = request.param.split()
    make = request.getfixturevalue("remote_model") if place == "remote" else ForwardModel
    return partial(make, learner=learner, features=32)


@pytest.fixture
def remote_model(server, name):
    names = []
    with Client(server.url, timeout=60) as client:

        def make(**settings):
            names.append(f"{name}-{len(names)}")
            return client.model(names[-1], **settings)

        yield make
    for made in names:
        server.http.delete(f"/v1/models/{made}")


def trained(new_model, count=300, **settings):
    model, stream = new_model(**SATELLITE, **settings), satellite(count)
    model.learn_many(*stream)
    return model, stream


def test_answers_before_learning(new_model):
    model = new_model(**LINEAR)
    predicted, std = model.predict([1, 2, 3], [0, 1], return_std=True)
    assert_array_equal(predicted, [1, 2, 3])
    assert np.isfinite(std).all()
    assert_array_equal(model.rollout([1, 2, 3], np.ones((4, 2))), [[1, 2, 3]] * 4)
    assert model.status().samples == 0
    assert len(model.features()) == 32


def test_learns(new_model):
    stream = pendulum(3000)
    predicted = new_model(**PENDULUM).learn_many(*stream)
    error = (predicted - stream.next_states)[-500:, 1]
    assert np.mean(error**2) < 0.3 * np.var((stream.next_states - stream.states)[:, 1])


@pytest.mark.parametrize("history", [0, 2])
def test_learn_returns_what_was_predicted_before_the_update(new_model, history):
    model, stream = new_model(**SATELLITE, history=history), satellite(60)
    model.learn(*stream.rows(0))
    for state, action, next_state in stream.rows(slice(1, None)).samples():
        expected = model.predict(state, action)
        assert_allclose(model.learn(state, action, next_state), expected, rtol=1e-4, atol=1e-4)


def test_a_batch_equals_its_rows_with_or_without_queries_between(new_model):
    stream = satellite(300)
    batch, rows = new_model(**SATELLITE, history=2), new_model(**SATELLITE, history=2)
    one_by_one = []
    for t, (state, action, next_state) in enumerate(stream.samples()):
        one_by_one.append(rows.learn(state, action, next_state))
        if t % 50 == 0:
            rows.predict(next_state, action, return_std=True)
            rows.rollout(next_state, stream.actions[:5])
            rows.features()
    assert_array_equal(batch.learn_many(*stream), one_by_one)
    assert batch.status() == rows.status()
    assert batch.features() == rows.features()


def test_the_same_seed_and_samples_give_the_same_model_anywhere(new_model):
    model, stream = trained(new_model, history=1)
    local, _ = trained(partial(ForwardModel, **new_model.keywords), history=1)
    query = stream.next_states[-1], stream.actions[:5]
    assert_array_equal(model.rollout(*query), local.rollout(*query))
    assert_array_equal(*(each.predict(*query, return_std=True) for each in (model, local)))
    assert (model.status(), model.features()) == (local.status(), local.features())


def test_the_seed_matters(new_model):
    first, second = (new_model(**LINEAR, seed=seed).learn_many(*linear(100)) for seed in (0, 1))
    assert not np.array_equal(first, second)


def test_keeps_no_reference_to_arguments_or_answers(new_model):
    stream, clean = linear(50), new_model(**LINEAR, history=1)
    model = new_model(**LINEAR, history=1)
    for sample in stream.samples():
        copies = [part.copy() for part in sample]
        answer = model.learn(*copies)
        assert_array_equal(answer, clean.learn(*sample))
        for array in (*copies, answer):
            array.fill(np.nan)


def test_vectors_may_be_any_array_like_or_a_mapping(new_model):
    stream = linear(12)

    def by_name(names, values):
        return dict(reversed(list(zip(names, values, strict=True))))

    names = LINEAR["state"], LINEAR["action"], LINEAR["state"]
    expected = new_model(**LINEAR).learn_many(*stream)
    forms = [by_name, lambda _, v: tuple(v), lambda _, v: v.tolist(), lambda _, v: v.astype(">f8")]
    for form in forms:
        model = new_model(**LINEAR)
        answers = [model.learn(*map(form, names, sample)) for sample in stream.samples()]
        assert_array_equal(answers, expected)
    rows = [[by_name(n, row) for row in part] for n, part in zip(names, stream, strict=True)]
    assert_array_equal(new_model(**LINEAR).learn_many(*rows), expected)
    columns = [by_name(n, part.T) for n, part in zip(names, stream, strict=True)]
    assert_array_equal(new_model(**LINEAR).learn_many(*columns), expected)


def test_a_query_of_a_batch_equals_its_rows(new_model):
    model, stream = trained(new_model)
    states, actions, _ = stream.rows(slice(7))
    mean, std = model.predict(states, actions, return_std=True)
    plans = stream.actions[:35].reshape(7, 5, 3)
    paths = model.rollout(states, plans)
    for i in range(7):
        row = model.predict(states[i], actions[i], return_std=True)
        assert_allclose(row, (mean[i], std[i]), atol=1e-4)
        assert_allclose(model.rollout(states[i], plans[i]), paths[i], atol=1e-4)
    assert (std > 0).all()


def test_one_state_or_action_serves_a_whole_batch(new_model):
    model, stream = trained(new_model)
    states, actions, _ = stream.rows(slice(4))
    plans = stream.actions[:20].reshape(4, 5, 3)
    assert_array_equal(model.predict(states[0], actions), model.predict(states[[0] * 4], actions))
    assert_array_equal(model.predict(states, actions[0]), model.predict(states, actions[[0] * 4]))
    assert_array_equal(model.rollout(states[0], plans), model.rollout(states[[0] * 4], plans))
    assert_array_equal(model.rollout(states, plans[0]), model.rollout(states, plans[[0] * 4]))


def test_a_rollout_starts_with_the_prediction_and_stays_near_the_next_ones(new_model):
    model, stream = trained(new_model, history=2)
    states, actions = [*stream.states[98:101]], stream.actions[98:104]
    path = model.rollout(states[-1], actions[2:], past=past_of(stream, 100, 2))
    for t in range(4):
        past = states[-3:-1], actions[t : t + 2]
        states.append(model.predict(states[-1], actions[t + 2], past=past))
    assert_array_equal(path[0], states[3])
    assert np.linalg.norm(path - states[3:]) < np.linalg.norm(path - states[2])


def test_a_model_needs_no_action(new_model):
    model, stream = new_model(state=3, action=0, history=1), linear(20)
    model.learn(stream.states[0], [], stream.next_states[0])
    model.learn_many(stream.states[1:], None, stream.next_states[1:])
    state = stream.next_states[-1]
    assert model.status().episodes == 1
    expected = model.predict(state, None)
    assert_array_equal(model.rollout(state, np.empty((6, 0)))[0], expected)
    assert_array_equal(model.predict(state, [], past=(stream.states[-1:], [])), expected)
    assert model.predict(stream.states, [], past=START).shape == (20, 3)


def test_a_query_from_the_latest_state_uses_its_sources_history(new_model):
    model, streams = new_model(**LINEAR, history=2), {"left": linear(40, 1), 7: linear(40, 2)}
    for t in range(39):
        for source, stream in streams.items():
            model.learn(*stream.rows(t), source=source)
    assert (model.status().episodes, model.status().sources) == (2, 2)
    for stream in streams.values():
        state, action, _ = stream.rows(39)
        expected = model.predict(state, action, past=past_of(stream, 39, 2))
        assert_array_equal(model.predict(state, action), expected)
        assert not np.array_equal(model.predict(state, action, past=START), expected)


def test_any_other_query_is_refused_with_advice(new_model):
    model, stream = trained(new_model, history=2)
    with pytest.raises(ValueError, match=r"past=\(states, actions\)") as refusal:
        model.predict(stream.states[5], stream.actions[5])
    assert refusal.value.code == "missing_past"


def test_by_default_a_past_is_found_or_done_without_and_may_have_any_length(new_model):
    model, stream = trained(new_model, history="auto")
    states, action = np.stack((stream.states[5], stream.next_states[-1])), stream.actions[0]
    known = model.predict(states[1], action, past=past_of(stream, 300, 12))
    assert_array_equal(model.predict(states, action), [model.predict(states[0], action), known])
    assert_array_equal(model.predict(states[1], action, past=stream[:2]), known)
    predictor = model.predictor()
    assert_allclose(
        predictor.predict(states[0], action), model.predict(states[0], action), atol=1e-4
    )
    assert_allclose(predictor.predict(states[1], action, past=stream[:2]), known, atol=1e-4)
    with pytest.raises(InputError, match="source is 'typo'") as refusal:
        model.predict(states[1], action, source="typo")
    assert refusal.value.code == "unknown_source"


def test_a_missing_value_is_predicted(new_model):
    model, stream = new_model(**LINEAR, missing="predict", context=["pull"]), linear(100)
    stream.next_states[50:, 1] = stream.states[51:, 1] = np.nan
    predicted = model.learn_many(*stream.rows(slice(99)))
    assert np.isfinite(predicted).all()
    state, action, next_state = stream.rows(99)
    expected = model.predict([state[0], predicted[-1, 1], state[2]], action)
    assert_array_equal(model.predict(state, action), expected)
    assert_array_equal(
        model.rollout({"x": state[0], "v": None, "w": state[2]}, [action])[0], expected
    )
    assert_allclose(model.learn(state, action, next_state), expected, atol=1e-4)
    assert (model.status().missing, model.status().episodes) == ({"v": 50}, 1)


def test_a_pose_passes_through_every_verb(new_model):
    model, stream = new_model(**CAR), car(300)
    model.learn_many(*stream)
    state, plan, far = stream.states[100], stream.actions[:5], np.array([1e6, -1e6, 0, 0, 0, 0])
    path = model.rollout(state, plan)
    for each in (model, model.predictor()):
        assert_allclose(each.rollout(state + far, plan) - far, path, atol=1e-4)
        assert_allclose(each.predict(state + far, plan[0]) - far, path[0], atol=1e-4)


def test_first_overrides_the_states(new_model):
    model, stream = new_model(**LINEAR), linear(10)
    model.learn(*stream.rows(0))
    model.learn(*stream.rows(1), first=True)
    model.learn(*stream.rows(5), first=False)
    assert model.status().episodes == 2
    model.learn_many(*stream.rows([6, 7, 9, 2]), first=[None, True, False, None])
    assert model.status().episodes == 4


def test_the_predictor_answers_as_the_model_did(new_model):
    model, stream = trained(new_model, history=1)
    predictor, past = model.predictor(), past_of(stream, 100, 1)
    state, plans = stream.states[100], stream.actions[:12].reshape(4, 3, 3)
    expected = model.rollout(state, plans, past=past)
    model.learn_many(*satellite(100, seed=1))
    assert predictor.samples == 300
    assert_allclose(predictor.rollout(state, plans, past=past), expected, atol=1e-4)
    assert_allclose(predictor.predict(state, plans[:, 0], past=past), expected[:, 0], atol=1e-4)


def test_linearize_gives_jacobians_or_says_that_there_are_none(new_model):
    model, stream = trained(new_model, history=1)
    query = stream.states[:5], stream.actions[:5]
    if new_model.keywords["learner"] == "classic":
        with pytest.raises(ValueError, match="no Jacobians"):
            model.linearize(*query, past=START)
        return
    result = model.linearize(*query, past=START)
    assert_array_equal(result.next_state, model.predict(*query, past=START))
    assert (result.d_state.shape, result.d_action.shape) == ((5, 8, 8), (5, 8, 3))
    assert [part.shape for part in result.d_past] == [(5, 1, 8, 8), (5, 1, 8, 3)]


def test_features_name_their_inputs(new_model):
    feature = new_model(**PENDULUM, history=1).features()[0]
    assert list(feature.weights) == [
        *("dq", "sin(q)", "cos(q)", "torque"),
        *("change(dq)[-1]", "change(q)[-1]", "change(torque)[-1]"),
    ]
    assert {"id", "parent", "age", "utility", "archived"} < asdict(feature).keys()


GOOD = [0.0, 0.0, 0.0], [0.0, 0.0], [0.0, 0.0, 0.0]


@pytest.mark.parametrize(
    ("place", "value", "code", "words"),
    [
        (0, [0, np.nan, 0], "not_finite", "'v' of state is nan"),
        (1, [0, -np.inf], "not_finite", "'pull' of action is -inf"),
        (2, [0, 0, None], "not_finite", "'w' of next_state is None"),
        (0, [0, "1", 0], "not_finite", "'v' of state is '1'"),
        (0, [0, 0], "wrong_length", "state has length 2; expected 3"),
        (2, [GOOD[2]], "wrong_length", r"next_state has shape \(1, 3\)"),
        (1, {"push": 0, "pul": 0}, "unknown_channel", "'pul'.*did you mean 'pull'"),
        (1, {"push": 0}, "missing_channel", "no value for 'pull'"),
    ],
)
def test_a_bad_sample_is_named_and_changes_nothing(new_model, place, value, code, words):
    model, untouched = new_model(**LINEAR, history=1), new_model(**LINEAR, history=1)
    stream = linear(20)
    for each in (model, untouched):
        each.learn_many(*stream.rows(slice(10)))
    with pytest.raises(OeelmError, match=words) as refusal:
        model.learn(*GOOD[:place], value, *GOOD[place + 1 :], source="new")
    assert isinstance(refusal.value, ValueError)
    assert refusal.value.code == code
    rest = stream.rows(slice(10, None))
    assert_array_equal(model.learn_many(*rest), untouched.learn_many(*rest))
    assert model.status() == untouched.status()


def test_one_bad_row_refuses_its_batch(new_model):
    model, stream = new_model(**LINEAR), linear(10)
    stream.actions[7, 0] = np.nan
    with pytest.raises(ValueError, match=r"'push' of actions \(row 7\)"):
        model.learn_many(*stream)
    assert model.status().observed == 0
