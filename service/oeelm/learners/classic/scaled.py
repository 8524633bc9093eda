"""The papers' learner for a model: continuous inputs of any scale, and several outputs."""

import copy
from typing import NoReturn

import numpy as np

from oeelm.kernels.compiled import Flags, Floats
from oeelm.kernels.handle import Handle
from oeelm.learners import format2, glitches, scaling
from oeelm.learners.base import Counts, Frozen, Population, Regime, check_ranges
from oeelm.learners.classic import format1
from oeelm.learners.classic.scaled_update import (
    ScaledState,
    Space,
    learn_rows,
    predict_rows,
    std_rows,
)
from oeelm.learners.classic.search import populate
from oeelm.learners.classic.settings import Settings
from oeelm.learners.classic.state import new_state, population
from oeelm.learners.classic.uncertainty import (
    new_uncertainty,
)
from oeelm.learners.packed import Packed, Selection, all_inputs, named_arrays, new_packed
from oeelm.learners.report import KnownBody, Report
from oeelm.learners.scaling import new_scaling
from oeelm_client.core.files import Arrays, check_arrays
from oeelm_client.predictor.network import Network

ARCHIVE_SHARE = 0.5  # of the features, at most
_RANGES = (
    scaling.RANGES
    | glitches.RANGES
    | {
        "glitches": (0, 2**62),
        "outputs.squared_error": (0, 1e202),
        "outputs.calibration": (0, 5),
        "features.utility": (0, 1e110),
        "readout.weights": (-1e100, 1e100),
        "readout.squared_norm": (0, 1e100),
    }
)


class ScaledClassicLearner:
    """Implements `Learner`, with the papers' settings and a bounded archive.

    That archive holds features, not bodies. So there is one body, and nothing is ever found out.
    """

    nameable_bodies = 0
    report: Report | None = None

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
            doubt=glitches.new_doubt(inputs),
            uncertainty=new_uncertainty(outputs),
            glitches=np.zeros(1, np.int64),
            space=Space(np.zeros(inputs), np.zeros(outputs), np.zeros(outputs)),
        )
        self._handle = Handle(self._state)
        self.rescalings = np.zeros(1, np.int64)
        populate(Handle(self._state.core))

    @staticmethod
    def memory(inputs: int, outputs: int, features: int) -> int:
        """About how many bytes a learner of this size takes."""
        return features * (inputs // 8 + 8 * outputs + 96) + 96 * (inputs + outputs) + 1024

    def learn(
        self, x: Floats, y: Floats, predicted: Floats, glitch: Flags, parked: bool = False
    ) -> None:
        learn_rows(self._handle, x, y, predicted, glitch)

    def foresee(self, x: Floats, predicted: Floats) -> None:
        predicted[:] = self.predict(x)

    def predict(self, x: Floats) -> Floats:
        return predict_rows(self._handle, x)

    def std(self, x: Floats) -> Floats:
        return std_rows(self._handle, x)

    def without_past(self) -> Frozen:
        """It has one readout, which takes the lags as they are given."""
        return self

    def input_range(self) -> tuple[Floats, Floats]:
        return self._state.inputs.low.copy(), self._state.inputs.high.copy()

    def selection(self) -> Selection:
        return all_inputs(len(self._state.inputs.gain))

    def packed(self, into: Handle[Packed] | None = None) -> Handle[Packed]:
        network = self.network()
        outputs, features = network.readout.shape
        if into is None:
            into = new_packed(self.selection(), 0, 0, features, outputs, threshold=True)
        arrays, units = named_arrays(into.state), self._state.outputs
        spread = np.divide(1, units.gain, out=np.zeros_like(units.gain), where=units.gain > 0)
        arrays["inputs"][:] = network.centre, network.gain, *self.input_range()
        arrays["weights"][:] = np.vstack((network.weights.T, network.bias)).clip(-1e30, 1e30)
        arrays["readouts"][:] = self._state.core.readout.weights[:, :-1].clip(-1e30, 1e30)
        arrays["outputs"][:] = network.offset, spread, network.low, network.high
        return into

    def network(self, steady: bool = False) -> Network:
        """It has one readout, which serves as the steady one too."""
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

    def bodies(self) -> list[KnownBody]:
        samples = self._state.inputs.samples[0] + self._state.glitches[0]
        return [KnownBody(0, int(samples), 0)]

    def _refuse(self, *arguments: object, **named: object) -> NoReturn:
        raise ValueError("the classic learner keeps no bodies apart")

    own_network = begin_body = recall_body = drop_body = stand_in = set_body = keep_body = _refuse

    def freeze(self, std: bool = True) -> Frozen:
        frozen = copy.copy(self)
        frozen._handle = self._handle.copy(self._state)
        frozen._state = frozen._handle.state
        return frozen

    def export(self) -> Arrays:
        return {name: view.copy() for name, view in self._stored().items()}

    def restore(self, arrays: Arrays, version: int) -> None:
        views, core = self._stored(), self._state.core
        if version == 1:
            arrays = format1.upgrade(arrays, views)
        if version <= 2:
            arrays = format2.with_ages(arrays, views)
        check_arrays(arrays, like=views)
        check_ranges(arrays, _RANGES)
        for name, view in views.items():
            view[...] = arrays[name]
        core.lives.samples[0] = self._state.inputs.samples[0]
        core.lives.archive_size[0] = core.lives.archived.view(np.uint8).sum()
        self._check()

    def _stored(self) -> Arrays:
        """What a model file holds, not copied. The names are the format."""
        state, core, lives = self._state, self._state.core, self._state.core.lives
        return {
            "glitches": state.glitches,
            "rng": core.generator,
            **scaling.stored(state.inputs, "inputs"),
            **scaling.stored(state.outputs, "outputs"),
            **glitches.stored(state.doubt),
            "outputs.squared_error": state.uncertainty.squared_error,
            "outputs.calibration": state.uncertainty.calibration,
            "features.sign_bits": core.units.prototype,
            "features.threshold": core.units.threshold,
            "features.id": lives.id,
            "features.parent": lives.parent,
            "features.born_at": lives.born,
            "features.utility": lives.utility,
            "features.archived": lives.archived,
            "features.archived_at": lives.archived_at,
            "features.births": lives.births,
            "readout.weights": core.readout.weights,
            "readout.squared_norm": core.readout.norm,
        }

    def _check(self) -> None:
        state, lives = self._state, self._state.core.lives
        if lives.archived.view(np.uint8).max() > 1:
            raise ValueError("a feature's archived flag is neither 0 nor 1")
        if lives.archive_size[0] > state.core.rules.archive_limit:
            raise ValueError("the archive is larger than its limit")
        if state.inputs.samples[0] != state.outputs.samples[0]:
            raise ValueError("the counts of samples disagree")
        scaling.check(state.inputs)
        scaling.check(state.outputs)
