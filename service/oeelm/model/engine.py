"""A model's state, and what changes it. Everything here takes input that has been checked."""

from collections.abc import Callable
from itertools import chain
from typing import NamedTuple

import numpy as np

from oeelm.kernels.compiled import Flags, Floats, Ints, unchecked
from oeelm.kernels.handle import Handle
from oeelm.model import core, excitation, horizons, statistics, trials
from oeelm.model.events import EventLog
from oeelm.model.layout import layout_of
from oeelm.model.learners import learner_memory, new_learner
from oeelm.model.missing import StandIns
from oeelm.model.queries import Knowledge
from oeelm.model.sources import Sources
from oeelm.model.spec import ModelSpec
from oeelm_client.encoding import Encoding
from oeelm_client.frames import Packed
from oeelm_client.results import Status
from oeelm_client.vectors import all_finite

_WILD = 1000  # while paused, a state this many spans outside the range learned is a glitch

Early = Callable[[Packed], None]


class _Batch(NamedTuple):
    """Samples on their way through the learner."""

    rows: Floats
    routes: Ints  # `Sources.route` of each, in turn
    x: Floats  # the learner's inputs
    y: Floats  # and targets
    changes: Floats  # that it predicted
    glitch: Flags
    predicted: Floats  # next states


class Engine:
    def __init__(self, spec: ModelSpec) -> None:
        self.spec = spec
        self.encoding = encoding = Encoding(spec.channels())
        self.learner = new_learner(spec, encoding)
        self.learning = True
        rotations = [names[0] for names in encoding.channels.quaternions for _ in "xyz"]
        sensors = [spec.state[c] for c in (*encoding.plain, *encoding.angles)] + rotations
        self.log = EventLog(self.learner, spec.action, sensors)
        self.sources = Sources(encoding.states, encoding.actions, encoding.channels.history)
        self.counters = core.Counters(*np.zeros((5, 1), np.int64))
        self.inherited = np.zeros(4, np.int64)  # the learner's `totals` when it was a fresh copy
        self.statistics = statistics.new_statistics(encoding.states)
        layout = layout_of(encoding)
        self.record = horizons.new_record(encoding.outputs)
        self.moments = excitation.new_moments(layout.present)
        self._trial_network = self.learner.packed()
        self.trial = trials.new_trial(encoding, self._trial_network.state)
        known = self.learner, self.sources, self.counters.samples, self.record
        self.knowledge = Knowledge(spec, encoding, Handle(layout), *known)
        parts = layout, self.sources.table, self.statistics, self.counters, self.trial, self.record
        self.core = Handle(core.Core(*parts, self.moments, np.zeros((2, encoding.states))))
        self._observed = self.counters.observed.data
        self._stand_ins = StandIns(encoding, self.learner) if spec.missing == "predict" else None
        self._one = one = self._batch(
            np.empty((1, encoding.channels.sample_size)), np.empty((1, encoding.states))
        )
        self._row, self._route = one.rows.data.cast("B"), one.routes.data
        self._predicted: Floats = one.predicted[0]
        rows, routes, flags = one.rows, one.routes, one.glitch
        self._before = unchecked(core.before_update, self.core, rows, routes, rows, rows)
        self._foresee = unchecked(core.foresee, self.core, rows, rows, rows)
        after = rows, routes, rows, rows, flags, True, rows
        self._after = unchecked(core.after_update, self.core, *after)

    @staticmethod
    def memory(spec: ModelSpec) -> int:
        encoding = Encoding(spec.channels())
        sources = Sources.memory(encoding.states, encoding.actions, encoding.channels.history)
        sums = sum(array.nbytes for array in statistics.new_statistics(encoding.states))
        return (
            learner_memory(spec, encoding) + sources + sums + trials.memory(encoding, spec.features)
        )

    def apply(self, rows: Floats, names: list[str], first: list[bool | None]) -> Floats:
        """Takes the fields of `Samples`, and returns what was predicted before each update."""
        if self._stand_ins is None:
            return self._apply_complete(rows, names, first)
        # A stand-in is the next sample's input, so the samples around a gap go one by one.
        predicted, start = np.empty((len(rows), self.encoding.states)), 0
        for i, lacking in enumerate(np.isnan(rows).sum(axis=1).tolist()):
            if lacking or names[i] in self.sources.missing:
                if start < i:
                    some = slice(start, i)
                    predicted[some] = self._apply_complete(rows[some], names[some], first[some])
                predicted[i], start = self.apply_one(rows[i].tobytes(), names[i], first[i]), i + 1
        predicted[start:] = self._apply_complete(rows[start:], names[start:], first[start:])
        return predicted

    def apply_one(
        self, row: Packed, name: str, first: bool | None, early: Early | None = None
    ) -> Floats:
        """`apply` for one sample, without a new array: the next call overwrites the result.

        `early` may be given the result before the update is made. It must not raise, or use the
        model.
        """
        self._row[:] = row
        self._route[0], self._route[1] = self.sources.route(name, first)
        if self._stand_ins and (name in self.sources.missing or not all_finite(self._one.rows)):
            self._update_incomplete(self._stand_ins, name)
        else:
            self._update(self._one, early=early)
        if self._observed[0] % trials.EVERY == 0:
            self._start_trial(self._route[0])
        return self._predicted

    def _apply_complete(self, rows: Floats, names: list[str], first: list[bool | None]) -> Floats:
        predicted, start = np.empty((len(rows), self.encoding.states)), 0
        while start < len(rows):  # in pieces, since a trial starts from the weights of its moment
            some = slice(start, start := start + trials.EVERY - self._observed[0] % trials.EVERY)
            batch = self._batch(rows[some], predicted[some])
            batch.routes[:] = list(
                chain.from_iterable(map(self.sources.route, names[some], first[some]))
            )
            self._update(batch)
            if self._observed[0] % trials.EVERY == 0:
                self._start_trial(batch.routes[-2])
        return predicted

    def _start_trial(self, slot: int) -> None:
        """From the source of the latest sample, unless a trial is running or there is no point."""
        if self.counters.rescalings[0] != self.learner.rescalings[0]:
            self._forget_errors()
        if self.trial.slot[0] != trials.NONE or self.counters.samples[0] < trials.FIRST:
            return
        # Trials of a parked robot would all be won by "nothing changes", and blind its planner.
        if self.record.trials[0] < trials.FEWEST or core.moving(self.core):
            self.learner.packed(self._trial_network)
            trials.begin(self.trial, slot, self.sources.table.windows[slot])

    def _forget_errors(self) -> None:
        """They were measured on a scale that the learner has given up."""
        self.counters.rescalings[0], self.trial.slot[0] = self.learner.rescalings[0], trials.NONE
        self.statistics.usual[:], self.moments.updates[:] = 0.0, 0
        blank = horizons.new_record(self.encoding.outputs)
        for part, start in zip(self.record, blank, strict=True):
            part[...] = start

    def _update_incomplete(self, stand_ins: StandIns, name: str) -> None:
        """`_update` for the one sample, if it lacks a value or its source's last one did."""
        state, _, next_state = self.encoding.channels.split(self._one.rows[0])
        slot, first = self._route
        window, size = self.sources.table.windows[slot], self.encoding.states
        missing_for = self.sources.missing.pop(name, np.zeros(size, np.int64))
        lacks_state, lacks_next, measured = np.isnan(state), np.isnan(next_state), next_state.copy()

        comparable = np.where(missing_for > 0, np.nan, state)  # a stand-in equals any value
        self._route[1] = starts = core.starts_episode(self.core, slot, first, comparable)
        stand_in = stand_ins.at_start(next_state) if starts else window[-1, :size]
        np.copyto(state, stand_in, where=lacks_state)
        next_state[lacks_state] = np.nan  # that channel's change is unknown too
        self._update(self._one, incomplete=True)

        missing_for = (missing_for + 1) * lacks_next
        if lacks_next.any():
            self.sources.missing[name] = missing_for
            stand_in = stand_ins.after_step(state, self._predicted, missing_for)
            np.copyto(measured, stand_in, where=lacks_next)
        window[-1, :size] = measured
        if len(window) > 1 and (back := lacks_state & ~lacks_next).any():
            stand_ins.rejoin(window[:-1], self._predicted, measured, back)

    def _update(self, batch: _Batch, incomplete: bool = False, early: Early | None = None) -> None:
        rows, routes, x, y, changes, glitch, predicted = batch
        self._before(self.core, rows, routes, x, y)
        if incomplete and self.spec.learner == "classic":  # which takes no NaN: its error is then 0
            np.copyto(y, self.learner.predict(x), where=np.isnan(y))
        if self.learning:
            if early:
                self.learner.foresee(x, changes)
                self._foresee(self.core, rows, changes, predicted)
                early(predicted.tobytes())
            self.learner.learn(x, y, changes, glitch)
        else:
            changes, glitch = self.learner.predict(x), self._wild(rows)
        self._after(self.core, rows, routes, x, changes, glitch, self.learning, predicted)
        if self.log.waiting[0]:
            self.log.collect(self.counters.samples.item())

    def totals(self) -> Ints:
        """The learner's counts that only ever rise."""
        counts = self.learner.counts()
        return np.array(
            [counts.glitches, counts.replaced, counts.body_changes, counts.body_returns]
        )

    def status(self) -> Status:
        counts, moving = self.learner.counts(), core.moving(self.core)
        glitches, replaced, body_changes, body_returns = (self.totals() - self.inherited).tolist()
        errors = statistics.summarise(self.statistics, moving)
        missing = zip(self.spec.state, self.sources.longest_missing().tolist(), strict=True)
        shares = excitation.of_actions(self.moments, self.encoding.actions)
        return Status(
            samples=int(self.counters.samples[0]),
            observed=int(self.counters.observed[0]),
            learning=self.learning,
            episodes=int(self.counters.episodes[0]),
            sources=len(self.sources),
            error=dict(zip(self.spec.state, errors.per_channel.tolist(), strict=True)),
            normalised_error=errors.normalised,
            skill=errors.skill,
            moving=moving,
            glitches=glitches + int(self.counters.paused_glitches[0]),
            features_replaced=replaced,
            features_archived=int(counts.archived),
            body=int(counts.body),
            body_name=self.log.name_of(counts.body),
            body_changes=body_changes,
            body_returns=body_returns,
            missing={name: count for name, count in missing if count},
            excitation=dict(zip(self.spec.action, shares, strict=True)),
            horizon_skill=horizons.skills(self.record),
            history_used=self.encoding.channels.history
            if counts.history is None
            else counts.history,
        )

    def _batch(self, rows: Floats, predicted: Floats) -> _Batch:
        count, encoding = len(rows), self.encoding
        return _Batch(
            rows,
            routes=np.empty(2 * count, np.int64),
            x=np.empty((count, encoding.inputs)),
            y=np.empty((count, encoding.outputs)),
            changes=np.empty((count, encoding.outputs)),
            glitch=np.empty(count, np.bool_),
            predicted=predicted,
        )

    def _wild(self, rows: Floats) -> Flags:
        """The glitches among samples that the learner does not see."""
        states, _, next_states = self.encoding.channels.split(rows)
        values = self.encoding.shown(np.stack((states, next_states)))
        low, high = (bound[: values.shape[-1]] for bound in self.learner.input_range())
        with np.errstate(over="ignore"):
            margin = np.where(high > low, _WILD * (high - low), np.inf)
            return np.asarray(((values < low - margin) | (values > high + margin)).any(axis=(0, 2)))
