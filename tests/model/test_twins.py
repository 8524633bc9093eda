"""The compiled and the NumPy implementation give the same answers, for every kind of setting."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from oeelm.model import ServedModel
from oeelm_client.core import query
from oeelm_client.predictor.frozen import Predictor
from tests.model.systems import KINDS, past_of


@pytest.fixture(
    scope="module", params=[(kind, h) for kind in KINDS for h in (0, 2, "auto")], ids=str
)
def trained(request):
    (settings, simulate), history = KINDS[request.param[0]], request.param[1]
    model, stream = ServedModel(**settings, history=history, features=16), simulate(300)
    model.learn_many(*stream)
    return model, stream


def test_the_predictor_and_its_file_answer_as_the_model_does(trained):
    model, stream = trained
    predictor = Predictor.from_bytes(model.predictor().to_bytes())
    states, plans = stream.states[100:104], stream.actions[:160].reshape(4, 40, -1) * 2
    for steps in {0, min(1, model.channels.history), model.channels.history}:
        past = past_of(stream, 100, steps)
        for verb, actions in (("predict", plans[:, 0]), ("rollout", plans)):
            ours, theirs = (
                getattr(m, verb)(states, actions, past=past) for m in (model, predictor)
            )
            assert_allclose(theirs, ours, atol=1e-4, rtol=1e-4)


def test_jacobians_agree_with_finite_differences(trained):
    model, stream = trained
    predictor, size = model.predictor(), stream.states.shape[1]
    for steps in {min(1, model.channels.history), model.channels.history}:
        window = np.hstack(stream[:2])[200 - steps : 201]

        def ask(verb, windows):
            states, actions = windows[..., :size], windows[..., size:]
            past = states[..., :-1, :], actions[..., :-1, :]
            return verb(states[..., -1, :], actions[..., -1, :], past=past)

        nudges = 1e-6 * np.eye(window.size).reshape(-1, *window.shape)
        slopes = (
            ask(predictor.predict, window + nudges) - ask(predictor.predict, window - nudges)
        ) / 2e-6
        expected = slopes.reshape(*window.shape, size).swapaxes(1, 2)
        _, d_state, d_action, d_past = ask(model.linearize, window)
        found = np.vstack((np.concatenate(d_past, axis=-1), np.hstack((d_state, d_action))[None]))
        assert_allclose(found[-steps - 1 :], expected, atol=1e-6, rtol=1e-5)
        assert not found[: -steps - 1].any()


def answers(model, stream):
    state, plans = stream.next_states[-1], stream.actions[:60].reshape(20, 3, -1)
    *point, d_past = model.linearize(state, plans[:, 0])
    pair = model.predict(state, plans[:, 0], return_std=True)
    return [*pair, model.rollout(state, plans), *point, *d_past]


def test_a_frozen_model_keeps_the_models_answers_to_the_last_bit(trained):
    model, stream = trained[0].copy(), trained[1]
    frozen, expected, features = model.freeze(std=True), answers(model, stream), model.features()
    model.learn_many(*stream.rows(slice(100)))
    for found, wanted in zip(answers(frozen, stream), expected, strict=True):
        assert_array_equal(found, wanted)
    assert (frozen.samples, frozen.predictor().samples, frozen.features()) == (300, 300, features)


def test_a_query_in_parts_equals_the_whole(trained, monkeypatch):
    whole = answers(*trained)
    monkeypatch.setattr(query, "_WORKING_NUMBERS", 150)
    for found, wanted in zip(answers(*trained), whole, strict=True):
        assert_allclose(found, wanted, atol=1e-12)
