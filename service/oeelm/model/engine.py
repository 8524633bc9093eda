"""A model's state, and what changes it. Everything here takes input that has been checked."""

from itertools import chain
from typing import NamedTuple, Self

import numpy as np

from oeelm.kernels.compiled import Flags, Floats, Ints, unchecked
from oeelm.kernels.handle import Handle, named_arrays
from oeelm.model import core, statistics
from oeelm.model.encoding import Layout
from oeelm.model.events import EventLog
from oeelm.model.learners import learner_memory, new_learner
from oeelm.model.snapshot import Snapshot
from oeelm.model.sources import Sources
from oeelm.model.spec import ModelSpec
from oeelm_client import files
from oeelm_client.encoding import Encoding
from oeelm_client.frames import Packed
from oeelm_client.results import Status

_WILD = 1000  # while paused, a state this many spans outside the range learned is a glitch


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
        self.sources = Sources(encoding.states, encoding.actions, spec.history)
        self.counters = core.Counters(*np.zeros((4, 1), np.int64))
        self._statistics = statistics.new_statistics(encoding.states)
        layout = Layout(encoding.plain, encoding.angles, encoding.quaternions)
        parts = layout, self.sources.table, self._statistics, self.counters
        self.core = Handle(core.Core(*parts, np.zeros((2, encoding.states))))
        self._one = one = self._batch(np.empty((1, encoding.channels.sample_size)))
        self._row, self._route = one.rows.data.cast("B"), one.routes.data
        self._predicted: Floats = one.predicted[0]
        rows, routes, flags = one.rows, one.routes, one.glitch
        self._before = unchecked(core.before_update, self.core, rows, routes, rows, rows)
        self._after = unchecked(core.after_update, self.core, rows, routes, rows, flags, True, rows)

    @staticmethod
    def memory(spec: ModelSpec) -> int:
        encoding = Encoding(spec.channels())
        sources = Sources.memory(encoding.states, encoding.actions, spec.history)
        sums = sum(array.nbytes for array in statistics.new_statistics(encoding.states))
        return learner_memory(spec, encoding) + sources + sums

    def apply(self, rows: Floats, names: list[str], first: list[bool | None]) -> Floats:
        """Takes the fields of `Samples`, and returns what was predicted before each update."""
        batch = self._batch(rows)
        batch.routes[:] = list(chain.from_iterable(map(self.sources.route, names, first)))
        self._update(batch)
        return batch.predicted

    def apply_one(self, row: Packed, name: str, first: bool | None) -> Floats:
        """`apply` for one sample, without a new array: the next call overwrites the result."""
        self._row[:] = row
        self._route[0], self._route[1] = self.sources.route(name, first)
        self._update(self._one)
        return self._predicted

    def _update(self, batch: _Batch) -> None:
        rows, routes, x, y, changes, glitch, predicted = batch
        self._before(self.core, rows, routes, x, y)
        if self.learning:
            self.learner.learn(x, y, changes, glitch)
        else:
            changes, glitch = self.learner.predict(x), self._wild(rows)
        self._after(self.core, rows, routes, changes, glitch, self.learning, predicted)
        if self.log.waiting[0]:
            self.log.collect(self.counters.samples.item())

    def status(self) -> Status:
        counts, moving = self.learner.counts(), core.moving(self.core)
        errors = statistics.summarise(self._statistics, moving)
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
            glitches=int(counts.glitches + self.counters.paused_glitches[0]),
            features_replaced=int(counts.replaced),
            features_archived=int(counts.archived),
            body=int(counts.body),
            body_name=self.log.name_of(counts.body),
            body_changes=int(counts.body_changes),
            body_returns=int(counts.body_returns),
            history_used=self.encoding.channels.history,
        )

    def snapshot(self) -> Snapshot:
        names, rows = self.sources.export()
        arrays = {name: array.copy() for name, array in self._arrays(rows).items()}
        arrays |= {f"learner.{name}": array for name, array in self.learner.export().items()}
        return Snapshot(self.spec, self.learning, names, arrays, self.log.export())

    @classmethod
    def restore(cls, snapshot: Snapshot) -> Self:
        try:
            _check_size(snapshot)
            engine = cls(snapshot.spec)
            engine.learning = snapshot.learning
            arrays = engine._arrays(engine.sources.make_room(snapshot.sources))
            own = {n: a for n, a in snapshot.arrays.items() if not n.startswith("learner.")}
            learned = {n[8:]: a for n, a in snapshot.arrays.items() if n not in own}
            engine.learner.restore(learned, snapshot.format)
            files.check_arrays(own, like=arrays)
            for name, array in arrays.items():
                array[...] = snapshot.arrays[name]
            engine._check()
            engine.log.restore(snapshot.events)
        except ValueError as error:
            raise files.inconsistent("model", error) from None
        return engine

    def _arrays(self, source_rows: files.Arrays) -> files.Arrays:
        return {
            **{f"sources.{name}": array for name, array in source_rows.items()},
            **dict(named_arrays(self._statistics, "statistics.")),
            **dict(named_arrays(self.counters, "counters.")),
        }

    def _check(self) -> None:
        self.sources.check()
        statistics.check(self._statistics)
        if not all(0 <= counter[0] < 2**62 for counter in self.counters):
            raise ValueError("a count is out of range")
        windows = self.sources.table.windows[: len(self.sources)]
        self.encoding.channels.check_states(windows[..., : self.encoding.states], "a past state")

    def _batch(self, rows: Floats) -> _Batch:
        count, encoding = len(rows), self.encoding
        return _Batch(
            rows,
            routes=np.empty(2 * count, np.int64),
            x=np.empty((count, encoding.inputs)),
            y=np.empty((count, encoding.outputs)),
            changes=np.empty((count, encoding.outputs)),
            glitch=np.empty(count, np.bool_),
            predicted=np.empty((count, encoding.states)),
        )

    def _wild(self, rows: Floats) -> Flags:
        """The glitches among samples that the learner does not see."""
        plain = self.encoding.plain
        low, high = (bound[: len(plain)] for bound in self.learner.input_range())
        states, _, next_states = self.encoding.channels.split(rows)
        values = np.stack((states[:, plain], next_states[:, plain]))
        with np.errstate(over="ignore"):
            margin = np.where(high > low, _WILD * (high - low), np.inf)
            return np.asarray(((values < low - margin) | (values > high + margin)).any(axis=(0, 2)))


def _check_size(snapshot: Snapshot) -> None:
    """Keeps a small file from making the loader allocate a huge learner."""
    held = sum(array.nbytes for array in snapshot.arrays.values())
    spec = snapshot.spec.model_copy(update={"rehearsals": 0})  # its samples may be few as yet
    if learner_memory(spec, Encoding(spec.channels())) > 10 * held + 2**26:
        raise ValueError("it holds far less than a model of its settings does")
