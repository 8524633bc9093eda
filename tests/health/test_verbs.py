"""`events`, `bodies`, `set_body` and `rename_body`, on a local model."""

import pytest

from oeelm import ForwardModel, InputError
from tests.learners.default.rigs import new_model, rows, swing

HEALTHY, REVERSED = swing(4000), swing(1000, seed=1, motor=-1.0)


def kinds(model, after=0):
    return [(event.kind, event.body, event.body_name) for event in model.events(after)]


def test_a_change_and_a_return_are_events_that_the_file_keeps(tmp_path):
    model = new_model()
    model.set_body("bare")
    model.learn_many(*rows(HEALTHY, 0, 3000))
    model.learn_many(*REVERSED)
    model.rename_body(1, "worn")
    model.learn_many(*rows(HEALTHY, 3000, 3200))
    assert kinds(model) == [("told", 0, "bare"), ("changed", 1, None), ("returned", 0, "bare")]
    assert kinds(model, after=2) == kinds(model)[2:]
    _, changed, returned = model.events()
    assert 2980 <= changed.onset <= changed.sample <= 3100
    assert returned.summary.startswith('"bare" is back')
    assert [(body.number, body.name) for body in model.bodies()] == [(0, "bare"), (1, "worn")]
    assert model.status().body_name == "bare"

    model.save(tmp_path / "model")
    loaded = ForwardModel.load(tmp_path / "model")
    assert (loaded.events(), loaded.bodies()) == (model.events(), model.bodies())
    assert loaded.to_bytes() == model.to_bytes()


@pytest.mark.parametrize("name", ["", " ", "a\nb", "\x1b[31m", "\ud800", "x" * 101, 3, None])
def test_a_bad_name_is_refused(name):
    model = new_model()
    with pytest.raises(InputError, match="a body's name is"):
        model.set_body(name)
    assert model.events() == []


@pytest.mark.parametrize("settings", [{"learner": "classic"}, {"archive": False}])
def test_a_model_without_an_archive_of_bodies_says_so(settings):
    model = new_model(**settings)
    model.learn_many(*rows(HEALTHY, 0, 50))
    assert model.events() == []
    assert [(body.number, body.samples, body.last_current) for body in model.bodies()] == [
        (0, 50, 50)
    ]
    for verb in (lambda: model.set_body("tool"), lambda: model.rename_body(0, "tool")):
        with pytest.raises(InputError, match="keeps no bodies apart"):
            verb()
