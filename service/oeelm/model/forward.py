"""`ForwardModel`: checks what a user gives, and hands it to the engine."""

import os
import threading
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Literal, Never, Self

from oeelm.kernels.compiled import Floats
from oeelm.learners.base import Regime
from oeelm.learners.default import FEATURES, REHEARSALS
from oeelm.model import saving
from oeelm.model.engine import Engine
from oeelm.model.queries import Queries
from oeelm.model.snapshot import Snapshot
from oeelm.model.spec import ModelSpec
from oeelm_client import files
from oeelm_client.errors import InputError
from oeelm_client.events import Body, Event
from oeelm_client.predictor import Predictor
from oeelm_client.results import Feature, Status
from oeelm_client.sources import (
    Firsts,
    Source,
    Sources,
    check_first,
    check_firsts,
    check_source,
    check_sources,
)
from oeelm_client.vectors import Vectors


class ForwardModel(Queries):
    """Learns `next_state` from `state` and `action`, one sample at a time.

    The arguments are the fields of `ModelSpec`. Below, S and A are the numbers of state and action
    channels. A vector is any array-like, or a mapping by name. Bad input raises `InputError` and
    changes nothing.

    With history, a query takes `past=(states, actions)`, oldest first. Without `past`, its state
    must be some source's latest `next_state`; `source` says whose, if it is that of several.
    With `history="auto"`, a query from any other state is answered as at an episode's start.

    Queries never change the model, and threads may ask at once. Beside a thread that learns, ask
    a `copy()` or a `predictor()`, or the answer may mix two versions of the model.
    """

    def __init__(
        self,
        state: int | Sequence[str],
        action: int | Sequence[str] = 0,
        *,
        angles: Sequence[str] = (),
        quaternions: Sequence[Sequence[str]] = (),
        dt: float | None = None,
        history: int | Literal["auto"] = 0,
        pose: Mapping[str, Sequence[str]] | None = None,
        context: Sequence[str] = (),
        missing: Literal["refuse", "predict"] = "refuse",
        learner: Literal["default", "classic"] = "default",
        features: int = FEATURES,
        regime: Regime = "evolution",
        archive: bool = True,
        rehearsals: int = REHEARSALS,
        seed: int = 0,
        **misspelled: Never,  # refused by `ModelSpec`, which suggests the right name
    ) -> None:
        given = {name: value for name, value in locals().items() if name in ModelSpec.model_fields}
        self._start(Engine(ModelSpec.parse(given | misspelled)))

    @classmethod
    def _around(cls, engine: Engine) -> Self:
        model = cls.__new__(cls)
        model._start(engine)
        return model

    def _start(self, engine: Engine) -> None:
        super().__init__(engine.knowledge)
        self._engine = engine
        self._writing = threading.Lock()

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
        with self._writing:
            return self._engine.apply(rows, names, flags)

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

    # Queries that wait for an update to end. `Queries` has the others.

    @property
    def observed(self) -> int:
        """`samples`, and those that came while paused."""
        return self._engine.counters.observed.item()

    def status(self) -> Status:
        with self._writing:
            return self._engine.status()

    def features(self) -> list[Feature]:
        with self._writing:
            return super().features()

    def predictor(self) -> Predictor:
        """A frozen NumPy copy. Its `to_bytes()` is the predictor file."""
        with self._writing:
            return super().predictor()

    # Events and bodies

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
            self._engine.log.set_body(name, self.samples)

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

    snapshot = _snapshot
    memory = staticmethod(Engine.memory)
