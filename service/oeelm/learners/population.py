"""A population of features, as both learners run it and show it."""

from typing import Literal, NamedTuple

from oeelm.kernels.compiled import Flags, Floats, Ints

Regime = Literal["fixed", "selection", "evolution"]


class Population(NamedTuple):
    """A copy of the features, one row each."""

    id: Ints
    parent: Ints  # -1 for a feature that was drawn at random
    age: Ints  # in samples
    utility: Floats
    archived: Flags
    weights: Floats  # (features, inputs), on standardised inputs
    bias: Floats
