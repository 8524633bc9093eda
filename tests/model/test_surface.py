"""What a user meets before any number: arguments, exports, copies and pickles."""

import copy
import inspect
import pickle
import re
from pathlib import Path

import pytest
from numpy.testing import assert_array_equal

import oeelm
from oeelm import ForwardModel, InputError
from oeelm.model import ModelSpec
from oeelm_client.wire.settings import SETTINGS
from tests.model.systems import LINEAR, Stream, linear


def test_the_constructor_shows_every_setting_with_its_default():
    parameters = inspect.signature(ForwardModel).parameters
    assert list(parameters) == list(SETTINGS)
    assert ForwardModel(2).spec == ModelSpec.parse({"state": 2})
    with pytest.raises(InputError, match="unknown setting 'histroy'; try history"):
        ForwardModel(2, histroy=1)


def test_only_the_documented_verbs_look_public():
    page = (Path(__file__).parents[2] / "docs/reference/python.md").read_text("utf-8")
    names = [name for name in dir(ForwardModel(1)) if not name.startswith("_")]
    assert [name for name in names if not re.search(rf"`(ForwardModel\.)?{name}\b", page)] == []


def test_the_result_types_are_exported():
    model = ForwardModel(1, features=8)
    model.set_body("first")
    results = model.status(), model.features()[0], model.linearize([0], []), model.predictor()
    results += (ForwardModel(1, 1, features=8).inverse([0], [0]),)
    for result in (*results, model.events()[0], model.bodies()[0]):
        assert getattr(oeelm, type(result).__name__) is type(result)


@pytest.mark.parametrize(
    "duplicate",
    [ForwardModel.copy, copy.copy, copy.deepcopy, lambda m: pickle.loads(pickle.dumps(m))],
)
def test_every_kind_of_copy_is_independent(local_model, duplicate):
    model, stream = local_model(**LINEAR, history=1), linear(200)
    model.learn_many(*stream.rows(slice(100)))
    twin, rest = duplicate(model), stream.rows(slice(100, None))
    expected = model.learn_many(*rest)
    assert twin.samples == 100
    assert_array_equal(twin.learn_many(*rest), expected)


def test_a_fresh_copy_has_the_knowledge_and_nothing_of_its_sisters_life():
    model, stream = ForwardModel(**LINEAR, history="auto", features=32), linear(3000)
    model.set_body("new")
    model.learn_many(*stream, sources="sister")
    model.learn_many(*Stream(stream.states, -stream.actions, stream.next_states).rows(slice(1500)))
    model.learn([1e30, 0, 0], [0, 0], [0, 0, 0])
    before = model.status()
    assert before.body_changes and before.glitches and before.features_replaced

    fresh = ForwardModel.from_bytes(model.copy(fresh=True).to_bytes())
    blank = vars(ForwardModel(**LINEAR, history="auto", features=32).status())
    knowledge = {"body", "body_name", "features_archived", "history_used"}
    assert {
        name for name, value in vars(fresh.status()).items() if value != blank[name]
    } <= knowledge
    assert fresh.events() == []
    assert [(b.number, b.name) for b in fresh.bodies()] == [
        (b.number, b.name) for b in model.bodies()
    ]
    query = stream.states[5], stream.actions[:10]
    assert_array_equal(fresh.rollout(*query), model.rollout(*query))

    fresh.set_body("new")
    fresh.learn_many(*linear(300, seed=1))
    assert (fresh.samples, fresh.events()[0].id, fresh.events()[0].sample) == (300, 1, 0)
    assert fresh.status().skill > 0.9 and model.status() == before


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"history": "Auto"}, "expected a whole number from 0 to 256, or 'auto'"),
        ({"history": True}, "expected a whole number from 0 to 256, or 'auto'"),
        ({"context": ["x"]}, "context, which names action channels, has the unknown channel 'x'"),
        ({"context": ["pull", "pull"]}, "context names 'pull' more than once"),
        ({"missing": "hold"}, "missing is 'hold'"),
        ({"pose": {"position": ["x", "v"]}}, "missing required field `orientation`"),
    ],
)
def test_a_bad_setting_is_named(settings, words):
    with pytest.raises(InputError, match=words):
        ForwardModel(**LINEAR, **settings)
