"""The one interface that a model needs of a learner."""

import fnmatch
from collections.abc import Mapping
from typing import NamedTuple, Protocol

from oeelm.kernels.compiled import Flags, Floats, Ints
from oeelm.kernels.handle import Handle
from oeelm.learners.packed import Packed, Selection
from oeelm.learners.population import Population, Regime
from oeelm.learners.report import KnownBody, Report
from oeelm_client.core.files import Arrays
from oeelm_client.predictor.network import Network

__all__ = ["Counts", "Frozen", "Learner", "Population", "Regime", "check_ranges"]


class Counts(NamedTuple):
    """What has happened to a learner."""

    replaced: int  # features, ever
    archived: int  # features, now
    glitches: int  # samples too wild to learn
    body: int = 0  # the current one; bodies are numbered as they first appear
    body_changes: int = 0  # to a new body or to a known one
    body_returns: int = 0  # to a known one
    history: int | None = None  # the steps of the past that it uses, if it can tell


class Frozen(Protocol):
    """What queries need of a learner. No method changes anything, so threads may share it."""

    def predict(self, x: Floats) -> Floats:
        """(B, inputs) -> (B, outputs)."""

    def std(self, x: Floats) -> Floats:
        """(B, inputs) -> (B, outputs): the size of the error to expect of `predict`."""

    def without_past(self) -> "Frozen":
        """The best predictions from the present alone: like a learner whose inputs hold no lags."""

    def input_range(self) -> tuple[Floats, Floats]:
        """The least and greatest value learned of each input; zeros before the first sample.

        Also zeros for the lags, if the learner chooses among them.
        """

    def selection(self) -> Selection:
        """The inputs in use, which are those of `network` and `population`."""

    def network(self, steady: bool = False) -> Network:
        """A frozen NumPy copy of `predict`, or of its `steady` twin, which can be iterated."""

    def packed(self, into: Handle[Packed] | None = None) -> Handle[Packed]:
        """A copy of both for the compiled rollouts. `into` may be an earlier one."""

    def population(self) -> Population: ...


class Learner(Frozen, Protocol):
    """Learns `y` from `x`, both unscaled, as C-ordered float64 with one row a sample.

    Its constructor takes `inputs, outputs, features, regime, archive, seed`. Only `learn` changes
    it. It keeps no reference to an argument, and predicts finite numbers from any `x`.
    """

    report: Report | None  # `None` if it keeps no bodies apart, and so has no verbs for them
    rescalings: Ints  # how often it has given up a scale, which outdates all measures of error
    nameable_bodies: int  # how many `keep_body` can keep

    def learn(
        self, x: Floats, y: Floats, predicted: Floats, glitch: Flags, parked: bool = False
    ) -> None:
        """One update a row. Fills `predicted`, made before the row's update, and `glitch`.

        A glitch is a row too far from the data to be learned, or one that is not finite. The
        default learner takes a NaN in `y` for a missing value, and learns the row's other outputs.
        Of a robot that is `parked`, it learns only the rows that surprise it.
        """

    def foresee(self, x: Floats, predicted: Floats) -> None:
        """`predict` for one row, which must be learned next: that may then save the work."""

    def counts(self) -> Counts: ...

    def bodies(self) -> list[KnownBody]: ...

    def own_network(self, into: Handle[Packed] | None = None) -> Handle[Packed]:
        """`packed` for the current body, even while a rival predicts in its place."""

    def begin_body(
        self, since: int, drop: bool = False, motor: int | None = None, gain: float = 1.0
    ) -> None:
        """The latest `since` samples learned were a new body's, which starts as a copy of this one.

        With `drop`, the body that is left was a mistake: unless it is named it is dropped, and all
        its samples are the next one's. If `motor`, an index of the action, explains the change,
        `gain` is its strength relative to that in the body that is left.
        """

    def recall_body(self, number: int, since: int, drop: bool = False) -> None:
        """The same for a known body, which is back."""

    def drop_body(self, back_to: int) -> None:
        """The current body was a false alarm: it was that one all along. No change is counted."""

    def stand_in(self, on: bool, since: int = 0) -> None:
        """While this is on, a copy learns in the body's place, since the samples are faulty."""

    def set_body(self, number: int | None) -> int:
        """Make a known body current, or with `None` a new one. Keeps it, and returns its number."""

    def keep_body(self, number: int) -> None:
        """Never drop this body. `export` does not record that: say it again after `restore`."""

    def freeze(self, std: bool = True) -> Frozen:
        """A copy of what queries read, which later learning does not change.

        Without `std` it may be smaller, and must not be asked for that.
        """

    def export(self) -> Arrays:
        """A copy of all that must be stored for the learner to go on bit for bit."""

    def restore(self, arrays: Arrays, version: int) -> None:
        """Fill a new learner from the arrays of a model file of format `version`.

        Raises `ValueError` if they do not fit its settings, or would take a kernel out of bounds.
        """


def check_ranges(arrays: Arrays, ranges: Mapping[str, tuple[float, float]]) -> None:
    """Raise `ValueError` unless each array whose name fits a pattern is within its two bounds."""
    for pattern, (least, most) in ranges.items():
        for name in fnmatch.filter(arrays, pattern):
            if ((arrays[name] < least) | (arrays[name] > most)).any():
                raise ValueError(f"the learner's array {name!r} is out of range")
