import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from oeelm import ForwardModel, InputError
from tests.model.systems import LINEAR, SATELLITE, linear, past_of, satellite


def test_queries_change_no_byte_and_threads_agree(local_model):
    model, stream = local_model(**SATELLITE, history=2), satellite(300)
    model.learn_many(*stream)
    before = model.to_bytes()

    def ask(seed):
        plans = np.random.default_rng(seed).uniform(-1, 1, (50, 20, 3))
        model.status(), model.features(), model.predictor()
        _, std = model.predict(stream.next_states[-1], plans[:, 0], return_std=True)
        return model.rollout(stream.next_states[-1], plans) + std[:, None]

    with ThreadPoolExecutor(4) as pool:
        assert_array_equal(list(pool.map(ask, range(16))), list(map(ask, range(16))))
    assert model.to_bytes() == before


@pytest.mark.parametrize("rows", [30, 3000])  # answered in the learner's turn, and on a copy
def test_each_call_sees_one_version_while_another_thread_learns(rows):
    model, (states, actions, next_states) = ForwardModel(**LINEAR, features=16), linear(400)
    model.learn_many(states, actions, next_states)
    here, answers = np.tile(states[7], (rows, 1)), []
    with ThreadPoolExecutor(1) as pool:
        flipped = np.where(np.arange(12_000) // 400 % 2, 1, -1)[:, None] * np.tile(actions, (30, 1))
        long_batch = np.tile(states, (30, 1)), flipped, np.tile(next_states, (30, 1))
        teaching = pool.submit(model.learn_many, *long_batch)
        while not teaching.done():
            predicted, std = model.predict(here, [1, -1], return_std=True)
            path = model.rollout(here, [[1, -1]] * 2)
            answers.append(np.hstack((predicted, std, path[:, 1])))
        teaching.result()
    assert not np.ptp(answers, axis=1).any()
    assert len(np.unique(np.array(answers)[:, 0, 0])) > 2  # so the batch let queries in


@pytest.mark.parametrize(("start", "push", "end"), [(50, 1, 150), (50, -1, -50), (400, 1, 450)])
def test_rollouts_are_fenced_alike_in_the_model_and_the_predictor(start, push, end):
    rng = np.random.default_rng(0)
    states, actions = rng.uniform(0, 100, (2000, 1)), rng.uniform(-1, 1, (2000, 1))
    states[:2, 0] = 0, 100
    model = ForwardModel(1, 1, history=0, features=8)
    model.learn_many(states, actions, states + 5 * actions)
    for each in (model, model.predictor()):
        path = each.rollout([start], np.full((200, 1), push))
        assert path[-1] == pytest.approx(end, abs=1e-3)  # holding has a tiny weight
        assert np.abs(path - start).max() == pytest.approx(abs(end - start), abs=1e-3)
        assert path[0] == each.predict([start], [push])


def test_empty_batches_and_plans_give_empty_answers(local_model):
    model = local_model(**LINEAR)
    assert model.learn_many([], [], []).shape == (0, 3)
    for each in (model, model.predictor()):
        assert each.predict(np.empty((0, 3)), np.empty((0, 2))).shape == (0, 3)
        assert each.rollout([0, 0, 0], []).shape == (0, 3)
        assert each.rollout([0, 0, 0], np.empty((4, 0, 2))).shape == (4, 0, 3)
        assert each.rollout([0, 0, 0], np.empty((0, 5, 2))).shape == (0, 5, 3)


def test_a_quaternions_std_is_in_its_own_components():
    """Noise about one axis of a body at rest shows in that axis's component, at half the angle."""
    noise = np.random.default_rng(0).normal(0, 0.02, 2000)
    rest = np.tile([1.0, 0, 0, 0], (2000, 1))
    model = ForwardModel(["w", "x", "y", "z"], quaternions=[["w", "x", "y", "z"]], features=8)
    model.learn_many(rest, [], np.c_[np.cos(noise / 2), 0 * noise, np.sin(noise / 2), 0 * noise])
    _, std = model.predict(rest[0], [], return_std=True)
    assert std[2] == pytest.approx(0.01, rel=0.3)
    assert std[[0, 1, 3]].max() < 0.001


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("huge", [1e154, -1e308, np.finfo(float).max])
@pytest.mark.parametrize("at", [0, 3, 300])
def test_huge_numbers_never_become_nan_or_infinity(local_model, huge, at):
    model, stream = local_model(**SATELLITE, history=2), satellite(400)
    states, actions, next_states = stream
    states[at : at + 4, 4:] = np.array([[huge], [-huge]] * 2)
    next_states[at : at + 4, 4:], actions[at : at + 4] = -states[at : at + 4, 4:], huge
    answers = [model.learn_many(*stream.rows(slice(at + 4)), first=[False] * (at + 4))]
    for learning in (False, True):
        model.learning = learning
        status, past = model.status(), past_of(stream, at + 3, 2)
        query = states[at + 3], actions[at]
        answers += [[*status.error.values(), status.normalised_error, status.skill]]
        answers += model.predict(*query, return_std=True, past=past)
        for each in (model, model.predictor()):
            answers.append(each.rollout(query[0], actions[at : at + 5], past=past))
        answers.append(model.learn_many(*stream))
    assert all(np.isfinite(answer).all() for answer in answers)
    assert model.copy().status() == model.status()  # a copy refuses any number that is not finite


def test_linearize_works_in_bounded_memory():
    model, rows = ForwardModel(4, 2, features=1024, rehearsals=0), 10_000
    for each in (model, model.predictor()):
        tracemalloc.start()
        result = each.linearize(np.zeros(4), np.zeros((rows, 2)))
        _, peak = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        assert result.d_state.shape == (rows, 4, 4)
        assert peak < 40e6  # all the rows' slopes at once would take 330 MB


def test_a_refusal_names_its_row_in_a_query_of_many_parts():
    model, states = ForwardModel(1, 0, history=200, features=8, rehearsals=0), np.ones((9000, 1))
    model.learn([0], [], [1])
    states[8765] = 2
    with pytest.raises(InputError, match=r"the state \(row 8765\) is not the latest"):
        model.predict(states, [])
