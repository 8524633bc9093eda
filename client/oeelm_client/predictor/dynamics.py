"""What the verbs need of a model, and which of its predictors answers each row of a query."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple, Protocol

import numpy as np

from oeelm_client.core.encoding import Encoding, Ints
from oeelm_client.core.missing import fill_windows
from oeelm_client.core.query import Query
from oeelm_client.core.sources import AMBIGUOUS, UNKNOWN
from oeelm_client.core.vectors import all_finite, place
from oeelm_client.predictor.horizons import Horizons
from oeelm_client.predictor.network import Floats, Network
from oeelm_client.predictor.residual import Trust


class Dynamics(Protocol):
    """A model's arithmetic, in NumPy or compiled. `Encoding` says what windows and inputs are."""

    encoding: Encoding
    row_numbers: int  # about how many numbers of working space a row takes

    def encode(self, windows: Floats) -> Floats:
        """As `Encoding.encode`."""

    def advance(self, windows: Floats, inputs: Floats) -> Floats:
        """(B, S): the next states. Of the windows, only the present step is read."""

    def std(self, windows: Floats, inputs: Floats) -> Floats:
        """(B, S): the size of the error to expect of `advance`."""

    def roll_out(self, windows: Floats, plans: Floats, with_std: bool) -> list[Floats]:
        """The paths (B, H, S), and perhaps their `std`.

        `plans` are (B or 1, H, A), and the windows hold their first actions.
        """

    def network(self) -> Network: ...

    def trust(self) -> Trust | None:
        """With a physics, whose residual the network then predicts."""

    def horizons(self) -> Horizons: ...

    def input_range(self) -> tuple[Floats, Floats]: ...


class Start(NamedTuple):
    """Some rows of a query, with what answers them."""

    dynamics: Dynamics
    rows: Ints  # their places in the whole query
    windows: Floats  # with no value missing
    depth: Ints  # how many of each window's past steps are real, and not padding

    def step(self) -> Floats:
        return _step(self.dynamics, self.windows)


class Version(NamedTuple):
    """One version of a model, as a query meets it."""

    dynamics: Dynamics
    # Answers where the past is unknown. Without it, such a query is refused under a fixed history.
    without_past: Dynamics | None = None
    # Fills in the past of the windows whose present is a state of a source, and gives their depths.
    recall: Callable[[Floats], Ints] | None = None

    def answer(
        self, query: Query, answer: Callable[[Start], Sequence[Floats]], numbers_per_row: int
    ) -> Sequence[Floats]:
        """`Query.answer`, for an `answer` that takes rows which start alike."""

        def of_part(part: Query) -> Sequence[Floats]:
            first, *others = starts = self._starts(part, part.first_row - query.first_row)
            if not others:
                return answer(first)
            order = np.argsort(np.concatenate([start.rows for start in starts]))
            answers = zip(*map(answer, starts), strict=True)
            return [np.concatenate(arrays)[order] for arrays in answers]

        return query.answer(of_part, numbers_per_row)

    def _starts(self, query: Query, offset: int) -> list[Start]:
        """The rows whose past is known, and the others."""
        encoding, rows = self.dynamics.encoding, np.arange(offset, offset + query.rows)
        if self.without_past and query.past is None and not self.recall:
            return Version(self.without_past)._starts(query, offset)
        channels, (windows, depth) = encoding.channels, encoding.windows(query)
        incomplete = channels.missing == "predict" and not all_finite(windows)
        starts = [Start(self.dynamics, rows, windows, depth)]
        if query.past is None and (channels.history or incomplete):
            found = self.recall(windows) if self.recall else np.full(query.rows, UNKNOWN)
            np.maximum(found, 0, out=depth)
            if channels.history and found.min(initial=0) < 0:
                if not channels.auto_history:
                    raise channels.missing_past(self._cause(query, found))
                if self.without_past:
                    known, lost = found >= 0, found < 0
                    starts = [Start(self.without_past, rows[lost], windows[lost, -1:], depth[lost])]
                    if known.any():
                        starts += [Start(self.dynamics, rows[known], windows[known], depth[known])]
        for dynamics, _, windows, _ in starts if incomplete else ():
            fill_windows(channels, windows, partial(_step, dynamics))
        return starts

    def _cause(self, query: Query, found: Ints) -> str:
        """Why the first row without a past has none."""
        if not self.recall:
            return "a predictor remembers no steps"
        row = int(np.argmax(found < 0))
        state = place("the state", [query.first_row + row] * (query.state.ndim - 1))
        if found[row] == AMBIGUOUS:
            return f"{state} is that of several sources, and no source= names one"
        return f"{state} is not the latest next_state of any source, nor a recent one"


def _step(dynamics: Dynamics, windows: Floats) -> Floats:
    return dynamics.advance(windows, dynamics.encode(windows))
