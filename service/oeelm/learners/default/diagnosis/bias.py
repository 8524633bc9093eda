"""Tests for a change in what the motors do that no one motor's gain explains, such as a load.

A model with history hides such a change: the last step's motion tells it most of the next. What
is left is a small error that follows each step of an action. In one body, learning soon removes
that. If rehearsal holds it in place, the stored samples are another body's.

This is a sign test, which impacts do not sway. It needs an action whose steps are fresh commands.
A smooth one's keep their sign for long, and agree with any slow error by chance. A measured one's
alternate, since they are noise.
"""

from typing import NamedTuple

import numpy as np

from oeelm.kernels.compiled import Flags, Floats, kernel
from oeelm.learners.default.diagnosis import cusum, tuning
from oeelm.learners.default.diagnosis.cusum import Sums, new_sums


class Bias(NamedTuple):
    action: Floats  # each motor's latest
    direction: Floats  # the sign of its latest step
    smoothness: Floats  # the correlation of successive directions
    agreement: Floats  # (motors, outputs): the usual product of a direction and an error's sign
    sums: Sums  # for each of those, of more agreement than usual and of less


def new_bias(motors: int, outputs: int) -> Bias:
    own = np.zeros((3, motors))
    return Bias(own[0], own[1], own[2], np.zeros((motors, outputs)), new_sums(2 * motors * outputs))


@kernel
def note_step(bias: Bias, m: int, action: float) -> float:
    """The direction of motor `m`'s step, from -1 to 1: nearer 0, the less it says."""
    direction = np.sign(action - bias.action[m])
    alike = direction * bias.direction[m] + 1e-30
    bias.smoothness[m] += tuning.SMOOTHNESS_RATE * (alike - bias.smoothness[m])
    bias.action[m], bias.direction[m] = action, direction
    return float(direction * max(1 - (bias.smoothness[m] / tuning.MOST_SMOOTHNESS) ** 2, 0.0))


@kernel
def weigh(
    bias: Bias,
    m: int,
    direction: float,
    errors: Floats,
    usable: Flags,
    weight: float,
    age: int,
    time: int,
) -> None:
    """Add a sample to the sums of motor `m`. `errors` are the live model's, prewhitened."""
    rate = weight * max(tuning.AGREEMENT_RATE, 1 / (age + 50))
    for k in range(len(errors)):
        agreement, usual = direction * np.sign(errors[k]) * usable[k], bias.agreement[m, k]
        bias.agreement[m, k] += rate * (agreement + 1e-30 - usual)
        more, less = agreement - max(usual, 0.0), min(usual, 0.0) - agreement
        place = 2 * (m * len(errors) + k)
        cusum.add(bias.sums, place, weight * (more - tuning.BIAS_SLACK), time)
        cusum.add(bias.sums, place + 1, weight * (less - tuning.BIAS_SLACK), time)


@kernel
def strongest(bias: Bias) -> int:
    """The place of the highest sum. There must be a motor."""
    best, totals = 0, bias.sums.total
    for place in range(len(totals)):
        best = place if totals[place] > totals[best] else best
    return best
