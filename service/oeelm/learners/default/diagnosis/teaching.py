"""Feeds the slow regressions: the bodies' linear models, and the inverse model."""

from oeelm.kernels.compiled import kernel
from oeelm.learners import findings
from oeelm.learners.default import memory, normalisation
from oeelm.learners.default.bodies import NONE
from oeelm.learners.default.diagnosis import delay, inverse, regression, tuning
from oeelm.learners.default.diagnosis.state import Diagnosis
from oeelm.learners.default.state import State
from oeelm_client.limits import CLIP


@kernel
def teach(s: State, d: Diagnosis, time: int) -> None:
    """Let the slow regressions learn the delay's oldest row, before `time` overwrites it.

    The inverse model takes stored samples in between, so that it soon knows the whole body again.
    """
    w, slot, linear = d.scratch, s.bodies.current[0], d.likeness.regression
    settled = s.bodies.samples[slot] > tuning.LIKENESS_SETTLED
    guessed = s.bodies.named[slot] and d.cause[0] == findings.RETURNED and settled
    every = linear.every * (tuning.GUESSED_EVERY if guessed else 1)
    if time % every == every - 1 and read_linear(d, time):
        regression.update(linear, slot, w.z[w.wiring.recent :])
    if time % tuning.INVERSE_EVERY or len(w.actions) == 0:
        return
    in_turn = time // tuning.INVERSE_EVERY % 2 == 0
    if delay.read(d.delay, time, CLIP, w.z) if in_turn else _read_stored(s, d, time):
        inverse.describe(d.inverse, w.wiring, w.z)
        for m, j in enumerate(w.wiring.motor_inputs):
            w.actions[m] = w.z[j]
        regression.update(d.inverse.regression, slot, w.actions)


@kernel
def _read_stored(s: State, d: Diagnosis, time: int) -> bool:
    """Make `z` of a random sample of the current body, if one is found that is old and whole."""
    w = d.scratch
    row = memory.draw(s.memory, s.bodies.current[0], time - tuning.DELAY, d.generator)
    if row == NONE:
        return False
    memory.recall(s.memory, row, w.z[: w.wiring.recent])
    whole = True
    for k, value in enumerate(s.memory.y[row]):
        w.z[w.wiring.recent + k] = value
        whole &= value < memory.MISSING
    delay.standardise(d.delay, w.z, CLIP, w.z)
    return whole


@kernel
def follow_units(s: State, d: Diagnosis) -> None:
    """Keep the delay's units near the learner's. The linear models keep their meaning."""
    wiring = d.scratch.wiring
    bias, moved = wiring.recent, False
    linear = d.likeness.regression.weights
    for j in range(len(d.delay.gain)):
        # A lag has the scale of its channel, since the learner may not have one for it.
        seen, i, is_lag = s.outputs.seen, j - bias, wiring.present <= j < bias
        if is_lag:
            i = (j - wiring.present) % s.lags.selection.stride
            if i >= len(s.noise):
                seen, i = s.inputs.seen, i - len(s.noise) + wiring.first_action
        elif j < bias:
            seen, i = s.inputs.seen, j
        leapt, ratio, shift = delay.follow(
            d.delay, j, 0.0 if is_lag else seen.centre[i], seen.gain[i]
        )
        moved |= leapt and j < wiring.present
        for slot in range(len(linear) if leapt else 0):
            if j < bias:
                normalisation.convert_input(linear[slot], j, bias, min(ratio, 1e3), shift)
            elif ratio > 1e-3:
                normalisation.convert_output(linear[slot, i], bias, 1 / ratio, shift)
                d.likeness.usual[slot, i] /= ratio**2
        moved |= leapt and j >= bias
    if moved:  # its bumps have moved, so the inverse model has to learn anew
        regression.begin(d.inverse.regression, 0, 0)


@kernel
def read_linear(d: Diagnosis, time: int) -> bool:
    """Make the linear models' row of the delay's row at `time`. Returns whether it is valid."""
    z, recent, row = d.scratch.z, d.scratch.wiring.recent, d.likeness.regression.scratch.row
    valid = delay.read(d.delay, time, CLIP, z)
    for j in range(recent):
        row[j] = z[j]
    row[recent] = 1.0
    return valid
