"""A robot whose angles come in other units is the same robot."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from oeelm import ForwardModel, InputError
from oeelm_client import Predictor
from tests.model import systems

ROBOTS = {
    "servo": (systems.PENDULUM, systems.pendulum, "q", 4096),
    "wheel": (systems.SATELLITE, systems.satellite, "wheel", 1),
    "heading": (systems.CAR, systems.car, "yaw", 360),
}


@pytest.fixture(scope="module", params=ROBOTS)
def twins(request):
    """Models in radians and in other units, the first one's samples, and the factors between."""
    settings, simulate, name, period = ROBOTS[request.param]
    units = np.where(np.array(settings["state"]) == name, period / (2 * np.pi), 1)
    shared = {"history": 2, "features": 16, "regime": "fixed"}
    radians = ForwardModel(**settings, **shared)
    other = ForwardModel(**settings | {"angles": {name: period}}, **shared)
    stream = simulate(400)
    radians.learn_many(*stream)
    states, next_states = stream.states * units, stream.next_states * units
    next_states[:, units != 1] %= period  # so the two ends of a step wrap at different places
    other.learn_many(states, stream.actions, next_states)
    return radians, other, stream, units


@pytest.mark.parametrize("frozen", [False, True])
def test_every_answer_is_the_one_in_radians_converted(twins, frozen):
    radians, other, stream, units = twins
    assert other.status().episodes == 1
    errors = [np.array(list(model.status().error.values())) for model in (radians, other)]
    assert_allclose(errors[1] / units, errors[0], rtol=1e-2)
    if frozen:
        radians, other = radians.predictor(), Predictor.from_bytes(other.predictor().to_bytes())
    state, plan, past = stream.states[300], stream.actions[300:320], systems.past_of(stream, 300, 2)
    converted = {"state": state * units, "past": (past[0] * units, past[1])}

    def same(found, expected):
        assert_allclose(found, expected, rtol=1e-2, atol=1e-3)

    paths, std = radians.rollout(state, plan, past=past, return_std=True)
    found = other.rollout(actions=plan, return_std=True, **converted)
    same(found[0] / units, paths)
    same(found[1] / units, std)

    _, d_state, d_action, d_past = radians.linearize(state, plan[0], past=past)
    found = other.linearize(action=plan[0], **converted)
    same(found.d_state * units / units[:, None], d_state)
    same(found.d_action / units[:, None], d_action)
    same(found[3][0] * units / units[:, None], d_past[0])

    [name], at = other.channels.angles, np.argmax(units != 1)
    wanted = radians.inverse(state, {name: paths[2, at]}, steps=3, past=past)
    turns_later = (paths[2, at] + 4 * np.pi) * units[at]
    found = other.inverse(target={name: turns_later}, steps=3, **converted)
    assert found.reached == wanted.reached
    same(found.predicted[at] / units[at], wanted.predicted[at])


def test_the_model_file_keeps_the_period(twins):
    other = ForwardModel.from_bytes(twins[1].to_bytes())
    assert other.channels.periods == twins[1].spec.angles


def test_the_largest_angles_give_finite_predictions(twins):
    _, other, stream, units = twins
    state = np.where(units != 1, 1e308, stream.states[0])
    for model in other, other.predictor():
        assert np.isfinite(model.predict(state, stream.actions[0], past=([], []))).all()


@pytest.mark.parametrize("period", [0, -360, np.nan, np.inf, "360", True, None])
def test_a_period_is_a_positive_number(period):
    with pytest.raises(InputError, match="angle"):
        ForwardModel(["yaw"], angles={"yaw": period})
