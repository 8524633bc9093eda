import json
from dataclasses import asdict

import numpy as np
import pytest
from numpy.testing import assert_allclose

from oeelm import ForwardModel
from oeelm.model import ServedModel
from tests.model.systems import LINEAR, Stream, linear, noisy


def parked(count, noise):
    return noisy(Stream(np.zeros((count, 3)), np.zeros((count, 2)), np.zeros((count, 3))), noise)


def small():
    return ForwardModel(**LINEAR, features=16)


def test_is_strict_json_before_the_first_sample(local_model):
    model = local_model(**LINEAR)
    status = json.loads(json.dumps(asdict(model.status()), allow_nan=False))
    assert status.pop("error") == {"x": 0, "v": 0, "w": 0}
    assert status.pop("learning")
    assert set(status.pop("channel_skill").values()) == {None}
    assert status.pop("horizon_skill") == {"10": None, "30": None}
    assert set(status.pop("excitation").values()) == {0}
    assert not any(status.values())
    json.dumps([asdict(feature) for feature in model.features()], allow_nan=False)


def test_errors_are_those_of_the_last_predictions():
    model, stream = small(), noisy(linear(3000), 0.02)
    predicted = model.learn_many(*stream)
    error = np.mean((predicted - stream.next_states)[-200:] ** 2, axis=0)
    change, status = stream.next_states - stream.states, model.status()
    assert_allclose(list(status.error.values()), np.sqrt(error))
    assert status.normalised_error == pytest.approx(np.mean(error / change.var(axis=0)), rel=0.05)
    lacking = error / np.mean(change[-200:] ** 2, axis=0)
    assert_allclose(list(status.channel_skill.values()), 1 - lacking)
    assert 1 - status.skill == pytest.approx(np.sqrt(np.mean(lacking**2)))
    assert status.moving
    assert (status.samples, status.observed, status.episodes) == (3000, 3000, 1)


def test_a_constant_channel_and_a_clock_are_left_out_of_the_normalised_error():
    stream, time = noisy(linear(2000), 0.02), np.arange(2001)[:, None] * [0.01, 0] + [0, 7]
    plain, padded = small(), ForwardModel(5, 2, features=16)
    plain.learn_many(*stream)
    padded.learn_many(np.c_[stream[0], time[:-1]], stream[1], np.c_[stream[2], time[1:]])
    assert padded.status().normalised_error == pytest.approx(plain.status().normalised_error, 0.3)
    assert padded.status().skill == pytest.approx(plain.status().skill, abs=0.02)


@pytest.mark.parametrize("noise", [0, 0.02])
def test_a_parked_robot_is_not_moving_and_keeps_its_scale(noise):
    model = small()
    model.learn_many(*noisy(linear(2000), noise))
    model.learn_many(*parked(30_000, noise))
    status = model.status()
    assert (status.moving, status.skill) == (False, 0)
    assert status.normalised_error < 0.15
    model.learn_many(*noisy(linear(100, seed=1), noise))
    assert model.status().moving


def test_noise_is_no_motion_even_if_the_robot_never_moved():
    model, stream = small(), parked(2000, 0.01)
    for start in range(0, 2000, 100):
        model.learn_many(*stream.rows(slice(start, start + 100)))
        assert not model.status().moving


def test_slow_motion_under_noise_is_motion():
    path = np.sin(np.arange(2001) / 500)[:, None] * np.ones(3)  # steps of a fifth of the noise
    model = small()
    model.learn_many(*noisy(Stream(path[:-1], np.zeros((2000, 2)), path[1:]), 0.01))
    assert model.status().moving


