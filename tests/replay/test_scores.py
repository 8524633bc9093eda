"""The scores, checked against plain NumPy and systems whose answer is known."""

import numpy as np
import pytest

from oeelm import ForwardModel
from oeelm.logs.reading import Recording
from oeelm.replay.learning import replay
from oeelm.replay.report import verdict
from oeelm.replay.scores import Errors
from oeelm_client.signals.selection import Selection
from oeelm_client.signals.steps import Steps


def run(states, actions, channels, history=0, every=100, model=None):
    first = np.arange(len(states)) % every == 0
    recording = Recording(channels, Steps(states, actions, first), None, len(states), 0, [])
    model = model or ForwardModel(**channels.settings(), history=history, features=16)
    return recording, replay(recording, model, history, lambda rows: None)


def delayed_system(rows=1500):
    """Linear, but each push acts one step late."""
    actions = np.random.default_rng(0).normal(size=(rows, 1))
    states = np.zeros((rows, 2))
    for t in range(rows - 1):
        late = actions[t - 1 if t % 100 else t, 0]
        states[t + 1] = [[0.9, 0.2], [-0.2, 0.8]] @ states[t] + [0.1 * late, late]
    return states, actions, Selection(["q", "dq"], ["u"], [], [])


def test_one_step_scores_equal_a_plain_loop():
    states, actions, channels = delayed_system()
    _, outcome = run(states, actions, channels, history=1)

    model = ForwardModel(**channels.settings(), history=1, features=16)
    rows = np.array([t for t in range(1499) if t % 100 != 99])
    predicted = [
        model.learn(states[t], actions[t], states[t + 1], first=t % 100 == 0) for t in rows
    ]
    change = (states[rows + 1] - states[rows])[500:]
    squares = np.square(predicted - states[rows + 1])[500:].mean(axis=0)
    assert (outcome.transitions, outcome.one_step.scored) == (1485, 985)
    np.testing.assert_allclose(outcome.one_step.rms[0], np.sqrt(squares))
    np.testing.assert_allclose(outcome.one_step.rms[2], np.sqrt(np.square(change).mean(axis=0)))
    np.testing.assert_allclose(outcome.one_step.mean[0], (squares / change.var(axis=0)).mean())


def test_the_linear_model_solves_a_linear_system_given_the_history_that_it_needs():
    _, blind = run(*delayed_system())
    _, seeing = run(*delayed_system(), history=1)
    assert blind.one_step.mean[1] > 0.3
    assert seeing.one_step.mean[1] < 1e-6
    assert seeing.ten_steps.mean[1] < 1e-6
    assert seeing.ten_steps.mean[0] < 0.1


def test_with_auto_the_linear_model_gets_its_best_history():
    states, actions, channels = delayed_system()
    steps = Steps(states, actions, np.arange(1500) % 100 == 0)
    model = ForwardModel(**channels.settings(), history="auto", features=16)
    recording = Recording(channels, steps, None, 1500, 0, [])
    outcome = replay(recording, model, model.channels.history, lambda rows: None, auto=True)
    assert outcome.one_step.history > 0
    assert outcome.one_step.mean[1] < 1e-6


def test_missing_values_are_not_scored():
    states, actions, channels = delayed_system()
    states[np.random.default_rng(1).random(1500) < 0.1, 0] = np.nan
    _, outcome = run(states, actions, channels._replace(missing="predict"), history=1)
    rows = np.array([t for t in range(1499) if t % 100 != 99])[500:]
    change = states[rows + 1] - states[rows]
    squares = np.nanmean(np.square(change), axis=0)
    np.testing.assert_allclose(outcome.one_step.rms[2], np.sqrt(squares))
    np.testing.assert_allclose(outcome.one_step.normalised[2], squares / np.nanvar(change, axis=0))
    assert outcome.one_step.mean[:2].max() < 0.05


class Counter:
    """The true model of a state that counts rows. It checks what it is asked."""

    learned = 0

    def learn_many(self, states, actions, next_states, first):
        self.learned = next_states[-1, 0]
        predicted = states + 1
        predicted[first] = np.nan  # as after a lost reply
        return predicted

    def rollout(self, state, actions, past):
        assert self.learned <= state[0], "the outcome has been seen"
        assert state[0] // 100 == (state[0] + 10) // 100, "an episode's end is crossed"
        assert past[0][:, 0].tolist() == list(
            np.arange(state[0] - min(2, state[0] % 100), state[0])
        )
        return actions + 1


def test_rollouts_come_before_their_outcome_and_stay_in_their_episode():
    count = np.arange(1500.0)[:, None]
    _, outcome = run(count, count, Selection(["n"], ["u"], [], []), 2, model=Counter())
    assert outcome.ten_steps.scored == 179
    assert outcome.ten_steps.rms[[0, 2], 0].tolist() == [0, 10]
    assert outcome.one_step.rms[[0, 2], 0].tolist() == [0, 1]
    assert np.isnan(outcome.one_step.mean[0])  # The change never varies.


def test_wraps_and_signs_are_no_errors():
    random = np.random.default_rng(0)
    speed = random.uniform(0, 0.2, (1200, 1))
    angle = np.cumsum(speed) - speed[:, 0]
    quaternion = np.c_[np.cos(angle / 2), 0 * angle, 0 * angle, np.sin(angle / 2)]
    states = np.c_[angle % (2 * np.pi), quaternion * random.choice([-1, 1], (1200, 1))]
    _, outcome = run(states, speed, Selection(list("awxyz"), ["u"], ["a"], [list("wxyz")]))
    assert outcome.one_step.rms[2].max() < 0.13
    assert outcome.ten_steps.rms[1].max() < 1e-3
    assert outcome.ten_steps.rms[0].max() < 0.1


@pytest.mark.parametrize(
    ("means", "text"),
    [
        ([0.1, 0.4, 1], "75% less error than the linear model"),
        ([2, np.nan, 1], "worse than no change, with 2 times"),
        ([0.1, 0.4, 1, 0.2], "50% less error than the physics alone"),
        ([0.5, 0.51, 1], "no better or worse"),
    ],
)
def test_the_verdict_is_against_the_better_rival(means, text):
    assert text in verdict(Errors(1, None, None, np.array(means), 1.0))
