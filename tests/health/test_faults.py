"""What is named, and what raises no alarm."""

from itertools import islice

import numpy as np
import pytest

from benchmarks.diagnosis import loads
from benchmarks.diagnosis.faults import GAINS
from benchmarks.diagnosis.robots import HEALTHY, pendulum
from oeelm import ForwardModel
from tests.learners.default.rigs import frozen_error, new_model, rows, swing

LOG = swing(5000, noise=0.01)


@pytest.fixture(scope="module", params=[0, "auto"])
def trained(request):
    model = new_model(history=request.param)
    model.learn_many(*rows(LOG, 0, 4000))
    assert model.events() == []
    return model


@pytest.mark.parametrize("gain", GAINS.values())
@pytest.mark.parametrize("motor", [0, 1])
def test_a_motor_is_named_with_its_gain_and_onset(trained, motor, gain):
    model, (states, actions, next_states) = trained.copy(), rows(LOG, 4000, 4300)
    actions[:, motor] /= gain
    model.learn_many(states, actions, next_states)
    (event,) = model.events()
    assert (event.kind, event.channel) == ("changed", f"a{motor}")
    assert event.gain == pytest.approx(gain, abs=0.1, rel=0.3)
    assert event.onset == pytest.approx(4000, abs=50)
    assert event.summary.startswith(f"a{motor} ")


@pytest.mark.parametrize("sensor", [0, 3])
def test_a_stuck_sensor_is_named_and_the_healthy_robot_is_kept(trained, sensor):
    model, (states, actions, next_states) = trained.copy(), rows(LOG, 4000)
    states[:800, sensor] = next_states[:799, sensor] = states[0, sensor]
    model.learn_many(states, actions, next_states)
    assert [(event.kind, event.channel) for event in model.events()] == [
        ("sensor_stuck", f"s{sensor}"),
        ("sensor_recovered", f"s{sensor}"),
    ]
    assert model.status().body_changes == 0

    unprotected = new_model(history=trained.spec.history, archive=False)  # no room for a stand-in
    unprotected.learn_many(*rows(LOG, 0, 4000))
    unprotected.learn_many(states, actions, next_states)
    fresh = swing(500, seed=5, noise=0.01)
    before, after, unlearned = (frozen_error(m, fresh) for m in (trained, model, unprotected))
    assert after < 1.3 * before < unlearned


def test_a_change_that_is_no_motors_blames_none():
    model = new_model()
    model.learn_many(*rows(LOG, 0, 4000))
    model.learn_many(*swing(400, seed=1, gravity=2.0, noise=0.01))
    assert [(event.kind, event.channel) for event in model.events()] == [("changed", None)]


def test_a_load_is_seen_although_history_hides_it(monkeypatch):
    monkeypatch.setattr(loads, "ROWS", 14_000)
    seen, _, _ = np.mean(loads.switches(0, "never told", "auto"), axis=0)
    assert seen >= 0.5


def test_a_fault_that_is_gone_at_once_is_withdrawn_and_is_no_return(trained):
    model, (states, actions, next_states) = trained.copy(), rows(LOG, 4000, 4400)
    actions[:100, 0] *= -1
    model.learn_many(states, actions, next_states)
    assert [event.kind for event in model.events()] == ["changed", "withdrawn"]
    assert (model.status().body, model.status().body_returns, len(model.bodies())) == (0, 0, 1)


@pytest.mark.parametrize("name", ["exact_pendulum", "tracing_arm"])
def test_starts_stops_and_new_regions_raise_no_alarm(name):
    _, _, states, actions = zip(*islice(HEALTHY[name](np.random.default_rng(0)), 6000), strict=True)
    model = ForwardModel(state=len(states[0]), action=len(actions[0]), history="auto")
    model.learn_many(states[:-1], actions[:-1], states[1:])
    assert model.events() == []


def test_named_loads_are_recognised_and_telling_helps(monkeypatch):
    monkeypatch.setattr(loads, "ROWS", 14_000)
    untold, told = (np.mean(loads.switches(0, way, 2), axis=0) for way in loads.WAYS[1:])
    assert untold[1] >= 0.75
    assert told[2] < 0.8 * untold[2]


def test_excitation_tells_feedback_from_dither():
    steps = list(islice(pendulum(np.random.default_rng(0), noise=0.002), 1500))
    states, rng = np.array([step.state for step in steps]), np.random.default_rng(1)
    feedback, dither = states @ (-30, -4), rng.normal(size=1500)
    actions = np.c_[feedback, dither, np.full(1500, 7.0), 1e6 + dither[::-1] * feedback.std()]
    actions[:, 3] += feedback
    model = ForwardModel(state=2, action=["feedback", "dither", "constant", "both"], features=8)
    assert set(model.status().excitation.values()) == {0}
    model.learn_many(states[:-1], actions[:-1], states[1:])
    expected = {"feedback": 0, "dither": 1, "constant": 0, "both": 0.5}
    assert model.status().excitation == pytest.approx(expected, abs=0.1)
    assert model.copy().status().excitation == model.status().excitation
