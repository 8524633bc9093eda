import dataclasses
import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import safetensors.numpy

from oeelm import ForwardModel
from oeelm.model import Snapshot
from oeelm.server.http.routes import MODEL
from oeelm_client import Predictor
from oeelm_client.core import files
from oeelm_client.wire.verbs import VERBS
from tests.server.wire import (
    SPEC,
    batch_frame,
    create,
    fed,
    in_process,
    refused,
    snapshot,
    stream,
    strict_json,
    swing,
)

START = {"states": [], "actions": []}


def test_put_creates_attaches_or_gives_the_difference(server, name):
    url, generation = f"/v1/models/{name}", create(server, name, dt=0.02)["generation"]
    for given in (SPEC, {"history": 2}, {}):
        response = server.http.put(url, json=given)
        assert (response.status_code, response.json()["generation"]) == (200, generation)
    response = server.http.put(url, json={"state": ["q", "dq"], "dt": 0.002})
    assert refused(response) == (409, "conflict")
    assert "dt is 0.02, not 0.002" in response.text
    assert refused(server.http.put(url, json={"histroy": 2})) == (422, "invalid")
    assert name in [model["name"] for model in server.http.get("/v1/models").json()["models"]]
    assert server.http.delete(url).status_code == 204
    assert refused(server.http.get(url)) == refused(server.http.delete(url)) == (404, "not_found")
    assert create(server, name)["generation"] != generation


def test_robots_that_start_together_create_one_model(server, name):
    with ThreadPoolExecutor(8) as pool:
        replies = list(
            pool.map(lambda _: server.http.put(f"/v1/models/{name}", json=SPEC), range(8))
        )
    assert sorted(reply.status_code for reply in replies) == [200] * 7 + [201]
    assert len({reply.json()["generation"] for reply in replies}) == 1


@pytest.mark.parametrize("bad", ["%2E%2E", "..%2Fx", "%2Ftmp%2Fx", "a%00", "a%0A", "é", "a" * 65])
def test_a_name_never_becomes_another_path(server, bad):
    before = set(server.data_dir.parent.glob("*")) | set(server.data_dir.glob("models/*"))
    file = in_process(0).to_bytes()
    assert server.http.put(f"/v1/models/{bad}", json=SPEC).status_code in (404, 422)
    assert server.http.put(f"/v1/models/{bad}/snapshot", content=file).status_code in (404, 422)
    assert set(server.data_dir.parent.glob("*")) | set(server.data_dir.glob("models/*")) == before


def test_other_mistakes_have_a_code_and_a_message_too(server, name):
    create(server, name)
    url = f"/v1/models/{name}"
    assert refused(server.http.get("/v2")) == (404, "not_found")
    assert refused(server.http.get(f"{url}/predict")) == (405, "method_not_allowed")
    assert refused(server.http.post(f"{url}/predict", content="{")) == (422, "malformed")
    assert refused(server.http.patch(url, json={"learning": "no"})) == (422, "malformed")
    nan = '{"state": [NaN, 0], "action": [0]}'
    assert refused(server.http.post(f"{url}/predict", content=nan)) == (422, "not_finite")
    point = {"state": [1, 0], "action": [0]}
    assert refused(server.http.post(f"{url}/predict", json=point)) == (422, "missing_past")


@pytest.mark.parametrize("batch", [(), (3,), (9000,)])
def test_queries_answer_as_the_model_in_process(server, name, batch):
    model, random = fed(server, name, 300), np.random.default_rng(0)
    before = snapshot(server, name)
    state, action = random.normal(size=(*batch, 2)), random.normal(size=(*batch, 1))
    plan = random.normal(size=(*batch, 5, 1))
    past = random.normal(size=(1, 2)), random.normal(size=(1, 1))

    def ask(verb, **fields):
        body = {key: value.tolist() for key, value in fields.items()}
        body["past"] = {"states": past[0].tolist(), "actions": past[1].tolist()}
        form = {"Content-Type": "application/x-www-form-urlencoded"}  # as `curl -d` sends it
        reply = server.http.post(
            f"/v1/models/{name}/{verb}", content=json.dumps(body), headers=form
        )
        return reply.json()

    next_state, std = model.predict(state, action, return_std=True, past=past)
    assert ask("predict", state=state, action=action) == {
        "next_state": next_state.tolist(),
        "std": std.tolist(),
        "samples": 300,
    }
    assert ask("rollout", state=state, actions=plan) == {
        "next_states": model.rollout(state, plan, past=past).tolist(),
        "samples": 300,
    }
    linear, expected = (
        ask("linearize", state=state, action=action),
        model.linearize(state, action, past=past),
    )
    found = (
        *(linear[key] for key in ("next_state", "d_state", "d_action")),
        *linear["d_past"].values(),
    )
    for ours, theirs in zip(found, (*expected[:3], *expected.d_past), strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=1e-9, atol=1e-12, strict=True)
    assert snapshot(server, name) == before


@pytest.mark.parametrize("shape", [(20_000, 1), (1, 20_000, 1), (2, 10_000, 1)])
def test_a_long_rollout_from_a_state_by_name(server, name, shape):
    model, plan = fed(server, name, 50), np.random.default_rng(0).normal(size=shape)
    body = {"state": {"dq": 0.0, "q": 0.1}, "actions": plan.tolist(), "past": START}
    answer = server.http.post(f"/v1/models/{name}/rollout", json=body).json()
    assert answer["next_states"] == model.rollout([0.1, 0], plan, past=([], [])).tolist()
    misspelt = server.http.post(f"/v1/models/{name}/rollout", json=body | {"pst": 1})
    assert refused(misspelt) == (422, "malformed")


