"""What a model may ask of the default learner."""

import numpy as np
from numpy.typing import DTypeLike

from oeelm.kernels.compiled import Floats
from oeelm.kernels.handle import Handle
from oeelm.learners.base import Frozen, Population
from oeelm.learners.default import prediction
from oeelm.learners.default.packing import pack
from oeelm.learners.default.prediction import Fit
from oeelm.learners.packed import (
    PLAIN,
    STEADY,
    Packed,
    Selection,
    all_inputs,
    as_network,
    new_packed,
)
from oeelm_client.predictor.network import Network


class Queries:
    """Implements `Frozen`, on a learner's own arrays or on a copy of them."""

    def __init__(self, fit: Handle[Fit], pastless: Handle[Fit], inputs: int) -> None:
        self._fit, self._pastless, self._inputs = fit, pastless, inputs

    def without_past(self) -> Frozen:
        return Queries(self._pastless, self._pastless, self._fit.state.lags.present)

    def predict(self, x: Floats) -> Floats:
        return self._query(x, want_std=False)

    def std(self, x: Floats) -> Floats:
        if not len(self._fit.state.covariance.matrix):
            raise ValueError("this learner was frozen without what `std` needs")
        return self._query(x, want_std=True)

    def _query(self, x: Floats, want_std: bool) -> Floats:
        out = np.empty((len(x), len(self._fit.state.calibration)))
        prediction.predict(self._fit, x, out, want_std)
        return out

    def input_range(self) -> tuple[Floats, Floats]:
        seen, direct = self._fit.state.inputs.seen, self.selection().direct
        low, high = np.zeros((2, self._inputs))
        low[:direct], high[:direct] = seen.low[:direct], seen.high[:direct]
        return low, high

    def selection(self) -> Selection:
        s = self._fit.state
        return (
            s.lags.selection if s.inputs_seen == len(s.inputs.gain) else all_inputs(s.inputs_seen)
        )

    def network(self, steady: bool = False) -> Network:
        copy = self._new_packed(np.float64)
        pack(self._fit, copy, False)
        return as_network(copy.state, STEADY if steady else PLAIN, self._inputs)

    def packed(self, into: Handle[Packed] | None = None, alone: bool = False) -> Handle[Packed]:
        into = self._new_packed(np.float32) if into is None else into
        pack(self._fit, into, alone)
        return into

    def _new_packed(self, precision: DTypeLike) -> Handle[Packed]:
        s = self._fit.state
        sizes = s.lags.present, s.ramps.shape[1], len(s.features.id), len(s.calibration)
        return new_packed(self.selection(), *sizes, precision=precision)

    def population(self) -> Population:
        features = self._fit.state.features
        return Population(
            features.id.copy(),
            features.parent.copy(),
            self._fit.state.inputs.seen.samples[0] - features.birth,
            features.utility.copy(),
            features.archived.copy(),
            *self.network().features_at_centre(),
        )
