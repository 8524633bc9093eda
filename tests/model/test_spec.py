import tracemalloc

import numpy as np
import pytest

from oeelm import ForwardModel, InputError
from oeelm.model import ModelSpec, ServedModel
from tests.model.systems import SATELLITE

ARM = {"state": ["a", "b", "w", "x", "y", "z"], "action": ["u"]}


def test_counts_become_names_and_numpy_values_are_taken():
    spec = ForwardModel(np.int64(2), list(np.array(["u"])), history=np.int32(1), features=4).spec
    assert (spec.state, spec.action, spec.history) == (("s0", "s1"), ("u",), 1)


def test_the_defaults_are_evolution_with_the_archive():
    spec = ModelSpec.parse({"state": 1})
    assert (spec.regime, spec.archive, spec.history) == ("evolution", True, "auto")
    assert ModelSpec.parse({"state": 1, "learner": "classic"}).history == 0


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"state": 0}, "state is 0; expected a list of names or a count"),
        ({"state": 10**12}, "state is 1000000000000"),
        ({"state": "abc"}, "Expected `int | array`, got `str`"),
        ({"state": {"a", "b"}}, "a set has no order"),
        ({"state": True}, "got `bool`"),
        ({"state": ["a", ""]}, r"length >= 1 - at `state\[1\]`"),
        ({"state": ["a", "\ud800"]}, "state is .*surrogates"),
        ({"state": ["a", "a"]}, "name 'a' more than once"),
        ({"action": ["a"]}, "name 'a' more than once"),
        ({"angles": ["u"]}, "angles has the unknown channel 'u'; the channels are 'a', 'b'"),
        ({"angles": "a"}, "angles is 'a'"),
        ({"quaternions": ["w", "x", "y", "z"]}, r"got `str` - at `quaternions\[0\]`"),
        ({"quaternions": [["w", "x", "y"]]}, "length >= 4"),
        ({"quaternions": [["w", "x", "y", "z"]], "angles": ["x"]}, "'x' more than once"),
        ({"dt": 0}, "dt is 0"),
        ({"dt": float("nan")}, "dt is nan"),
        ({"history": -1}, "history is -1"),
        ({"features": 1.5}, "features is 1.5"),
        ({"regime": "evolve"}, "'evolution' or 'fixed' or 'selection'"),
        ({"histroy": 2}, "unknown setting 'histroy'; try history"),
    ],
)
def test_a_bad_setting_is_named(settings, words):
    with pytest.raises(InputError, match=words):
        ForwardModel(**ARM | settings)


def test_only_the_settings_given_can_differ():
    spec = ModelSpec.parse(ARM | {"angles": ["a", "b"], "dt": 1 / 30, "history": 2})
    assert spec.differences(ARM | {"angles": ["b", "a"], "dt": 0.03333}) == []
    assert spec.differences(ARM | {"action": ["v"], "dt": 1, "history": 0}) == [
        "action is ['u'], not ['v']",
        f"dt is {1 / 30}, not 1.0",
        "history is 2, not 0",
    ]


def test_a_channel_named_like_a_derived_input_keeps_its_own_weight():
    model = ForwardModel(["q", "sin(q)"], angles=["q"], history=0, features=4)
    assert list(model.features()[0].weights) == ["sin(q)", "sin(q)'", "cos(q)"]


@pytest.mark.parametrize("settings", [{}, {"history": 4, "features": 300}, {"learner": "classic"}])
def test_memory_is_known_in_advance(settings, monkeypatch):
    monkeypatch.setattr("oeelm.kernels.simd._LARGE", 2**40)  # tracemalloc sees only the heap
    spec = ServedModel(**SATELLITE, **settings).spec
    tracemalloc.start()
    model = ServedModel.from_spec(spec)
    for body in range(8 * (spec.learner == "default")):  # the estimate is for a full archive
        model.set_body(str(body))
    taken, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert 0.8 * taken < ServedModel.memory(model.spec) < 1.5 * taken
