"""The default learner behind the interface that a model uses."""

import numpy as np

from oeelm.kernels.compiled import Flags, Floats, unchecked
from oeelm.kernels.handle import Handle
from oeelm.kernels.simd import padded
from oeelm.kernels.triangle import stored_size
from oeelm.learners import findings
from oeelm.learners.base import Counts, Frozen, Population, Regime
from oeelm.learners.default import lags, normalisation, prediction, storage, tuning, update
from oeelm.learners.default.bodies import NONE, rival, slots_for
from oeelm.learners.default.diagnosis import policy
from oeelm.learners.default.diagnosis.state import memory as diagnosis_memory
from oeelm.learners.default.diagnosis.state import new_diagnosis
from oeelm.learners.default.packing import pack
from oeelm.learners.default.prediction import Fit
from oeelm.learners.default.state import fit_of, new_state, new_work
from oeelm.learners.inputs import Inputs
from oeelm.learners.packed import Packed, Selection, new_packed, selection_matrix
from oeelm_client.files import Arrays
from oeelm_client.network import Network


class _Queries:
    """Implements `Frozen`, on a learner's own arrays or on a copy of them."""

    def __init__(self, fit: Handle[Fit], inputs: int) -> None:
        self._fit, self._inputs = fit, inputs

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
        return self._fit.state.lags.selection

    def network(self, steady: bool = False) -> Network:
        s = self._fit.state
        inputs, count = len(s.inputs.gain), len(s.features.id)
        first, gain = padded(inputs + 1), s.outputs.gain
        plain, readout = np.split(s.bodies.readouts[s.bodies.current[0]].astype(np.float64), 2)
        if not steady:
            plain *= 1 - s.linear.share[:, None]
            plain[:, :first] += s.linear.weights * s.linear.share[:, None]
            readout = plain + s.steady_share[:, None] * (readout - plain)
        slot, share = rival(s.bodies.favour)
        readout += share * (np.split(s.bodies.readouts[slot], 2)[steady] - readout)
        readout *= np.divide(1.0, gain, out=np.zeros_like(gain), where=gain > 0)[:, None]
        weights, bias = self._hidden_layer()
        low, high = normalisation.bounds(s.outputs)
        return Network(
            unit="smooth",
            centre=s.inputs.centre.copy(),
            gain=s.inputs.gain.copy(),
            weights=weights,
            bias=bias,
            readout=readout[:, first : first + count].copy(),
            linear=readout[:, :inputs].copy(),
            offset=readout[:, inputs] + s.outputs.centre,
            low=low,
            high=high,
            softness=s.softness.item(),
            selection=selection_matrix(self.selection(), self._inputs),
        )

    def packed(self, into: Handle[Packed] | None = None) -> Handle[Packed]:
        s = self._fit.state
        if into is None:
            into = new_packed(s.lags.selection, len(s.calibration), len(s.features.id), False)
        pack(self._fit, into)
        return into

    def population(self) -> Population:
        features = self._fit.state.features
        return Population(
            features.id.copy(),
            features.parent.copy(),
            self._fit.state.inputs.seen.samples[0] - features.birth,
            features.utility.copy(),
            features.archived.copy(),
            *self._hidden_layer(),
        )

    def _hidden_layer(self) -> tuple[Floats, Floats]:
        features = self._fit.state.features
        weights = features.weights[:, : len(features.id)].astype(np.float64)
        return weights[:-1].T.copy(), weights[-1]


