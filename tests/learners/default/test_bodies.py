"""A change of body is noticed, and the archive remembers earlier ones."""

import numpy as np
import pytest

from tests.learners.default.rigs import error, new_model, online_error, rows, swing

HEALTHY, REVERSED = swing(6000), swing(3000, seed=1, motor=-1.0)


def counts(model):
    status = model.status()
    return status.body, status.body_changes, status.body_returns


def damaged(**settings):
    model = new_model(**settings)
    model.learn_many(*rows(HEALTHY, 0, 3000))
    model.learn_many(*REVERSED)
    return model


@pytest.mark.parametrize("history", [0, 2])
def test_a_change_and_a_return_show_within_100_samples(history):
    model = new_model(history=history)
    model.learn_many(*rows(HEALTHY, 0, 3000))
    assert counts(model) == (0, 0, 0)
    model.learn_many(*rows(REVERSED, 0, 100))
    assert counts(model) == (1, 1, 0)
    model.learn_many(*rows(REVERSED, 100))
    assert counts(model) == (1, 1, 0)
    model.learn_many(*rows(HEALTHY, 3000, 3100))
    assert counts(model) == (0, 2, 1)


@pytest.mark.parametrize("history", [0, 2])
def test_a_reversed_motor_shows_among_knocks_that_hide_the_rise_in_error(history):
    model = new_model(history=history)
    model.learn_many(*swing(4000, knock=1.0))
    assert counts(model) == (0, 0, 0)
    for seed, motor, expected in [(1, -1, (1, 1, 0)), (2, 1, (0, 2, 1))]:
        log = swing(1500, seed, motor, knock=1.0)
        for part in (rows(log, 0, 300), rows(log, 300)):
            model.learn_many(*part)
            assert counts(model) == expected
    assert model.events()[0].channel == "a0"


@pytest.mark.parametrize("seed", [9, 12, 15, 26])
def test_a_swing_wider_than_any_before_is_no_change(seed):
    model = new_model(seed=seed)
    model.learn_many(*swing(3000, 2 * seed))
    model.learn_many(*swing(3000, 2 * seed + 1))
    assert model.events() == []


def test_without_the_archive_a_return_is_a_new_body():
    model = damaged(archive=False)
    model.learn_many(*rows(HEALTHY, 3000, 3100))
    assert counts(model) == (2, 2, 0)
    assert model.status().features_archived == 0


def test_the_archive_lowers_the_error_after_a_return():
    back = rows(HEALTHY, 3000, 3200)
    assert online_error(damaged(), back) < 0.85 * online_error(damaged(archive=False), back)


def test_the_archive_is_bounded_and_keeps_the_latest_bodies():
    def body(number, seed):
        return swing(1500, seed, motor=(-2.0) ** (number % 3), other=(-2.0) ** (number // 3 % 4))

    model, numbers = new_model(), []
    for number in range(12):
        model.learn_many(*body(number, seed=number))
        numbers.append(model.status().body)
        assert model.status().features_archived <= model.spec.features / 2
    assert len(set(numbers)) > 8
    model.learn_many(*rows(body(9, seed=20), 0, 200))
    assert model.status().body == numbers[9]
    assert np.array_equal(model.copy().learn_many(*REVERSED), model.learn_many(*REVERSED))


def before_the_return():
    """A model that has had the healthy robot back for three samples, and has not said so yet."""
    model = damaged()
    model.learn_many(*rows(HEALTHY, 3000, 3003))
    assert counts(model) == (1, 1, 0)
    return model


def test_predictions_follow_a_return_before_it_is_declared():
    later = rows(HEALTHY, 4000, 4500)
    leaning, unaware = (one.predict(*later[:2]) for one in (before_the_return(), damaged()))
    assert error(leaning, later) < 0.2 * error(unaware, later)


def test_every_query_leans_on_the_same_rival():
    model, (states, actions, _) = before_the_return(), rows(HEALTHY, 4000, 4020)
    predictor, plan = model.predictor(), actions[:10]
    expected = model.predict(states, actions)
    assert predictor.predict(states, actions) == pytest.approx(expected, abs=1e-4)
    assert np.array_equal(model.copy().predict(states, actions), expected)
    path = model.rollout(states[0], plan)
    assert path[0] == pytest.approx(expected[0])
    assert predictor.rollout(states[0], plan) == pytest.approx(path, abs=1e-3)


def test_one_sample_like_another_body_is_soon_forgotten():
    model, later = damaged(), swing(500, seed=2, motor=-1.0)
    usual = error(model.predict(*later[:2]), later)
    model.learn_many(*rows(HEALTHY, 3000, 3001))
    model.learn_many(*swing(20, seed=3, motor=-1.0))
    assert counts(model) == (1, 1, 0)
    assert error(model.predict(*later[:2]), later) < 0.05 + usual
