"""Ordinary trouble does no lasting harm."""

from functools import cache

import numpy as np
import pytest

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
    states = noise * np.random.default_rng(0).normal(size=(200_001, 4))
    model.learn_many(states[:-1], np.zeros((200_000, 2)), states[1:])
    assert model.samples == 204_000
    # The first samples at rest are learned. Ten times the usual noise on the past teaches the model
    # to rely less on that, until the robot moves again.
    assert frozen_error(model, LATE) < (2.5 if history and noise > 0.002 else 1.5) * before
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
    clean.learn_many(states, actions, next_states)
    if where == "state":
        next_states[:length, 2] = states[1 : length + 1, 2] = size
    else:
        actions[:length, 0] = size
    assert np.isfinite(hit.learn_many(states, actions, next_states)).all()

    after = rows(LOG, 4000, 5000)
    assert online_error(hit, after) < 1.1 * online_error(clean, after)
    assert hit.status().glitches == length + (where == "state") + history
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


@pytest.mark.parametrize("fault", recovery.FAULTS)
def test_a_scale_recovers_from_a_fault(fault):
    assert recovery.error_after(fault, "auto") < 1.3 * clean_pendulum_error()


@cache
def clean_pendulum_error():
    return recovery.error_after(None, "auto")
