"""`ForwardModel`: checks what a user gives, and hands it to the engine or to a query."""

import os
import threading
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal, Self, overload

import numpy as np

from oeelm.kernels.compiled import Floats
from oeelm.model import queries
from oeelm.model.engine import Engine
from oeelm.model.learners import named_features
from oeelm.model.samples import Samples
from oeelm.model.snapshot import Snapshot
from oeelm.model.spec import ModelSpec
from oeelm_client import files
from oeelm_client.channels import Past
from oeelm_client.errors import InputError
from oeelm_client.events import Body, Event
from oeelm_client.frames import Packed
from oeelm_client.predictor import Predictor
from oeelm_client.results import Feature, Linearization, Status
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


class ForwardModel:
    """Learns `next_state` from `state` and `action`, one sample at a time.

    The arguments are the fields of `ModelSpec`. Below, S and A are the numbers of state and action
    channels. A vector is any array-like, or a mapping by name. Bad input raises `InputError` and
    changes nothing.

    With history, a query takes `past=(states, actions)`, oldest first. Without `past`, its state
    must be some source's latest `next_state`; `source` says whose, if it is that of several.

    Queries never change the model, and threads may ask at once. Beside a thread that learns, ask
    a `copy()` or a `predictor()`, or the answer may mix two versions of the model.
    """

    def __init__(
        self, state: int | Sequence[str], action: int | Sequence[str] = 0, **settings: Any
    ) -> None:
        self._start(Engine(ModelSpec.parse({"state": state, "action": action, **settings})))

    def _start(self, engine: Engine) -> Self:
        self.spec = engine.spec
        self.channels = engine.encoding.channels
        self._engine = engine
        self._writing = threading.Lock()
        return self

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
        return self.apply(self.check_many(states, actions, next_states, sources, first))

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

    # Queries

    @overload
    def predict(
        self,
        state: Vectors,
        action: Vectors,
        *,
        return_std: Literal[False] = False,
        past: Past | None = None,
        source: Source = None,
    ) -> Floats: ...

    @overload
    def predict(
        self,
        state: Vectors,
        action: Vectors,
        *,
        return_std: Literal[True],
        past: Past | None = None,
        source: Source = None,
    ) -> tuple[Floats, Floats]: ...

    def predict(
        self,
        state: Vectors,
        action: Vectors,
        *,
        return_std: bool = False,
        past: Past | None = None,
        source: Source = None,
    ) -> Floats | tuple[Floats, Floats]:
        """(S,), (A,) -> (S,), or (B, S), (B, A) -> (B, S). A single vector serves every row.

        With `return_std`, also the size of the error to expect in each channel.
        """
        answer = queries.predict_with_std if return_std else queries.predict
        query = self.channels.check_query(state, action, past)
        return answer(self._engine, query, check_source(source))

    def rollout(
        self, state: Vectors, actions: Vectors, *, past: Past | None = None, source: Source = None
    ) -> Floats:
        """The state after each action: (H, A) -> (H, S), or (B, H, A) -> (B, H, S).

        The first is `predict`'s. After it, a channel that is no angle or quaternion stays within
        half its learned span of the range that holds the start and all the states learned.
        """
        query = self.channels.check_rollout(state, actions, past)
        return queries.rollout(self._engine, query, check_source(source))

    def linearize(
        self, state: Vectors, action: Vectors, *, past: Past | None = None, source: Source = None
    ) -> Linearization:
        """`predict` and its analytic Jacobians. The classic learner refuses: `no_jacobian`."""
        query = self.channels.check_query(state, action, past)
        return queries.linearize(self._engine, query, check_source(source))

    @property
    def samples(self) -> int:
        """How many have been learned."""
        return self._engine.counters.samples.item()

    @property
    def observed(self) -> int:
        """The same, including those that came while paused."""
        return self._engine.counters.observed.item()

    def status(self) -> Status:
        with self._writing:
            return self._engine.status()

    def features(self) -> list[Feature]:
        with self._writing:
            return named_features(self._engine.learner, self._engine.encoding)

    def predictor(self) -> Predictor:
        """A frozen NumPy copy. Its `to_bytes()` is the predictor file."""
        with self._writing:
            learner = self._engine.learner
            return Predictor(self.channels, learner.network(), learner.input_range(), self.samples)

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

    def copy(self) -> Self:
        """An independent model that would go on exactly as this one."""
        return self.restore(self.snapshot())

    def __deepcopy__(self, memo: object) -> Self:
        return self.copy()

    def to_bytes(self) -> bytes:
        """The model file. The same state gives the same bytes."""
        return self.snapshot().to_bytes()

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        """The model in a model file, which goes on bit for bit. A bad file raises `InputError`."""
        return cls.restore(Snapshot.from_bytes(data))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model file. If that fails or is cut short, an older file at `path` stays."""
        files.write_atomically(path, self.snapshot().to_bytes())

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """The saved model, which goes on bit for bit. A bad file raises `InputError`."""
        try:
            return cls.restore(Snapshot.from_bytes(Path(path).read_bytes()))
        except InputError as error:
            raise InputError(f"{os.fspath(path)}: {error}", error.code) from None

    # The steps of the above, apart, for the store. They are not part of the public interface.

    @classmethod
    def from_spec(cls, spec: ModelSpec) -> Self:
        return cls.__new__(cls)._start(Engine(spec))

    @staticmethod
    def memory(spec: ModelSpec) -> int:
        """About how many bytes a model of this spec takes at most, without allocating them."""
        return Engine.memory(spec)

    def check_many(
        self,
        states: Vectors,
        actions: Vectors,
        next_states: Vectors,
        sources: Sources = None,
        first: Firsts = None,
    ) -> Samples:
        """The first half of `learn_many`, which changes nothing."""
        rows = self.channels.check_samples(states, actions, next_states)
        return Samples(rows, check_sources(sources, len(rows)), check_firsts(first, len(rows)))

    @property
    def last_event_id(self) -> int:
        """0 before the first event. It is cheap enough to read after every sample."""
        return self._engine.log.last_id

    def check_set_body(self, name: str) -> None:
        """Raise what `set_body` would, and change nothing."""
        self._engine.log.check_set_body(name)

    def check_rename_body(self, number: int, name: str) -> None:
        """Raise what `rename_body` would, and change nothing."""
        self._engine.log.check_rename_body(number, name)

    def apply(self, samples: Samples) -> Floats:
        """The second half of `learn_many`: (N, S), predicted before each update."""
        rows, names, first = samples
        if rows.shape != (len(names), self.channels.sample_size) or len(first) != len(names):
            raise InputError(f"samples of shape {rows.shape} are not this model's", "wrong_length")
        if not rows.flags.carray or rows.dtype != np.float64:  # which would be compiled anew
            rows = np.array(rows, np.float64, order="C")
        with self._writing:
            return self._engine.apply(rows, names, first)

    def apply_one(self, row: Packed, source: str, first: bool | None) -> Packed:
        """The second half of `learn`, whose first is `channels.check_sample`."""
        with self._writing:
            return self._engine.apply_one(row, source, first).tobytes()

    def snapshot(self) -> Snapshot:
        """A quick copy of the whole state. Its `to_bytes()` is slower, and is the model file."""
        with self._writing:
            return self._engine.snapshot()

    @classmethod
    def restore(cls, snapshot: Snapshot) -> Self:
        """Allocates `memory(snapshot.spec)`. Arrays that do not fit the spec raise `bad_file`."""
        return cls.__new__(cls)._start(Engine.restore(snapshot))
