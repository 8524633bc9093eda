"""After any sequence of verbs, what a model saves, it loads."""

import contextlib

import numpy as np
import pytest

from oeelm import ForwardModel, InputError

NAMES = ["empty", "loaded", "wet"]
SOURCES = [None, "left", "right"]


def learn(model, rng):
    count, scale = rng.choice([1, 3, 40, 400]), rng.choice([1, 1, 1, 0, 1e-6, 1e9, 1e200])
    actions, states = rng.normal(size=(count, 1)), np.zeros((count + 1, 2))
    gain = rng.choice([1, 1, -1])
    for t in range(count):
        states[t + 1] = 0.9 * states[t] + gain * actions[t] * [0.1, 0.3]
    if model.spec.missing == "predict":
        states[rng.random(states.shape) < 0.05] = np.nan
    model.learn_many(scale * states[:-1], actions, scale * states[1:], SOURCES[rng.integers(3)])


VERBS = [
    learn,
    learn,
    lambda model, rng: model.set_body(NAMES[rng.integers(3)]),
    lambda model, rng: model.set_body(NAMES[rng.integers(3)]),
    lambda model, rng: model.rename_body(int(rng.integers(3)), NAMES[rng.integers(3)]),
    lambda model, rng: setattr(model, "learning", bool(rng.integers(3))),
    lambda model, rng: model.end_episode(SOURCES[rng.integers(3)]),
    lambda model, rng: model.forget_source(SOURCES[rng.integers(3)]),
    lambda model, rng: model.copy(fresh=True),
]
SETTINGS = [
    {"history": 0},
    {"history": "auto"},
    {"history": 2, "missing": "predict"},
    {"history": "auto", "archive": False, "rehearsals": 0},
    {"history": 1, "learner": "classic"},
]


@pytest.mark.parametrize("seed", range(40))
def test_what_a_model_saves_it_loads(seed):
    rng = np.random.default_rng(seed)
    model = ForwardModel(state=2, action=1, features=16, **SETTINGS[seed % len(SETTINGS)])
    for verb in rng.choice(VERBS, 14):
        with contextlib.suppress(InputError):  # such as a name that is taken
            model = verb(model, rng) or model
        saved = model.to_bytes()
        assert ForwardModel.from_bytes(saved).to_bytes() == saved
