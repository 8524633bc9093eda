"""The standing state, wear and pushes."""

import numpy as np
import pytest

from oeelm import ForwardModel
from tests.health.rigs import drive, new_model, story


@pytest.fixture(scope="module")
def trained():
    model = new_model()
    model.learn_many(*drive(3500, 0))
    return model


@pytest.fixture
def model(trained):
    return trained.copy()


def test_nothing_is_claimed_while_the_model_is_learning():
    model = new_model()
    model.learn_many(*drive(500, 0))
    health = model.health()
    assert (health.state, health.suspects) == ("learning", ())
    assert {(motor.gain, motor.offset) for motor in health.motors.values()} == {(None, None)}


def test_a_healthy_robot_reads_as_its_baseline(trained):
    health = trained.health()
    assert (health.state, story(trained)) == ("healthy", [])
    assert health.score < 1
    for motor in health.motors.values():
        assert motor.gain == pytest.approx(1, abs=0.03)


@pytest.mark.parametrize(("worn", "events"), [(0.88, []), (0.6, [("changed", "right")])])
def test_slow_wear_is_measured_and_is_an_event_once_it_is_large(model, worn, events):
    fading = np.interp(np.arange(12_000), [0, 10_000], [1, worn])
    model.learn_many(*drive(len(fading), 1, gain=fading))
    left, right = model.health().motors.values()
    assert (left.gain, right.gain) == pytest.approx((1, worn), abs=0.04)
    assert story(model) == events
    model.set_baseline()
    model.learn_many(*drive(2000, 2, gain=worn))
    assert model.health().state == "healthy"
    assert model.health().motors["right"].gain == pytest.approx(1, abs=0.08)


def test_a_motor_that_the_data_cannot_tell_has_no_gain(model):
    model.learn_many(*drive(2500, 1, size=0.0))
    left, right = model.health().motors.values()
    assert (left.gain, right.gain, right.gain_std) == (pytest.approx(1, abs=0.05), None, None)


def test_an_action_that_follows_from_the_state_has_no_gain():
    rng, states = np.random.default_rng(0), np.zeros((4001, 2))
    actions = rng.normal(size=(4000, 2))
    for t, noise in enumerate(rng.normal(0, 0.1, (4000, 2))):
        actions[t, 1] = -0.5 * states[t, 1]
        states[t + 1] = 0.9 * states[t] + actions[t] + noise
    model = new_model()
    model.learn_many(states[:-1], actions, states[1:])
    assert [motor.gain is None for motor in model.health().motors.values()] == [False, True]


def test_a_push_shows_for_as_long_as_it_lasts(model):
    push, offsets = 0.8 * (np.arange(90) // 30 == 1), []
    for sample in zip(*drive(90, 1, push=push), strict=True):
        model.learn(*sample)
        offsets.append([motor.offset for motor in model.health().motors.values()])
    settled = np.arange(90) % 30 >= 3
    assert np.array(offsets)[settled] == pytest.approx(np.c_[0 * push, push][settled], abs=0.1)


def test_a_fault_stands_until_it_is_repaired_and_is_named_when_it_returns(model):
    model.learn_many(*drive(3000, 1, gain=0.3))
    health = model.health()
    assert (health.state, health.suspects[0].channel) == ("changed", "right")
    assert health.score >= 1 and 3500 < health.since < 3600
    assert health.motors["right"].gain == pytest.approx(0.3, abs=0.05)
    model.learn_many(*drive(1000, 2))
    assert (model.health().state, model.health().suspects) == ("healthy", ())
    model.learn_many(*drive(200, 3, gain=0.3))
    assert story(model) == [("changed", "right"), ("returned", None), ("returned", "right")]
    assert model.events()[-1].summary.startswith("right responds with 0.3")
    assert model.health().state == "changed"


@pytest.mark.parametrize("fault", [{"push": 0.1}, {"noise": 0.08}])
def test_a_fault_that_is_no_gain_stands_although_the_model_learns_it(model, fault):
    model.learn_many(*drive(3000, 1, **fault))
    assert [kind for kind, _ in story(model)] == ["changed"]
    suspect = model.health().suspects[0]
    if "push" in fault:
        assert (suspect.channel, suspect.kind) == ("right", "offset")
        assert suspect.size == pytest.approx(0.1, abs=0.03)


def test_a_stuck_sensor_stands_through_hundreds_of_other_events(model):
    model.rename_body(0, "empty")
    model.set_body("holding")
    states, actions, next_states = drive(900, 1)
    states[:, 1] = next_states[:, 1] = 0.25
    model.learn_many(states[:300], actions[:300], next_states[:300])
    for t in range(300, 900, 2):
        model.set_body(["empty", "holding"][t // 2 % 2])
        model.learn_many(states[t : t + 2], actions[t : t + 2], next_states[t : t + 2])
    assert [(s.channel, s.kind) for s in model.health().suspects] == [("y", "stuck")]


def test_a_fault_is_seen_while_the_user_keeps_switching_bodies(model):
    model.rename_body(0, "empty")
    for turn in range(40):
        model.set_body(["holding", "empty"][turn % 2])
        model.learn_many(*drive(100, turn, gain=0.2 if turn > 35 else 1.0))
    assert story(model)[0] == ("changed", "right")
    assert model.events()[-1].sample > 7100


def test_an_axis_that_wakes_up_is_no_change():
    model = new_model()
    model.learn_many(*drive(3500, 0, noise=1e-4, size=np.where(np.arange(3500) < 2000, 0.003, 1)))
    assert story(model) == []


def test_a_stored_model_goes_on_as_the_original_does(model, tmp_path):
    model.learn_many(*drive(150, 1, gain=0.3))
    model.save(tmp_path / "model")
    loaded = ForwardModel.load(tmp_path / "model")
    for each in (model, loaded):
        each.learn_many(*drive(700, 2, gain=0.3))
        each.learn_many(*drive(300, 3))
    assert (loaded.health(), loaded.events()) == (model.health(), model.events())
    assert loaded.to_bytes() == model.to_bytes()
