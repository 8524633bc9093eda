"""Tests whether a known body is back: a cumulative sum of the logarithm of a likelihood ratio.

It compares the two bodies' references. The current body's is the fresher one, so that misses a body
that differs by little, as two terrains do. For a named body their linear models are compared too.
A body must also predict about as well as it used to, or it is only the least wrong.
"""

import math

from oeelm.health.probe import evaluate
from oeelm.health.regression import NEWEST, expect, solve
from oeelm.health.residuals import FREEDOM, LIVE, REFERENCE, miss
from oeelm.health.state import Robot, Watch
from oeelm.health.tuning import RECENT
from oeelm.health.usual import COUNT, LEAST, SINGLE, SQUARE, bounded
from oeelm.kernels.compiled import inlined, kernel, sample_kernel
from oeelm.kernels.handle import Handle
from oeelm.learners.packed import Packed

_MOST = 2.0  # evidence of one sample


@sample_kernel
def refit(robot: Handle[Robot], body: Handle[Watch]) -> None:
    """Bring a body's linear model up to date. Only a robot with several bodies needs that."""
    solve(body.state.linear, 0, 0, robot.state.space.system, robot.state.tuning)


@sample_kernel
def compare(
    robot: Handle[Robot],
    body: Handle[Watch],
    rival: Handle[Watch],
    network: Handle[Packed],
    named: bool,
) -> bool:
    """Add the latest sample to the evidence for `rival`. Returns whether it may be back."""
    r, w, other = robot.state, body.state, rival.state
    probe, tuning, lead, errors = r.space.probe, r.tuning, other.lead, w.residuals.errors
    last = (r.recent.total[0] - 1) % RECENT
    y, known, evidence = r.recent.y[last], r.recent.known[last], 0.0
    evaluate(network.state, probe, r.recent.x[last : last + 1], probe.predicted)
    now = w.usual.means[SQUARE]
    then = other.usual.means[SQUARE] if other.usual.means[SINGLE, COUNT] else now
    lines = named and w.linear.features > 0
    for k in range(len(y)):
        square, live = errors[REFERENCE, k] ** 2, errors[LIVE, k] ** 2
        own, usual = miss(y[k], probe.predicted[0, k], known[k]) ** 2, then[k] + LEAST
        evidence += _ratio(square, own, min(now[k], usual) * (tuning.gross if lines else 1.0))
        # An error is excused as far as the live model makes it too.
        lead.misfit[k] += math.log((usual + own) / (usual + max(usual, live)))
    evidence = bounded(evidence / math.sqrt(len(y)), _MOST) - tuning.return_slack
    evidence += _by_lines(r, w, other, last) if lines else 0.0
    lead.evidence[0] = max(lead.evidence[0] + w.weight[0] * evidence, 0.0)
    lead.since[0] = lead.since[0] + 1 if lead.evidence[0] > 0 else 0
    for k in range(0 if lead.since[0] else len(y)):
        lead.misfit[k] = 0.0
    return bool(lead.evidence[0] > tuning.return_alarm)


@kernel
def _by_lines(r: Robot, w: Watch, other: Watch, last: int) -> float:
    y, known, tuning, evidence = r.recent.y[last], r.recent.known[last], r.tuning, 0.0
    for k in range(len(y)):
        square = miss(y[k], expect(w.linear.weights[NEWEST, k], r.space.inputs), known[k]) ** 2
        own = miss(y[k], expect(other.linear.weights[NEWEST, k], r.space.inputs), known[k]) ** 2
        usual = math.sqrt(w.linear.unexplained[k] * other.linear.unexplained[k]) + LEAST
        # Where the network is far better, the robot is not linear, and a win means little.
        trust = min(tuning.linearity * w.usual.means[SQUARE, k] / usual, 1.0)
        evidence += trust * _ratio(square, own, usual)
    # Any other body is better than one that has hardly been learned.
    learned = w.linear.samples[0] * w.linear.every + 1
    weight = tuning.linear_weight / (1 + (tuning.linear_young / learned) ** 2)
    return float(weight * bounded(evidence / math.sqrt(len(y)), _MOST))


@inlined
def _ratio(square: float, other: float, usual: float) -> float:
    """For the `other` of two squared errors that follow Student's t."""
    floor = FREEDOM * usual + LEAST
    return bounded((FREEDOM + 1) / 2 * math.log((floor + square) / (floor + other)), 2 * _MOST)
