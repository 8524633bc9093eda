"""Ordinary trouble does no lasting harm."""

from functools import cache

import numpy as np
import pytest
from scipy.signal import lfilter

from benchmarks import recovery
from tests.learners.default.rigs import (
    error,
    frozen_error,
    new_model,
    online_error,
    rows,
    swing,
)

LOG = swing(6000)
EARLY, LATE = rows(LOG, 0, 4000), rows(LOG, 4000)


@pytest.fixture(scope="module")
def clean_error():
    return late_error(LOG)


def late_error(log, **settings):
    model = new_model(state=log[0].shape[1], action=log[1].shape[1], **settings)
    model.learn_many(*rows(log, 0, 4000))
    return online_error(model, rows(log, 4000))


@pytest.mark.parametrize(("factor", "offset"), [(1000, 0), (1e-6, 0), (1, 1e6)])
def test_units_and_offsets_do_not_matter(clean_error, factor, offset):
    converted = tuple(part * factor + offset for part in LOG)
    assert late_error(converted) == pytest.approx(clean_error, rel=0.05)


def test_duplicated_channels(clean_error):
    assert late_error(tuple(np.hstack((part, part)) for part in LOG)) < 1.2 * clean_error


def test_a_channel_that_is_constant_for_long_and_then_moves():
    def with_gripper(log, commands):
        grip = np.zeros(len(commands) + 1)
        for t, command in enumerate(commands):
            grip[t + 1] = 0.8 * grip[t] + np.tanh(command)
        extras = grip[:-1], commands, grip[1:]
        return tuple(np.column_stack(pair) for pair in zip(log, extras, strict=True))

    moving = with_gripper(rows(LOG, 0, 3000), np.random.default_rng(0).normal(size=3000))
    errors = []
    for constant_for in (10_000, 2):
        model, before = new_model(state=5, action=3), swing(constant_for, seed=1)
        predicted = model.learn_many(*with_gripper(before, np.zeros(constant_for)))
        assert (predicted[:, 4] == 0).all()
        model.learn_many(*rows(moving, 0, 2000))
        errors.append(online_error(model, rows(moving, 2000)))
        assert model.status().glitches == 0
    assert errors[0] < 1.5 * errors[1]


@pytest.mark.parametrize("history", [0, 2])
@pytest.mark.parametrize("noise", [0.0, 0.002, 0.02])
def test_a_parked_robot_remembers_its_motions(noise, history):
    model = new_model(history=history)
    model.learn_many(*EARLY)
    before = frozen_error(model, LATE)
    states = noise * np.random.default_rng(0).normal(size=(20_001, 4))
    model.learn_many(states[:-1], np.zeros((20_000, 2)), states[1:])
    assert model.samples == 24_000
    # The first samples at rest are learned. Ten times the usual noise is a change of the robot, and
    # costs some accuracy until it moves again.
    assert frozen_error(model, LATE) < (5 if noise > 0.002 else 1.5) * before
    assert online_error(model, LATE) < 1.5 * before


def test_a_robot_that_starts_parked_learns_as_well(clean_error):
    model = new_model()
    states = 0.002 * np.random.default_rng(0).normal(size=(20_001, 4))
    model.learn_many(states[:-1], np.zeros((20_000, 2)), states[1:])
    model.learn_many(*EARLY)
    assert online_error(model, LATE) < 2 * clean_error


@pytest.mark.parametrize("history", [0, 2])
@pytest.mark.parametrize("length", [1, 20])
@pytest.mark.parametrize("size", [1e7, -1e154])
@pytest.mark.parametrize("where", ["state", "action"])
def test_a_glitch_is_counted_and_leaves_no_trace(where, size, length, history):
    clean = new_model(history=history)
    clean.learn_many(*rows(LOG, 0, 3970))
    hit = clean.copy()
    states, actions, next_states = rows(LOG, 3970, 4000)
    lost = length + (where == "state")
    clean.learn_many(*rows(LOG, 3970 + lost, 4000))
    if where == "state":
        next_states[:length, 2] = states[1 : length + 1, 2] = size
    else:
        actions[:length, 0] = size
    assert np.isfinite(hit.learn_many(states, actions, next_states)).all()

    after = rows(LOG, 4000, 5000)
    assert online_error(hit, after) < 1.05 * online_error(clean, after)
    assert hit.status().glitches == lost
    assert clean.status().glitches == 0


def test_a_glitch_among_the_first_samples_heals(clean_error):
    states, actions, next_states = rows(LOG, 0)
    next_states[2, 2] = states[3, 2] = 1e7
    assert late_error((states, actions, next_states)) < 1.5 * clean_error


def test_a_lasting_leap_is_believed_in_the_end():
    model = new_model()
    model.learn_many(*EARLY)
    moved = LOG[0] + (1e4, 0, 0, 0), LOG[1], LOG[2] + (1e4, 0, 0, 0)
    predicted = model.learn_many(*moved)
    assert 0 < model.status().glitches < 50
    assert error(predicted[5000:], rows(moved, 5000)) < 0.5 * error(moved[0], moved)


@pytest.mark.parametrize("case", recovery.NEW_MOTIONS | recovery.LASTING_FAULTS)
def test_having_seen_more_is_not_much_worse_than_starting_afresh(case):
    assert recovery.ratios(case)[0] < 1.5


@pytest.mark.parametrize("case", recovery.FAULTS)
def test_a_short_fault_is_soon_over(case):
    assert recovery.ratios(case)[1] < 1.5


