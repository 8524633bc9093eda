"""`inverse`, a rollout's `std` and the weights over HTTP, as a client in any language asks."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from tests.server.wire import create, fed, refused

START = {"states": [], "actions": []}


@pytest.fixture
def ask(server, name):
    def ask(verb, **body):
        body = {"state": [0.1, 0.2], "past": START} | body
        return server.http.post(f"/v1/models/{name}/{verb}", json=body)

    return ask


def test_the_answers_are_those_of_the_model_in_process(server, name, ask):
    model, start = fed(server, name, 300), {"past": ([], [])}
    for target, low in ({"dq": 0.21}, -1), ([{"dq": 0.21}, {"dq": 9}], [[-1], [0]]):
        found = model.inverse([0.1, 0.2], target, low, {"torque": 1}, 2, **start)
        reply = ask("inverse", target=target, low=low, high={"torque": 1}, steps=2).json()
        expected = {key: np.asarray(value).tolist() for key, value in found._asdict().items()}
        assert reply == expected | {"samples": 300}

    paths, std = model.rollout([0.1, 0.2], [[1]] * 5, return_std=True, **start)
    reply = ask("rollout", actions=[[1]] * 5, return_std=True).json()
    assert reply == {"next_states": paths.tolist(), "std": std.tolist(), "samples": 300}


def test_a_large_batch_is_solved_in_slices(server, name, ask):
    model, speeds = fed(server, name, 300), np.linspace(-0.5, 0.9, 3000)
    high = np.linspace(0, 1, 3000)
    reply = ask("inverse", target={"dq": speeds.tolist()}, high={"torque": high.tolist()}).json()
    found = model.inverse([0.1, 0.2], {"dq": speeds}, high=high[:, None], past=([], []))
    assert_allclose(reply["action"], found.action, atol=1e-3)
    assert reply["reached"] == found.reached.tolist()


@pytest.mark.parametrize(
    ("body", "code", "words"),
    [
        ({"target": {"dq": None}}, "not_finite", "'dq' of target"),
        ({"target": {"dq": [1, None]}}, "not_finite", "'dq' of target"),
        ({"target": {"dq": "fast"}}, "malformed", "target"),
        ({"target": [[1, 2], 3]}, "wrong_length", "target"),
        ({"steps": 0}, "invalid", "steps is 0"),
        ({"lo": 0}, "malformed", "lo"),
        ({"steps": 1000}, "limit", "1000 steps may need"),
        ({"target": {"dq": [0] * 600}, "steps": 100}, "limit", "OEELM_MAX_BATCH"),
        ({"target": {"dq": [0] * 200_000}}, "limit", "values"),
    ],
)
def test_a_bad_inverse_is_refused_with_its_cause(server, name, ask, body, code, words):
    create(server, name)
    response = ask("inverse", **{"target": {"dq": 0}} | body)
    assert refused(response)[1] == code
    assert words in response.text


def test_the_weights_are_those_of_the_predictor(server, name):
    predictor, url = fed(server, name, 300).predictor(), f"/v1/models/{name}/weights"
    response = server.http.get(url)
    assert response.content == predictor.to_weights_file()
    assert response.headers["Oeelm-Samples"] == "300"
    assert server.http.get(url + "?steady=false").content == predictor.to_weights_file(steady=False)
    assert refused(server.http.get(url + "?steady=2")) == (422, "invalid")


def test_the_classic_learner_has_neither(server, name, ask):
    create(server, name, learner="classic")
    assert refused(ask("inverse", target={"dq": 0})) == (422, "no_jacobian")
    assert refused(server.http.get(f"/v1/models/{name}/weights")) == (422, "no_jacobian")
