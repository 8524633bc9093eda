"""The verbs that ask a model, and the version of it that each call sees.

They change nothing and share no buffer, so threads may ask at once. A `ForwardModel` answers them
from its live arrays, and a `FrozenModel` from a small copy of those, with the same bits.
"""

from collections.abc import Callable
from functools import partial
from typing import Literal, NamedTuple, TypeVar, overload

from oeelm.kernels.compiled import Floats, Ints
from oeelm.learners.base import Frozen
from oeelm.model.arithmetic import Arithmetic, View
from oeelm.model.foresight import Outlook
from oeelm.model.learners import named_features
from oeelm.model.sources import Histories
from oeelm.model.spec import ModelSpec
from oeelm_client.core.channels import Past
from oeelm_client.core.goal import check_inverse
from oeelm_client.core.sources import Source, check_source, is_named
from oeelm_client.core.vectors import Vectors
from oeelm_client.predictor import inverse, verbs
from oeelm_client.predictor.dynamics import Version
from oeelm_client.predictor.frozen import Predictor
from oeelm_client.predictor.inverse import Inverse
from oeelm_client.wire.results import Feature, Linearization

Answer = TypeVar("Answer")


class Knowledge(NamedTuple):
    """All that queries read."""

    spec: ModelSpec
    views: tuple[View, ...]  # with the past, and under `history="auto"` also without
    outlook: Outlook
    histories: Histories
    samples: Ints  # one number

    def freeze(self, learner: Frozen) -> "Knowledge":
        """A copy that learning does not change, around the learner's own."""
        learners = zip(self.views, (learner, learner.without_past()), strict=False)
        views = tuple(view._replace(learner=each) for view, each in learners)
        copies = self.outlook.copy(), self.histories.freeze(), self.samples.copy()
        return Knowledge(self.spec, views, *copies)

    def version(self, source: str) -> Version:
        """For one query, during which the arrays must not change."""
        return Version(*self._both(), partial(self.histories.recall, self.views[0].layout, source))

    def predictor(self) -> Predictor:
        (own, other), samples = self._both(), self.samples.item()
        without_past = other.parts(samples) if other else None
        return Predictor(own.parts(samples)._replace(without_past=without_past))

    def features(self) -> list[Feature]:
        return named_features(self.views[0].learner, self.views[0].encoding)

    def _both(self) -> tuple[Arithmetic, Arithmetic | None]:
        views, outlook = self.views, self.outlook
        other = Arithmetic(views[1], outlook, outlook.records[1]) if len(views) > 1 else None
        return Arithmetic(views[0], outlook, outlook.records[0]), other


class Queries:
    """What a `ForwardModel` and a `FrozenModel` have in common."""

    def __init__(self, knowledge: Knowledge) -> None:
        self.spec = knowledge.spec
        self.channels = knowledge.views[0].encoding.channels
        self._knowledge = knowledge

    @property
    def samples(self) -> int:
        """How many have been learned."""
        return self._knowledge.samples.item()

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
        query = self.channels.check_query(state, action, past)
        verb = partial(verbs.predict, query=query, with_std=return_std)
        return self._ask(verb, past, source, query.rows, return_std)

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
        query = self.channels.check_rollout(state, actions, past)
        verb = partial(verbs.rollout, query=query, with_std=return_std)
        return self._ask(verb, past, source, query.rows * query.action.shape[-2])

    def linearize(
        self, state: Vectors, action: Vectors, *, past: Past | None = None, source: Source = None
    ) -> Linearization:
        """`predict` and its analytic Jacobians. The classic learner refuses: `no_jacobian`.

        With `history="auto"` and neither `past` nor `source`, `d_state` and `d_action` are the
        whole linear model, as without history, and `d_past` is zero.
        """
        query = self.channels.check_query(state, action, past)
        wants_past = past is not None or is_named(check_source(source))
        verb = partial(verbs.linearize, query=query, wants_past=wants_past)
        return self._ask(verb, past, source, query.rows * len(self.channels.state))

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
        verb = partial(inverse.solve, goal=goal)
        return self._ask(verb, past, source, goal.query.rows * goal.predictions)

    def features(self) -> list[Feature]:
        return self._read(Knowledge.features)

    def predictor(self) -> Predictor:
        """A frozen NumPy copy. Its `to_bytes()` is the predictor file."""
        return self._read(Knowledge.predictor)

    def _ask(
        self,
        verb: Callable[[Version], Answer],
        past: Past | None,
        source: Source,
        predictions: int,
        std: bool = False,
    ) -> Answer:
        name = check_source(source)

        def ask(knowledge: Knowledge) -> Answer:
            if past is None and is_named(name):
                knowledge.histories.check_known(name)
            return verb(knowledge.version(name))

        return self._read(ask, predictions, std)

    def _read(
        self, read: Callable[[Knowledge], Answer], predictions: int = 0, std: bool = False
    ) -> Answer:
        """Let `read` see one version. It makes about so many `predictions`, perhaps with `std`."""
        return read(self._knowledge)


class FrozenModel(Queries):
    """A model as it was at one moment, for queries in another thread while it goes on learning."""
