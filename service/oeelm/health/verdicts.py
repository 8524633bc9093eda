"""Acts on an alarm: tells the learner which body it has, and the user what has happened."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from oeelm.health import wear
from oeelm.health.body import Body, copy
from oeelm.health.explain import Evidence, Fault, culprit
from oeelm.health.probe import NONE, Names
from oeelm.health.roster import Roster
from oeelm.health.state import GAINS, SCORES, SENSORS
from oeelm.kernels.compiled import Floats
from oeelm.kernels.handle import Handle
from oeelm_client.wire.health import Suspect

_GROSS = 4.0  # times a threshold: such evidence waits for nothing


class Finding(NamedTuple):
    """An event, but for what the model adds: its numbers, and the body from then on."""

    kind: str
    onset_ago: int = 0  # in samples
    cause: Suspect | None = None  # if the data singles one out
    fault: bool = False  # of a body that has returned: whether it is one


class Verdicts:
    """A known body is preferred to a new one, if it explains the samples as well."""

    def __init__(self, roster: Roster, names: Names, tell: Callable[[Finding], None]) -> None:
        self._roster, self._names, self._listener = roster, names, tell
        self._learner, self._tuning = roster.learner, roster.tuning
        self.probe = Handle(roster.robot.state.space.probe)
        self.motors = [names.actions[a] for a in self.probe.state.actions]

    def _tell(self, finding: Finding) -> None:
        if finding.fault or finding.kind in ("changed", "sensor_stuck"):
            self._roster.situation.onset = max(self._roster.samples.item() - finding.onset_ago, 0)
        self._listener(finding)

    def on_sensors(self) -> None:
        sensors = self._roster.robot.state.sensors
        moved = sensors.stuck & (sensors.repeats == 0)
        froze = ~sensors.stuck & (sensors.suspicion > 1)
        for k in np.flatnonzero(moved | froze).tolist():
            sensors.stuck[k], since = froze[k], int(sensors.repeats[k])
            self._learner.stand_in(bool(sensors.stuck.any()), since)
            self._roster.body.forget_evidence()
            self._roster.resume()
            self._roster.update_state()
            kind = "sensor_stuck" if froze[k] else "sensor_recovered"
            self._tell(Finding(kind, since, Suspect(self._names.outputs[k], "stuck", None)))

    def on_lead(self) -> None:
        """A fault returns only with an alarm, or a body and its twin would take turns."""
        roster, tuning = self._roster, self._tuning
        young, now = roster.body.age < tuning.settled, roster.robot.state.recent.total[0]
        # Wear goes only with an alarm, or as it came: by the estimates of the gains.
        stays = roster.body.standing.worn
        for number, since in [] if stays else self._returning(tuning.return_alarm):
            fault = roster.bodies[number].standing.changed
            left_at = roster.bodies[number].watch.state.left_at[0]  # 0 from an older format
            just_left = left_at > max(now - tuning.probation, 0)
            awaited = (young and not just_left) or roster.is_named(number) or not fault
            if awaited and (fault or not self._just_named()):
                return self._return_to(number, since)
        fitting = dict(self._returning(tuning.return_alarm))
        for number, body, _ in roster.rivals:
            if number in fitting:  # it stays ready for an alarm
                body.watch.state.lead.evidence[0] = tuning.return_alarm / 2
            elif body.watch.state.lead.evidence[0] > tuning.return_alarm:
                body.forget_lead()

    def on_alarm(self) -> bool:
        """Returns whether it has acted. The tests are given some time to single out a motor."""
        body, tuning = self._roster.body, self._tuning
        tests = body.watch.state
        recent = self._roster.robot.state.recent
        if recent.total[0] < self._roster.situation.quiet_until:
            tests.scores.evidence[:] = tests.gains.evidence[:] = 0.0
            return False
        motor, suspicion = self._leader(), tests.suspicion
        gains = tests.gains
        nascent = (gains.evidence > tuning.gain_alarm / 8) & (gains.since < tuning.dwell)
        scored = suspicion[SCORES] > 1 and tests.rising[0] >= tuning.dwell and not nascent.any()
        if suspicion[SENSORS] > 0.25 or not (motor != NONE or scored or suspicion[GAINS] > _GROSS):
            return False
        # The score test's evidence began to rise somewhat after the onset.
        fitted = int(tests.rising[0] if motor == NONE else tests.gains.since[motor])
        fitted = fitted or int(tests.gains.since.max(initial=0))
        evidence = Evidence(recent, fitted, self.probe, tests, body.reference)
        if suspicion[GAINS] <= 1 and evidence.is_negligible(2 * tuning.negligible):
            tests.scores.evidence[:] = 0.0  # a nearly exact model's errors vary many times over
            return False
        returning = self._returning(tuning.return_alarm / 4)
        leads = [other.watch.state.lead.evidence[0] for _, other, _ in self._roster.rivals]
        if (
            not returning
            and max(leads, default=0) > tuning.return_alarm / 4
            and fitted < tuning.dwell
        ):
            return False  # its first errors may be those of a past that was not its own
        if suspicion[GAINS] <= 1 or fitted > tuning.dwell:
            self._grow_wary(int(tests.gains.evidence.argmax()) if suspicion[GAINS] > 1 else NONE)
        if returning:
            self._return_to(*returning[0])
            return True
        since = min(fitted + int(tuning.score_memory / 4) * (motor == NONE), body.age)
        faults = evidence.faults()
        cause = culprit(faults, tuning)
        pushed = cause and cause.kind == "offset" and suspicion[GAINS] <= 1
        if motor != NONE and not pushed and not (cause and cause[:2] == ("gain", motor)):
            cause = Fault("gain", motor, float(tests.gains.trials[motor]), 1.0)
        if suspicion[GAINS] <= 1 and self._is_slight_wear(faults):
            body.catch_up(self._learner)
            return True
        likely = [f for f in faults if f.share > faults[0].share / 2]
        self._change(since, cause, [f for f in likely if not cause or f[:2] != cause[:2]][:3])
        return True

    def _grow_wary(self, motor: int) -> None:
        """What is slow to show may be one of the robot's tasks, so the next alarm takes more."""
        records, tuning = self._roster.body.watch.state.peaks[0], self._tuning
        raised = min(
            tuning.wary * max(records[motor], 1.0), tuning.deafest
        )  # the score's is the last
        records[motor] = max(records[motor], raised)

    def _is_slight_wear(self, faults: list[Fault]) -> bool:
        """On a precise robot a loss of a few percent shows, which is a figure and no event."""
        state, tuning = self._roster.baseline.wear.state, self._tuning
        wearing = (state.std <= tuning.widest) & (np.abs(state.gain - 1) > 3 * state.std)
        free = state.excitation > tuning.free
        for kind, m, size, share in faults:
            if kind == "gain" and share > faults[0].share / 2:
                plain = free[m] and share >= max(faults[0].share / tuning.singled_out, 0.9)
                if abs(size - 1) < tuning.worn * (0.5 if wearing[m] else 0.2 * plain):
                    return True
        return False

    def _leader(self) -> int:
        """The motor that the test of gains warns of, if it singles one out."""
        tests = self._roster.body.watch.state
        second, first = np.sort(np.r_[0.0, 0.0, tests.gains.evidence])[-2:]
        warns = tests.suspicion[GAINS] > self._tuning.warning / 2
        return int(tests.gains.evidence.argmax()) if warns and first > 1.5 * second else NONE

    def _just_named(self) -> bool:
        """Any twin of such a body is better known, and so would win against the user's word."""
        body = self._roster.body
        return not (body.standing.known or body.watch.state.guessed[0])

    def _returning(self, least: float) -> list[tuple[int, int]]:
        """The bodies that fit and have more evidence than that, likeliest first, and since when."""
        roster, tuning, found = self._roster, self._tuning, []
        named = self._just_named() and roster.body.age < tuning.warm_up
        for number, body, _ in roster.rivals:
            evidence, since, misfit = body.watch.state.lead
            # Only a plain fault overrules a name that is so new.
            if named and not (body.standing.changed and evidence[0] > since[0] / 2):
                continue
            # A slight fault is not gone unless the errors are quite as they were.
            allowed = tuning.misfit / (4 if body is roster.origin else 1)
            if evidence[0] > least and misfit.max() < allowed * since[0]:
                found.append((evidence[0], number, since.item()))
        return [(number, since) for _, number, since in sorted(found, reverse=True)]

    def _change(self, since: int, cause: Fault | None, others: list[Fault]) -> None:
        """Begin a body that the model has not met."""
        roster, left = self._roster, self._roster.body
        blamed = None if cause is None else self._suspect(cause)
        suspects = [*([blamed] if blamed else []), *map(self._suspect, others)]
        if cause and blamed and cause.kind == "gain":
            action = int(self.probe.state.actions[cause.channel])
            self._learner.begin_body(since, motor=action, gain=cause.size)
            suspects[0] = replace(blamed, size=cause.size * left.standing.gain(blamed.channel))
        else:
            self._learner.begin_body(since)
        roster.situation.before = roster.number
        left.forget_evidence()
        roster.begin(left.standing.worsened(suspects, cause is not None))
        self._expect_gains(left)
        self._tell(Finding("changed", since, blamed))

    def _return_to(self, number: int, since: int) -> None:
        roster, situation, learner = self._roster, self._roster.situation, self._learner
        left, body, before = roster.body, roster.bodies[number], situation.before
        young = roster.body.age < self._tuning.probation
        mistaken = before is not None and young and not roster.is_named(roster.number)
        finding = Finding("returned", since, body.standing.cause, body.standing.changed)
        if number not in roster.report.number:  # the archive had no room, so the learner lost it
            learner.begin_body(since, drop=mistaken)
            roster.renumber(number, learner.counts().body)
            finding = Finding("changed", since)
        elif mistaken and number == before:
            learner.drop_body(number)
            situation.quiet_until = roster.robot.state.recent.total.item() + self._tuning.oldest
            finding = Finding("withdrawn", roster.samples.item() - situation.onset)
        else:
            learner.recall_body(number, since, drop=mistaken)
            body.watch.state.guessed[0] = True
        if body is roster.origin:  # a robot that recovers by itself may well fool another test next
            records = body.watch.state.peaks[0]
            np.maximum(records, records.max() / self._tuning.wary, out=records)
        roster.body.forget_evidence()
        situation.before = None
        roster.switched()
        self._expect_gains(left)
        self._tell(finding)

    def _expect_gains(self, left: Body) -> None:
        """If a gain has changed at once, the samples before say nothing of the present ones."""
        roster, state = self._roster, self._roster.baseline.wear.state
        gains = [roster.body.standing.gain(motor) for motor in self.motors]
        if gains != [left.standing.gain(motor) for motor in self.motors]:
            wear.start_over(state)
            state.applied[:] = 1.0 if roster.origin.standing.changed else gains / state.copied[0]

    def _suspect(self, fault: Fault) -> Suspect:
        if fault.kind in ("gain", "offset"):
            return Suspect(self.motors[fault.channel], fault.kind, float(fault.size))
        size = fault.size * (self._names.units[fault.channel] if fault.kind == "bias" else 1.0)
        return Suspect(self._names.outputs[fault.channel], fault.kind, float(size))

    def worn(self) -> list[float]:
        """For each motor, the evidence that it has lost strength. An event is raised at 1."""
        state, tuning = self._roster.baseline.wear.state, self._tuning
        widest = tuning.widest if self._roster.origin.standing.pinned else -1.0
        pairs = zip(state.gain.tolist(), state.std.tolist(), strict=True)
        return [max(1 - g - 3 * std, 0) / tuning.worn * (std <= widest) for g, std in pairs]

    def on_wear(self) -> None:
        """Call it when there are new estimates of the gains."""
        roster, tuning = self._roster, self._tuning
        body, state, cause = roster.body, roster.baseline.wear.state, roster.body.standing.cause
        if body is roster.origin and state.outdated[0] >= tuning.blind:
            body.renew_baseline()
            wear.carry_over(state)
        if body.standing.changed and (cause is None or cause.kind != "gain"):
            return  # another kind of change passes for any gains
        if body is not roster.origin and self._mended(state.gain, state.std):
            return self._return_to(body.standing.origin, 0)
        for m, evidence in enumerate(self.worn()):
            if evidence > 1 and body.standing.gain(self.motors[m]) == 1:
                return self._wear_out(m, float(state.gain[m]))

    def _mended(self, gain: Floats, std: Floats) -> bool:
        """Whether each motor that was blamed surely has its strength again."""
        blamed = [self._roster.body.standing.gain(motor) != 1 for motor in self.motors]
        sound = (std <= self._tuning.widest) & (np.abs(gain - 1) < self._tuning.worn / 2)
        return bool(sound[blamed].all())

    def _wear_out(self, motor: int, gain: float) -> None:
        """The learner has followed the wear, so the new body goes on where the old one was."""
        roster, left = self._roster, self._roster.body
        cause = Suspect(self.motors[motor], "gain", gain)
        self._learner.begin_body(0, motor=int(self.probe.state.actions[motor]))
        roster.situation.before = None
        roster.begin(replace(left.standing.worsened([cause], True), worn=True))
        copy(left.watch.state, roster.body.watch.state)
        copy(left.reference.state, roster.body.reference.state)
        # While the learner moves the wear from its readout into the gain, its copies are poor.
        roster.situation.quiet_until = roster.robot.state.recent.total.item() + self._tuning.settled
        if left is roster.origin:  # by which a repair will be recognised
            copy(roster.baseline.network.state, left.reference.state)
            left.watch.state.inverse.weights[:] = roster.baseline.wear.state.weights
            left.forget_evidence()
        self._tell(Finding("changed", min(wear.SPAN, roster.samples.item()), cause))
