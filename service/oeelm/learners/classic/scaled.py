"""The papers' learner for a model: continuous inputs of any scale, and several outputs."""

import copy
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from oeelm.kernels.compiled import Flags, Floats, Ints, entry_kernel
from oeelm.kernels.handle import Handle, named_arrays
from oeelm.learners.base import Counts, Frozen, Population, Regime
from oeelm.learners.classic.arithmetic import inlined
from oeelm.learners.classic.readout import delta_rule, normalised_rate, output
from oeelm.learners.classic.search import populate, search, track_utility
from oeelm.learners.classic.settings import Settings
from oeelm.learners.classic.state import Activity, State, new_state, population
from oeelm.learners.classic.uncertainty import (
    Uncertainty,
    calibrate,
    new_uncertainty,
    remoteness,
    usual_std,
)
from oeelm.learners.classic.units import activate
from oeelm.learners.findings import Finding, KnownBody, new_outbox
from oeelm.learners.scaling import Scaling, is_glitch, new_scaling, observe, standardise
from oeelm_client.files import check_arrays
from oeelm_client.network import Network

ARCHIVE_SHARE = 0.5  # of the features, at most
_WORKING_SPACE = ("core.activity.", "core.ranking.", "space.")


class Space(NamedTuple):
    """Working space for one sample."""

    z: Floats  # the standardised input
    fit: Floats  # the network's standardised outputs
    target: Floats  # what they should have been


class ScaledState(NamedTuple):
    core: State
    inputs: Scaling
    outputs: Scaling
    uncertainty: Uncertainty
    glitches: Ints
    space: Space


