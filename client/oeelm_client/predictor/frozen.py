"""A frozen copy of a model that runs on NumPy alone."""

from typing import Any, Literal, overload

from oeelm_client.core.channels import Past
from oeelm_client.core.goal import check_inverse
from oeelm_client.core.vectors import Vectors
from oeelm_client.predictor import file as predictor_file
from oeelm_client.predictor import inverse, verbs, weights
from oeelm_client.predictor.arithmetic import version_of
from oeelm_client.predictor.inverse import Inverse
from oeelm_client.predictor.network import Floats
from oeelm_client.wire.results import Linearization

FORMAT = predictor_file.FORMAT


class Predictor:
    """Answers as its model did after `samples` samples. It never changes, so threads may share it.

    It knows no sources: with history, a query takes `past=(states, actions)`. With
    `history="auto"`, one without gets the best prediction from the present alone.
    """

    def __init__(self, parts: predictor_file.Parts) -> None:
        self.channels = parts.channels
        self.samples = parts.samples
        self._parts, self._network = parts, parts.network
        self._version = version_of(parts)
        self._steady = version_of(parts, steady=True)
        self._row_numbers = self._version.dynamics.row_numbers
        self._encoding = self._version.dynamics.encoding

    @overload
    def predict(
        self,
        state: Vectors,
        action: Vectors,
        *,
        return_std: Literal[False] = False,
        past: Past | None = None,
    ) -> Floats: ...

    @overload
    def predict(
        self,
        state: Vectors,
        action: Vectors,
        *,
        return_std: Literal[True],
        past: Past | None = None,
    ) -> tuple[Floats, Floats]: ...

    def predict(
        self, state: Vectors, action: Vectors, *, return_std: bool = False, past: Past | None = None
    ) -> Floats | tuple[Floats, Floats]:
        """(S,), (A,) -> (S,), or (B, S), (B, A) -> (B, S). A single vector serves every row.

        With `return_std`, also the size of the error to expect in each channel.
        """
        query = self.channels.check_query(state, action, past)
        return verbs.predict(self._version, query, return_std)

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
        return verbs.rollout(self._version, query, return_std)

    def linearize(
        self, state: Vectors, action: Vectors, *, past: Past | None = None
    ) -> Linearization:
        """`predict` and its analytic Jacobians, at one point or at a batch of them."""
        query = self.channels.check_query(state, action, past)
        return verbs.linearize(self._version, query, past is not None)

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
        return inverse.solve(self._version, goal)

    # For a controller of your own. `docs/how-to/export.md` describes these.

    def step(self, state: Vectors, action: Vectors, *, past: Past | None = None) -> Floats:
        """`predict` on the steady network: the exported step, which is stable when iterated."""
        query = self.channels.check_query(state, action, past)
        return self._steady.answer(query, lambda start: [start.step()], self._row_numbers)[0]

    def to_casadi(self, *, steady: bool = True) -> tuple[Any, Floats]:
        """A CasADi function, and its present `weights()`. Needs the extra `casadi`.

        It is `function(state, action, weights)`. With a history, `past_states, past_actions` may
        follow. It takes the weights of any model with the same settings.
        """
        vector = self.weights(steady=steady)
        from oeelm_client.predictor.symbolic import Step

        return Step(self._parts), vector

    def weights(self, *, steady: bool = True) -> Floats:
        """The network of `step`, or else of `predict`, as a vector whose size never changes."""
        return weights.flatten(self._parts, steady)

    def to_weights_file(self, *, steady: bool = True) -> bytes:
        """`weights()` as the file that exported C loads."""
        return weights.to_file(self._parts, steady)

    def to_bytes(self) -> bytes:
        """The predictor file."""
        return predictor_file.write(self._parts)

    @classmethod
    def from_bytes(cls, data: bytes) -> "Predictor":
        """Raises `InputError` with the code `bad_file` or `newer_format`."""
        return cls(predictor_file.read(data))
