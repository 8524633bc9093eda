"""A frozen copy of a model that runs on NumPy alone. `oeelm.model.queries` is the compiled twin."""

from typing import Literal, overload

from oeelm_client import jacobians, predictor_file
from oeelm_client.channels import Past
from oeelm_client.encoding import Encoding, Ints
from oeelm_client.missing import fill_windows
from oeelm_client.network import Floats
from oeelm_client.query import Query
from oeelm_client.results import Linearization
from oeelm_client.rollout import roll_out
from oeelm_client.vectors import Vectors

FORMAT = predictor_file.FORMAT


class Predictor:
    """Answers as its model did after `samples` samples. It never changes, so threads may share it.

    It knows no sources: with history, a query takes `past=(states, actions)`. With
    `history="auto"`, one without is answered as at an episode's start.
    """

    def __init__(self, parts: predictor_file.Parts) -> None:
        self.channels = parts.channels
        self.samples = parts.samples
        self._parts, self._network = parts, parts.network
        self._encoding = Encoding(parts.channels)
        self._row_numbers = 4 * (len(self._network.bias) + 2 * self._encoding.inputs)  # to work in

    def predict(self, state: Vectors, action: Vectors, *, past: Past | None = None) -> Floats:
        """(S,), (A,) -> (S,), or (B, S), (B, A) -> (B, S). A single vector serves every row."""
        query = self.channels.check_query(state, action, past)
        return query.answer(lambda part: [self._step(self._windows(part)[0])], self._row_numbers)[0]

    @overload
    def rollout(
        self,
        state: Vectors,
        actions: Vectors,
        *,
        return_std: Literal[False] = False,
        past: Past | None = None,
    ) -> Floats: ...

    @overload
    def rollout(
        self,
        state: Vectors,
        actions: Vectors,
        *,
        return_std: Literal[True],
        past: Past | None = None,
    ) -> tuple[Floats, Floats]: ...

    def rollout(
        self,
        state: Vectors,
        actions: Vectors,
        *,
        return_std: bool = False,
        past: Past | None = None,
    ) -> Floats | tuple[Floats, Floats]:
        """The state after each action: (H, A) -> (H, S), or (B, H, A) -> (B, H, S).

        With `return_std`, also the size of the error to expect in each of those numbers.
        """
        query = self.channels.check_rollout(state, actions, past)
        encoding, horizons = self._encoding, self._parts.horizons
        networks = self._network, self._parts.steady

        def answer(part: Query) -> list[Floats]:
            windows = self._windows(part)[0]
            fence = encoding.fence(windows[:, -1, : encoding.states], *self._parts.input_range)
            paths, spread = roll_out(encoding, networks, horizons, fence, windows, part.plans())
            return [paths, horizons.std(encoding, paths, spread)] if return_std else [paths]

        result = query.answer(
            answer, self._row_numbers + 16 * query.plans().shape[1] * encoding.states
        )
        return (result[0], result[1]) if return_std else result[0]

    def linearize(
        self, state: Vectors, action: Vectors, *, past: Past | None = None
    ) -> Linearization:
        """`predict` and its analytic Jacobians, at one point or at a batch of them."""
        query = self.channels.check_query(state, action, past)
        return jacobians.linearize(self._encoding, self._network, query, self._windows, self._step)

    def to_bytes(self, format: int = FORMAT) -> bytes:
        """The predictor file. Format 1, for the first release, holds the plain network alone."""
        return predictor_file.write(self._parts, format)

    @classmethod
    def from_bytes(cls, data: bytes) -> "Predictor":
        """Raises `InputError` with the code `bad_file` or `newer_format`."""
        return cls(predictor_file.read(data))

    def _windows(self, query: Query) -> tuple[Floats, Ints]:
        channels = self.channels
        if channels.history and query.past is None and not channels.auto_history:
            raise channels.missing_past("a predictor remembers no steps")
        windows, depth = self._encoding.windows(query)
        if channels.missing == "predict":
            fill_windows(channels, windows, self._step)
        return windows, depth

    def _step(self, windows: Floats) -> Floats:
        changes = self._network.predict(self._encoding.encode(windows))
        return self._encoding.advance(windows[:, -1, : self._encoding.states], changes)
