"""The steady readout, which keeps rollouts from running away.

Where a robot repeats a few paths, its inputs are nearly collinear, and least squares buys a small
gain with large opposing weights. One step off the path, those amplify the error. So a second
readout over the same features learns from displaced samples (noise injection): the states in the
input are off by about as much as the model errs, and the target is still the true next state. It
learns to come back from its own mistakes.

It also has a longer memory than the plain readout, and takes a share of each prediction where that
helps.
"""

import math
from typing import NamedTuple

import numpy as np

from oeelm.kernels.compiled import Flags, Floats, Ints, kernel
from oeelm.kernels.rng import Generator, below, normal
from oeelm.learners.default.readout.least_squares import Covariance, new_covariance
from oeelm.learners.default.tuning import Tuning
from oeelm.learners.default.units.lags import Lags
from oeelm.learners.inputs import Inputs

_DRAWS = 4096  # different displacements


class Steady(NamedTuple):
    covariance: Covariance
    noise: Floats  # each output's mean squared error in rehearsal
    updates: Ints  # of the covariance
    share: Floats  # in each output's prediction
    moments: Floats  # (outputs, 2): of its advice times the plain error, and times itself


class Displacer(NamedTuple):
    """Noise for the states of a window. Drawing each number anew would cost more than learning."""

    table: Floats  # of standard normal numbers
    spacing: int  # in the table, from one output's run to the next
    terms: Ints  # `Inputs.displacement`
    sizes: Floats  # of each output's noise, in its own units
    clean: Floats  # the present inputs before they were displaced


def new_steady(inputs: int, present: int, outputs: int, features: int, tuning: Tuning) -> Steady:
    covariance = new_covariance(inputs, present, features, tuning.steady_filter)
    updates = np.zeros(1, np.int64)
    return Steady(covariance, np.ones(outputs), updates, np.zeros(outputs), np.zeros((outputs, 2)))


def new_displacer(inputs: Inputs, outputs: int) -> Displacer:
    spacing, terms = inputs.steps + 4, np.array(inputs.displacement, np.int64).reshape(-1, 4)
    table = np.zeros(_DRAWS + outputs * spacing)
    return Displacer(table, spacing, terms, np.zeros(outputs), np.zeros(inputs.present))


@kernel
def fill(displacer: Displacer, generator: Generator) -> None:
    table, total = displacer.table, 0.0
    for i in range(len(table)):
        table[i] = normal(generator)
        total += table[i]
    for i in range(len(table)):
        table[i] -= total / len(table)


@kernel
def set_sizes(displacer: Displacer, losses: Floats, gain: Floats, tuning: Tuning) -> None:
    """`losses` are those of `LinearFilter`, and `gain` standardises the outputs."""
    for k in range(len(gain)):
        error = math.sqrt(min(losses[k, 0], losses[k, 1]))
        displacer.sizes[k] = tuning.displacement * error / gain[k] if gain[k] > 0 else 0.0


@kernel
def displace(displacer: Displacer, lags: Lags, x: Floats, y: Floats, generator: Generator) -> None:
    """Displace every state of a sample's window, but not its next state."""
    table = displacer.table[below(generator, _DRAWS) :]
    sizes, terms = displacer.sizes, displacer.terms
    for j in range(len(displacer.clean)):
        displacer.clean[j] = x[j]
    for t in range(len(terms)):
        j, k, other, sign = terms[t, 0], terms[t, 1], terms[t, 2], terms[t, 3]
        factor = displacer.clean[other] if other >= 0 else 1.0
        x[j] += sign * factor * sizes[k] * table[k * displacer.spacing]
    for j in range(lags.present, len(x)):
        k = lags.channel[j]
        if 0 <= k < len(y):
            run = k * displacer.spacing
            x[j] += sizes[k] * (table[run + lags.newer[j]] - table[run + lags.older[j]])
    for k in range(len(y)):
        y[k] -= sizes[k] * table[k * displacer.spacing]


@kernel
def reshare(
    steady: Steady, advice: Floats, errors: Floats, losses: Floats, known: Flags, tuning: Tuning
) -> None:
    """Regress the `errors` of the others' prediction on its `advice`: its difference from that.

    Samples count in units of the recent `losses`, or the large errors of a young model would rule.
    """
    moments, rate = steady.moments, tuning.steady_share_rate
    for k in range(len(errors)):
        if known[k]:
            scaled = advice[k] / (min(losses[k, 0], losses[k, 1]) + 1e-20)
            moments[k, 0] += rate * (scaled * errors[k] + 1e-30 - moments[k, 0])
            moments[k, 1] += rate * (scaled * advice[k] + 1e-20 - moments[k, 1])
            steady.share[k] = min(max(moments[k, 0] / moments[k, 1], 0.0), 1.0)
