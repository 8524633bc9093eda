"""`ForwardModel`: checks what a user gives, and hands it to the engine."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Self

import numpy as np

from oeelm.kernels.compiled import Floats
from oeelm.model import saving
from oeelm.model.engine import Engine
from oeelm.model.queries import Answer, Knowledge, Queries
from oeelm.model.snapshot import Snapshot
from oeelm.model.spec import ModelSpec
from oeelm.model.turns import Turns
from oeelm_client.core import files
from oeelm_client.core.errors import InputError
from oeelm_client.core.sources import (
    Firsts,
    Source,
    Sources,
    check_first,
    check_firsts,
    check_source,
    check_sources,
)
from oeelm_client.core.vectors import Vectors
from oeelm_client.wire.events import Body, Event
from oeelm_client.wire.health import Health
from oeelm_client.wire.results import Status
from oeelm_client.wire.settings import Settings, named, takes

# Neither a query nor an update keeps the other waiting for much more than a millisecond.
_PREDICTIONS_A_TURN = 128  # a larger query is answered on a copy, if other threads use the model
_SAMPLES_A_TURN = 16  # of a batch


class ForwardModel(Queries):
    """Learns `next_state` from `state` and `action`, one sample at a time.

    The arguments are the fields of `Settings`. Below, S and A are the numbers of state and action
    channels. A vector is any array-like, or a mapping by name. Bad input raises `InputError` and
    changes nothing.

    A query may give its `past=(states, actions)`, oldest first. Otherwise the past is that of the
    source which is at the query's state, or lately was; `source` says which, if there are several.
    From any other state it gets the best prediction without a past, or under a fixed `history` a
    refusal.

    Queries never change the model. Any thread may ask or teach, and each call sees one version.
    """

    @takes(Settings)
    def __init__(self, *values: object, **settings: object) -> None:
        self._start(Engine(ModelSpec.parse(named(*values, **settings))))

    @classmethod
    def _around(cls, engine: Engine) -> Self:
        model = cls.__new__(cls)
        model._start(engine)
        return model

    def _start(self, engine: Engine) -> None:
        super().__init__(engine.knowledge)
        self._engine = engine
        self._writing = Turns()

    def __repr__(self) -> str:
        shape = f"{len(self.spec.state)} state and {len(self.spec.action)} action channels"
        return f"<ForwardModel of {shape}, after {self.samples} samples>"

    # Learning

    def learn(
        self,
        state: Vectors,
        action: Vectors,
        next_state: Vectors,
        *,
        source: Source = None,
        first: bool | None = None,
    ) -> Floats:
        """One update. Returns the next state (S,) that was predicted before it.

        The sample continues its source's episode if `state` is that source's latest `next_state`,
        and starts one otherwise. `first` overrides that.
        """
        row = self.channels.check_sample(state, action, next_state)
        name, flag = check_source(source), check_first(first)
        with self._writing:
            return self._engine.apply_one(row, name, flag).copy()

    def learn_many(
        self,
        states: Vectors,
        actions: Vectors,
        next_states: Vectors,
        sources: Sources = None,
        *,
        first: Firsts = None,
    ) -> Floats:
        """`learn` for each row, bit for bit: (N, S), (N, A), (N, S) -> (N, S).

        `sources` is one source or one for each row, and `first` has one value for each row.
        """
        rows = self.channels.check_samples(states, actions, next_states)
        names, flags = check_sources(sources, len(rows)), check_firsts(first, len(rows))
        predicted = np.empty((len(rows), len(self.channels.state)))
        for start in range(0, len(rows), _SAMPLES_A_TURN):
            some = slice(start, start + _SAMPLES_A_TURN)
            with self._writing:
                predicted[some] = self._engine.apply(rows[some], names[some], flags[some])
        return predicted

    @property
    def learning(self) -> bool:
        """Set it to `False` to pause. Samples then move episodes on and are only measured."""
        return self._engine.learning

    @learning.setter
    def learning(self, on: bool) -> None:
        with self._writing:
            self._engine.learning = bool(on)

    def end_episode(self, source: Source = None) -> None:
        """The source's next sample starts an episode, whatever its `first`. Queries go on."""
        with self._writing:
            self._engine.sources.end_episode(check_source(source))

    def forget_source(self, source: Source = None) -> None:
        """End the source's episode, and drop its history too."""
        with self._writing:
            self._engine.sources.forget(check_source(source))

    # What `Queries` lacks

    @property
    def observed(self) -> int:
        """`samples`, and those that came while paused."""
        return self._engine.counters.observed.item()

    def status(self) -> Status:
        with self._writing:
            return self._engine.status()

    def _read(
        self, read: Callable[[Knowledge], Answer], predictions: int = 0, std: bool = False
    ) -> Answer:
        if predictions > _PREDICTIONS_A_TURN and self._writing.shared:
            return read(self._freeze(std))
        with self._writing:
            return read(self._knowledge)

    def _freeze(self, std: bool) -> Knowledge:
        with self._writing:
            return self._knowledge.freeze(self._engine.learner.freeze(std))

    # Health, events and bodies

    def health(self) -> Health:
        """How the robot compares with its baseline, with each motor's wear and outside effort."""
        with self._writing:
            return self._engine.health()

    def set_baseline(self) -> None:
        """The robot as it is now is healthy. The classic learner ignores this."""
        with self._writing:
            self._engine.set_baseline()

    def events(self, after: int = 0) -> list[Event]:
        """The events whose id is above `after`, oldest first. The latest 256 are kept."""
        with self._writing:
            return self._engine.log.events(after)

    def bodies(self) -> list[Body]:
        """The bodies in the archive, the current one included, by number."""
        with self._writing:
            return self._engine.log.bodies(self.samples)

    def set_body(self, name: str) -> None:
        """This is the body from the next sample on: a known name is recalled, a new one is begun.

        A named body stays in the archive, and is recognised when it returns. A ninth name is
        refused with `archive_full`.
        """
        with self._writing:
            self._engine.set_body(name)

    def rename_body(self, number: int, name: str) -> None:
        """Name a body of `bodies()`, such as one that the model found by itself."""
        with self._writing:
            self._engine.log.rename_body(number, name)

    # Copies and files

    def copy(self, *, fresh: bool = False) -> Self:
        """An independent model that would go on exactly as this one.

        A `fresh` one is for a sister robot. It has this one's knowledge, bodies included, and
        none of its counters, errors, sources and events.
        """
        return self._around(saving.restore(self._snapshot(), fresh))

    def __copy__(self) -> Self:
        return self.copy()

    def __deepcopy__(self, memo: object) -> Self:
        return self.copy()

    def __reduce__(self) -> tuple[Callable[[bytes], Self], tuple[bytes]]:
        """A pickle holds the model file, so that a model can go to another process."""
        return self.from_bytes, (self.to_bytes(),)

    def to_bytes(self) -> bytes:
        """The model file. The same state gives the same bytes."""
        return self._snapshot().to_bytes()

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        """The model in a model file, which goes on bit for bit. A bad file raises `InputError`."""
        snapshot = Snapshot.from_bytes(data)
        saving.try_out(snapshot)
        return cls._around(saving.restore(snapshot))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model file. If that fails or is cut short, an older file at `path` stays."""
        files.write_atomically(path, self.to_bytes())

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """`from_bytes` for a saved model."""
        try:
            return cls.from_bytes(Path(path).read_bytes())
        except InputError as error:
            raise InputError(f"{os.fspath(path)}: {error}", error.code) from None

    def _snapshot(self) -> Snapshot:
        with self._writing:
            return saving.take_snapshot(self._engine)
