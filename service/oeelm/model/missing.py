"""Learning from samples that lack a value, in a model with `missing="predict"`.

The model's own prediction stands in for a missing value, as in a Kalman filter that skips a
measurement. While a channel is missing, the learner gets NaN as that output's target. When it is
read again, the stand-in's error is that of all the n steps since the last reading. The last of
them is learned with 1 / sqrt(n) of it, which is one step's size if the errors are independent. So
a sensor that is slower than the others is learned too.
"""

from typing import NamedTuple

import numpy as np

from oeelm.kernels.compiled import Flags, Floats, Ints
from oeelm.learners.base import Frozen
from oeelm.model.sources import Gaps
from oeelm_client.core.encoding import Encoding

# A stand-in is learned as an input. After this many samples in a row it may no longer leave the
# range learned, or it could drift away and take that range with it.
_PATIENCE = 50


class Incomplete(NamedTuple):
    """What goes with a sample that lacks a value."""

    last_read: Floats  # its state, with each missing value's last reading
    shares: Floats  # (outputs,): of the error, to learn from


def bridges(gaps: Gaps) -> Flags:
    """The channels whose next reading may be learned from, though they are missing now.

    A gap that is much longer than the last one is a dropout. Its error would be an outlier.
    """
    return (gaps.missing > 0) & (gaps.missing < 2 * gaps.interval)


def after(gaps: Gaps, next_state: Floats) -> Gaps:
    """With another reading, which is NaN where it lacks a value."""
    lacks = np.isnan(next_state)
    interval = np.where(gaps.interval > 0, gaps.missing + 1, 1)
    return Gaps(
        (gaps.missing + 1) * lacks,
        np.where(lacks, gaps.interval, interval),
        np.where(lacks, gaps.reading, next_state),
    )


class StandIns:
    """The values that take the place of missing ones. States are (S,), and masks are by channel."""

    def __init__(self, encoding: Encoding, learner: Frozen) -> None:
        self._encoding, self._learner = encoding, learner

    def shares(self, steps: Ints) -> Floats:
        """For `Incomplete`, given each channel's steps since its last reading."""
        encoding = self._encoding
        return 1 / np.sqrt(steps[np.append(encoding.additive, encoding.quaternions[:, 1:])])

    def at_start(self, next_state: Floats) -> Floats:
        """For an episode's first state, which nothing predicts: the next, or else a typical one."""
        encoding = self._encoding
        low, high = (bound[: len(encoding.shown_plain)] for bound in self._learner.input_range())
        typical = np.zeros(encoding.states)
        typical[encoding.shown_plain] = low / 2 + high / 2
        typical[encoding.quaternions[:, 0]] = 1.0
        return np.where(np.isnan(next_state), typical, next_state)

    def after_step(self, state: Floats, predicted: Floats, missing_for: Ints) -> Floats:
        """For a next state, whose channels have been missing for so many samples."""
        if missing_for.max() <= _PATIENCE:
            return predicted
        fence = self._encoding.fence(state[None], *self._learner.input_range(), margin=0.0)
        confined = self._encoding.confine(predicted[None], fence)[0]
        return np.where(missing_for > _PATIENCE, confined, predicted)

    def rejoin(self, steps: Floats, predicted: Floats, measured: Floats, back: Flags) -> None:
        """Move the channels that are `back` in past `steps`, by as much as the stand-in was off.

        Otherwise that error would look like a jump of the robot for as long as the history lasts.
        """
        encoding, past = self._encoding, steps[:, : len(measured)]
        ends = np.broadcast_to(predicted, past.shape), np.broadcast_to(measured, past.shape)
        past[:, back] = encoding.advance(ends[1], encoding.change(ends[0], past))[:, back]
