import numpy as np
import pytest

from oeelm.server.monitoring.trace import MOST_SAMPLES
from oeelm_client import Client
from tests.server.wire import SPEC, in_process, strict_json, swing
from tests.serving import wait_until


@pytest.fixture
def model(server, name):
    with Client(server.url) as client:
        yield client.model(name, **SPEC)


@pytest.fixture
def trace(server, name):
    def get(**params):
        return strict_json(server.http.get(f"/v1/models/{name}/trace", params=params).text)

    return get


def test_it_holds_what_was_sent_and_what_was_answered(model, trace):
    states, actions, next_states = swing(30)
    singly = [model.learn(*row) for row in zip(*(p[:10] for p in swing(30)), strict=True)]
    batch = model.learn_many(states[10:], actions[10:], next_states[10:], "left")

    traced = trace(channel=["dq", "torque"])
    assert traced["observed"] == 30
    assert traced["sample"] == list(range(1, 31))
    assert traced["source"] == ["#0"] * 10 + ["left"] * 20
    assert traced["time"] == sorted(traced["time"])
    assert traced["channels"]["torque"] == {"measured": actions[:, 0].tolist()}
    speed = traced["channels"]["dq"]
    assert speed["before"] == states[:, 1].tolist()
    assert speed["measured"] == next_states[:, 1].tolist()
    assert speed["predicted"] == np.vstack((singly, batch))[:, 1].tolist()
    assert traced["latest"] == {"state": next_states[-1].tolist(), "action": actions[-1].tolist()}

    assert trace(after=27)["sample"] == [28, 29, 30]
    assert trace(after=30, channel="q")["channels"]["q"]["measured"] == []


def test_it_keeps_only_the_latest_samples(model, trace):
    samples = swing(MOST_SAMPLES + 500)
    model.learn_many(*(part[:-1] for part in samples))
    model.learn(*(part[-1] for part in samples))
    traced = trace(channel="q")
    assert traced["sample"] == list(range(501, MOST_SAMPLES + 501))
    assert traced["channels"]["q"]["measured"] == samples[2][500:, 0].tolist()


def test_a_reading_is_the_status_and_counts_on_through_a_pause(server, name, model, trace):
    model.learn_many(*swing(300))
    status = model.status()
    server.http.patch(f"/v1/models/{name}", json={"learning": False})

    def two_readings():
        model.learn_many(*swing(200))
        readings = trace()["readings"]
        return len(readings["sample"]) > 1 and readings

    readings = wait_until(two_readings)
    assert readings["skill"][0] == status.skill
    assert readings["normalised_error"][0] == status.normalised_error
    assert readings["learned"][:2] == [300, 300]
    assert readings["sample"][0] == 300 < readings["sample"][1]


def test_std_is_the_models_own_and_null_until_it_was_asked(model, trace):
    states, actions, next_states = swing(301)
    model.learn_many(states[:300], actions[:300], next_states[:300])
    _, std = model.predict(states[300], actions[299], return_std=True)
    model.learn(states[300], actions[300], next_states[300])
    assert trace(after=299, channel="dq")["channels"]["dq"]["std"] == [None, std[1]]


def test_watching_does_not_change_the_model(server, name, model, trace):
    for row in zip(*swing(300), strict=True):
        model.learn(*row)
        if model.status().samples % 50 == 0:
            trace(channel="q")
    assert server.http.get(f"/v1/models/{name}/snapshot").content == in_process(300).to_bytes()


def test_the_rate_is_counted_and_falls_to_zero(server, name, model):
    def rate():
        return server.http.get(f"/v1/models/{name}").json()["samples_per_second"]

    assert rate() == 0
    wait_until(lambda: model.learn_many(*swing(10)).size and rate() > 0)
    wait_until(lambda: rate() == 0)


def test_an_import_starts_it_anew(server, name, model, trace):
    model.learn_many(*swing(300))
    path = f"/v1/models/{name}/snapshot"
    server.http.put(path, content=server.http.get(path).content)
    traced = trace(channel="q")
    assert (traced["observed"], traced["sample"], traced["latest"]) == (300, [], None)
    assert traced["readings"]["sample"] == []


@pytest.mark.parametrize(
    ("params", "cause"), [({"channel": "dqq"}, "'dqq'"), ({"after": "soon"}, "after")]
)
def test_a_bad_question_is_refused_with_its_cause(server, name, model, params, cause):
    response = server.http.get(f"/v1/models/{name}/trace", params=params)
    assert response.status_code == 422
    assert cause in response.json()["message"]
