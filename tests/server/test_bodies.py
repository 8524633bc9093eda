"""Events, bodies and the newer settings over the wire: the same answers as in process."""

import json
import math
import time
from dataclasses import asdict

import msgspec
import numpy as np
import pytest

from oeelm import ForwardModel
from oeelm_client import InputError
from tests.server.wire import (
    OWN,
    SPEC,
    batch_frame,
    create,
    fed,
    learn_frames,
    refused,
    snapshot,
    stream,
    swing,
)

ODD = '<b>"{{ 1 }}" \\ é=,'


def test_bodies_are_set_in_order_with_the_samples(server, name):
    create(server, name)
    url, model, began = f"/v1/models/{name}", ForwardModel(**SPEC), time.time()
    told = {40: ODD, 80: "plain", 120: ODD}
    with stream(server, name) as wire:
        for frame in learn_frames(150):
            wire.ask(frame)
            model.learn(frame["state"], frame["action"], frame["next_state"], source=OWN)
            if body := told.get(frame["seq"]):
                reply = server.http.put(f"{url}/body", json={"name": body}).json()
                model.set_body(body)
                assert (reply["body_name"], reply["last_event"]["sample"]) == (body, frame["seq"])
    number = next(body.number for body in model.bodies() if body.name == "plain")
    server.http.put(f"{url}/body", json={"number": number, "name": "worn"}).raise_for_status()
    model.rename_body(number, "worn")

    assert snapshot(server, name) == model.to_bytes()
    assert server.http.get(f"{url}/bodies").json()["bodies"] == [*map(asdict, model.bodies())]
    for after in (0, 2, 99):
        events = server.http.get(f"{url}/events", params={"after": after}).json()["events"]
        assert all(began <= event["time"] <= time.time() for event in events)
        assert [event | {"time": None} for event in events] == [*map(asdict, model.events(after))]
    assert server.metric("oeelm_body_info", model=name, body_name=ODD) == 1
    assert server.metric("oeelm_events_total", model=name) == len(model.events()) >= 3
    assert server.metric("oeelm_body_event_timestamp_seconds", model=name, kind="told") >= began
    assert sum(name in line and "told" in line for line in server.log.splitlines()) == 3


@pytest.mark.parametrize(
    "sent", [{"name": ""}, {"name": "a\nb"}, {"number": 99, "name": "a"}, {"name": "a" * 101}]
)
def test_a_body_is_refused_in_the_words_of_the_local_model(server, name, sent):
    model = fed(server, name, 10)
    with pytest.raises(InputError) as caught:
        (model.rename_body if "number" in sent else model.set_body)(**sent)
    response = server.http.put(f"/v1/models/{name}/body", json=sent)
    assert refused(response) == (422, caught.value.code)
    assert response.json()["message"] == caught.value.message
    assert snapshot(server, name) == model.to_bytes()


@pytest.mark.parametrize("query", ["events?after=-1", "events?after=x", "predictor?format=x"])
def test_a_bad_parameter_is_refused(server, name, query):
    create(server, name)
    assert refused(server.http.get(f"/v1/models/{name}/{query}")) == (422, "invalid")


def test_a_fresh_import_is_a_fresh_copy(server, name):
    model = ForwardModel(**SPEC)
    model.learn_many(*swing(50))
    model.set_body("gripper")
    url = f"/v1/models/{name}/snapshot"
    assert refused(server.http.put(f"{url}?fresh=yes", content=model.to_bytes()))[1] == "invalid"
    reply = server.http.put(f"{url}?fresh=true", content=model.to_bytes()).json()
    assert (reply["samples"], reply["last_event"]) == (0, None)
    assert snapshot(server, name) == model.copy(fresh=True).to_bytes()


def test_a_client_that_reads_only_older_predictors_is_told_to_upgrade(server, name):
    model, url = fed(server, name, 20), f"/v1/models/{name}/predictor"
    for query in ("", "?format=3", "?format=99"):
        assert server.http.get(url + query).content == model.predictor().to_bytes()
    assert refused(server.http.get(f"{url}?format=2")) == (422, "newer_format")


def test_the_newer_settings_are_compared_when_a_robot_attaches(server, name):
    settings = {"action": ["torque", "volts"], "history": "auto", "context": ["volts"]}
    url = f"/v1/models/{name}"
    assert create(server, name, **settings)["spec"]["history"] == "auto"
    assert server.http.put(url, json={"context": ["volts"]}).status_code == 200
    for other in ({"history": 2}, {"context": []}, {"missing": "predict"}):
        assert refused(server.http.put(url, json=other)) == (409, "conflict")
    unknown_past = {"state": [1, 2], "action": [0, 24]}
    assert server.http.post(f"{url}/predict", json=unknown_past).status_code == 200


@pytest.mark.parametrize("rows", [20, 1000])
@pytest.mark.parametrize("form", ["null", "NaN", "messagepack", "packed"])
def test_a_missing_value_may_come_in_any_form(server, name, form, rows):
    create(server, name, missing="predict")
    states, actions, after = (part.copy() for part in swing(rows))
    states[-5:, 1] = after[-6:, 1] = math.nan
    model = ForwardModel(**SPEC, missing="predict")
    model.learn_many(states, actions, after, OWN)
    frames = [
        batch_frame(1, (states[:-1], actions[:-1], after[:-1])),
        {"type": "learn", "seq": 2, "state": states[-1].tolist(), "action": actions[-1].tolist()}
        | {"next_state": after[-1].tolist()},
    ]
    encode = {"null": lambda frame: msgspec.json.encode(frame).decode(), "NaN": json.dumps}
    with stream(server, name) as wire:
        for frame in frames:
            if form == "packed":
                arrays = {key: value for key, value in frame.items() if type(value) is list}
                frame |= {key: np.array(value).tobytes() for key, value in arrays.items()}
            assert wire.ask(encode.get(form, msgspec.msgpack.encode)(frame))["type"] == "ack"
    assert snapshot(server, name) == model.to_bytes()
    assert server.metric("oeelm_sensor_missing_samples", model=name, channel="dq") == 6
    query = {"state": [[0.1, None]] * 2 * rows, "action": [0]}
    query["past"] = {"states": [[0.1, 0.2]], "actions": [[1]]}
    answer = server.http.post(f"/v1/models/{name}/predict", json=query).json()["next_state"]
    assert answer == model.predict(query["state"], [0], past=([[0.1, 0.2]], [[1]])).tolist()