def test_a_paused_model_learns_nothing_and_still_measures(local_model):
    model, stream = local_model(**LINEAR, history=1), linear(1500)
    model.learn_many(*stream)
    model.learning = False
    query = stream.states[:50], stream.actions[:50]
    frozen, healthy = model.predict(*query, past=([], [])), model.status()
    states, actions, next_states = linear(300, seed=1)
    predicted = model.learn_many(states, -actions, next_states)
    status = model.status()
    assert (model.predict(*query, past=([], [])) == frozen).all()
    assert (status.learning, status.samples, status.observed) == (False, 1500, 1800)
    assert status.error["v"] == pytest.approx(
        np.mean((predicted - next_states)[-200:, 1] ** 2) ** 0.5
    )
    assert status.skill < 0 < healthy.skill
    model.learning = True
    model.learn(next_states[-1], actions[0], states[0])
    assert (model.status().samples, model.status().episodes) == (1501, 2)


@pytest.mark.parametrize("learning", [True, False])
def test_a_glitch_is_counted_and_left_out(local_model, learning):
    model, stream = local_model(**LINEAR), noisy(linear(1100), 0.02)
    model.learn_many(*stream.rows(slice(1000)))
    clean = model.status()
    stream.next_states[1050, 1] = stream.states[1051, 1] = 1e6
    model.learning = learning
    model.learn_many(*stream.rows(slice(1000, None)))
    assert model.status().glitches == 2
    assert model.status().error["v"] < 1.5 * clean.error["v"]


def test_a_huge_error_among_the_first_samples_is_forgotten():
    model, stream = small(), linear(600)
    model.learning = False
    model.learn([0, 0, 0], [0, 0], [1e154] * 3)
    model.learning = True
    model.learn_many(*stream)
    assert model.status().moving
    assert max(model.status().error.values()) < 0.05
    assert 0.9 < model.status().skill < 1


def test_one_useless_channel_shows_among_easy_ones():
    model, stream = ForwardModel(4, 2, features=16), linear(2000)
    walk = np.random.default_rng(0).normal(size=(2001, 1)).cumsum(axis=0)
    model.learn_many(np.c_[stream[0], walk[:-1]], stream[1], np.c_[stream[2], walk[1:]])
    status = model.status()
    *easy, useless = status.channel_skill.values()
    assert useless < 0.1 and min(easy) > 0.95
    assert status.skill < 0.55 and status.horizon_skill["10"] < 0.6


def test_a_channel_that_is_not_read_has_no_error_and_no_skill():
    model, stream = ForwardModel(**LINEAR, features=16, missing="predict"), linear(3000)
    stream.states[1001:, 2] = stream.next_states[1000:, 2] = np.nan
    model.learn_many(*stream)
    status = model.status()
    assert (status.error["w"], status.channel_skill["w"]) == (None, None)
    assert status.skill < 0.5 and status.horizon_skill["30"] < 0.5 < status.channel_skill["v"]
    assert status.normalised_error > 0.3


def test_the_horizon_skill_follows_a_robot_that_takes_anothers_place():
    model, (states, _, next_states) = small(), noisy(linear(900, seed=1), 0.02)
    model.learn_many(*noisy(linear(1500), 0.02), sources="old")
    assert model.status().horizon_skill["30"] > 0.9
    model.learn_many(states, linear(900, seed=2).actions, next_states, sources="new")
    assert model.status().horizon_skill["30"] < 0.8


def test_many_sources_in_turn_have_a_horizon_skill():
    model, streams = small(), [linear(130, seed) for seed in range(70)]
    rows = (np.stack(part, axis=1).reshape(130 * 70, -1) for part in zip(*streams, strict=True))
    model.learn_many(*rows, sources=np.arange(130 * 70) % 70)
    assert model.status().horizon_skill["30"] > 0.9


def test_a_horizon_skill_that_is_no_longer_measured_is_withdrawn():
    model = ServedModel(**LINEAR, features=16)
    model.learn_many(*linear(1000))
    error, skill = model.horizon_errors()
    assert error.shape == (30, 3) and skill[9] == model.status().horizon_skill["10"] > 0.9
    model.learn_many(*linear(1200, seed=1), first=np.arange(1200) % 20 == 0)  # short episodes
    assert model.status().horizon_skill["30"] is None
    assert model.status().horizon_skill["10"] > 0.9
