"""Files of every released format must open, and mean what they meant.

`formats/write.py` made the compressed ones. What a model learns after it is opened is only held to
be about as good as it was then, so that the learner may change.
"""

import json
import lzma
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
from numpy.testing import assert_allclose, assert_array_equal

from oeelm import ForwardModel, InputError
from oeelm_client.core import files
from oeelm_client.predictor.frozen import Predictor
from tests.model.formats.write import online_error

FOLDER = Path(__file__).parent / "formats"
MODELS = [f"{n}-{name}" for n in (1, 2) for name in ("two-bodies", "bare", "classic-tumbling")]


def model_file(name):
    return lzma.decompress((FOLDER / f"{name}.model.xz").read_bytes())


def opened(name):
    then = json.loads(lzma.decompress((FOLDER / f"{name}.json.xz").read_bytes()))
    then["future"] = [tuple(map(np.array, log)) for log in then["future"]]
    return ForwardModel.from_bytes(model_file(name)), then


@pytest.mark.parametrize("saved_again", [False, True])
@pytest.mark.parametrize("name", MODELS)
def test_it_answers_and_counts_as_it_did(name, saved_again):
    model, then = opened(name)
    if saved_again:
        model = ForwardModel.from_bytes(model.to_bytes())
    states, actions, _ = (part[:20] for part in then["future"][0])
    predicted, std = model.predict(states, actions, return_std=True, past=([], []))
    assert_allclose(predicted, then["predicted"], atol=1e-6)
    assert_allclose(std, then["std"], rtol=1e-3)
    assert_allclose(model.predict(states[0], actions[0]), then["path"][0], atol=1e-6)  # its past
    assert {key: getattr(model.status(), key) for key in then["status"]} == then["status"]
    assert [[each.id, each.parent, each.age] for each in model.features()] == then["features"]


@pytest.mark.parametrize("name", MODELS)
def test_it_goes_on_learning_as_well_and_knows_its_other_body(name):
    model, then = opened(name)
    for log, (error, body) in zip(then["future"], then["later"], strict=True):
        untrained = ForwardModel(**model.spec.as_dict())
        assert online_error(model, log) < 1.25 * error < online_error(untrained, log)
        assert model.status().body == body


def test_a_file_whose_bodies_were_named_before_its_first_sample_opens_whole():
    model = ForwardModel.from_bytes(model_file("2-named-before-learning"))
    assert [(body.name, body.samples) for body in model.bodies()] == [("empty", 0), ("loaded", 300)]
    assert_allclose(model.predict([0.5, -0.5], [1.0]), [0.5561985, -0.3495861], atol=1e-6)


def test_it_keeps_its_stored_samples_and_whose_they_are():
    data = model_file("1-two-bodies")
    old = safetensors.numpy.load(data)
    new = safetensors.numpy.load(ForwardModel.from_bytes(data).to_bytes())
    count = old["learner.memory.filled"].item()
    assert count > 3000
    assert_array_equal(new["learner.memory.inputs"], old["learner.memory.x"][8:][:count])
    assert_array_equal(new["learner.memory.targets"], old["learner.memory.y"][8:][:count])
    assert_array_equal(new["learner.memory.slot"], old["learner.memory.body"][:count])


@pytest.mark.parametrize(
    ("name", "change", "words"),
    [
        ("features.weights", None, "missing"),
        ("features.weights", np.ravel, "shape"),
        ("covariance.matrix", lambda a: a[:9], "shape"),
        ("bodies.current", lambda a: a + 8, "out of range"),
    ],
)
def test_an_old_file_whose_arrays_do_not_fit_is_refused(name, change, words):
    contents, arrays, _ = files.unpack("model", 1, dict, model_file("1-bare"))
    array = arrays.pop(f"learner.{name}")
    if change:
        arrays[f"learner.{name}"] = change(array)
    with pytest.raises(InputError, match=f"inconsistent.*{words}"):
        ForwardModel.from_bytes(files.pack("model", 1, contents, arrays))


@pytest.mark.parametrize("learner", ["default", "classic"])
def test_a_model_and_its_predictor_roll_out_as_they_did(learner):
    stem = FOLDER / f"1-{learner}"
    then = json.loads(stem.with_suffix(".json").read_text())
    model = ForwardModel.load(stem.with_suffix(".model.safetensors"))
    predictor = Predictor.from_bytes(stem.with_suffix(".predictor.safetensors").read_bytes())
    query = then["state"], then["actions"]
    assert_allclose(model.rollout(*query), then["path"], atol=1e-4)
    assert_allclose(predictor.rollout(*query, past=then["past"]), then["path"], atol=1e-4)

    model.learn(then["state"], then["actions"][0], then["path"][0], source="tumbler")
    assert (model.status().samples, model.status().episodes) == (601, 1)
