"""The verbs that ask a model, on the compiled kernels. `oeelm_client.predictor` is the NumPy twin.

They change nothing and share no buffer, so threads may ask at once. A `ForwardModel` answers them
from its live arrays, and a `FrozenModel` from a small copy of those, with the same bits.
"""

from collections.abc import Callable
from functools import partial
from typing import Literal, NamedTuple, overload

from oeelm.kernels.compiled import Floats, Ints
from oeelm.kernels.handle import Handle
from oeelm.learners.base import Frozen
from oeelm.model import core, horizons
from oeelm.model.encoding import Layout
from oeelm.model.learners import named_features
from oeelm.model.rollout import roll_out
from oeelm.model.sources import AMBIGUOUS, Histories
from oeelm.model.spec import ModelSpec
from oeelm_client import inverse, jacobians
from oeelm_client.channels import Past
from oeelm_client.encoding import Encoding
from oeelm_client.goal import check_inverse
from oeelm_client.horizons import Horizons, untried
from oeelm_client.inverse import Inverse
from oeelm_client.missing import fill_windows
from oeelm_client.predictor import Predictor
from oeelm_client.predictor_file import Parts
from oeelm_client.query import Query
from oeelm_client.results import Feature, Linearization
from oeelm_client.sources import Source, check_source
from oeelm_client.vectors import Vectors, all_finite, place


class Knowledge(NamedTuple):
    """All that queries read."""

    spec: ModelSpec
    encoding: Encoding
    layout: Handle[Layout]
    learner: Frozen
    histories: Histories
    samples: Ints  # one number
    record: horizons.Record

    def freeze(self, learner: Frozen) -> "Knowledge":
        """A copy that learning does not change, around the learner's own."""
        histories, samples = self.histories.freeze(), self.samples.copy()
        record = horizons.Record._make(part.copy() for part in self.record)
        return self._replace(learner=learner, histories=histories, samples=samples, record=record)


