"""The model as the store and the server use it. None of this is public."""

from typing import Self

import numpy as np

from oeelm.kernels.compiled import Floats
from oeelm.model import saving
from oeelm.model.engine import Early, Engine
from oeelm.model.forward import ForwardModel
from oeelm.model.queries import FrozenModel
from oeelm.model.samples import Samples
from oeelm.model.snapshot import Snapshot
from oeelm.model.spec import ModelSpec
from oeelm_client.core.errors import InputError
from oeelm_client.core.sources import Firsts, Sources, check_firsts, check_sources
from oeelm_client.core.vectors import Vectors
from oeelm_client.wire.frames import Packed


class ServedModel(ForwardModel):
    """A `ForwardModel` whose verbs also come in steps, so that a journal can stand between."""

    @classmethod
    def from_spec(cls, spec: ModelSpec) -> Self:
        return cls._around(Engine(spec))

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

    def apply(self, samples: Samples) -> Floats:
        """The second half of `learn_many`: (N, S), predicted before each update."""
        rows, names, first = samples
        if rows.shape != (len(names), self.channels.sample_size) or len(first) != len(names):
            raise InputError(f"samples of shape {rows.shape} are not this model's", "wrong_length")
        if not rows.flags.carray or rows.dtype != np.float64:  # which would be compiled anew
            rows = np.array(rows, np.float64, order="C")
        with self._writing:
            return self._engine.apply(rows, names, first)

    def apply_one(
        self, row: Packed, source: str, first: bool | None, early: Early | None = None
    ) -> Packed:
        """The second half of `learn`, whose first is `channels.check_sample`."""
        with self._writing:
            return self._engine.apply_one(row, source, first, early).tobytes()

    def horizon_errors(self) -> tuple[Floats, Floats]:
        """The recent error of rollouts, (steps, S), and their skill, as far as backtests reach."""
        with self._writing:
            return self._engine.foresight.errors(self.observed)

    def offsets(self) -> Floats:
        """Each action's `Motor.offset`, with NaN for `None` and for context."""
        with self._writing:
            return self._engine.offsets()

    def snapshot(self) -> Snapshot:
        """A quick copy of the whole state. Its `to_bytes()` is slower, and is the model file."""
        return self._snapshot()

    @classmethod
    def restore(cls, snapshot: Snapshot, fresh: bool = False, foreign: bool = False) -> Self:
        """Allocates `memory(snapshot.spec)`. Arrays that do not fit the spec raise `bad_file`.

        A `foreign` snapshot is a user's file, which is tried out first.
        """
        if foreign:
            saving.try_out(snapshot)
        return cls._around(saving.restore(snapshot, fresh))

    def freeze(self, std: bool = False) -> FrozenModel:
        """A small copy that answers queries. Only with `std` can it give `return_std`."""
        return FrozenModel(self._freeze(std))
