"""Models as users of release 0.2.0 keep them, which `formats/write_in_use.py` made."""

import json
import shutil
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

from oeelm import ForwardModel
from oeelm_client import Predictor
from tests.model.formats.write import online_error

NAMES = ["car", "drone", "failed-motor", "stuck-sensor"]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("in-use")
    shutil.unpack_archive(Path(__file__).parent / "formats" / "2-in-use.tar.xz", folder)
    return folder


def opened(folder, name):
    then = json.loads((folder / "answers.json").read_text())[name]
    return ForwardModel.load(folder / f"{name}.model"), then


def fields(results, then):
    """The fields that the release had. Later ones may add others."""
    return [{key: asdict(now)[key] for key in old} for now, old in zip(results, then, strict=True)]


def assert_answers(model, queries):
    for query in queries:
        state, plan, past = query["state"], query["plan"], tuple(query["past"])
        assert_allclose(model.predict(state, plan[0], past=past), query["predicted"], atol=1e-6)
        assert_allclose(model.rollout(state, plan, past=past), query["path"], atol=1e-5)
        assert_allclose(model.linearize(state, plan[0], past=past)[2], query["d_action"], atol=1e-5)


@pytest.mark.parametrize("saved_again", [False, True])
@pytest.mark.parametrize("name", NAMES)
def test_a_model_file_opens_whole_and_answers_as_it_did(folder, name, saved_again):
    model, then = opened(folder, name)
    if saved_again:
        model = ForwardModel.from_bytes(model.to_bytes())
    sizes = {"features": 256, "ramps": 0, "lags": 3, "memory": 8192}
    assert model.spec == ForwardModel(**sizes | then["settings"]).spec
    assert {key: getattr(model.status(), key) for key in then["status"]} == then["status"]
    assert fields(model.events(), then["events"]) == then["events"]
    assert fields(model.bodies(), then["bodies"]) == then["bodies"]
    assert_answers(model, then["queries"])
    for query in then["queries"]:
        past = tuple(query["past"])
        _, std = model.predict(query["state"], query["plan"][0], past=past, return_std=True)
        assert_allclose(std, query["std"], rtol=1e-3)


@pytest.mark.parametrize("name", NAMES)
def test_a_predictor_file_answers_as_it_did(folder, name):
    predictor = Predictor.from_bytes((folder / f"{name}.predictor").read_bytes())
    queries = opened(folder, name)[1]["queries"]
    assert_answers(predictor, queries)
    assert_answers(Predictor.from_bytes(predictor.to_bytes()), queries)
    for query in queries:
        step = predictor.step(query["state"], query["plan"][0], past=tuple(query["past"]))
        assert_allclose(step, query["step"], atol=1e-9)


@pytest.mark.parametrize("name", NAMES)
def test_a_weights_file_still_holds_its_predictors_weights(folder, name):
    """Only exported C reads one, and that keeps the format that it was exported with."""
    predictor = Predictor.from_bytes((folder / f"{name}.predictor").read_bytes())
    data = (folder / f"{name}.weights").read_bytes()
    assert int.from_bytes(data[16:24], "little") == predictor.samples
    assert np.isin(np.frombuffer(data[32:-4], "<f8"), predictor.weights()).all()


@pytest.mark.parametrize("name", ["failed-motor", "stuck-sensor"])
def test_a_fault_that_stood_is_not_reported_again(folder, name):
    model, then = opened(folder, name)
    model.learn_many(*then["future"])
    assert fields(model.events(), then["events"]) == then["events"]
    assert model.status().body == then["status"]["body"]


def test_a_stuck_sensor_is_seen_to_recover(folder):
    model, then = opened(folder, "stuck-sensor")
    model.learn_many(*opened(folder, "failed-motor")[1]["future"])
    new = model.events(after=then["events"][-1]["id"])
    assert [(event.kind, event.channel) for event in new] == [("sensor_recovered", "s0")]


def test_a_named_body_is_recalled(folder):
    model, then = opened(folder, "car")
    states, actions, next_states = map(np.array, then["future"])
    loaded = states[:30], 2 * actions[:30], next_states[:30]
    model.learning = False
    untold = online_error(model.copy(), loaded)
    model.set_body("läden")
    assert model.status().body == 1
    assert online_error(model, loaded) < 0.7 * untold
