"""A frozen copy of a model that runs on NumPy alone. `oeelm.model.queries` is the compiled twin."""

from typing import Any, Literal, overload

from oeelm_client import inverse, jacobians, predictor_file, weights
from oeelm_client.channels import Past
from oeelm_client.encoding import Encoding, Ints
from oeelm_client.goal import check_inverse
from oeelm_client.inverse import Inverse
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

        def answer(part: Query) -> list[Floats]:
            paths, spread = self._roll_out(self._windows(part)[0], part.plans())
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

    def inverse(
        self,
        state: Vectors,
        target: Vectors,
        low: Vectors = None,
        high: Vectors = None,
        steps: int = 1,
        context: Vectors = None,
        *,
        past: Past | None = None,
    ) -> Inverse:
        """The action within the bounds which, held for `steps`, comes nearest to `target`."""
        goal = check_inverse(self.channels, state, target, low, high, steps, context, past)
        if self._network.unit != "smooth":
            raise inverse.no_inverse()
        encoding, parts = self._encoding, self._parts
        verbs = self._windows, encoding.encode, self._advance, self._roll_out
        dynamics = inverse.Dynamics(encoding, parts.input_range, parts.horizons, *verbs)
        return inverse.solve(dynamics, goal)

    # For a controller of your own. `docs/export.md` describes these.

    def step(self, state: Vectors, action: Vectors, *, past: Past | None = None) -> Floats:
        """`predict` on the steady network: the exported step, which is stable when iterated."""
        query, encoding = self.channels.check_query(state, action, past), self._encoding

        def answer(part: Query) -> list[Floats]:
            windows = self._windows(part)[0]
            changes = self._parts.steady.predict(encoding.encode(windows))
            return [encoding.advance(windows[:, -1, : encoding.states], changes)]

        return query.answer(answer, self._row_numbers)[0]

    def to_casadi(self, *, steady: bool = True) -> tuple[Any, Floats]:
        """A CasADi function, and its present `weights()`. Needs the extra `casadi`.

        It is `function(state, action, weights)`, with `past_states, past_actions` after those if
        the model has a history. It takes the weights of any model with the same settings.
        """
        vector = self.weights(steady=steady)
        from oeelm_client.symbolic import step_function

        return step_function(self._encoding, self._network), vector

    def weights(self, *, steady: bool = True) -> Floats:
        """The network of `step`, or else of `predict`, as a vector whose size never changes."""
        return weights.flatten(self._exported(steady))

    def to_weights_file(self, *, steady: bool = True) -> bytes:
        """`weights()` as the file that exported C loads."""
        return weights.to_file(self.channels, self._exported(steady), self.samples)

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
        return self._advance(windows, self._encoding.encode(windows))

    def _advance(self, windows: Floats, inputs: Floats) -> Floats:
        states = windows[:, -1, : self._encoding.states]
        return self._encoding.advance(states, self._network.predict(inputs))

    def _roll_out(self, windows: Floats, plans: Floats) -> tuple[Floats, Floats]:
        encoding, parts = self._encoding, self._parts
        fence = encoding.fence(windows[:, -1, : encoding.states], *parts.input_range)
        networks = parts.network, parts.steady
        return roll_out(encoding, networks, parts.horizons, fence, windows, plans)

    def _exported(self, steady: bool) -> Network:
        return self._parts.steady if steady else self._network
