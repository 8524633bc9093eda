"""The default learner behind the interface that a model uses."""

import copy
from typing import Any

import numpy as np
from numpy.typing import NDArray

from oeelm.kernels.compiled import Flags, Floats, unchecked
from oeelm.kernels.handle import Handle, named_arrays
from oeelm.kernels.simd import padded
from oeelm.kernels.triangle import stored_size
from oeelm.learners import findings
from oeelm.learners.base import Counts, Frozen, Population, Regime
from oeelm.learners.default import frame, memory, prediction, update
from oeelm.learners.default.bodies import ARCHIVE_SLOTS, NEW
from oeelm.learners.default.nursery import CANDIDATES
from oeelm.learners.default.state import new_state, new_work
from oeelm_client.files import check_arrays
from oeelm_client.network import Network

FEATURES = 256
REHEARSALS = 5


class DefaultLearner:
    """Implements `Learner`: evolving bump features under a least-squares readout for each body."""

    def __init__(
        self,
        inputs: int,
        outputs: int,
        features: int,
        regime: Regime,
        archive: bool,
        seed: int,
        rehearsals: int,
        motors: range,
    ) -> None:
        self._state = new_state(inputs, outputs, features, archive, seed, rehearsals, motors)
        self._handle = Handle(self._state)
        self._work = Handle(new_work(inputs, outputs, features, regime, rehearsals))
        self.outbox = self._work.state.outbox
        self._kept: set[int] = set()
        self.nameable_bodies = ARCHIVE_SLOTS if archive else 0
        update.populate(self._handle)
        rows, flags = np.empty((0, 0)), np.empty(0, np.bool_)
        self._learn = unchecked(update.learn, self._handle, self._work, rows, rows, rows, flags)

    @staticmethod
    def memory(inputs: int, outputs: int, features: int, rehearsals: int) -> int:
        """About how many bytes a learner of this size takes."""
        first, count = padded(inputs + 1), padded(features)
        width, batch = first + count, memory.FRESH * (1 + rehearsals)
        kept = (memory.CAPACITY if rehearsals else 0) * (inputs + outputs + 2)
        doubles = kept + 3 * (inputs + 1) * first + outputs * (first + 2 * CANDIDATES)
        singles = width * ((ARCHIVE_SLOTS + 2) * outputs + 3 * batch + 4 * (inputs + 1))
        singles += (ARCHIVE_SLOTS + 1) * inputs * padded(outputs)  # at most, for `Reversal`
        return 8 * doubles + 4 * (singles + stored_size(width))

    def learn(self, x: Floats, y: Floats, predicted: Floats, glitch: Flags) -> None:
        self._learn(self._handle, self._work, x, y, predicted, glitch)

    def predict(self, x: Floats) -> Floats:
        return self._query(x, want_std=False)

    def std(self, x: Floats) -> Floats:
        return self._query(x, want_std=True)

    def _query(self, x: Floats, want_std: bool) -> Floats:
        out = np.empty((len(x), len(self._state.noise)))
        prediction.predict(self._handle, x, out, want_std)
        return out

    def input_range(self) -> tuple[Floats, Floats]:
        seen = self._state.inputs.seen
        return seen.low.copy(), seen.high.copy()

    def network(self) -> Network:
        s = self._state
        inputs, count = len(s.inputs.gain), len(s.features.id)
        first, gain = padded(inputs + 1), s.outputs.gain
        scale = np.divide(1.0, gain, out=np.zeros_like(gain), where=gain > 0)[:, None]
        share = s.linear.share[:, None]
        readout = s.bodies.readouts[s.bodies.current[0]] * (1 - share) * scale
        readout[:, :first] += s.linear.weights * share * scale
        weights, bias = self._hidden_layer()
        low, high = frame.bounds(s.outputs)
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
        )

    def population(self) -> Population:
        features = self._state.features
        return Population(
            features.id.copy(),
            features.parent.copy(),
            self._state.inputs.seen.samples[0] - features.birth,
            features.utility.copy(),
            features.archived.copy(),
            *self._hidden_layer(),
        )

    def _hidden_layer(self) -> tuple[Floats, Floats]:
        features = self._state.features
        weights = features.weights[:, : len(features.id)].astype(np.float64)
        return weights[:-1].T.copy(), weights[-1]

    def counts(self) -> Counts:
        s = self._state
        return Counts(
            replaced=int(s.replaced[0]),
            archived=int(s.features.archived.sum()),
            glitches=int(s.glitches[0]),
            body=int(s.bodies.number[s.bodies.current[0]]),
            body_changes=int(s.bodies.changes[0]),
            body_returns=int(s.bodies.returns[0]),
        )

    def take_findings(self) -> list[findings.Finding]:
        return findings.take(self.outbox, int(self._state.samples[0]))

    def bodies(self) -> list[findings.KnownBody]:
        s = self._state
        ago = s.inputs.seen.samples[0] - s.bodies.left
        ago[s.bodies.current[0]] = 0
        rows = zip(s.bodies.number.tolist(), s.memory.held.tolist(), ago.tolist(), strict=True)
        return [findings.KnownBody(*row) for row in rows if row[0] >= 0]

    def set_body(self, number: int | None) -> int:
        s = self._state
        slot = NEW if number is None else s.bodies.number.tolist().index(number)
        if number is None and s.samples[0] == 0 and not self._kept:
            slot = 0
        update.set_body(self._handle, self._work, slot)
        self.keep_body(self.counts().body)
        return self.counts().body

    def keep_body(self, number: int) -> None:
        self._kept.add(number)

    def arrays(self) -> dict[str, NDArray[Any]]:
        return dict(named_arrays(self._state))

    def export(self) -> dict[str, NDArray[Any]]:
        return {name: array.copy() for name, array in self.arrays().items()}

    def restore(self, arrays: dict[str, NDArray[Any]], version: int) -> None:
        check_arrays(arrays, like=self.arrays())
        for name, array in self.arrays().items():
            array[...] = arrays[name]
        self.check()

    def freeze(self) -> Frozen:
        frozen = copy.copy(self)
        frozen._handle = copy.deepcopy(self._handle)
        frozen._state = frozen._handle.state
        return frozen

    def check(self) -> None:
        s = self._state
        counters = s.inputs.seen.samples, s.outputs.seen.samples, s.steps
        sound = {
            "count of samples": all(0 <= counter[0] < 2**62 for counter in counters),
            "current body": 0 <= s.bodies.current[0] < len(s.bodies.number),
            "previous body": -1 <= s.bodies.origin[0] < len(s.bodies.number),
            "memory of samples": memory.is_consistent(s.memory),
            "nursery": ((s.nursery.parent >= -1) & (s.nursery.parent < len(s.features.id))).all(),
            "whitening": 0 <= s.whitening.pivot[0] < len(s.whitening.inverse),
        }
        for part, holds in sound.items():
            if not holds:
                raise ValueError(f"the learner's {part} is out of range")
