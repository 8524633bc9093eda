"""The default learner behind the interface that a model uses."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from oeelm.kernels.compiled import Flags, Floats, unchecked
from oeelm.kernels.handle import Handle
from oeelm.kernels.simd import padded
from oeelm.kernels.triangle import stored_size
from oeelm.learners.base import Counts, Frozen, Regime
from oeelm.learners.default import storage, update
from oeelm.learners.default.bodies.archive import HEADS, NONE, rival, slots_for
from oeelm.learners.default.bodies.gains import LEAST_GAIN, MOST_GAIN
from oeelm.learners.default.bodies.switching import NEW, free_slot, switch
from oeelm.learners.default.prediction import Fit
from oeelm.learners.default.queries import Queries
from oeelm.learners.default.state import fit_of, new_state, new_work, pastless_fit_of
from oeelm.learners.default.tuning import (
    CANDIDATES,
    FRESH,
    LARGEST_BATCH,
    NAMED_BODIES,
    OUTPUTS_A_TURN,
    Sizes,
    Tuning,
)
from oeelm.learners.default.units import lags
from oeelm.learners.inputs import Inputs
from oeelm.learners.packed import Packed
from oeelm.learners.report import KnownBody, Report
from oeelm_client.core.files import Arrays


class DefaultLearner(Queries):
    """Implements `Learner`: evolving bump features under a least-squares readout for each body."""

    def __init__(
        self,
        inputs: Inputs,
        outputs: int,
        sizes: Sizes,
        regime: Regime,
        archive: bool,
        seed: int,
        tuning: Tuning,
    ) -> None:
        self._state = s = new_state(inputs, outputs, sizes, archive, seed, tuning)
        fit = Handle(fit_of(s))
        pastless = Handle(pastless_fit_of(s)) if inputs.steps else fit
        super().__init__(fit, pastless, inputs.count(outputs))
        self._handle = Handle(s)
        self._work = Handle(new_work(s, inputs, regime, sizes.rehearsals))
        self.report: Report | None = self._work.state.report
        self.rescalings = s.rescalings
        self.nameable_bodies = NAMED_BODIES if archive else 0
        update.populate(self._handle, self._work)
        rows = np.empty((0, 0))
        self._handles = self._handle, self._fit, self._work
        self._foresee = unchecked(update.foresee, self._fit, self._work, rows, rows)

    @cached_property
    def _learn(self) -> Callable[..., None]:
        """Compiled at its first use, so that `warm_up` can have all else compiled beside it."""
        rows, flags = np.empty((0, 0)), np.empty(0, np.bool_)
        return unchecked(update.learn, *self._handles, rows, rows, rows, flags, False)

    @staticmethod
    def memory(inputs: Inputs, outputs: int, sizes: Sizes) -> int:
        """About how many bytes a learner of this size takes."""
        used, chosen = lags.used_count(inputs, outputs), lags.chosen_count(inputs, outputs)
        first, ramps, count = padded(used + 1), padded(sizes.ramps), padded(sizes.features)
        seen = padded(inputs.present + ramps + 1) if ramps else first
        width, batch = first + ramps + count, min(FRESH * (1 + sizes.rehearsals), LARGEST_BATCH)
        kept, direct = sizes.kept, used - chosen
        squares = seen**2 + first**2 * (ramps > 0)  # of the whitenings
        doubles = kept * (direct + outputs + 2) + 2 * squares + first**2 + 5000
        doubles += outputs * (first + 2 * CANDIDATES)
        singles = width * (HEADS * (slots_for(archive=True) + 1) * outputs + 5 * batch)
        singles += 3 * (first * ramps + seen * count) + 2 * squares + 2 * OUTPUTS_A_TURN * width
        singles += kept * (inputs.count(outputs) - direct) + HEADS * stored_size(width)
        return 8 * doubles + 4 * singles

    def learn(
        self, x: Floats, y: Floats, predicted: Floats, glitch: Flags, parked: bool = False
    ) -> None:
        self._learn(*self._handles, x, y, predicted, glitch, parked)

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

    def bodies(self) -> list[KnownBody]:
        archive, known = self._state.bodies, []
        for number in np.unique(archive.number[archive.number != NONE]).tolist():
            slots = archive.number == number  # two, while one stands in for the other
            ago = self._state.samples[0] - archive.left_at[self._slot(number)]
            left_ago = 0 if slots[archive.current[0]] else int(ago)
            known.append(KnownBody(number, int(archive.samples[slots].sum()), left_ago))
        return known

    def own_network(self, into: Handle[Packed] | None = None) -> Handle[Packed]:
        return self.packed(into, alone=True)

    def begin_body(
        self, since: int, drop: bool = False, motor: int | None = None, gain: float = 1.0
    ) -> None:
        archive = self._state.bodies
        blamed = NONE if motor is None or not archive.gains.size else motor
        self._take_over(NEW, since, drop, blamed, gain)
        archive.changes[0] += 1

    def recall_body(self, number: int, since: int, drop: bool = False) -> None:
        self._take_over(self._slot(number), since, drop)
        self._state.bodies.changes[0] += 1
        self._state.bodies.returns[0] += 1

    def drop_body(self, back_to: int) -> None:
        self._take_over(self._slot(back_to), 0, drop=True)

    def stand_in(self, on: bool, since: int = 0) -> None:
        archive = self._state.bodies
        body, spared = archive.current.item(), archive.standing_in.item()
        if on and spared == NONE and free_slot(archive) != body:
            archive.number[switch(self._state, NEW, since, False)] = archive.number[body]
            archive.standing_in[0] = body
        elif not on and spared != NONE:
            switch(self._state, spared, since, False)

    def set_body(self, number: int | None) -> int:
        if number is None and self._state.samples[0] == 0 and not self._state.bodies.named[0]:
            number = 0  # there is nothing yet to tell it apart from
        if number != self.counts().body:
            self._take_over(NEW if number is None else self._slot(number), 0, False)
        self.keep_body(number := self.counts().body)
        return number

    def _take_over(
        self, slot: int, since: int, drop: bool, motor: int = NONE, gain: float = 1.0
    ) -> None:
        archive = self._state.bodies
        standing_in = archive.standing_in[0] != NONE
        taken = switch(self._state, slot, since, drop, motor)
        if motor != NONE:
            gains = archive.gains[taken]
            gains[motor] = np.clip(gains[motor] * gain, LEAST_GAIN, MOST_GAIN)
        if slot == NEW:
            archive.numbered[0] += 1
            archive.number[taken] = archive.numbered[0]
        self.stand_in(standing_in)

    def keep_body(self, number: int) -> None:
        self._state.bodies.named[self._slot(number)] = True

    def _slot(self, number: int) -> int:
        archive = self._state.bodies
        slots, spared = np.flatnonzero(archive.number == number), archive.standing_in[0]
        return int(spared if spared in slots else slots[0])

    def freeze(self, std: bool = True) -> Frozen:
        fit = self._frozen(self._fit.state, std)
        pastless = fit if self._pastless is self._fit else self._frozen(self._pastless.state, std)
        return Queries(fit, pastless, self._inputs)

    def _frozen(self, fit: Fit, std: bool) -> Handle[Fit]:
        slots = [fit.bodies.current[0], rival(fit.bodies.favour)]
        rows = slice(fit.plain, fit.steady + len(fit.calibration))
        in_use = fit.bodies._replace(
            readouts=np.ascontiguousarray(fit.bodies.readouts[slots, rows]),
            gains=fit.bodies.gains[slots],
            favour=fit.bodies.favour[slots],
            current=np.zeros(1, np.int64),
        )
        return self._fit.copy(
            fit._replace(
                bodies=in_use,
                plain=0,
                steady=fit.steady - fit.plain,
                usual_error=fit.usual_error[slots],
                covariance=fit.covariance._replace(
                    matrix=fit.covariance.matrix[: None if std else 0]
                ),
            )
        )

    def export(self) -> Arrays:
        return storage.export(self._state)

    def restore(self, arrays: Arrays, version: int) -> None:
        storage.restore(self._state, arrays, version)