class ScaledClassicLearner:
    """Implements `Learner`, with the papers' settings and a bounded archive.

    That archive holds features, not bodies. So there is one body, and nothing is ever found out.
    """

    nameable_bodies = 0

    def __init__(
        self, inputs: int, outputs: int, features: int, regime: Regime, archive: bool, seed: int
    ) -> None:
        limit = max(1, int(ARCHIVE_SHARE * features)) if archive else None
        settings = Settings(
            inputs=inputs,
            features=features,
            regime=regime,
            archive=archive,
            archive_limit=limit,
            seed=seed,
        )
        self._state = ScaledState(
            core=new_state(settings, outputs, binary=False),
            inputs=new_scaling(inputs),
            outputs=new_scaling(outputs),
            uncertainty=new_uncertainty(outputs),
            glitches=np.zeros(1, np.int64),
            space=Space(np.zeros(inputs), np.zeros(outputs), np.zeros(outputs)),
        )
        self._handle = Handle(self._state)
        self.outbox = new_outbox()
        populate(Handle(self._state.core))

    @staticmethod
    def memory(inputs: int, outputs: int, features: int) -> int:
        """About how many bytes a learner of this size takes."""
        return features * (inputs // 8 + 8 * outputs + 96) + 96 * (inputs + outputs) + 1024

    def learn(self, x: Floats, y: Floats, predicted: Floats, glitch: Flags) -> None:
        _learn_rows(self._handle, x, y, predicted, glitch)

    def predict(self, x: Floats) -> Floats:
        return _predict_rows(self._handle, x)

    def std(self, x: Floats) -> Floats:
        return _std_rows(self._handle, x)

    def input_range(self) -> tuple[Floats, Floats]:
        return self._state.inputs.low.copy(), self._state.inputs.high.copy()

    def network(self) -> Network:
        inputs, outputs, features = self._state.inputs, self._state.outputs, self.population()
        spread = np.divide(1, outputs.gain, out=np.zeros_like(outputs.gain), where=outputs.gain > 0)
        readout = self._state.core.readout.weights * spread[:, None]
        return Network(
            unit="threshold",
            centre=inputs.centre.copy(),
            gain=inputs.gain.copy(),
            weights=features.weights,
            bias=features.bias,
            readout=readout[:, :-1].copy(),
            linear=np.zeros((len(spread), len(inputs.gain))),
            offset=outputs.centre + readout[:, -1],
            low=outputs.low.copy(),
            high=outputs.high.copy(),
        )

    def population(self) -> Population:
        return population(self._state.core)

    def counts(self) -> Counts:
        lives = self._state.core.lives
        replaced = int(lives.births[0]) - len(lives.id)
        return Counts(replaced, int(lives.archive_size[0]), int(self._state.glitches[0]))

    def take_findings(self) -> list[Finding]:
        return []

    def bodies(self) -> list[KnownBody]:
        samples = self._state.inputs.samples[0] + self._state.glitches[0]
        return [KnownBody(0, int(samples), 0)]

    def set_body(self, number: int | None) -> int:
        raise ValueError("the classic learner keeps no bodies apart")

    def keep_body(self, number: int) -> None:
        raise ValueError("the classic learner keeps no bodies apart")

    def arrays(self) -> dict[str, NDArray[Any]]:
        arrays = named_arrays(self._state)
        return {name: a for name, a in arrays if a.size and not name.startswith(_WORKING_SPACE)}

    def export(self) -> dict[str, NDArray[Any]]:
        return {name: array.copy() for name, array in self.arrays().items()}

    def restore(self, arrays: dict[str, NDArray[Any]], version: int) -> None:
        check_arrays(arrays, like=self.arrays())
        for name, array in self.arrays().items():
            array[...] = arrays[name]
        self.check()

    def freeze(self) -> Frozen:
        return copy.deepcopy(self)

    def check(self) -> None:
        state, lives = self._state, self._state.core.lives
        if lives.archived.view(np.uint8).max() > 1:
            raise ValueError("a feature's archived flag is neither 0 nor 1")
        if not lives.archived.sum() == lives.archive_size[0] <= state.core.rules.archive_limit:
            raise ValueError("the archive's size disagrees with its members or its limit")
        if not 0 <= lives.samples[0] == state.inputs.samples[0] == state.outputs.samples[0]:
            raise ValueError("the counts of samples are negative or disagree")
        if lives.utility.min() < 0 or np.abs(state.core.readout.weights).max() > 1e100:
            raise ValueError("a utility is negative, or an output weight is absurdly large")


@inlined
def _forward(state: ScaledState, x: Floats, space: Space, activity: Activity, y: Floats) -> None:
    """Fill `y` with the prediction, held within the range of the targets so far."""
    outputs = state.outputs
    standardise(state.inputs, x, space.z)
    activate(state.core.units, space.z, activity)
    for k in range(len(y)):
        space.fit[k] = output(state.core.readout.weights[k], activity.firing)
        change = space.fit[k] / outputs.gain[k] if outputs.gain[k] > 0 else 0.0
        y[k] = min(max(outputs.centre[k] + change, outputs.low[k]), outputs.high[k])


@inlined
def _update(state: ScaledState, x: Floats, y: Floats, predicted: Floats) -> None:
    core, space, firing = state.core, state.space, state.core.activity.firing
    remote = remoteness(state.inputs, x)
    observe(state.inputs, x)
    observe(state.outputs, y)
    standardise(state.outputs, y, space.target)
    rate = normalised_rate(core.rules, core.readout.norm, firing)
    for k in range(len(y)):
        delta_rule(core.readout.weights[k], firing, rate * (space.target[k] - space.fit[k]))
        calibrate(state.uncertainty, k, y[k] - predicted[k], remote, state.outputs.samples[0])
    track_utility(core.lives.utility, core.readout.weights, core.rules.utility_decay)
    search(core)


@entry_kernel
def _learn_rows(
    handle: Handle[ScaledState], x: Floats, y: Floats, predicted: Floats, glitch: Flags
) -> None:
    state = handle.state
    for row in range(len(x)):
        _forward(state, x[row], state.space, state.core.activity, predicted[row])
        glitch[row] = is_glitch(state.inputs, x[row]) | is_glitch(state.outputs, y[row])
        if glitch[row]:
            state.glitches[0] += 1
        else:
            _update(state, x[row], y[row], predicted[row])


@entry_kernel
def _predict_rows(handle: Handle[ScaledState], x: Floats) -> Floats:
    state = handle.state
    outputs, n = len(state.space.fit), len(state.core.lives.id)
    space = Space(np.empty(x.shape[1]), np.empty(outputs), np.empty(outputs))
    activity = Activity(np.empty(n), np.empty(0, np.int8), np.ones(n + 1, np.bool_))
    y = np.empty((len(x), outputs))
    for row in range(len(x)):
        _forward(state, x[row], space, activity, y[row])
    return y


@entry_kernel
def _std_rows(handle: Handle[ScaledState], x: Floats) -> Floats:
    state = handle.state
    std = np.empty((len(x), len(state.space.fit)))
    for row in range(len(x)):
        remote = remoteness(state.inputs, x[row])
        for k in range(std.shape[1]):
            std[row, k] = remote * usual_std(state.uncertainty, k)
    return std
