"""Compiles every kernel that a model can call, or loads it from Numba's cache."""

import subprocess
import sys
import threading
from typing import Literal

import numpy as np

from oeelm.model.forward import ForwardModel

_LOADING_SECONDS = 4  # any longer, and the kernels are being compiled


def warm_up() -> None:
    """After this, no model waits for compilation.

    Numba compiles on one core. So on a first start, a second process fills the cache with the
    classic learner's and the model's kernels while this one compiles the default learner.
    """
    code = "from oeelm.model.warming import exercise; exercise('classic')"
    helper = threading.Timer(_LOADING_SECONDS, subprocess.run, [[sys.executable, "-Pc", code]])
    helper.daemon = True
    helper.start()
    try:
        exercise("default")
    finally:
        helper.cancel()
    helper.join()
    exercise("classic")


def exercise(learner: Literal["default", "classic"]) -> None:
    """Kernels only see arrays that the model made itself, of types that no setting changes.

    So one small model of each learner reaches every signature.
    """
    state, action = np.zeros(1), np.zeros(1)
    model = ForwardModel(
        state=1, action=1, history=1, learner=learner, features=8, missing="predict"
    )
    model.learn(state, action, state)
    model.predict(state, action, return_std=True)
    model.rollout(state, [action])
    model.learn(state, action, state + np.nan)
    model.status()
    model.features()
    model.predictor()
    model.copy()
