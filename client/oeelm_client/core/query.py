"""A query that has been checked, and how a large one is answered in bounded memory."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from oeelm_client.predictor.network import Floats

_WORKING_NUMBERS = 2**21  # 16 MB, for the rows that are answered at a time


class Query(NamedTuple):
    """Each array is as the user shaped it: with a batch axis, or shared by all rows."""

    state: Floats  # (S,) or (B, S)
    action: Floats  # (A,) or (B, A); in a rollout, (H, A) or (B, H, A)
    past: tuple[Floats, Floats] | None  # (steps, S) or (B, steps, S), and likewise with A
    batch: int | None  # B, if any array has that axis
    is_rollout: bool = False
    first_row: int = 0  # of a part, in the whole query

    @property
    def rows(self) -> int:
        return 1 if self.batch is None else self.batch

    def plans(self) -> Floats:
        """A rollout's actions, as (B or 1, H, A)."""
        return self.action if self.action.ndim == 3 else self.action[None]

    def first_action(self) -> Floats:
        """(A,) or (B, A). Zeros, for a rollout without steps."""
        action = self.action
        if not self.is_rollout:
            return action
        return action[..., 0, :] if action.shape[-2] else np.zeros(action.shape[-1])

    def part(self, start: int, stop: int) -> "Query":
        """Some of the rows of a batch, as views."""

        def cut(array: Floats, shared: int) -> Floats:
            return array if array.ndim == shared else array[start:stop]

        return Query(
            cut(self.state, 1),
            cut(self.action, 1 + self.is_rollout),
            self.past and (cut(self.past[0], 2), cut(self.past[1], 2)),
            None if self.batch is None else min(stop, self.batch) - start,
            self.is_rollout,
            self.first_row + start,
        )

    def answer(
        self, answer: Callable[["Query"], Sequence[Floats]], numbers_per_row: int
    ) -> Sequence[Floats]:
        """The arrays that `answer` gives, without their batch axis if the query has none.

        `answer` works on about `numbers_per_row` numbers for each row, so it gets a few at a time.
        """
        if self.batch is None:
            return [array[0] for array in answer(self)]
        size = max(1, _WORKING_NUMBERS // numbers_per_row)
        if self.batch <= size:
            return answer(self)
        results: list[Floats] = []
        for start in range(0, self.batch, size):
            arrays = answer(self.part(start, start + size))
            results = results or [np.empty((self.batch, *array.shape[1:])) for array in arrays]
            for result, array in zip(results, arrays, strict=True):
                result[start : start + size] = array
        return results
