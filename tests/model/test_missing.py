from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from oeelm import ForwardModel, InputError, Predictor
from tests.model.systems import KINDS, LINEAR, Stream, linear, noisy, past_of

NAN = np.nan


@pytest.fixture
def tolerant(local_model):
    return partial(local_model, missing="predict")


def with_gaps(stream, gaps):
    """`gaps` marks readings, each of which ends one sample and begins the next."""
    path = np.vstack((stream.states, stream.next_states[-1:]))
    path[gaps] = NAN
    return Stream(path[:-1], stream.actions, path[1:])


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("kind", ["satellite", "drone"])
def test_a_batch_equals_its_rows_and_a_saved_model_goes_on(tolerant, kind):
    settings, simulate = KINDS[kind]
    gaps = np.random.default_rng(0).random((161, len(settings["state"]))) < 0.03
    gaps[0, ::2] = gaps[20:90, 0] = gaps[100] = True
    stream = with_gaps(simulate(160), gaps)
    batch, rows = tolerant(**settings, history=2), tolerant(**settings, history=2)
    predicted = batch.learn_many(*stream)
    for t, sample in enumerate(stream.samples()):
        assert_array_equal(rows.learn(*sample), predicted[t])
        if t in (0, 80):
            rows = ForwardModel.from_bytes(rows.to_bytes())
    assert np.isfinite(predicted).all() and np.isnan(stream.states).any()
    assert batch.to_bytes() == rows.to_bytes()
    assert (batch.samples, batch.status().episodes) == (160, 1)
    batch.learning = False
    assert np.isfinite(batch.learn_many(*stream)).all()
    assert (batch.samples, batch.observed) == (160, 320)


def test_complete_samples_are_learned_as_without_the_setting(local_model, tolerant):
    models = local_model(**LINEAR, history=1), tolerant(**LINEAR, history=1)
    assert_array_equal(*(model.learn_many(*linear(200)) for model in models))


@pytest.mark.parametrize("history", [0, 2])
def test_gaps_cost_little_and_raise_no_alarm(history):
    gaps = np.zeros((3001, 3), bool)
    gaps[:, 1] = np.random.default_rng(0).random(3001) < 0.05
    gaps[np.arange(3001) % 400 >= 380, 1] = True
    clean, test = linear(3000), linear(300, seed=1)
    noise = np.random.default_rng(1).normal(0, 0.01, (3001, 3))
    clean = Stream(clean.states + noise[:-1], clean.actions, clean.next_states + noise[1:])
    errors = []
    for stream in (clean, with_gaps(clean, gaps)):
        model = ForwardModel(**LINEAR, history=history, features=32, missing="predict")
        model.learn_many(*stream)
        assert (model.events(), model.status().glitches) == ([], 0)
        model.learning = False
        errors.append(np.std((model.learn_many(*test) - test.next_states)[10:]))
    assert errors[1] < 1.3 * errors[0]


def test_the_prediction_stands_in_for_every_query(tolerant):
    model, stream = tolerant(**LINEAR, history=2), linear(300)
    model.learn_many(*stream.rows(slice(299)))
    state, action, next_state = stream.rows(299)
    stand_in = model.learn(state, action, lacking := [next_state[0], None, next_state[2]])[1]
    filled, past = [next_state[0], stand_in, next_state[2]], past_of(stream, 300, 2)
    expected = model.rollout(filled, stream.actions[:4], past=past)
    assert_array_equal(model.rollout(lacking, stream.actions[:4]), expected)
    assert_array_equal(model.predict(lacking, stream.actions[0]), expected[0])

    # From a past alone, the stand-in is predicted anew.
    guess = model.predict(state, action, past=past_of(stream, 299, 1))[1]
    expected = model.predict([next_state[0], guess, next_state[2]], action, past=past)
    for each in (model, Predictor.from_bytes(model.predictor().to_bytes())):
        assert_allclose(each.predict(lacking, action, past=past), expected, atol=1e-5)
        with pytest.raises(InputError, match="'v' of the state is missing, and no earlier value"):
            each.predict(lacking, action, past=([], []))


def test_a_model_without_history_remembers_its_stand_in(tolerant):
    model = tolerant(**LINEAR)
    model.learn_many(*linear(100))
    stand_in = model.learn([1, 1, 1], [0, 1], [2, NAN, 2], source="a")[1]
    model.learn([0, 0, 0], [0, 1], [2, NAN, 2], source="b")
    expected = model.predict([2, stand_in, 2], [1, 0])
    assert_array_equal(model.predict([2, NAN, 2], [1, 0], source="a"), expected)
    with pytest.raises(InputError, match="is missing"):
        model.predict([2, NAN, 2], [1, 0])  # which could be either's


