"""A model's state, and what changes it. Everything here takes input that has been checked."""

from collections.abc import Callable

import numpy as np

from oeelm.health import Finding, Monitor, Names, Tuning
from oeelm.health import storage as health_storage
from oeelm.kernels.compiled import Flags, Floats, Ints, unchecked
from oeelm.kernels.handle import Handle
from oeelm.model import backtests, core, excitation, missing, statistics
from oeelm.model.arithmetic import View
from oeelm.model.events import EventLog
from oeelm.model.foresight import Foresight
from oeelm.model.layout import layout_of
from oeelm.model.learners import inputs_of, learner_memory, network_memory, new_learner
from oeelm.model.missing import Incomplete, StandIns
from oeelm.model.physics import interpreter
from oeelm.model.physics.sample import new_sample
from oeelm.model.queries import Knowledge
from oeelm.model.sources import Gaps, Sources
from oeelm.model.spec import ModelSpec
from oeelm_client.core.encoding import Encoding
from oeelm_client.core.vectors import all_finite
from oeelm_client.wire.frames import Packed
from oeelm_client.wire.health import Health, Motor
from oeelm_client.wire.results import Status

_WILD = 1000  # while paused, a state this many spans outside the range learned is a glitch

Early = Callable[[Packed], None]


class Engine:
    def __init__(self, spec: ModelSpec) -> None:
        self.spec = spec
        self.encoding = encoding = Encoding(spec.channels())
        self.learner = new_learner(spec, encoding)
        self.learning = True
        rotations = [names[0] for names in encoding.channels.quaternions for _ in "xyz"]
        sensors = [spec.state[c] for c in (*encoding.plain, *encoding.angles)] + rotations
        self.log = EventLog(self.learner)
        self.sources = Sources(encoding.states, encoding.actions, encoding.channels.history)
        self.counters = core.Counters(*np.zeros((5, 1), np.int64))
        self.monitor: Monitor | None = None  # the classic learner does not diagnose
        if self.learner.report is not None:
            watched = inputs_of(spec, encoding), Names(spec.action, sensors, encoding.units)
            self.monitor = Monitor(
                self.learner,
                *watched,
                self.counters.samples,
                self._tell,
                Tuning(),
                encoding.guesses,
            )
        self.inherited = np.zeros(4, np.int64)  # the learner's `totals` when it was a fresh copy
        self.statistics = statistics.new_statistics(encoding.states)
        self.moments = excitation.new_moments(encoding.present)
        views = [View(encoding, Handle(layout := layout_of(encoding)), self.learner)]
        if encoding.channels.auto_history and spec.learner == "default":
            plain = Encoding(encoding.channels.without_past())
            views.append(View(plain, Handle(layout_of(plain)), self.learner.without_past()))
        self.foresight = Foresight([(view.encoding, view.learner) for view in views])
        known = self.foresight.outlook, self.sources, self.counters.samples
        self.knowledge = Knowledge(spec, tuple(views), *known)
        parts = layout, self.sources.table, self.statistics, self.counters, self.foresight.state
        spare, physics = np.zeros((2, encoding.states)), new_sample(layout, encoding.inputs)
        self._one = one = core.new_sample(encoding)
        self.core = Handle(core.Core(*parts, self.moments, spare, physics, one))
        self._observed = self.counters.observed.data
        self._stand_ins = StandIns(encoding, self.learner) if spec.missing == "predict" else None
        self._row, self._route = one.row.data.cast("B"), one.route.data
        self._watched = one.x[0], one.y[0], one.changes[0]
        if spec.physics:
            self._watched = physics.watched_x, physics.watched_y, physics.watched_prediction
        self._state: Floats = one.row[: encoding.states]
        self._before = unchecked(core.before_update, self.core)
        self._foresee = unchecked(core.foresee, self.core)
        self._after = unchecked(core.after_update, self.core, True, self._state)

    @staticmethod
    def memory(spec: ModelSpec) -> int:
        encoding = Encoding(spec.channels())
        sources = Sources.memory(encoding.states, encoding.actions, encoding.channels.history)
        sums = sum(array.nbytes for array in statistics.new_statistics(encoding.states))
        network = network_memory(spec, encoding)
        slopes = encoding.guesses * encoding.actions
        states = encoding.present - encoding.actions
        sizes = encoding.inputs + slopes, states, encoding.outputs, encoding.actions, network
        health = 0 if spec.learner == "classic" else health_storage.memory(*sizes, spec.archive)
        return (
            learner_memory(spec, encoding)
            + sources
            + sums
            + Foresight.memory(encoding, network)
            + health
            + interpreter.memory(spec.physics or "")
        )

    def apply(self, rows: Floats, names: list[str], first: list[bool | None]) -> Floats:
        """Takes the fields of `Samples`, and returns what was predicted before each update."""
        predicted = np.empty((len(rows), self.encoding.states))
        for i, row in enumerate(rows):
            predicted[i] = self.apply_one(row.tobytes(), names[i], first[i])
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
        if self._stand_ins and (name in self.sources.gaps or not all_finite(self._one.row)):
            self._update_incomplete(self._stand_ins, name)
        else:
            self._update(early=early)
        if self._observed[0] % backtests.EVERY == 0:
            self._take_stock()
        return self._one.predicted

    def _take_stock(self) -> None:
        if self.counters.rescalings[0] != self.learner.rescalings[0]:
            # The errors so far were measured on a scale that the learner has given up.
            self.counters.rescalings[0] = self.learner.rescalings[0]
            self.statistics.usual[:], self.moments.updates[:] = 0.0, 0
            self.sources.table.travel[:] = 0.0
            self.foresight.forget()
        counts = self.counters.samples.item(), self._observed[0]
        self.foresight.take_chance(*counts, self.learning, core.moving(self.core))

    def _update_incomplete(self, stand_ins: StandIns, name: str) -> None:
        """`_update` for the one sample, if it lacks a value or its source's last one did."""
        state, _, next_state = self.encoding.channels.split(self._one.row)
        slot, first = self._route
        trail, size = self.sources.table.trails[slot], self.encoding.states
        lacks_state, lacks_next, measured = np.isnan(state), np.isnan(next_state), next_state.copy()
        unbroken = Gaps(np.zeros(size, np.int64), np.ones(size, np.int64), trail[-1, :size].copy())
        gaps = self.sources.gaps.pop(name, unbroken)

        comparable = np.where(gaps.missing > 0, np.nan, state)  # a stand-in equals any value
        self._route[1] = starts = core.starts_episode(self.core, slot, first, comparable)
        if starts:
            gaps = unbroken._replace(interval=1 - lacks_state.astype(np.int64))
        last_read = np.where(lacks_state, gaps.reading, state)
        stand_in = stand_ins.at_start(next_state) if starts else trail[-1, :size]
        np.copyto(state, stand_in, where=lacks_state)
        next_state[lacks_state & ~missing.bridges(gaps)] = np.nan  # its change is unknown
        shares = stand_ins.shares(1 + gaps.missing * lacks_state)
        self._update(Incomplete(last_read, shares))

        gaps = missing.after(gaps._replace(reading=last_read), measured)
        if lacks_state.any() or lacks_next.any():
            self.sources.gaps[name] = gaps
        stand_in = stand_ins.after_step(state, self._one.predicted, gaps.missing)
        trail[-1, :size] = measured = np.where(lacks_next, stand_in, measured)
        if len(trail) > 1 and (back := lacks_state & ~lacks_next).any():
            stand_ins.rejoin(trail[:-1], self._one.predicted, measured, back)

    def _update(self, incomplete: Incomplete | None = None, early: Early | None = None) -> None:
        row, _, x, y, changes, glitch, predicted = self._one
        parked = self._before(self.core)
        if incomplete:
            self._aim(x, y, incomplete.shares)
        if self.learning:
            if early:
                self.learner.foresee(x, changes)
                self._foresee(self.core)
                early(predicted.tobytes())
            self.learner.learn(x, y, changes, glitch, parked)
        else:
            changes[:], glitch[:] = self.learner.predict(x), self._wild(row[None])
        self._after(self.core, self.learning, incomplete.last_read if incomplete else self._state)
        if self.learning and self.monitor:
            self.monitor.observe(*self._watched)

    def _aim(self, x: Floats, y: Floats, shares: Floats) -> None:
        """Make `y` the targets of a sample that lacks a value."""
        fill = np.isnan(y) & (self.spec.learner == "classic")  # which takes no NaN
        if fill.any() or (~np.isnan(y) & (shares < 1)).any():
            guess = self.learner.predict(x)
            np.copyto(y, (1 - shares) * guess + shares * y, where=shares < 1)
            np.copyto(y, guess, where=fill)

    def _tell(self, finding: Finding) -> None:
        self.log.add(finding, self.counters.samples.item())

    def set_body(self, name: object) -> None:
        before = self.learner.counts().body
        self.log.set_body(name, self.counters.samples.item())
        if self.learner.counts().body != before:
            self.foresight.expect_change()
        if self.monitor:
            self.monitor.roster.told()

    def set_baseline(self) -> None:
        if self.monitor:
            self.monitor.roster.set_baseline()

    def offsets(self) -> Floats:
        """Each action's `Motor.offset`, with NaN for `None` and for context."""
        if self.learning and self.monitor:
            return self.monitor.offsets()
        return np.full(self.encoding.actions, np.nan)

    def health(self) -> Health:
        if self.monitor:
            return self.monitor.health(self.offsets())
        unknown = Motor(None, None, None)
        motors = {self.spec.action[a]: unknown for a in self.encoding.channels.motor_index}
        return Health("undiagnosed", 0.0, "the classic learner does not diagnose", 0, (), motors)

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
        lacking = zip(self.spec.state, self.sources.longest_missing().tolist(), strict=True)
        shares = excitation.of_actions(self.moments, self.encoding.actions, self.encoding.guessed)
        return Status(
            samples=int(self.counters.samples[0]),
            observed=int(self.counters.observed[0]),
            learning=self.learning,
            episodes=int(self.counters.episodes[0]),
            sources=len(self.sources),
            error=dict(zip(self.spec.state, errors.per_channel, strict=True)),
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
            missing={name: count for name, count in lacking if count},
            excitation=dict(zip(self.spec.action, shares, strict=True)),
            horizon_skill=self.foresight.skills(self._observed[0]),
            channel_skill=dict(zip(self.spec.state, errors.channel_skill, strict=True)),
            history_used=self.encoding.channels.history
            if counts.history is None
            else counts.history,
        )

    def _wild(self, rows: Floats) -> Flags:
        """The glitches among samples that the learner does not see."""
        states, _, next_states = self.encoding.channels.split(rows)
        values = self.encoding.shown(np.stack((states, next_states)))
        low, high = (bound[: values.shape[-1]] for bound in self.learner.input_range())
        with np.errstate(over="ignore"):
            margin = np.where(high > low, _WILD * (high - low), np.inf)
            return np.asarray(((values < low - margin) | (values > high + margin)).any(axis=(0, 2)))