def test_what_was_learned_before_a_stretch_in_other_units_is_kept():
    model, unseen = new_model(), swing(1000, seed=5)
    model.learn_many(*rows(LOG, 0, 3000))
    before = frozen_error(model, unseen)
    states, actions, next_states = rows(LOG, 3000, 4000)
    model.learn_many(1000 * states, actions, 1000 * next_states)
    model.learn_many(*rows(LOG, 4000, 5000))
    assert frozen_error(model, unseen) < 1.5 * before


def test_new_units_of_one_channel_are_found_though_a_motor_pauses_just_then(clean_error):
    model, wrong = new_model(), (1000, 1, 1, 1)
    states, actions, next_states = rows(LOG, 0, 1500)
    model.learn_many(states * wrong, actions, next_states * wrong)
    states, actions, next_states = swing(500, seed=2, other=0.0)
    model.learn_many(states, actions * (1, 0), next_states)
    model.learn_many(*rows(LOG, 2000, 4000))
    assert online_error(model, LATE) < 2 * clean_error


@pytest.mark.parametrize("size", [0.0, 0.02])
def test_an_abrupt_turn_to_rest_or_fine_work_is_no_change_of_units(size):
    model = new_model()
    model.learn_many(*EARLY)
    before = frozen_error(model, LATE)
    states, actions, next_states = swing(1500, seed=2, motor=size, other=size)
    model.learn_many(states, size * actions, next_states)
    # Fine work hands the predictions to the steady readout, which is less exact on wide motions.
    assert frozen_error(model, LATE) < (2 if size else 1.5) * before


def test_a_log_that_starts_at_rest_with_filtered_noise_is_no_change_of_units():
    model, rng = new_model(), np.random.default_rng(0)
    model.learn_many(*EARLY)
    before = frozen_error(model, LATE)
    states = lfilter([1e-3], [1, -1.8, 0.81], rng.normal(0, 0.1, (1501, 4)), axis=0)
    model.learn_many(states[:-1], np.zeros((1500, 2)), states[1:])
    assert frozen_error(model, LATE) < 1.5 * before


def test_an_axis_that_rests_for_an_episode_is_no_change_of_units():
    model, rng = new_model(), np.random.default_rng(0)
    model.learn_many(*EARLY)
    before = frozen_error(model, LATE)
    states, actions, next_states = swing(700, seed=2, other=0.0)
    noise = lfilter([1e-3], [1, -1.8, 0.81], rng.normal(0, 0.1, (701, 2)), axis=0)
    states[:, 1::2], next_states[:, 1::2], actions[:, 1] = noise[:-1], noise[1:], 0.0
    model.learn_many(states, actions, next_states)
    model.learn_many(*swing(500, seed=3))
    assert frozen_error(model, LATE) < 1.5 * before


@cache
def boat(count=2600):
    """Rows of a position, a heading and a speed; and of the throttle and the rudder."""
    rng, states, actions = np.random.default_rng(3), np.zeros((count + 1, 4)), np.zeros((count, 2))
    for t in range(count):
        actions[t] = 0.9 * actions[t - 1] + (0.2, 0) + 0.3 * rng.normal(size=2)
        (_, _, heading, speed), (throttle, rudder) = states[t], actions[t]
        ahead = speed * np.cos(heading), speed * np.sin(heading)
        states[t + 1] = states[t] + 0.1 * np.r_[ahead, 0.3 * speed * rudder, throttle - speed]
    return states + rng.normal(0, (1e-4, 1e-4, 1e-4, 2e-3), states.shape), actions


@pytest.mark.parametrize(
    "settings",
    [{"pose": {"position": ["s0", "s1"], "orientation": ["s2"]}}, {"angles": ["s2"]}],
    ids=["pose", "plain"],
)
def test_a_relocalisation_does_no_harm(settings):
    def error_after(jump, times):
        (states, actions), model = boat(), new_model(**settings)
        states = states + np.cumsum(np.isin(np.arange(len(states)), times))[:, None] * jump
        log = states[:-1], actions, states[1:]
        return error(model.learn_many(*log)[2020:], rows(log, 2020)), model.status().glitches

    clean, _ = error_after(np.zeros(4), [])
    once, glitches = error_after(np.array([12.0, -7.0, 0, 0]), [2000])
    assert once < 2 * clean and glitches >= 1
    assert error_after(np.array([0.1, 0.1, 0, 0]), [1400, 1700, 2000])[0] < 2 * clean


def fleet(model, logs):
    """The predictions for robots that take turns, in that order, and the log of all."""
    log = tuple(np.stack(part, 1).reshape(-1, part[0].shape[1]) for part in zip(*logs, strict=True))
    return model.learn_many(*log, list(range(len(logs))) * len(logs[0][0])), log


def test_robots_that_share_a_model_are_not_parked_because_an_axis_rests():
    def one_axis(seed):
        states, actions, next_states = swing(400, seed, motor=0.4)
        return states * (1, 0, 1, 0), actions * (1, 0), next_states * (1, 0, 1, 0)

    def late_error(model):
        predicted, log = fleet(model, [one_axis(seed) for seed in range(8)])
        return np.mean((predicted - log[2])[-1000:] ** 2)

    model = new_model()
    fleet(model, [swing(250, seed) for seed in range(8)])
    assert late_error(model) < 3 * late_error(new_model())


def test_robots_that_are_parked_in_different_places_are_parked():
    model, rng = new_model(), np.random.default_rng(0)
    model.learn_many(*EARLY)
    places = [rng.normal((place, -place, 0, 0), 0.002, (501, 4)) for place in (-0.5, 0, 0.3, 0.6)]
    parked = [(states[:-1], np.zeros((500, 2)), states[1:]) for states in places]
    fleet(model, parked)
    learned = frozen_error(model, LATE)
    fleet(model, parked)
    assert frozen_error(model, LATE) == learned
