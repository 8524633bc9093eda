"""What a model calls: it shows health each sample, and asks how the robot is doing."""

import math
from collections.abc import Callable

import numpy as np

from oeelm.health import pushes, returns, watch, wear
from oeelm.health.probe import NONE, Names, predict
from oeelm.health.roster import Roster
from oeelm.health.state import new_robot
from oeelm.health.tuning import Tuning
from oeelm.health.verdicts import Finding, Verdicts
from oeelm.health.wording import describe
from oeelm.kernels.compiled import Floats, Ints, unchecked
from oeelm.kernels.handle import Handle
from oeelm.learners.base import Learner
from oeelm.learners.inputs import Inputs
from oeelm_client.wire.health import Health, Motor, Suspect


class Monitor:
    """Watches the samples that a learner has just learned. `samples` counts all that it was given.

    Everything follows from the samples and the verbs alone, never from a clock.
    """

    def __init__(
        self,
        learner: Learner,
        inputs: Inputs,
        names: Names,
        samples: Ints,
        tell: Callable[[Finding], None],
        tuning: Tuning,
        guesses: int = 0,  # of a physics, among the inputs. See `Probe`
    ) -> None:
        self._names, self._tuning, network = names, tuning, learner.own_network()
        robot = Handle(new_robot(inputs, len(names.outputs), guesses, network.state, tuning))
        self.roster = roster = Roster(learner, robot, samples)
        self._verdicts = Verdicts(roster, names, tell)

        # Every sample reads these, and a memoryview is quicker to read than an array.
        self._learned, self._named = roster.report.learned.data, roster.report.named.data
        self._rescalings, self._count = learner.rescalings.data, robot.state.recent.total.data
        own, baseline = (robot, roster.body.watch), (roster.baseline.wear, network)
        row, rows = np.zeros(0), np.zeros((0, 0))
        self._test = unchecked(watch.test, *own, network, row, row, row)
        self._move_on = unchecked(watch.move_on, *own, network, network)
        self._compare = unchecked(returns.compare, *own, own[1], network, True)
        unchecked(returns.refit, *own)
        self._add = unchecked(wear.add, *own, *baseline)
        self._pushes = unchecked(pushes.estimate, robot, *baseline, row)
        unchecked(predict, network, self._verdicts.probe, rows, NONE, 1.0, 0.0, rows)

    def observe(self, x: Floats, y: Floats, predicted: Floats) -> None:
        """Call it after each update, with the learner's inputs, targets and prediction."""
        if not self._learned[0]:
            return
        roster = self.roster
        if self._rescalings[0] != roster.rescalings:
            roster.start_over()
        robot, body = roster.robot, roster.body
        outcome = self._test(robot, body.watch, body.reference, x, y, predicted)
        if outcome == watch.SENSOR:
            return self._mind_sensors()
        if outcome == watch.IGNORED:
            return
        leads = False
        for _, other, slot in roster.rivals:
            named = slot is not None and bool(self._named[slot])
            leads |= self._compare(robot, body.watch, other.watch, other.reference, named)
        if outcome == watch.ALARM and self._verdicts.on_alarm():
            return
        if leads:
            self._verdicts.on_lead()
        elif outcome != watch.TESTED and body.age >= body.watch.state.due[0]:
            self._renew()
        elif self._count[0] % wear.EVERY == 0:
            baseline = roster.baseline
            if self._add(robot, body.watch, baseline.wear, baseline.network):
                self._verdicts.on_wear()

    def _mind_sensors(self) -> None:
        relearn = self.roster.robot.state.space.relearn
        if relearn[0]:
            relearn[0] = False
            self.roster.start_over()
        self._verdicts.on_sensors()

    def _renew(self) -> None:
        roster, body = self.roster, self.roster.body
        if body.renew(roster.learner, self._tuning):
            self._move_on(roster.robot, body.watch, body.reference, body.candidate)
            roster.mature()
            roster.update_state()

    def offsets(self) -> Floats:
        """The outside effort on each action just now. NaN for context, and where it is unknown."""
        roster, offsets = self.roster, np.full(len(self._names.actions), np.nan)
        if roster.situation.state != "learning" and not roster.robot.state.sensors.stuck.any():
            self._pushes(roster.robot, roster.baseline.wear, roster.baseline.network, offsets)
        return offsets

    def health(self, offsets: Floats) -> Health:
        roster = self.roster
        standing, state, since = roster.standing, roster.situation.state, roster.situation.since
        stuck = np.flatnonzero(roster.robot.state.sensors.stuck).tolist()
        suspects = tuple(Suspect(self._names.outputs[k], "stuck", None) for k in stuck)
        causes = [*suspects, *([standing.cause] if standing.changed else [])]
        summary = "; ".join(map(describe, causes)) + f", since sample {roster.situation.onset:,}"
        if state == "learning":
            summary = "the model is still learning what is usual for this robot"
        elif state == "healthy":
            summary = "the robot is like its baseline"
        # A cumulative sum strays further towards its threshold on a healthy robot than a mean does.
        scored, *summed = roster.body.watch.state.suspicion.tolist()
        score = max(scored, max(summed) ** 4, *self._verdicts.worn())
        score = 1 + score if state == "changed" else min(score, 1.0)
        return Health(
            state, score, summary, since, suspects + standing.suspects, self._motors(offsets)
        )

    def _motors(self, offsets: Floats) -> dict[str, Motor]:
        estimates, motors = self.roster.baseline.wear.state, {}
        learning, pushed = (
            self.roster.situation.state == "learning",
            offsets[self._verdicts.probe.state.actions],
        )
        columns = estimates.gain.tolist(), estimates.std.tolist(), pushed.tolist()
        for name, gain, std, offset in zip(self._verdicts.motors, *columns, strict=True):
            sure = std <= self._tuning.widest and not learning
            known = offset if math.isfinite(offset) else None
            motors[name] = Motor(gain, std, known) if sure else Motor(None, None, known)
        return motors
