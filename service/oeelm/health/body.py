"""What health keeps of each body: its tests, its copies of the network, and its baseline."""

from dataclasses import dataclass
from typing import Any

from oeelm.health.gains import FIRST_TRIAL
from oeelm.health.regression import HELD, NEWEST
from oeelm.health.state import Robot, new_watch
from oeelm.health.tuning import Tuning
from oeelm.health.wear import Wear, new_wear
from oeelm.kernels.handle import Handle, named_arrays
from oeelm.learners.base import Learner
from oeelm.learners.packed import Packed
from oeelm_client.wire.events import DEAD
from oeelm_client.wire.health import Suspect

_SOONEST = 25  # samples between renewals
_INHERITED = 100  # samples, for which a new body's inverse model counts all of its parent's
_MOST_SUSPECTS = 6


@dataclass
class Standing:
    """How a body compares with the one that it should be."""

    origin: int  # the body that has its baseline: itself, if it is intended
    changed: bool = False
    suspects: tuple[Suspect, ...] = ()
    blamed: bool = False  # whether the data singled out the first suspect
    known: bool = False  # whether it is past "learning"
    worn: bool = False  # whether it came about slowly
    pinned: bool = False  # whether its baseline has stopped following the model

    @property
    def cause(self) -> Suspect | None:
        return self.suspects[0] if self.blamed and self.suspects else None

    def gain(self, motor: str) -> float:
        """The gain that has been blamed on a motor, or 1."""
        sizes = [s.size for s in self.suspects if (s.channel, s.kind) == (motor, "gain")]
        return sizes[0] if sizes and sizes[0] is not None and self.blamed else 1.0

    def worsened(self, suspects: list[Suspect], blamed: bool) -> "Standing":
        """A further change comes on top of this one."""
        new = {(suspect.channel, suspect.kind) for suspect in suspects}
        earlier = [s for s in self.suspects if (s.channel, s.kind) not in new]
        merged = suspects[:1] + earlier[:1] + suspects[1:] + earlier[1:]
        return Standing(self.origin, True, tuple(merged[:_MOST_SUSPECTS]), blamed, known=True)


@dataclass
class Baseline:
    network: Handle[Packed]
    wear: Handle[Wear]


class Body:
    """`candidate` is a younger copy of the network than `reference`, and will take its place."""

    def __init__(self, robot: Robot, learner: Learner, standing: Standing) -> None:
        self.standing = standing
        self.watch = Handle(new_watch(robot))
        self.reference, self.candidate = learner.own_network(), learner.own_network()
        self.baseline: Baseline | None = None

    @property
    def age(self) -> int:
        return int(self.watch.state.age[0])

    def take_baseline(self, learner: Learner) -> None:
        self.baseline = Baseline(learner.own_network(), Handle(new_wear(self.watch.state)))
        self._copy_inverse(self.baseline.wear.state, NEWEST)

    def rebase(self, earlier: Baseline, tuning: Tuning) -> None:
        """The live model lags behind wear, so the earlier baseline may be the better copy."""
        assert self.baseline is not None
        old, new = earlier.wear.state, self.baseline.wear.state
        worn = abs(old.gain - 1) > tuning.widest
        if worn.any() and ((old.std <= tuning.widest) & (abs(old.gain) > DEAD)).all():
            copy(earlier.network.state, self.baseline.network.state)
            new.weights[:], new.excitation[:], new.applied[:] = (
                old.weights,
                old.excitation,
                old.applied,
            )
            new.copied[:] = old.copied[0] / old.gain, old.std
            self.standing.pinned = True

    def renew_baseline(self) -> None:
        """Make it a copy of the reference, which has been tested."""
        assert self.baseline is not None
        copy(self.reference.state, self.baseline.network.state)
        self._copy_inverse(self.baseline.wear.state, HELD)

    def _copy_inverse(self, wear: Wear, fit: int) -> None:
        inverse = self.watch.state.inverse
        wear.weights[:], wear.excitation[:] = inverse.weights[fit], inverse.excitation

    def inherit(self, parent: "Body") -> None:
        """Start with another body's inverse model, and with the size of its errors."""
        own, other = self.watch.state, parent.watch.state
        copy(other.usual, own.usual)
        copy(other.inverse, own.inverse)
        if self.standing.changed:
            copy(other.linear, own.linear)
            own.guessed[0] = True
        own.inverse.samples[0] = min(own.inverse.samples[0], _INHERITED // own.inverse.every)
        own.peaks[0] = other.peaks[0]
        self.forget_evidence()

    def renew(self, learner: Learner, tuning: Tuning) -> bool:
        """Take a younger reference, unless a test warns. Returns whether it did."""
        watch, age = self.watch.state, self.age
        score, *others = watch.suspicion.tolist()
        warns = max(others) > tuning.warning or score > tuning.nearly
        if warns and watch.held[0] < tuning.oldest - tuning.renewal:
            watch.due[0] = age + _SOONEST
            watch.held[0] += _SOONEST
            return False
        self.reference, self.candidate = self.candidate, learner.own_network(self.reference)
        watch.due[0], watch.held[0] = age + min(max(age // 4, _SOONEST), tuning.renewal), 0
        return True

    def forget_evidence(self) -> None:
        """The latest samples were not this body's, so nothing may be kept of them."""
        watch, gains = self.watch.state, self.watch.state.gains
        copy(self.reference.state, self.candidate.state)
        watch.inverse.weights[:], gains.trials[:] = watch.inverse.weights[HELD], FIRST_TRIAL
        tests = watch.scores.evidence, gains.evidence, gains.since, gains.fit, gains.tried
        late = watch.usual.waiting, watch.usual.sums, watch.peaks[1:], gains.squares, gains.efforts
        for array in (*tests, *late, watch.rising, watch.suspicion, watch.held):
            array[...] = 0

    def catch_up(self, learner: Learner) -> None:
        """What the tests warn of is to be taken as it is."""
        learner.own_network(self.reference)
        inverse = self.watch.state.inverse
        inverse.weights[HELD] = inverse.weights[NEWEST]
        self.forget_evidence()

    def forget_lead(self) -> None:
        for array in self.watch.state.lead:
            array[...] = 0

    def start_over(self, robot: Robot, learner: Learner) -> None:
        """The model's errors are no longer what they were, and must be learned anew."""
        copy(new_watch(robot), self.watch.state)
        self.catch_up(learner)


def copy(source: Any, target: Any) -> None:
    """Every array of one state into another's."""
    for (_, array), (_, place) in zip(named_arrays(source), named_arrays(target), strict=True):
        place[...] = array
