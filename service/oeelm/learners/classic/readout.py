"""The linear output layer, and the two rules that train it."""

import numpy as np

from oeelm.kernels.compiled import Flags, Floats
from oeelm.learners.classic.arithmetic import exp_near_zero, inlined
from oeelm.learners.classic.state import Readout, Rules

# Autostep's constants, which its authors give as needing no tuning.
META_RATE = 0.01  # mu
TIME_SCALE = 10_000.0  # tau


@inlined
def output(w: Floats, firing: Flags) -> float:
    """Equation 2: the sum of the weights of the features that fire."""
    total = 0.0
    for i in range(len(w)):
        weight = w[i]
        total += weight if firing[i] else 0.0
    return total


@inlined
def normalised_rate(rules: Rules, norm: Floats, firing: Flags) -> float:
    """gamma / lambda. Then moves lambda by equation 7, for the next sample."""
    squared_norm = np.int32(0)
    for i in range(len(firing)):
        squared_norm = np.int32(squared_norm + np.int32(firing[i]))
    average = norm[0] if norm[0] > 0 else float(squared_norm)
    norm[0] = rules.norm_decay * average + (1 - rules.norm_decay) * squared_norm
    if not rules.binary:
        # A robot that starts to move wakes many units at once: never step past the target.
        average = max(average, rules.learning_rate * squared_norm)
    return float(rules.learning_rate / average)


@inlined
def delta_rule(w: Floats, firing: Flags, change: float) -> None:
    """Equations 3 and 4, where `change` is the rate times the error."""
    for i in range(len(w)):
        w[i] += change if firing[i] else 0.0


@inlined
def autostep(readout: Readout, firing: Flags, error: float) -> None:
    """The delta rule with a learned step for each feature (Mahmood et al. 2012, table 1)."""
    w, step, memory, normaliser = (
        readout.weights[0],
        readout.step,
        readout.memory,
        readout.normaliser,
    )
    effective = 0.0
    for i in range(len(w)):
        f = 1.0 if firing[i] else 0.0
        gradient = error * f * memory[i]
        size = abs(gradient)
        bound = max(size, normaliser[i] + step[i] * f * (1 / TIME_SCALE) * (size - normaliser[i]))
        normaliser[i] = bound
        step[i] *= exp_near_zero(META_RATE * gradient / (bound if bound > 0 else 1.0))
        effective += step[i] * f
    shrink = 1 / max(effective, 1.0)
    for i in range(len(w)):
        step[i] *= shrink
        rate = step[i] * (1.0 if firing[i] else 0.0)
        w[i] += rate * error
        memory[i] += rate * (error - memory[i])
