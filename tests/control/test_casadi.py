import subprocess
import sys

import casadi as ca
import numpy as np
import pytest

from oeelm import ForwardModel, InputError
from tests.control.robots import KINDS, learned, points
from tests.model import systems


def call(function, state, action, weights, past):
    return function(state, action, weights, *(past if len(past[0]) else ())).full().ravel()


@pytest.mark.parametrize("kind", KINDS)
def test_a_function_built_before_learning_takes_later_weights(kind):
    model, _ = learned(kind)
    function, first = ForwardModel(**model.spec.as_dict()).predictor().to_casadi()
    predictor = model.predictor()
    assert first.shape == predictor.weights().shape
    for state, action, past in points(kind):
        steady = call(function, state, action, predictor.weights(), past)
        plain = call(function, state, action, predictor.weights(steady=False), past)
        assert np.allclose(steady, predictor.step(state, action, past=past), rtol=0, atol=1e-10)
        assert np.allclose(plain, predictor.predict(state, action, past=past), rtol=0, atol=1e-10)


@pytest.mark.parametrize("kind", KINDS)
def test_derivatives_are_finite_and_lead_back_from_far_away(kind):
    function, weights = learned(kind)[0].predictor().to_casadi()
    state, action, _, *past = symbols = function.mx_in()
    size, varied = ca.sumsqr(function(*symbols)), ca.veccat(state, action, *past)
    parts = [ca.jacobian(function(*symbols), action), ca.hessian(size, varied)[0]]
    derivatives = ca.Function("derivatives", symbols, parts)
    for at, pushed, before in points(kind):
        d_action, hessian = derivatives(at, pushed, weights, *(before if past else ()))
        assert np.isfinite(hessian.full()).all()
        assert np.abs(d_action.full()).max(axis=0).min() > 0


def test_a_call_without_a_past_gets_the_prediction_without_one():
    predictor, (state, action, _) = learned("car")[0].predictor(), next(points("car"))
    function, weights = predictor.to_casadi()
    by_name = function(state=state, action=action, weights=weights)["next_state"]
    for found in function(state, action, weights), by_name:
        assert np.allclose(found.full().ravel(), predictor.step(state, action), rtol=0, atol=1e-10)


def test_derivatives_are_finite_before_any_learning():
    function, weights = ForwardModel(**systems.DRONE).predictor().to_casadi()
    state = ca.SX.sym("state", 13)  # scalar symbols will do too
    jacobian = ca.jacobian(function(state, np.zeros(4), weights), state)
    assert np.isfinite(ca.Function("f", [state], [jacobian])(np.eye(13)[6]).full()).all()


def test_the_plain_network_can_be_asked_for():
    predictor = learned("linear")[0].predictor()
    function, weights = predictor.to_casadi(steady=False)
    assert function.name_in() == ["state", "action", "weights"]
    expected = predictor.predict([0.1, 0.2, 0.3], [1, 0])
    found = function([0.1, 0.2, 0.3], [1, 0], weights).full().ravel()
    assert np.allclose(found, expected, rtol=0, atol=1e-12)
    assert not np.array_equal(weights, predictor.weights())


def test_the_weights_keep_their_size_while_the_lags_change():
    model = ForwardModel(["v"], ["u"], history="auto", features=16)
    function, first = model.predictor().to_casadi()
    actions = systems.random_actions(2000, 1, 0)
    late = systems.run(lambda v, u: 0.5 * v + u, [0], np.roll(actions, 9))
    model.learn_many(late.states, actions, late.next_states)
    predictor, past = model.predictor(), (late.states[988:1000], actions[988:1000])
    assert model.status().history_used >= 9
    assert predictor.weights().shape == first.shape
    found = call(function, late.states[1000], actions[1000], predictor.weights(), past)
    assert found == pytest.approx(late.next_states[1000], abs=0.03)


def test_the_classic_learner_is_refused():
    with pytest.raises(InputError, match="classic"):
        ForwardModel(2, 1, learner="classic").predictor().to_casadi()


def test_only_the_function_needs_casadi():
    program = """
import sys
sys.modules["casadi"] = None
from oeelm_client import Predictor
predictor = Predictor.from_bytes(sys.stdin.buffer.read())
predictor.weights(), predictor.to_weights_file(), predictor.inverse([0, 0, 0], {"v": 0})
predictor.to_casadi()
"""
    data = learned("linear")[0].predictor().to_bytes()
    run = subprocess.run([sys.executable, "-c", program], input=data, capture_output=True)
    assert b"ImportError: this needs CasADi: install the extra `casadi`" in run.stderr
