"""Which parts of the past the learner sees.

A *lag* is the change of one channel between two past steps. With a fixed history, the learner sees
every change of one step. With `history="auto"` it has places for a few dozen lags, which start on
the latest steps, and evolution chooses the others (`lag_search.py`). A delay of ten steps then
takes one or two inputs for each motor, and not ten for every channel.
"""

from typing import NamedTuple

import numpy as np

from oeelm.kernels.compiled import Floats, Ints
from oeelm.kernels.simd import padded
from oeelm.learners.default.tuning import FEWEST_LAGS, FIRST_LAGS, LAG_MATTERS
from oeelm.learners.inputs import Inputs
from oeelm.learners.packed import Selection

NO_CHANNEL = -1


class Lags(NamedTuple):
    selection: Selection
    first_motor: int  # the action's first place among the inputs
    present: int  # how many inputs come before the lags
    # For each input in use. `describe` derives these from the selection.
    channel: Ints  # an output, or after those an action; `NO_CHANNEL` for the present state
    newer: Ints  # a lag is its channel's value so many steps ago,
    older: Ints  # less its value so many steps ago
    # For each lag that is chosen.
    born_at: Ints
    utility: Floats  # the share by which the error would grow without it


def chosen_count(inputs: Inputs, outputs: int) -> int:
    """The number of places. Those that the padding of a row would waste are free."""
    if not inputs.places:
        return 0
    channels = outputs + len(inputs.motors)
    wanted = max(inputs.places * channels, FEWEST_LAGS)
    return min(padded(inputs.present + 1 + wanted) - inputs.present - 1, inputs.steps * channels)


def used_count(inputs: Inputs, outputs: int) -> int:
    if inputs.places:
        return inputs.present + chosen_count(inputs, outputs)
    return inputs.count(outputs)


def new_lags(inputs: Inputs, outputs: int) -> Lags:
    chosen, used = chosen_count(inputs, outputs), used_count(inputs, outputs)
    channels, places = outputs + len(inputs.motors), np.arange(chosen)
    count = (places < FIRST_LAGS * channels).astype(np.int64)
    first = places // channels * channels + channels - 1 - places % channels  # the actions first
    selection = Selection(used - chosen, channels, first * count, count)
    channel, newer, older = np.zeros((3, used), np.int64)
    born_at, utility = np.zeros(chosen, np.int64), np.zeros(chosen)
    first_motor = inputs.motors.start
    lags = Lags(selection, first_motor, inputs.present, channel, newer, older, born_at, utility)
    describe(lags)
    return lags


def describe(lags: Lags) -> None:
    selection, present = lags.selection, lags.present
    whole = selection.direct - present
    first = np.concatenate((np.arange(whole), selection.first))
    count = np.concatenate((np.ones(whole, np.int64), selection.terms))
    lags.channel[: lags.first_motor] = NO_CHANNEL
    lags.channel[lags.first_motor : present] = selection.stride + np.arange(
        lags.first_motor - present, 0
    )
    lags.channel[present:] = np.where(count > 0, first % selection.stride, NO_CHANNEL)
    lags.newer[present:] = first // selection.stride
    lags.older[present:] = lags.newer[present:] + count


def depth(lags: Lags) -> int:
    """How many steps back the lags reach, of the chosen ones only those that matter."""
    direct = lags.selection.direct
    matters = (lags.selection.terms > 0) & (lags.utility > LAG_MATTERS)
    return int(max(lags.older[:direct].max(initial=0), lags.older[direct:][matters].max(initial=0)))
