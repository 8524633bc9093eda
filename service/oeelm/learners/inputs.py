"""What a learner may know of its inputs, besides their values."""

from typing import NamedTuple

import numpy as np

from oeelm.kernels.compiled import Ints


class Inputs(NamedTuple):
    """First the present state, then the action, and then the *lags*.

    For each past step from the latest back, those are the change that each output made in that
    step, and then the change of each action.
    """

    motors: range  # the action's places
    steps: int = 0  # of the past
    places: int = 0  # a channel, for the lags that the learner is to pick; with 0 it sees all
    # How the present state's inputs move when the state is displaced by `d`, which has the outputs'
    # layout. A row `(j, k, other, sign)` adds `sign * d[k]` to input `j`, times the input `other`
    # unless that is -1.
    displacement: Ints = np.zeros((0, 4), np.int64)
    context: tuple[int, ...] = ()  # the actions that are measured, and so are never blamed

    @property
    def present(self) -> int:
        return self.motors.stop

    def count(self, outputs: int) -> int:
        return self.present + self.steps * (outputs + len(self.motors))
