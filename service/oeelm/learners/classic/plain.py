"""The papers' learner on plain vectors."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from pydantic import ValidationError

from oeelm.kernels.compiled import Floats, entry_kernel
from oeelm.kernels.handle import Handle
from oeelm.learners.classic.adaptation import adapt
from oeelm.learners.classic.arithmetic import inlined
from oeelm.learners.classic.readout import autostep, delta_rule, normalised_rate, output
from oeelm.learners.classic.search import populate, search, track_utility
from oeelm.learners.classic.settings import Settings
from oeelm.learners.classic.state import OFF, STEP_SIZE, Activity, State, new_state, population
from oeelm.learners.classic.units import activate_fast, backpropagate
from oeelm.learners.population import Population, Regime
from oeelm_client.core.errors import InputError


class ClassicLearner:
    """Threshold units under selection or evolution, with one output and the delta rule.

    Inputs are not scaled, and thresholds suit bits. `options` are the other fields of `Settings`.
    Bad input raises `InputError` and changes nothing.
    """

    def __init__(
        self,
        inputs: int,
        features: int = 100,
        regime: Regime = "evolution",
        archive: bool = False,
        seed: int = 0,
        **options: Any,
    ) -> None:
        try:
            self._settings = Settings(
                inputs=inputs,
                features=features,
                regime=regime,
                archive=archive,
                seed=seed,
                **options,
            )
        except ValidationError as error:
            raise InputError(_explain(error)) from None
        self._state = new_state(self._settings, outputs=1, binary=True)
        self._handle = Handle(self._state)
        populate(self._handle)

    def learn(self, x: ArrayLike, y: float) -> float:
        """One update from `x` (inputs,) and `y`. Returns what was predicted before it."""
        row = _checked("x", _numbers("x", x), (self._settings.inputs,))
        return float(self.learn_many(row[None], _checked("y", _numbers("y", y), ())[None])[0])

    def learn_many(self, x: ArrayLike, y: ArrayLike) -> Floats:
        """(N, inputs), (N,) -> the N predictions, each made before its row's update."""
        rows = _numbers("x", x)
        _checked("x", rows, (len(rows) if rows.ndim > 1 else 1, self._settings.inputs))
        predicted = np.empty(len(rows))
        _learn_rows(self._handle, rows, _checked("y", _numbers("y", y), (len(rows),)), predicted)
        return predicted

    def predict(self, x: ArrayLike) -> Floats | float:
        """(inputs,) -> a number, or (N, inputs) -> (N,). Changes nothing."""
        rows = _numbers("x", x)
        _checked("x", rows, (*rows.shape[:-1][:1], self._settings.inputs))
        predicted = _predict_rows(self._handle, np.atleast_2d(rows))
        return predicted if rows.ndim == 2 else float(predicted[0])

    def features(self) -> Population:
        """A copy of the features, one row each. One fires when `weights @ x + bias > 0`."""
        return population(self._state)

    def readout(self) -> Floats:
        """A copy of the features' output weights, followed by the bias feature's."""
        return np.array(self._state.readout.weights[0])


@inlined
def _learn_sample(state: State, x: Floats, y: float) -> float:
    rules, readout, activity = state.rules, state.readout, state.activity
    w, firing = readout.weights[0], activity.firing

    activate_fast(state.units, x, activity)
    predicted = output(w, firing)
    error = y - predicted
    if rules.backpropagation_rate > 0:
        backpropagate(state.units, x, activity.sums, w, error, rules.backpropagation_rate)
    rate = normalised_rate(rules, readout.norm, firing)
    if rules.tester == STEP_SIZE:
        if state.lives.samples[0] == 0:
            for i in range(len(w)):
                readout.step[i] = rate
        autostep(readout, firing, error)
    else:
        delta_rule(w, firing, rate * error)
    if rules.needs_utility:
        track_utility(state.lives.utility, readout.weights, rules.utility_decay)
    search(state)
    if rules.target_frequency != OFF or rules.target_density != OFF:
        adapt(state, x)
    return predicted


@entry_kernel
def _learn_rows(handle: Handle[State], x: Floats, y: Floats, predicted: Floats) -> None:
    state = handle.state
    for row in range(len(x)):
        predicted[row] = _learn_sample(state, x[row], y[row])


@entry_kernel
def _predict_rows(handle: Handle[State], x: Floats) -> Floats:
    units, w = handle.state.units, handle.state.readout.weights[0]
    activity = Activity(
        np.empty(len(w) - 1), np.empty(len(w) - 1, np.int8), np.ones(len(w), np.bool_)
    )
    predicted = np.empty(len(x))
    for row in range(len(x)):
        activate_fast(units, x[row], activity)
        predicted[row] = output(w, activity.firing)
    return predicted


def _explain(error: ValidationError) -> str:
    problem = error.errors()[0]
    if not problem["loc"]:
        return problem["msg"].removeprefix("Value error, ")
    name = problem["loc"][0]
    if problem["type"] == "extra_forbidden":
        return f"unknown option {name!r}; the options are {', '.join(Settings.model_fields)}"
    return f"{name}: {problem['msg']}, not {problem['input']!r}"


def _numbers(name: str, values: ArrayLike) -> Floats:
    try:
        array = np.asarray(values)
    except ValueError:
        raise InputError(f"the rows of {name} differ in length", "wrong_length") from None
    if array.dtype.kind not in "biuf":
        raise InputError(f"{name} must hold real numbers, not {array.dtype.name}")
    return np.require(array, np.float64, ["C", "W", "A"])


def _checked(name: str, array: Floats, shape: tuple[int, ...]) -> Floats:
    if array.shape != shape:
        raise InputError(f"{name} must have shape {shape}, not {array.shape}", "wrong_length")
    finite = np.isfinite(array)
    if not finite.all():
        place = np.argwhere(~finite)[0].tolist()
        raise InputError(f"{name}{place or ''} is {array[tuple(place)]}", "not_finite")
    return array
