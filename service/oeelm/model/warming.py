"""Compiles every kernel that a model can call, or loads it from Numba's cache."""

import gc
import subprocess
import sys
from typing import Literal

import numpy as np
from numba.core import event

from oeelm.model.forward import ForwardModel


class _Helper(event.Listener):  # type: ignore[misc]
    """Starts a second process when Numba starts to compile, and so never on a later start."""

    process: subprocess.Popen[bytes] | None = None

    def on_start(self, _: object) -> None:
        if self.process is None:
            code = "from oeelm.model.warming import exercise; exercise('classic')"
            self.process = subprocess.Popen([sys.executable, "-Pc", code])

    def on_end(self, _: object) -> None:
        pass


def warm_up() -> None:
    """After this, no model waits for compilation.

    Numba compiles on one core. So on a first start, a second process fills the cache with the
    classic learner's and the model's kernels while this one compiles the default learner.
    """
    helper = _Helper()
    try:
        with event.install_listener("numba:compile", helper):
            exercise("default")
        if helper.process:
            helper.process.wait()
    finally:
        if helper.process:
            helper.process.kill()
    exercise("classic")


def exercise(learner: Literal["default", "classic"]) -> None:
    """Kernels only see arrays that the model made itself, of types that no setting changes.

    So one small model of each learner reaches every signature.
    """
    collecting = gc.isenabled()
    gc.disable()  # the collector would search the compiler's many objects again and again
    try:
        _use(learner)
    finally:
        if collecting:
            gc.enable()


def _use(learner: Literal["default", "classic"]) -> None:
    state, action = np.zeros(1), np.zeros(1)
    model = ForwardModel(
        state=1, action=1, history=1, learner=learner, features=8, missing="predict"
    )
    model.learn(state, action, state)
    model.predict(state, action, return_std=True)
    model.rollout(state, [action])
    model.learn(state, action, state + np.nan)
    if learner == "default":
        model.set_body("any")
    model.status()
    model.features()
    model.predictor()
    model.copy()
