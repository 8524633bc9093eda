"""What each sample goes through: the tests' order, and their thresholds.

The live model learns a fault within a few dozen samples, and so hides it. The tests therefore read
the errors of a *reference*: a copy of the network that is a few hundred samples old. A test's
*suspicion* is its evidence over its threshold, so above 1 it is an alarm.
"""

import math

from oeelm.health import gains, novelty, regression, residuals, scores, sensors
from oeelm.health.probe import respond, spread
from oeelm.health.regression import CANDIDATE, HELD, NEWEST, expect
from oeelm.health.state import GAINS, SCORES, SENSORS, Recent, Robot, Watch
from oeelm.health.tuning import RECENT
from oeelm.health.usual import COUNT, MOTION, SINGLE, STALENESS, UNEXPLAINED, WILD, bounded, take_in
from oeelm.kernels.compiled import Flags, Floats, Ints, inlined, kernel, sample_kernel
from oeelm.kernels.handle import Handle
from oeelm.learners.packed import Packed

# What became of a sample: the last three need attention, to a sensor, a renewal or a change.
IGNORED, TESTED, SENSOR, DUE, ALARM = range(5)
_SOLVE_AHEAD = 3  # samples before a renewal, so that no one sample takes long


@sample_kernel
def test(
    robot: Handle[Robot],
    body: Handle[Watch],
    network: Handle[Packed],
    x: Floats,
    y: Floats,
    live: Floats,
) -> int:
    """Weigh a sample that was just learned. `live` is what had been predicted of it."""
    r, w, reference = robot.state, body.state, network.state
    space, probe, tuning = r.space, r.space.probe, r.tuning
    known = r.recent.known[r.recent.total[0] % RECENT]
    complete = _note_gaps(r, y, known)
    if sensors.count(r.sensors, y, known, tuning) or space.relearn[0]:
        return SENSOR
    if not complete:
        return IGNORED
    age, scales = w.age[0], reference.inputs[1]
    tried = space.tried[: gains.choose(w.gains, w.usual, age, space.tried, tuning)]
    respond(reference, probe, x, probe.ones, tried, w.gains.trials, probe.zeros)
    expected = probe.predicted[0]
    motion, w.weight[0] = novelty.move(w.places, w.usual, x, space.order, scales, tuning)
    frozen = sensors.weigh(
        r.sensors, w.usual, reference, x, y, space.readings, expected, w.weight[0], tuning
    )
    w.suspicion[SENSORS] = frozen * (r.recent.total[0] >= 3 * tuning.warm_up)
    if w.suspicion[SENSORS] > 1:
        return SENSOR
    for k in range(len(y)):
        if r.sensors.stuck[k]:  # a frozen input spoils every prediction
            return IGNORED

    _regress(r, w, reference, _keep(r.recent, x, y))
    residuals.measure(w.residuals, w.usual, y, known, expected, live)
    w.usual.sums[SINGLE, COUNT] += 1
    w.usual.sums[SINGLE, MOTION] += motion
    trust = novelty.visit(
        w.places, w.usual, x, space.states, reference.inputs, age, space.distances, tuning
    )
    # A reference that ages quickly is wrong in a new way on each motion. And the longer a robot has
    # been healthy, the more chances a test has had to err.
    stale = 1 + tuning.stale * max(w.usual.means[SINGLE, STALENESS], 0.0)
    caution = 1 + tuning.patience * math.log(1 + age / (3 * tuning.memory))

    sizes, spreads = reference.outputs[1], space.motors[0]
    for m in range(len(spreads)):
        spreads[m] = spread(reference, probe, m)
    score = scores.weigh(w.scores, w.usual, w.residuals, sizes, spreads, trust, tuning)
    score *= (age >= max(tuning.settled // 2, w.rests_until[0])) / (
        stale * caution * tuning.score_alarm
    )
    if age < tuning.settled:  # it gives no alarm yet, but shows how far it goes on this robot
        w.peaks[0, -1] = max(w.peaks[0, -1], score)
    w.suspicion[SCORES] = _judge(w, -1, score, tuning.score_margin) * (age >= tuning.settled)
    w.rising[0] = w.rising[0] + 1 if w.suspicion[SCORES] > 0.5 else 0

    _test_gains(r, w, reference, tried, known, stale)
    threshold = (caution + (tuning.young / (age + 1)) ** 2) * tuning.gain_alarm
    w.suspicion[GAINS] = 0.0
    for m in tried:
        evidence = w.gains.evidence[m] * (age >= tuning.warm_up) / threshold
        w.suspicion[GAINS] = max(w.suspicion[GAINS], _judge(w, m, evidence, tuning.gain_margin))
    w.age[0] += 1
    alarm = max(w.suspicion[SCORES], w.suspicion[GAINS]) > 1
    return ALARM if alarm else DUE if w.age[0] >= w.due[0] else TESTED


@kernel
def _regress(r: Robot, w: Watch, reference: Packed, place: int) -> None:
    """Note the inverse model's errors, and teach both linear models unless a test warns."""
    space, tuning, inverse, linear = r.space, r.tuning, w.inverse, w.linear
    x, y, age, actions = r.recent.x[place], r.recent.y[place], w.age[0], w.residuals.actions
    calm = w.suspicion[GAINS] < tuning.warning
    calm &= age < tuning.warm_up or gains.surprise(w.gains, w.usual) < WILD
    for j in range(linear.features):
        space.inputs[j] = bounded(x[j])
    space.inputs[linear.features] = 1.0
    if linear.features and calm and not w.guessed[0] and age % linear.every == 0:
        regression.learn(linear, space.inputs, y, space.row, tuning)
    if not inverse.features:
        return
    regression.describe(reference, x, space.states, y, space.features)
    for m in range(len(actions)):
        actions[m] = bounded(x[space.order[len(space.states) + m]])
        w.residuals.efforts[m] = actions[m] - expect(inverse.weights[HELD, m], space.features)
    if calm and (age + 1) % inverse.every == 0:
        regression.learn(inverse, space.features, actions, space.row, tuning)
    if age == w.due[0] - _SOLVE_AHEAD:
        regression.solve(inverse, len(space.states), inverse.features // 2, space.system, tuning)


@kernel
def _test_gains(
    r: Robot, w: Watch, reference: Packed, tried: Ints, known: Flags, stale: float
) -> None:
    probe, tuning = r.space.probe, r.tuning
    several = gains.follow(w.gains, w.usual, w.residuals, tuning)
    invertible = w.inverse.features > 0 and w.age[0] >= tuning.settled
    for i, m in enumerate(tried):
        expected, varied = probe.predicted[0], probe.predicted[1 + i]
        evidence, plain = gains.forward(
            w.gains, w.usual, w.residuals, m, expected, varied, known, tuning
        )
        evidence, size = evidence / stale, spread(reference, probe, m)
        if invertible and w.usual.means[UNEXPLAINED, m] < tuning.precise * size**2:
            second = gains.backward(w.gains, w.usual, w.residuals, m, size, tuning)
            second = min(second - several - tuning.inverse_slack, 1.0)
            # The reference may be indifferent to the gain, but it must not contradict it.
            second = tuning.inverse_weight * second + min(plain, 0.0)
            evidence = max(evidence, 0.0) + second if second > 0 else evidence
        gains.add(w.gains, m, w.weight[0] * evidence, tuning)


@inlined
def _judge(w: Watch, which: int, evidence: float, margin: float) -> float:
    """Evidence over a threshold that stays above the most that the healthy robot gave."""
    w.peaks[2, which] = max(w.peaks[2, which], evidence)
    return float(evidence / max(1.0, margin * w.peaks[0, which]))


@kernel
def _note_gaps(r: Robot, y: Floats, known: Flags) -> bool:
    """Whether the sample is evidence. In a gap, the value that stands in raises every error."""
    complete, missing, longest = True, r.recent.missing, r.tuning.longest_gap
    for k in range(len(y)):
        known[k] = not math.isnan(y[k])
        r.space.relearn[0] |= missing[k] > longest if known[k] else missing[k] == longest
        missing[k] = 0 if known[k] else missing[k] + 1
        complete &= not 0 < missing[k] <= longest
    return complete


@kernel
def _keep(recent: Recent, x: Floats, y: Floats) -> int:
    """With zeros for what is missing. Returns the sample's place."""
    place = recent.total[0] % RECENT
    inputs, outputs = recent.x[place], recent.y[place]
    for j in range(len(x)):
        inputs[j] = x[j] if abs(x[j]) < math.inf else 0.0
    for k in range(len(y)):
        outputs[k] = y[k] if recent.known[place, k] else 0.0
    recent.total[0] += 1
    return int(place)


@sample_kernel
def move_on(
    robot: Handle[Robot], body: Handle[Watch], reference: Handle[Packed], candidate: Handle[Packed]
) -> None:
    """The reference has been renewed, so all that is kept in stages moves on by one."""
    w, tuning = body.state, robot.state.tuning
    for i, j in enumerate(robot.state.space.order):
        then, now = reference.state.inputs[1, j], candidate.state.inputs[1, j]
        grew = i < len(robot.state.space.states) and then > tuning.woken * now
        if grew or then == 0 < now:  # it was idle, so the reference knows nothing of it
            w.rests_until[0] = w.age[0] + tuning.oldest
    take_in(w.usual, w.age[0], tuning)
    fading = 1 - tuning.record_fades * tuning.renewal / (w.age[0] + tuning.renewal)
    for i in range(w.peaks.shape[1]):
        w.peaks[0, i] = max(fading * w.peaks[0, i], w.peaks[1, i])
        w.peaks[1, i], w.peaks[2, i] = w.peaks[2, i], 0.0
    weights = w.inverse.weights
    for m in range(weights.shape[1]):
        for j in range(weights.shape[2]):
            weights[HELD, m, j] = weights[CANDIDATE, m, j]
            weights[CANDIDATE, m, j] = weights[NEWEST, m, j]
        if w.age[0] < tuning.warm_up:  # the old reference was of a body that was still adapting
            w.gains.evidence[m] = 0.0
