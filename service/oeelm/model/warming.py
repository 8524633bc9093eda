"""Compiles every kernel that a model can call, or loads it from Numba's cache."""

import gc
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
from numba.core import event

from oeelm.model.learners import new_learner
from oeelm.model.served import ServedModel
from oeelm.model.spec import ModelSpec
from oeelm_client.core.encoding import Encoding

_LEARNERS = "default", "classic"


class _Helper(event.Listener):  # type: ignore[misc]
    """Starts a second process when Numba starts to compile, and so never on a later start."""

    process: subprocess.Popen[bytes] | None = None

    def on_start(self, _: object) -> None:
        if self.process is None:
            code = "from oeelm.model.warming import exercise; exercise('default', learning=False)"
            self.process = subprocess.Popen([sys.executable, "-Pc", code])

    def on_end(self, _: object) -> None:
        pass


def warm_up() -> None:
    """After this, no model waits for compilation.

    Numba compiles on one core, and the learners' updates are half of its work. So on a first start,
    a second process fills the cache with all that a paused model needs, which is the other half.
    """
    helper = _Helper()
    try:
        with event.install_listener("numba:compile", helper):
            for learner in _LEARNERS:
                _update(learner)
        if helper.process:
            helper.process.wait()
    finally:
        if helper.process:
            helper.process.kill()
    for learner in _LEARNERS:
        exercise(learner)


@contextmanager
def _no_collection() -> Iterator[None]:
    """The collector would search the compiler's many objects again and again."""
    collecting = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if collecting:
            gc.enable()


def _small(learner: str) -> ModelSpec:
    """Kernels only see arrays that the model made itself, of types that no setting changes.

    So one small model of each learner reaches every signature.
    """
    sizes = {"state": 1, "action": 1, "history": 1, "features": 8}
    return ModelSpec.parse({**sizes, "learner": learner, "missing": "predict"})


@_no_collection()
def _update(learner: str) -> None:
    encoding = Encoding((spec := _small(learner)).channels())
    x, y = np.zeros((1, encoding.inputs)), np.zeros((1, encoding.outputs))
    new_learner(spec, encoding).learn(x, y, y.copy(), np.zeros(1, np.bool_))


@_no_collection()
def exercise(learner: str, learning: bool = True) -> None:
    state, action = np.zeros(1), np.zeros(1)
    model = ServedModel.from_spec(_small(learner))
    model.learning = learning
    model.learn(state, action, state)
    model.predict(state, action, return_std=True)
    model.rollout(state, [action])
    model.learn(state, action, state + np.nan)
    if learner == "default":
        model.set_body("any")
    model.learn_many(*np.zeros((3, 200, 1)))  # enough for a backtest
    model.status()
    model.features()
    model.predictor()
    model.freeze()
    model.copy()
