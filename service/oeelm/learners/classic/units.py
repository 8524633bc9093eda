"""Linear threshold units, and their backpropagation. Equations are those of Auerbach et al."""

import numpy as np

from oeelm.kernels.compiled import Floats
from oeelm.learners.classic.arithmetic import count_bits, inlined, logistic_slope
from oeelm.learners.classic.state import Activity, Units

NARROW = 127  # fewer inputs than this have a sum that fits in a byte


@inlined
def activate(units: Units, x: Floats, activity: Activity) -> None:
    """Equation 1: a unit fires when its weighted sum is above its threshold."""
    sums, firing, threshold = activity.sums, activity.firing, units.threshold
    if len(units.trained):
        _sum_trained(units.trained, x, sums)
    else:
        _sum_signs(units, x, sums)
    for i in range(len(sums)):
        firing[i] = sums[i] > threshold[i]


@inlined
def activate_fast(units: Units, x: Floats, activity: Activity) -> None:
    """`activate`, by counting bits where `x` is binary and the weights are signs."""
    binary, ones = len(x) < NARROW and not len(units.trained), 0
    for j in range(len(x)):
        binary &= (x[j] == 0) | (x[j] == 1)
        ones += x[j] == 1
    if not binary:
        activate(units, x, activity)
        return
    sums, firing = activity.whole_sums, activity.firing
    for i in range(len(sums)):
        sums[i] = -ones
    for byte in range(len(units.prototype)):
        prototype, bits = units.prototype[byte], 0
        for bit in range(min(8, len(x) - 8 * byte)):
            bits |= (x[np.uint64(8 * byte + bit)] == 1) << bit
        for i in range(len(sums)):
            sums[i] += 2 * count_bits(np.uint8(prototype[i] & bits))
    for i in range(len(sums)):
        firing[i] = sums[i] > units.whole_threshold[i]


@inlined
def set_threshold(units: Units, i: int, threshold: float) -> None:
    units.threshold[i] = threshold
    units.whole_threshold[i] = np.int32(np.floor(min(max(threshold, -NARROW), NARROW)))


@inlined
def _sum_signs(units: Units, x: Floats, sums: Floats) -> None:
    for i in range(len(sums)):
        sums[i] = 0.0
    for j in range(len(x)):
        prototype, bit, value = units.prototype[j // 8], 1 << j % 8, x[j]
        for i in range(len(sums)):
            sums[i] += value if np.uint8(prototype[i] & bit) else -value


@inlined
def _sum_trained(trained: Floats, x: Floats, sums: Floats) -> None:
    for i in range(len(sums)):
        sums[i] = 0.0
    for j in range(len(x)):
        weights, value = trained[j], x[j]
        if value != 0:
            for i in range(len(sums)):
                sums[i] += weights[i] * value


@inlined
def backpropagate(
    units: Units, x: Floats, sums: Floats, w: Floats, error: float, rate: float
) -> None:
    """v_ji += rate sign(error w_i) sigma_i (1 - sigma_i) x_j. Overwrites `sums`."""
    steps, threshold = sums, units.threshold
    for i in range(len(sums)):
        pull = error * w[i]
        signed_rate = rate if pull > 0 else -rate if pull < 0 else 0.0
        steps[i] = signed_rate * logistic_slope(sums[i] - threshold[i])
    for j in range(len(x)):
        weights, value = units.trained[j], x[j]
        if value != 0:
            for i in range(len(steps)):
                weights[i] += steps[i] * value


@inlined
def is_positive(units: Units, j: int, i: int) -> bool:
    """Whether the weight from input `j` to feature `i` is now above 0."""
    if len(units.trained):
        return bool(units.trained[j, i] > 0)
    return bool(units.prototype[j // 8, i] >> j % 8 & 1)
