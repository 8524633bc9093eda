"""Two tests for the return of a known body: a quick one, and a sensitive one.

- A body's *lead* is evidence that its archived readout predicts better than the live one. A large
  difference shows within ten samples, but the live readout soon adapts to a small one.
- A named body's *likeness* is evidence that its linear model predicts better than the current
  body's. All have a long memory and none has seen the latest samples, so the contest is fair, and
  a difference as small as that of two terrains adds up.

In both, a body must also predict about as well as it used to, or it is only the least wrong.
"""

import math
from typing import NamedTuple

import numpy as np

from oeelm.kernels.compiled import Floats, kernel
from oeelm.kernels.matrices import dot
from oeelm.learners.default.bodies import Bodies, add_favour
from oeelm.learners.default.diagnosis import regression, tuning
from oeelm.learners.default.diagnosis.cusum import Sums, new_sums
from oeelm.learners.default.diagnosis.regression import Regression, new_regression
from oeelm.learners.default.diagnosis.residuals import odds, smooth
from oeelm.learners.default.state import Work
from oeelm.learners.default.uncertainty import excess


class Leads(NamedTuple):
    sums: Sums  # one for each slot
    misfit: Floats  # (slots, outputs): evidence that a readout's errors are above its usual


class Likeness(NamedTuple):
    sums: Sums
    regression: Regression  # from the recent inputs and a 1 to the outputs
    recent: Floats  # (slots, outputs): mean squared errors
    usual: Floats  # the same over a long time, while the body was current


def new_leads(outputs: int, slots: int) -> Leads:
    return Leads(new_sums(slots), np.full((slots, outputs), tuning.MISFIT_CAP))


def new_likeness(recent: int, outputs: int, slots: int) -> Likeness:
    every, shape = 1 + (recent + 1) ** 2 // tuning.LINEAR_BUDGET, (slots, outputs)
    fit = new_regression(slots, outputs, recent + 1, tuning.LIKENESS_PRIOR, every)
    return Likeness(new_sums(slots), fit, np.zeros(shape), np.ones(shape))


@kernel
def weigh_lead(
    leads: Leads,
    bodies: Bodies,
    slot: int,
    sample: Work,
    variance: float,
    just_left: bool,
) -> tuple[float, bool]:
    """One sample's evidence for an archived body, and whether its errors are as usual for it.

    The live readout's predictive `variance` excuses errors on unfamiliar inputs. The evidence
    counts all outputs alike, so that a precise one can tell. The body's favour, which serves the
    prediction, goes by their summed error.
    """
    slack = tuning.PROBATION_SLACK if just_left else tuning.MISFIT_SLACK
    most = tuning.PROBATION_CAP if just_left else tuning.MISFIT_CAP
    errors, misfit, evidence, fits = sample.errors[0], leads.misfit[slot], 0.0, True
    live = own = 1e-12
    for k in range(len(errors)):
        if not sample.known[k]:
            continue
        error = sample.targets[k] - dot(sample.row, bodies.readouts[slot, k])
        usual = math.exp(bodies.usual_error[bodies.current[0], k])
        live, own = live + usual + errors[k] ** 2, own + usual + error**2
        floor = tuning.LEAD_FLOOR * usual + 1e-12
        advantage = math.log((floor + errors[k] ** 2) / (floor + error**2))
        evidence += min(max(advantage, -tuning.LEAD_CAP), tuning.LEAD_CAP)
        above = min(excess(error, variance, bodies.usual_error[slot, k]), tuning.MISFIT_STEP)
        misfit[k] = min(max(misfit[k] + above - slack, 0.0), most)
        fits &= misfit[k] < tuning.MISFIT_CAP / 2
    add_favour(bodies, slot, math.log(live / own))
    return evidence / math.sqrt(len(errors)) - tuning.LEAD_SLACK, fits


@kernel
def measure(likeness: Likeness, slot: int, targets: Floats, rate: float) -> None:
    """Add the errors of a body's linear model. Its usual error follows them at `rate`."""
    recent, usual = likeness.recent[slot], likeness.usual[slot]
    for k in range(len(targets)):
        recent[k] = smooth(recent[k], targets[k] - regression.predict(likeness.regression, slot, k))
        usual[k] += rate * (recent[k] - usual[k])


@kernel
def weigh_likeness(likeness: Likeness, slot: int, current: int, network: Floats) -> float:
    """One sample's evidence for a named body. `network` is the live model's squared error.

    Where that is far below a linear model's, the robot is not linear, and a win means little.
    """
    recent, usual = likeness.recent, likeness.usual
    evidence = 0.0
    for k in range(recent.shape[1]):
        null, rival = recent[current, k] + tuning.LEAST_USUAL, recent[slot, k] + tuning.LEAST_USUAL
        good = tuning.LIKENESS_MARGIN * usual[slot, k] + tuning.LEAST_USUAL
        factor = max(odds(null, rival, good), min(null / rival, 1.0))
        if factor > 1:
            trust = min(tuning.LIKENESS_TRUST * network[k] / (usual[current, k] + 1e-30), 1.0)
            evidence += trust**2 * math.log(min(factor, tuning.MOST_ODDS))
        else:
            evidence += math.log(max(factor, tuning.LIKENESS_LEAST_ODDS))
    return evidence / math.sqrt(recent.shape[1]) - tuning.LIKENESS_SLACK
