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
    evidence: Floats  # working space: one sample's, for each sum


def new_bias(motors: int, outputs: int) -> Bias:
    own, count = np.zeros((3, motors)), 2 * motors * outputs
    agreement = np.zeros((motors, outputs))
    return Bias(own[0], own[1], own[2], agreement, new_sums(count), np.zeros(count))


@kernel
def _note_step(bias: Bias, m: int, action: float) -> float:
    """The direction of motor `m`'s step, from -1 to 1: nearer 0, the less it says."""
    direction = np.sign(action - bias.action[m])
    alike = direction * bias.direction[m] + 1e-30
    bias.smoothness[m] += tuning.SMOOTHNESS_RATE * (alike - bias.smoothness[m])
    bias.action[m], bias.direction[m] = action, direction
    return float(direction * max(1 - (bias.smoothness[m] / tuning.MOST_SMOOTHNESS) ** 2, 0.0))


@kernel
def weigh(
    bias: Bias, m: int, action: float, errors: Floats, usable: Flags, weight: float, age: int
) -> None:
    """Find a sample's evidence for motor `m`. `errors` are the live model's, prewhitened."""
    rate = weight * max(tuning.AGREEMENT_RATE, 1 / (age + 50))
    direction, usuals = _note_step(bias, m, action), bias.agreement[m]
    more, less = bias.evidence[2 * m * len(errors) :], bias.evidence[(2 * m + 1) * len(errors) :]
    for k in range(len(errors)):
        sign = (errors[k] > 0) - (errors[k] < 0)
        agreement, usual = direction * sign * usable[k], usuals[k]
        usuals[k] += rate * (agreement + 1e-30 - usual)
        more[k] = weight * (agreement - max(usual, 0.0) - tuning.BIAS_SLACK)
        less[k] = weight * (min(usual, 0.0) - agreement - tuning.BIAS_SLACK)


@kernel
def accumulate(bias: Bias, time: int) -> None:
    """Add the evidence, once every motor has been weighed."""
    for place in range(len(bias.evidence)):
        cusum.add(bias.sums, place, bias.evidence[place], time)


@kernel
def strongest(bias: Bias) -> int:
    """The place of the highest sum. There must be a motor."""
    best, most = 0, 0.0
    for place, total in enumerate(bias.sums.total):
        if total > most:
            best, most = place, total
    return best
