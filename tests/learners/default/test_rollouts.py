"""Rollouts stay sound on nearly collinear inputs, know their error, and find a delay."""

import numpy as np
import pytest

from benchmarks.robots import record
from oeelm import ForwardModel
from tests.learners.default.rigs import new_model, online_error, rows, swing


@pytest.fixture(scope="module")
def arm():
    return record("arm7")


@pytest.mark.parametrize("history", [0, 2, "auto"])
def test_an_arm_that_repeats_narrow_paths_and_then_takes_a_new_one(arm, history):
    states, actions = arm.state, arm.action
    model = ForwardModel(state=14, action=actions.shape[1], history=history)
    turn = int(np.flatnonzero(np.asarray(arm.regime) == "new_path")[0])
    starts, ends, learned = np.arange(500, len(states) - 201, 50), [], 0
    for t in starts:
        model.learn_many(states[learned:t], actions[learned:t], states[learned + 1 : t + 1])
        learned, path = t, model.rollout(states[t], actions[t : t + 200])
        ends.append(path[9])
        low, high = states[: t + 1].min(axis=0), states[: t + 1].max(axis=0)
        assert (np.abs(path - (low + high) / 2) <= 1.001 * (high - low)).all()

    moved, missed = states[starts + 10] - states[starts], states[starts + 10] - ends
    for part in (starts < turn, starts >= turn, (starts >= turn) & (starts < turn + 200)):
        scale = moved.var(axis=0)
        assert (missed[part] ** 2 / scale).mean() < (moved[part] ** 2 / scale).mean()


@pytest.mark.parametrize("history", [0, 6])
def test_an_arm_that_dwells_and_logs_its_measured_torque(history):
    log = record("arm6_dwell", rows=5000)
    states, actions = log.state, log.action
    model = ForwardModel(state=states.shape[1], action=actions.shape[1], history=history)
    starts, ends = np.arange(1000, 4960, 23), []
    for t in starts:
        then = model.samples
        model.learn_many(states[then:t], actions[then:t], states[then + 1 : t + 1])
        ends.append(model.rollout(states[t], actions[t : t + 30])[-1])
    moved, missed = states[starts + 30] - states[starts], states[starts + 30] - ends
    assert (missed**2 / moved.var(axis=0)).mean() < 0.8


def test_nine_outcomes_in_ten_lie_within_the_band_at_each_horizon():
    log, model, covered = swing(7000, noise=0.01), new_model(), []
    states, actions, next_states = log
    for t in range(2000, 6970, 13):
        model.learn_many(*rows(log, model.samples, t))
        path, std = model.rollout(states[t], actions[t : t + 30], return_std=True)
        covered.append(np.abs(path - next_states[t : t + 30]) <= 1.645 * std)
    assert np.mean(covered, axis=(0, 2))[[9, 29]] == pytest.approx(0.9, abs=0.05)
    skill = model.status().horizon_skill
    assert 0.9 < skill["10"] < 1 and 0.9 < skill["30"] < 1


def test_automatic_history_finds_a_delay_of_ten_steps():
    states, applied, next_states = swing(8010)
    log = states[:-10], applied[10:], next_states[:-10]  # the command acts ten steps later
    errors = {}
    for history in (2, 10, "auto"):
        model = new_model(history=history)
        model.learn_many(*rows(log, 0, 5000))
        errors[history] = online_error(model, rows(log, 5000))
    assert errors["auto"] < 1.15 * errors[10] < 0.5 * errors[2]
    assert model.status().history_used >= 10


def test_a_delayed_action_is_tied_to_the_present_so_that_rollouts_hold():
    log, errors = record("car_delayed", rows=6000), {}
    states, actions, starts = log.state, log.action, np.arange(3000, 5980, 20)
    for history in (12, "auto"):
        model, ends = ForwardModel(state=3, action=2, history=history), []
        for t in starts:
            then = model.samples
            model.learn_many(states[then:t], actions[then:t], states[then + 1 : t + 1])
            ends.append(model.rollout(states[t], actions[t : t + 10])[-1])
        errors[history] = np.mean((states[starts + 10] - ends) ** 2 / states.var(axis=0))
    assert errors["auto"] < 1.3 * errors[12]
