"""The bodies that health knows, which of them the robot has, and the state that follows."""

from dataclasses import dataclass, replace

from oeelm.health import returns
from oeelm.health.body import Baseline, Body, Standing
from oeelm.health.state import Robot
from oeelm.kernels.compiled import Ints
from oeelm.kernels.handle import Handle
from oeelm.learners.base import Learner


@dataclass
class Situation:
    """What health knows besides its arrays and its bodies."""

    state: str = "learning"
    since: int = 0
    onset: int = 0  # when what led to that state probably began
    before: int | None = None  # the body that the latest alarm ended, which may yet be withdrawn
    quiet_until: int = 0  # in `Recent.total`: no alarm follows at once on a withdrawal or on wear
    # A fault that stood when the user named another body, and when that was in `Recent.total`.
    carried: Standing | None = None
    carried_at: int = 0


class Roster:
    """Follows the learner's bodies. `samples` counts all that the learner was given."""

    def __init__(self, learner: Learner, robot: Handle[Robot], samples: Ints) -> None:
        assert learner.report is not None
        self.learner, self.report, self.robot = learner, learner.report, robot
        self.samples, self.tuning = samples, robot.state.tuning
        self.situation = Situation()
        self.bodies = {0: Body(robot.state, learner, Standing(0))}
        self.bodies[0].take_baseline(learner)
        self.resume()

    def resume(self) -> None:
        """Follow the learner to its current body, and drop those that are no longer needed."""
        self.number, self.rescalings = self.learner.counts().body, self.learner.rescalings.item()
        self.body = self.bodies[self.number]
        known = {body.number for body in self.learner.bodies()}
        known |= {self.bodies[number].standing.origin for number in known}
        self.bodies = {number: self.bodies[number] for number in sorted(known)}
        # The bodies that may come back, with their numbers and their slots in the learner's report.
        slots = {number: slot for slot, number in enumerate(self.report.number.tolist())}
        others = {number: body for number, body in self.bodies.items() if body is not self.body}
        self.rivals = [(number, body, slots.get(number)) for number, body in others.items()]
        self.origin = self.bodies[self.body.standing.origin]
        assert self.origin.baseline is not None
        self.baseline: Baseline = self.origin.baseline

    @property
    def standing(self) -> Standing:
        return self.situation.carried or self.body.standing

    def is_named(self, number: int) -> bool:
        return bool(self.report.named[self.report.number == number].any())

    def begin(self, standing: Standing) -> None:
        """Watch the body that the learner has just begun."""
        body = Body(self.robot.state, self.learner, standing)
        body.inherit(self.body)
        if not standing.changed:
            body.take_baseline(self.learner)
        self.bodies[self.learner.counts().body] = body
        self.switched()

    def switched(self) -> None:
        """Call it whenever the learner has taken another body."""
        now, self.situation.carried = self.robot.state.recent.total[0], None
        self.body.watch.state.left_at[0] = now
        returns.refit(self.robot, self.body.watch)
        self.resume()
        watch = self.body.watch.state
        if now - watch.left_at[0] > self.tuning.oldest:
            # The live model has moved on meanwhile, which would pass for relearning.
            watch.rests_until[0] = watch.age[0] + 2 * self.tuning.renewal
        for body in self.bodies.values():
            body.forget_lead()
        self.update_state(anew=self.body.standing.changed)

    def renumber(self, old: int, new: int) -> None:
        self.bodies[new] = self.bodies.pop(old)
        for body in self.bodies.values():
            body.standing.origin = new if body.standing.origin == old else body.standing.origin

    def mature(self) -> None:
        """What follows from a body's age, each time that its reference is renewed."""
        body, tuning, situation, age = self.body, self.tuning, self.situation, self.body.age
        if body is self.origin and not body.standing.pinned:
            body.renew_baseline()
            body.standing.pinned = age >= tuning.first_met
        if self.rivals:
            returns.refit(self.robot, body.watch)
        waited = self.robot.state.recent.total[0] - situation.carried_at
        if min(waited, age) >= tuning.warm_up:  # and the fault has not shown again
            situation.carried = None
        body.standing.known |= age >= tuning.settled

    def start_over(self) -> None:
        """After a change of units or of the sensors that are read, when no error is as it was."""
        body, new_units = self.body, self.learner.rescalings.item() != self.rescalings
        body.start_over(self.robot.state, self.learner)
        if new_units and not body.standing.changed:
            body.standing = Standing(self.number)
            body.take_baseline(self.learner)
        self.resume()
        self.update_state()

    def told(self) -> None:
        """Call it after `Learner.set_body`. A new body is intended, and gets its own baseline."""
        number, situation = self.learner.counts().body, self.situation
        standing = self.body.standing if self.body.standing.changed else situation.carried
        situation.before = None
        if number not in self.bodies:
            return self.begin(Standing(number))
        self.bodies[number].watch.state.guessed[0] = False
        if number != self.number:
            earlier = replace(situation)
            self.switched()
            if standing and not self.body.standing.changed:  # a name mends no motor
                now = self.robot.state.recent.total.item()
                at = earlier.carried_at if earlier.carried else now
                self.situation = replace(earlier, carried=standing, carried_at=at)

    def set_baseline(self) -> None:
        body, sensors = self.body, self.robot.state.sensors
        if sensors.stuck.any():  # it is judged again once it has moved
            sensors.changes[sensors.stuck] = sensors.suspicion[sensors.stuck] = 0
            sensors.stuck[:] = False
            self.learner.stand_in(False)
            body.start_over(self.robot.state, self.learner)
        known = any(other.standing.known for other in self.bodies.values())
        cause, earlier = body.standing.cause, self.baseline
        gains_only = not body.standing.changed or (cause is not None and cause.kind == "gain")
        body.standing = Standing(self.number, known=known, pinned=body.age >= self.tuning.settled)
        body.take_baseline(self.learner)
        if gains_only:
            body.rebase(earlier, self.tuning)
        if body.watch.state.suspicion.max() > self.tuning.warning:
            body.catch_up(self.learner)
        self.situation.before = None
        self.switched()

    def update_state(self, anew: bool = False) -> None:
        standing, situation = self.standing, self.situation
        changed = standing.changed or any(self.robot.state.sensors.stuck.tolist())
        state = "changed" if changed else "healthy" if standing.known else "learning"
        if anew or state != situation.state:
            situation.state = state
            situation.since = situation.onset = self.samples.item()
