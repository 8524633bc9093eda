"""The outside efforts on the motors that best explain the baseline's latest errors."""

import math

from oeelm.health.elimination import eliminate
from oeelm.health.probe import respond, spread
from oeelm.health.residuals import miss
from oeelm.health.state import Robot
from oeelm.health.tuning import RECENT
from oeelm.health.usual import LEAST
from oeelm.health.wear import STEP, Wear
from oeelm.kernels.compiled import Floats, sample_kernel
from oeelm.kernels.handle import Handle
from oeelm.learners.packed import Packed

_LATEST = 3  # samples
_LOOSEST = 0.5  # of an action's standard deviation: a less certain push is not given
_PRIOR = 0.01  # holds an effort that nothing tells


@sample_kernel
def estimate(
    robot: Handle[Robot], handle: Handle[Wear], network: Handle[Packed], offsets: Floats
) -> None:
    """Weighted least squares. Sets those of `offsets`, one for each action, that it can tell."""
    r, wear, probe = robot.state, handle.state, robot.state.space.probe
    system, shifts, effects = r.space.normal, r.space.motors[0], r.space.motors[1]
    motors, gains = len(system), wear.applied
    for m in range(motors):
        for i in range(system.shape[1]):
            system[m, i] = (i == motors + 1 + m) + _PRIOR * (i == m)
        shifts[m] = STEP * spread(network.state, probe, m)
    for back in range(min(_LATEST, r.recent.total[0])):
        row = (r.recent.total[0] - 1 - back) % RECENT
        respond(network.state, probe, r.recent.x[row], gains, probe.motors, gains, shifts)
        for k in range(len(wear.variance)):
            known, expected = r.recent.known[row, k], probe.predicted[0, k]
            error, variance = miss(r.recent.y[row, k], expected, known), wear.variance[k]
            for m in range(motors):
                effects[m] = miss(probe.predicted[1 + m, k], expected, known) / STEP
            for m in range(motors if variance > 2 * LEAST else 0):
                for other in range(motors):
                    system[m, other] += effects[m] * effects[other] / variance
                system[m, motors] += effects[m] * error / variance
    eliminate(system, 0, motors)
    for m in range(motors):
        offset = system[m, motors] * shifts[m] / STEP
        if 0 < system[m, motors + 1 + m] < _LOOSEST**2 and abs(offset) < math.inf:
            offsets[probe.actions[m]] = offset
