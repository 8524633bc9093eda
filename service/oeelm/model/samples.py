"""Samples between their check and their use, which is when a journal records them."""

from typing import NamedTuple

from oeelm.kernels.compiled import Floats


class Samples(NamedTuple):
    """Samples that passed `ServedModel.check_many`, so that `apply` cannot refuse them.

    The numbers are as they came, and nothing here depends on what the model has learned. Samples
    that are rebuilt from their fields, or applied in parts, have the same effect bit for bit.
    """

    rows: Floats  # (N, 2 S + A): state, action, next state
    sources: list[str]  # one for each row
    first: list[bool | None]  # one for each row

    def part(self, start: int, stop: int) -> "Samples":
        return Samples(self.rows[start:stop], self.sources[start:stop], self.first[start:stop])
