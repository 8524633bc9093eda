"""Each check needs a process that has done nothing else."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

NOTHING_COMPILES = """
import numpy as np
from numba.core.event import install_recorder
from oeelm.model import ForwardModel, warm_up
from oeelm.model.served import ServedModel
from tests.model.systems import SATELLITE, satellite

def read_only(array):
    return np.broadcast_to(array, array.shape)

forms = [read_only, np.asfortranarray, lambda a: a[::2], lambda a: a.astype(np.float32)]
stream = satellite(40)
warm_up()
with install_recorder("numba:compiler_lock") as compilations:  # also taken to load from the cache
    for learner in ("default", "classic"):
        for settings in ({}, {"regime": "fixed", "archive": False, "rehearsals": 0, "history": 2}):
            model = ServedModel(**SATELLITE, learner=learner, features=20, **settings)
            for form in forms:
                states, actions, next_states = map(form, stream)
                model.learning = not model.learning
                model.learn(states[0], actions[0].astype(int), next_states[0])
                model.learn_many(states, actions, next_states)
                model.apply(model.check_many(*stream)._replace(rows=read_only(np.hstack(stream))))
                model.predict(states, actions, return_std=True, past=([], []))
                model.rollout(stream.next_states[-1], form(stream.actions.reshape(4, 10, 3)))
                model.rollout(states, actions, past=([], []))
                model.copy().status(), model.features(), model.predictor()
                model.freeze(std=True).predict(states, actions, return_std=True, past=([], []))
                if learner == "default":
                    model.linearize(states, actions, past=([], []))
                    model.spec.archive and model.set_body("one"), model.bodies(), model.events()
    ForwardModel(1).learn([1], [], [2])
    ForwardModel(1, missing="predict").learn_many([[1], [np.nan]], [[], []], [[np.nan], [2]])
assert not compilations.buffer
"""

CHECKSUMS = """
import zlib
from oeelm.model import warm_up
from oeelm.model.served import ServedModel
from tests.model.systems import SATELLITE, satellite

warm_up()
states, actions, next_states = satellite(4000)
actions[1500:3000] *= -1  # another body, and back
for learner in ("default", "classic"):
    model = ServedModel(**SATELLITE, history=1, learner=learner)
    model.learn_many(states, actions, next_states)
    for name, array in model._snapshot().arrays.items():
        print(learner, name, zlib.crc32(array.tobytes()))
"""


def run(code, **environment):
    return subprocess.check_output(
        [sys.executable, "-c", code], cwd=Path(__file__).parents[2], env=os.environ | environment
    ).splitlines()


def test_importing_the_package_loads_no_numba():
    run("import sys, oeelm; oeelm.InputError; assert 'numba' not in sys.modules")


def test_nothing_compiles_after_the_warm_up():
    run(NOTHING_COMPILES)


@pytest.mark.first_start
def test_a_first_start_computes_the_same_bits_as_a_later_one(tmp_path):
    """The first compiles its kernels, and the later one loads them."""
    cache = Path(os.environ.get("NUMBA_CACHE_DIR", tmp_path))
    assert not list(cache.rglob("*.nbi")), "the cache must be empty"
    first, later = (run(CHECKSUMS, NUMBA_CACHE_DIR=str(cache)) for _ in range(2))
    assert first
    assert first == later