class Queries:
    """What a `ForwardModel` and a `FrozenModel` have in common."""

    def __init__(self, knowledge: Knowledge) -> None:
        self.spec = knowledge.spec
        self.channels = knowledge.encoding.channels
        _, self._encoding, self._layout, self._learner, self._histories = knowledge[:5]
        self._samples, self._record = knowledge.samples, knowledge.record
        self._row_numbers = 3 * self._encoding.inputs  # of working space

    @property
    def samples(self) -> int:
        """How many have been learned."""
        return self._samples.item()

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
        query, name = self.channels.check_query(state, action, past), check_source(source)

        def answer(part: Query) -> tuple[Floats, ...]:
            windows, _ = self._windows(part, name)
            return self._step_with_std(windows) if return_std else (self._step(windows),)

        result = query.answer(answer, self._row_numbers)
        return (result[0], result[1]) if return_std else result[0]

    @overload
    def rollout(
        self,
        state: Vectors,
        actions: Vectors,
        *,
        return_std: Literal[False] = False,
        past: Past | None = None,
        source: Source = None,
    ) -> Floats: ...

    @overload
    def rollout(
        self,
        state: Vectors,
        actions: Vectors,
        *,
        return_std: Literal[True],
        past: Past | None = None,
        source: Source = None,
    ) -> tuple[Floats, Floats]: ...

    def rollout(
        self,
        state: Vectors,
        actions: Vectors,
        *,
        return_std: bool = False,
        past: Past | None = None,
        source: Source = None,
    ) -> Floats | tuple[Floats, Floats]:
        """The state after each action: (H, A) -> (H, S), or (B, H, A) -> (B, H, S).

        The first is `predict`'s. The later ones blend several trajectories, each as far as it has
        lately proved right so many steps ahead. With `return_std`, also the size of the error to
        expect in each of those numbers.
        """
        query, name = self.channels.check_rollout(state, actions, past), check_source(source)
        encoding, roll = self._encoding, self._rollouts(return_std)

        def answer(part: Query) -> list[Floats]:
            paths, spread = roll(self._windows(part, name)[0], part.plans())
            return [paths, self._horizons().std(encoding, paths, spread)] if return_std else [paths]

        numbers = self._row_numbers + 8 * return_std * query.plans().shape[1] * encoding.states
        result = query.answer(answer, numbers)
        return (result[0], result[1]) if return_std else result[0]

    def linearize(
        self, state: Vectors, action: Vectors, *, past: Past | None = None, source: Source = None
    ) -> Linearization:
        """`predict` and its analytic Jacobians. The classic learner refuses: `no_jacobian`."""
        query, name = self.channels.check_query(state, action, past), check_source(source)
        network = self._learner.network()
        return jacobians.linearize(
            self._encoding, network, query, lambda part: self._windows(part, name), self._step
        )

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
        source: Source = None,
    ) -> Inverse:
        """The action within the bounds which, held for `steps`, comes nearest to `target`.

        `target` maps some state channels to their wanted values. `low` and `high` are a number, or
        one for each commanded channel; without them, the range of the actions learned holds.
        `context` gives the values of the context channels. Where several actions would do, the
        small and familiar one is taken. The classic learner refuses: `no_jacobian`.
        """
        goal = check_inverse(self.channels, state, target, low, high, steps, context, past)
        if self.spec.learner == "classic":
            raise inverse.no_inverse()
        dynamics = inverse.Dynamics(
            self._encoding,
            self._learner.input_range(),
            self._horizons(),
            partial(self._windows, source=check_source(source)),
            partial(core.encode_all, self._layout),
            self._advance,
            lambda windows, plans: self._rollouts(False)(windows, plans),
        )
        return inverse.solve(dynamics, goal)

    def features(self) -> list[Feature]:
        return named_features(self._learner, self._encoding)

    def predictor(self) -> Predictor:
        """A frozen NumPy copy. Its `to_bytes()` is the predictor file."""
        learner = self._learner
        networks = learner.network(), learner.network(steady=True)
        return Predictor(
            Parts(self.channels, *networks, self._horizons(), learner.input_range(), self.samples)
        )

    def _horizons(self) -> Horizons:
        if self._record.trials[0]:
            return horizons.measured(self._record)
        network = self._learner.network()
        return untried(network.low, network.high)

    def _windows(self, query: Query, source: str) -> tuple[Floats, Ints]:
        """Each row's window, with no value missing, and how many of its past steps are real."""
        channels = self.channels
        windows, depth = self._encoding.windows(query)
        incomplete = channels.missing == "predict" and not all_finite(windows)
        if query.past is None and (channels.history or incomplete):
            row, cause = self._histories.recall(self._layout, source, windows, depth)
            if row >= 0 and channels.history and not channels.auto_history:
                state = place("the state", [query.first_row + row] * (query.state.ndim - 1))
                raise channels.missing_past(
                    f"{state} is the latest next_state of several sources, and no source= names one"
                    if cause == AMBIGUOUS
                    else f"{state} is not the latest next_state of any source"
                )
        if incomplete:
            fill_windows(channels, windows, self._step)
        return windows, depth

    def _step(self, windows: Floats) -> Floats:
        return self._advance(windows, core.encode_all(self._layout, windows))

    def _advance(self, windows: Floats, x: Floats) -> Floats:
        return core.advance_all(self._layout, windows, self._learner.predict(x))

    def _rollouts(self, with_spread: bool) -> Callable[[Floats, Floats], tuple[Floats, Floats]]:
        """`roll_out` from windows and plans, on a copy of the networks as they are now."""
        layout, network = self._layout, self._learner.packed()

        def roll(windows: Floats, plans: Floats) -> tuple[Floats, Floats]:
            x = core.encode_all(layout, windows)
            first = self._learner.predict(x)
            return roll_out(layout, network, self._record, windows, x, first, plans, with_spread)

        return roll

    def _step_with_std(self, windows: Floats) -> tuple[Floats, Floats]:
        x = core.encode_all(self._layout, windows)
        changes, states = self._learner.predict(x), windows[:, -1, : self._encoding.states]
        std = self._encoding.spread(states, changes, self._learner.std(x))
        return core.advance_all(self._layout, windows, changes), std


class FrozenModel(Queries):
    """A model as it was at one moment, for queries in another thread while it goes on learning."""
