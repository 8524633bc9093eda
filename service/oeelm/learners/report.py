"""What a learner tells of its bodies, and of how each of them predicted the latest sample."""

from typing import NamedTuple

from oeelm.kernels.compiled import Flags, Floats, Ints


class KnownBody(NamedTuple):
    number: int
    samples: int
    left_ago: int  # 0 for the current body


class Report(NamedTuple):
    """Live views of a learner's arrays, for a reader's kernels. Errors are standardised.

    A body is held in a *slot*. While a copy stands in for a body, two slots have its number.
    """

    learned: Flags  # whether the latest sample was: it was no glitch, and the robot was not parked
    variance: Floats  # the readout's predictive variance there: near 1 on familiar ground
    errors: Floats  # (slots, outputs): of each body's readout; 0 for a missing value
    usual_error: Floats  # (slots, outputs): the mean logarithm of the squared error, while current
    number: Ints  # of the body in each slot, or -1
    named: Flags
    samples: Ints  # that came while each was current
    current: Ints  # a slot