class DefaultLearner(_Queries):
    """Implements `Learner`: evolving bump features under a least-squares readout for each body."""

    def __init__(
        self,
        inputs: Inputs,
        outputs: int,
        features: int,
        regime: Regime,
        archive: bool,
        seed: int,
        rehearsals: int,
    ) -> None:
        self._state = new_state(inputs, outputs, features, archive, seed, rehearsals)
        super().__init__(Handle(fit_of(self._state)), inputs.count(outputs))
        self._handle = Handle(self._state)
        self._work = Handle(new_work(self._state, inputs, regime, rehearsals))
        self._diagnosis = Handle(new_diagnosis(self._state, inputs))
        self.rescalings = self._state.recovery.rescalings
        self.outbox = self._diagnosis.state.scratch.outbox
        self.nameable_bodies = tuning.NAMED_BODIES if archive else 0
        update.populate(self._handle, self._work)
        rows, flags = np.empty((0, 0)), np.empty(0, np.bool_)
        self._handles = self._handle, self._fit, self._work, self._diagnosis
        self._learn = unchecked(update.learn, *self._handles, rows, rows, rows, flags)
        self._foresee = unchecked(update.foresee, self._fit, self._work, rows, rows)

    @staticmethod
    def memory(inputs: Inputs, outputs: int, features: int, rehearsals: int) -> int:
        """About how many bytes a learner of this size takes."""
        used, chosen = lags.used_count(inputs, outputs), lags.chosen_count(inputs, outputs)
        first, count = padded(used + 1), padded(features)
        width, batch = first + count, tuning.FRESH * (1 + rehearsals)
        kept, direct = tuning.MEMORY_CAPACITY if rehearsals else 0, used - chosen
        doubles = kept * (direct + outputs + 2) + 3 * (used + 1) * first + 5000
        doubles += outputs * (first + 2 * tuning.CANDIDATES)
        slots = slots_for(archive=True)
        singles = width * ((2 * slots + 2) * outputs + 3 * batch + 4 * (used + 1))
        singles += kept * (inputs.count(outputs) - direct) + 2 * stored_size(width)
        return 8 * doubles + 4 * singles + diagnosis_memory(inputs, outputs, features, slots)

    def learn(self, x: Floats, y: Floats, predicted: Floats, glitch: Flags) -> None:
        self._learn(*self._handles, x, y, predicted, glitch)

    def foresee(self, x: Floats, predicted: Floats) -> None:
        self._foresee(self._fit, self._work, x, predicted)

    def counts(self) -> Counts:
        s = self._state
        return Counts(
            replaced=int(s.replaced[0]),
            archived=int(s.features.archived.sum()),
            glitches=int(s.glitches[0]),
            body=int(s.bodies.number[s.bodies.current[0]]),
            body_changes=int(s.bodies.changes[0]),
            body_returns=int(s.bodies.returns[0]),
            history=lags.depth(s.lags),
        )

    def take_findings(self) -> list[findings.Finding]:
        return findings.take(self.outbox, int(self._state.samples[0]))

    def bodies(self) -> list[findings.KnownBody]:
        archive, known = self._state.bodies, []
        for number in np.unique(archive.number[archive.number != NONE]).tolist():
            slots = archive.number == number  # two, while one stands in for the other
            ago = self._state.samples[0] - archive.left_at[self._slot(number)]
            left_ago = 0 if slots[archive.current[0]] else int(ago)
            known.append(findings.KnownBody(number, int(archive.samples[slots].sum()), left_ago))
        return known

    def set_body(self, number: int | None) -> int:
        if number is None and self._state.samples[0] == 0 and not self._state.bodies.named[0]:
            number = 0  # there is nothing yet to tell it apart from
            self.keep_body(number)
        slot = policy.NEW if number is None else self._slot(number)
        policy.set_body(self._handle, self._diagnosis, slot)
        return self.counts().body

    def keep_body(self, number: int) -> None:
        self._state.bodies.named[self._slot(number)] = True

    def _slot(self, number: int) -> int:
        archive = self._state.bodies
        slots, spared = np.flatnonzero(archive.number == number), archive.standing_in[0]
        return int(spared if spared in slots else slots[0])

    def freeze(self, std: bool = True) -> Frozen:
        fit = self._fit.state
        slots = [fit.bodies.current[0], rival(fit.bodies.favour)[0]]
        in_use = fit.bodies._replace(
            readouts=fit.bodies.readouts[slots],
            usual_error=fit.bodies.usual_error[slots],
            favour=fit.bodies.favour[slots],
            current=np.zeros(1, np.int64),
        )
        covariance = fit.covariance._replace(matrix=fit.covariance.matrix[: None if std else 0])
        copy = self._fit.copy(fit._replace(bodies=in_use, covariance=covariance))
        return _Queries(copy, self._inputs)

    def export(self) -> Arrays:
        return storage.export(self._state, self._diagnosis.state)

    def restore(self, arrays: Arrays, version: int) -> None:
        storage.restore(self._state, self._diagnosis.state, arrays, version)
