"""A remote model's predictions, made on this computer."""

from collections.abc import Callable
from typing import Any, Literal, overload

from oeelm_client.core.channels import Past
from oeelm_client.core.errors import OeelmError
from oeelm_client.core.vectors import Vectors
from oeelm_client.predictor.frozen import Predictor
from oeelm_client.predictor.inverse import Inverse
from oeelm_client.predictor.network import Floats
from oeelm_client.wire.results import Linearization


class LocalPredictor:
    """What `remote.predictor()` returns. It never waits for the server, and works on without it.

    A refresh replaces `frozen` as a whole, so each answer comes from one version of the model. To
    have several answers from the same version, take `frozen` and ask that.
    """

    def __init__(self, frozen: Predictor, latest: Callable[[], int]) -> None:
        self.frozen = frozen
        self.error: OeelmError | None = None  # why the last refresh failed, if it did
        self._latest = latest

    @property
    def samples(self) -> int:
        """How many samples the model had learned when this copy was made."""
        return self.frozen.samples

    @property
    def behind(self) -> int:
        """How many more it has learned since, by the server's latest reply to this client."""
        return max(self._latest() - self.samples, 0)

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
        if return_std:
            return self.frozen.predict(state, action, return_std=True, past=past)
        return self.frozen.predict(state, action, past=past)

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
        if return_std:
            return self.frozen.rollout(state, actions, return_std=True, past=past)
        return self.frozen.rollout(state, actions, past=past)

    def linearize(
        self, state: Vectors, action: Vectors, *, past: Past | None = None
    ) -> Linearization:
        return self.frozen.linearize(state, action, past=past)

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
        return self.frozen.inverse(state, target, low, high, steps, context, past=past)

    def step(self, state: Vectors, action: Vectors, *, past: Past | None = None) -> Floats:
        return self.frozen.step(state, action, past=past)

    def to_casadi(self, *, steady: bool = True) -> tuple[Any, Floats]:
        return self.frozen.to_casadi(steady=steady)

    def weights(self, *, steady: bool = True) -> Floats:
        return self.frozen.weights(steady=steady)

    def to_weights_file(self, *, steady: bool = True) -> bytes:
        return self.frozen.to_weights_file(steady=steady)
