"""A model's `Dynamics`, compiled. `oeelm_client.predictor.arithmetic` is the NumPy twin."""

from functools import cached_property
from typing import NamedTuple

from oeelm.kernels.compiled import Floats
from oeelm.kernels.handle import Handle
from oeelm.learners.base import Frozen
from oeelm.learners.packed import Packed
from oeelm.model import core, horizons
from oeelm.model.encoding import Layout
from oeelm.model.foresight import Outlook
from oeelm.model.physics import residual
from oeelm.model.rollout import roll_out
from oeelm_client.core.encoding import Encoding
from oeelm_client.predictor.file import Parts
from oeelm_client.predictor.horizons import Horizons, untested
from oeelm_client.predictor.network import Network
from oeelm_client.predictor.residual import Trust


class View(NamedTuple):
    """A learner with the encoding of its inputs: with the past, or without."""

    encoding: Encoding
    layout: Handle[Layout]
    learner: Frozen


class Arithmetic:
    """Implements `Dynamics`. It keeps copies of the networks, so it serves one version only."""

    def __init__(self, view: View, outlook: Outlook, record: horizons.Record) -> None:
        self.encoding, self._layout, self._learner = view
        self.row_numbers = 3 * self.encoding.inputs
        self._outlook, self._record = outlook, record

    def encode(self, windows: Floats) -> Floats:
        x = core.encode_all(self._layout, windows)
        if self.encoding.channels.physics:
            residual.guess_all(self._layout, windows, x)
        return x

    def advance(self, windows: Floats, inputs: Floats) -> Floats:
        return core.advance_all(self._layout, windows, self._changes(inputs))

    def std(self, windows: Floats, inputs: Floats) -> Floats:
        states, changes = windows[:, -1, : self.encoding.states], self._changes(inputs)
        return self.encoding.spread(states, changes, self._learner.std(inputs))

    def roll_out(self, windows: Floats, plans: Floats, with_std: bool) -> list[Floats]:
        x = self.encode(windows)
        known = self._layout, self._packed, self._outlook.coverage, self._weights
        paths, rolled = roll_out(*known, windows, x, self._changes(x), plans, with_std)
        if not with_std:
            return [paths]
        return [paths, self.encoding.spread_along(paths, self.horizons().std(rolled))]

    def network(self) -> Network:
        return self._network

    def trust(self) -> Trust | None:
        if not self.encoding.guesses:
            return None
        data = self._outlook.coverage.state
        return Trust(self.encoding.guessed, data.in_numpy(), data.trust[residual.SHARE].copy())

    def horizons(self) -> Horizons:
        def guess() -> Horizons:
            return untested(self._network.low, self._network.high)

        if not self._record.learned.any():
            return guess()
        return horizons.measured(self._record, guess, self._outlook.surprise)

    def input_range(self) -> tuple[Floats, Floats]:
        return self._learner.input_range()

    def parts(self, samples: int) -> Parts:
        """Copies, for a predictor."""
        steady = self._learner.network(steady=True)
        known = self.horizons(), self.input_range(), self._outlook.coverage.state.in_numpy()
        return Parts(self.encoding.channels, self._network, steady, *known, samples, self.trust())

    def _changes(self, x: Floats) -> Floats:
        changes = self._learner.predict(x)
        if self.encoding.channels.physics:
            residual.add_guess_to_all(self._layout, self._outlook.coverage, x, changes)
        return changes

    @cached_property
    def _network(self) -> Network:
        return self._learner.network()

    @cached_property
    def _packed(self) -> Handle[Packed]:
        return self._learner.packed()

    @cached_property
    def _weights(self) -> Floats:
        return self._record.weights[: max(horizons.reach(self._record), 1)]