def asked_while_learning(server, name, count, verb, body, **settings):
    """Each version's answer while a batch is learned, with a local model at that version."""
    create(server, name, **settings)
    samples, answers = swing(count), {}
    with stream(server, name) as wire:
        wire.socket.send(json.dumps(batch_frame(1, samples)))
        while count not in answers:
            answer = server.http.post(f"/v1/models/{name}/{verb}", json=body).json()
            answers[answer["samples"]] = answer
        wire.read()
    model = ForwardModel(**SPEC | settings)
    for version, answer in answers.items():
        model.learn_many(*(part[model.samples : version] for part in samples))
        yield answer, model


def test_a_large_query_sees_one_version_of_a_model_that_is_learning(server, name):
    plans = np.linspace(-1, 1, 4000).reshape(200, 20, 1)
    body = {"state": [0.1, 0], "actions": plans.tolist(), "past": START}
    for answer, model in asked_while_learning(server, name, 20_000, "rollout", body):
        assert answer["next_states"] == model.rollout([0.1, 0], plans, past=([], [])).tolist()


def test_std_sees_one_version_of_a_large_model_that_is_learning(server, name):
    actions = [[-1], [0], [1]]
    body = {"state": [0.1, 0], "action": actions, "past": START}
    for answer, model in asked_while_learning(server, name, 3000, "predict", body, features=1500):
        _, std = model.predict([0.1, 0], actions, return_std=True, past=([], []))
        assert answer["std"] == std.tolist()


def test_features_and_the_predictor_are_the_models(server, name):
    model = fed(server, name, 300)
    features = server.http.get(f"/v1/models/{name}/features").json()
    assert features == {"features": [*map(dataclasses.asdict, model.features())], "samples": 300}
    response = server.http.get(f"/v1/models/{name}/predictor")
    assert response.headers["Oeelm-Samples"] == "300"
    local = Predictor.from_bytes(response.content).predict([0.1, 0], [1], past=([], []))
    np.testing.assert_allclose(local, model.predict([0.1, 0], [1], past=([], [])), atol=1e-5)


def test_the_classic_learner_is_served_without_jacobians(server, name):
    create(server, name, learner="classic", history=0)
    with stream(server, name) as wire:
        assert wire.ask(batch_frame(1, swing(50)))["samples"] == 50
    response = server.http.post(
        f"/v1/models/{name}/linearize", json={"state": [0, 0], "action": [0]}
    )
    assert refused(response) == (422, "no_jacobian")


def test_a_saved_model_is_imported_and_exported_unchanged(server, name, tmp_path):
    in_process(40).save(path := tmp_path / "arm.oeelm")
    response = server.http.put(f"/v1/models/{name}/snapshot", content=path.read_bytes())
    assert (response.status_code, response.json()["samples"]) == (201, 40)
    assert snapshot(server, name) == path.read_bytes()


def test_a_bad_file_is_refused_by_name_and_the_model_stays(server, name):
    good = Snapshot.from_bytes(fed(server, name, 10).to_bytes())
    whole = good.to_bytes()
    wrong_spec = dataclasses.replace(good, spec=dataclasses.replace(good.spec, features=33))
    for data, code, named in [
        (b"", "bad_file", "not an oeelm"),
        (whole[:-9], "bad_file", "truncated"),
        (safetensors.numpy.save({"w": np.zeros(3)}), "bad_file", "another program"),
        (wrong_spec.to_bytes(), "bad_file", "inconsistent"),
        (files.pack("model", 99, {}, {}), "newer_format", "format 99"),
    ]:
        response = server.http.put(f"/v1/models/{name}/snapshot", content=data)
        assert refused(response) == (422, code)
        assert named in response.text
    assert snapshot(server, name) == whole


def test_the_examples_of_the_openapi_file_work(server):
    paths = server.http.get("/openapi.json").json()["paths"]
    tried = 0
    for path, methods in paths.items():
        for method, operation in methods.items():
            content = operation.get("requestBody", {}).get("content", {})
            example = content.get("application/json", {}).get("example")
            if example or method == "get":
                response = server.http.request(method, path.format(name="arm"), json=example)
                assert response.is_success, (method, path, response.text)
                if response.headers["content-type"] == "application/json":
                    strict_json(response.text)  # of a model that has seen no sample
                tried += 1
    assert tried > 15
    assert all(verb.method.lower() in paths[MODEL + verb.route] for verb in VERBS.values())


def test_a_file_can_be_checked_without_being_imported(server, name):
    file, url = fed(server, name, 30).to_bytes(), f"/v1/models/{name}"
    before = server.http.get(url).json()["generation"]
    assert server.http.put(f"{url}/snapshot?check=true", content=file).status_code == 204
    cut_short = server.http.put(f"{url}/snapshot?check=true", content=file[:-9])
    assert refused(cut_short) == (422, "bad_file")
    assert server.http.put(f"{url}-2/snapshot?check=true", content=file).status_code == 204
    assert server.http.get(f"{url}-2").status_code == 404
    assert server.http.get(url).json()["generation"] == before