def test_a_channel_that_stays_missing_shows_and_stays_in_range():
    model, stream = ForwardModel(2, 1, missing="predict", features=8), linear(3000)
    path = np.c_[np.arange(3001.0), np.r_[stream.states[:, 1], 0]]  # a counter, which only rises
    path[500:, 0] = NAN
    predicted = model.learn_many(path[:-1], stream.actions[:, :1], path[1:])
    status = model.status()
    assert (status.missing, status.error["s0"], model.events()) == ({"s0": 2501}, None, [])
    assert predicted[:, 0].max() < 560
    assert model.copy().status() == status
    model.learn(path[-1], [0], [3001, 0])
    assert (model.status().missing, model.status().episodes) == ({}, 1)


def test_the_status_follows_running_sources_only(tolerant):
    model = tolerant(2, 0)
    for source, count in (("a", 3), ("b", 2)):
        model.learn_many([[0, NAN]] * count, None, [[0, NAN]] * count, source)
    assert model.status().missing == {"s1": 3}
    model.end_episode("a")
    assert model.status().missing == {"s1": 2}
    model.forget_source("b")
    assert model.status().missing == {}


def test_any_value_continues_after_a_gap_and_a_reset_is_still_seen(tolerant):
    model = tolerant(2, 0, history=1)
    model.learn([0, 0], None, [1, NAN])
    model.learn([1, 7], None, [2, NAN])
    assert model.status().episodes == 1
    assert model.learn([50, NAN], None, [51, 20])[1] == pytest.approx(20, abs=1)
    assert model.status().episodes == 2


def test_none_nan_and_a_mask_mean_the_same(tolerant):
    masked = np.ma.array([1.0, 5.0, 3.0], mask=[0, 1, 0])
    forms = [[1, NAN, 3], [1, None, 3], {"x": 1, "v": None, "w": 3}, masked]
    files = set()
    for form in [*forms, np.array([1, None, 3])]:
        one, many = tolerant(**LINEAR), tolerant(**LINEAR)
        one.learn([0, 0, 0], [0, 0], form)
        many.learn_many([[0, 0, 0]], [[0, 0]], [form])
        assert one.status().missing == {"v": 1}
        files |= {one.to_bytes(), many.to_bytes()}
    assert len(files) == 1


def test_infinity_and_a_missing_action_are_still_refused(tolerant):
    model = tolerant(**LINEAR)
    with pytest.raises(InputError, match="'w' of next_state is inf"):
        model.learn([0, 0, 0], [0, 0], [NAN, 0, np.inf])
    with pytest.raises(InputError, match="'pull' of action is nan"):
        model.learn([0, 0, 0], [0, NAN], [0, 0, 0])
    assert model.observed == 0


MASKED = np.ma.array([[0.0, 1.0, 2.0]] * 2, mask=[[0, 0, 0], [0, 1, 0]])


@pytest.mark.parametrize(
    "states",
    [MASKED, MASKED.astype(int), list(MASKED), dict(zip(LINEAR["state"], MASKED.T, strict=True))],
)
def test_a_masked_value_is_refused_by_default(states):
    model, good = ForwardModel(**LINEAR, history=2, features=8), np.zeros((2, 3))
    for refused in (
        lambda: model.learn_many(good, good[:, :2], states),
        lambda: model.predict(states, [0, 0]),
        lambda: model.predict(good[0], [0, 0], past=([states], good[:, :2])),
        lambda: model.learn(good[0], [0.0, 0.0], MASKED[1]),
    ):
        with pytest.raises(InputError, match=r"'v' of .* is masked") as refusal:
            refused()
        assert refusal.value.code == "not_finite"
    model.learn(MASKED[0], [0.0, 0.0], MASKED[0])
    assert model.observed == 1


@pytest.mark.parametrize("periods", [(1, 3, 1), (1, 1, 10), (2, 7, 4)], ids=str)
def test_sensors_at_different_rates_are_all_learned_and_measured(periods):
    stream, steps = noisy(linear(3000), 0.005), np.arange(3001)[:, None]
    model = ForwardModel(**LINEAR, features=16, missing="predict")
    missed = model.learn_many(*with_gaps(stream, steps % periods > 0)) - stream.next_states
    held = np.take_along_axis(stream.states, steps[:-1] // periods * periods, axis=0)
    error = np.sqrt(np.mean(missed[-1000:] ** 2, axis=0))
    assert (error < 0.4 * (stream.next_states - held).std(axis=0)).all()
    assert_allclose(list(model.status().error.values()), error, rtol=0.6)
    assert model.events() == []
