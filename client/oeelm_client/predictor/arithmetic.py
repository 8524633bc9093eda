"""A predictor's `Dynamics`, in NumPy. `oeelm.model.arithmetic` is the compiled twin."""

from functools import cached_property

from oeelm_client.core.encoding import Encoding
from oeelm_client.predictor.dynamics import Version
from oeelm_client.predictor.file import Parts
from oeelm_client.predictor.horizons import Horizons
from oeelm_client.predictor.network import Floats, Network
from oeelm_client.predictor.residual import Trust
from oeelm_client.predictor.rollout import Rollouts


class Arithmetic:
    """Implements `Dynamics`."""

    def __init__(self, parts: Parts) -> None:
        self.encoding, self._parts = Encoding(parts.channels), parts
        self.row_numbers = 4 * (len(parts.network.bias) + 2 * self.encoding.inputs)

    def encode(self, windows: Floats) -> Floats:
        return self.encoding.encode(windows)

    def advance(self, windows: Floats, inputs: Floats) -> Floats:
        changes = self._parts.network.predict(inputs)
        if trust := self._parts.trust:
            changes = trust.changes(inputs, changes)
        return self.encoding.advance(windows[:, -1, : self.encoding.states], changes)

    def std(self, windows: Floats, inputs: Floats) -> Floats:
        return self.roll_out(windows, windows[:, -1:, self.encoding.states :], True)[1][:, 0]

    def roll_out(self, windows: Floats, plans: Floats, with_std: bool) -> list[Floats]:
        first = self.advance(windows, self.encode(windows))
        paths, rolled = self._rollouts(windows, plans, first, with_std)
        if not with_std:
            return [paths]
        return [paths, self.encoding.spread_along(paths, self._parts.horizons.std(rolled))]

    def network(self) -> Network:
        return self._parts.network

    def trust(self) -> Trust | None:
        return self._parts.trust

    def horizons(self) -> Horizons:
        return self._parts.horizons

    def input_range(self) -> tuple[Floats, Floats]:
        return self._parts.input_range

    @cached_property
    def _rollouts(self) -> Rollouts:
        return Rollouts(self.encoding, self._parts)


def version_of(parts: Parts, steady: bool = False) -> Version:
    """With `steady`, the steady network takes the plain one's place."""

    def arithmetic(parts: Parts) -> Arithmetic:
        return Arithmetic(parts._replace(network=parts.steady) if steady else parts)

    return Version(arithmetic(parts), parts.without_past and arithmetic(parts.without_past))
