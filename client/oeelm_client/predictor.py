"""A frozen copy of a model that runs on NumPy alone. `oeelm.model.queries` is the compiled twin."""

from oeelm_client import jacobians, predictor_file
from oeelm_client.channels import Channels, Past
from oeelm_client.encoding import Encoding, Ints
from oeelm_client.missing import fill_windows
from oeelm_client.network import Floats, Network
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

    def __init__(
        self, channels: Channels, network: Network, input_range: tuple[Floats, Floats], samples: int
    ) -> None:
        self.channels = channels
        self.samples = samples
        self._network = network
        self._input_range = input_range
        self._encoding = Encoding(channels)
        self._row_numbers = 4 * (len(network.bias) + 2 * self._encoding.inputs)  # of working space

    def predict(self, state: Vectors, action: Vectors, *, past: Past | None = None) -> Floats:
        """(S,), (A,) -> (S,), or (B, S), (B, A) -> (B, S). A single vector serves every row."""
        query = self.channels.check_query(state, action, past)
        return query.answer(lambda part: [self._step(self._windows(part)[0])], self._row_numbers)[0]

    def rollout(self, state: Vectors, actions: Vectors, *, past: Past | None = None) -> Floats:
        """The state after each action: (H, A) -> (H, S), or (B, H, A) -> (B, H, S)."""
        query = self.channels.check_rollout(state, actions, past)

        def answer(part: Query) -> list[Floats]:
            windows, encoding = self._windows(part)[0], self._encoding
            fence = encoding.fence(windows[:, -1, : encoding.states], *self._input_range)
            return [roll_out(encoding, self._network.predict, fence, windows, part.plans())]

        return query.answer(answer, self._row_numbers)[0]

    def linearize(
        self, state: Vectors, action: Vectors, *, past: Past | None = None
    ) -> Linearization:
        """`predict` and its analytic Jacobians, at one point or at a batch of them."""
        query = self.channels.check_query(state, action, past)
        return jacobians.linearize(self._encoding, self._network, query, self._windows, self._step)

    def to_bytes(self, format: int = FORMAT) -> bytes:
        """The predictor file. Format 1 is for the first release, and cannot hold a pose."""
        parts = predictor_file.Parts(self.channels, self._network, self._input_range, self.samples)
        return predictor_file.write(parts, format)

    @classmethod
    def from_bytes(cls, data: bytes) -> "Predictor":
        """Raises `InputError` with the code `bad_file` or `newer_format`."""
        return cls(*predictor_file.read(data))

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
