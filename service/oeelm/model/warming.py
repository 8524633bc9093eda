"""Compiles every kernel that a model can call, or loads it from Numba's cache."""

import gc
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
from numba.core import event

from oeelm.kernels.compiled import Floats
from oeelm.learners.base import Learner
from oeelm.model.learners import new_learner
from oeelm.model.served import ServedModel
from oeelm.model.spec import ModelSpec
from oeelm_client.core.encoding import Encoding

# Each takes about a third of the compiler's time. The classic learner's model has no health.
_PARTS = "update()", "create()", "exercise('classic')"


class _Helpers(event.Listener):  # type: ignore[misc]
    """Fills the cache when Numba first starts to compile, and so never on a later start."""

    started = False

    def on_start(self, _: object) -> None:
        if self.started:
            return
        self.started = True
        code = [f"from oeelm.model import warming; warming.{part}" for part in _PARTS]
        helpers = [subprocess.Popen([sys.executable, "-Pc", line]) for line in code]
        try:
            for helper in helpers:
                helper.wait()
        finally:
            for helper in helpers:
                helper.kill()

    def on_end(self, _: object) -> None:
        pass


def warm_up() -> None:
    """After this, no model waits for compilation.

    Numba compiles on one core, and keeps some hundred megabytes afterwards. So on a first start,
    other processes compile side by side, and this one loads their results.
    """
    with event.install_listener("numba:compile", _Helpers()):
        exercise("default")
        exercise("classic")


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


def _learner() -> tuple[Learner, Floats, Floats]:
    encoding = Encoding((spec := _small("default")).channels())
    x, y = np.zeros((1, encoding.inputs)), np.zeros((1, encoding.outputs))
    return new_learner(spec, encoding), x, y


@_no_collection()
def update() -> None:
    learner, x, y = _learner()
    learner.learn(x, y, y.copy(), np.zeros(1, np.bool_))


@_no_collection()
def create() -> None:
    """The learner's queries and health. The kernels that follow are in the cache by then."""
    learner, x, _ = _learner()
    learner.predict(x), learner.network()
    ServedModel.from_spec(_small("default"))


@_no_collection()
def exercise(learner: str) -> None:
    state, action = np.zeros(1), np.zeros(1)
    model = ServedModel.from_spec(_small(learner))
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
