"""What a model knows about its own rollouts, and the backtests that keep that up to date."""

from typing import NamedTuple

import numpy as np

from oeelm.kernels.compiled import Floats
from oeelm.kernels.handle import Handle
from oeelm.learners import packed
from oeelm.learners.base import Frozen
from oeelm.model import backtests, coverage, excitation, horizons, skill, surprise
from oeelm.model.backtests import EVERY, IDLE, READY, Backtest, Backtests, Schedule
from oeelm.model.horizons import STEPS, Record
from oeelm.model.layout import layout_of
from oeelm.model.rollout import new_block
from oeelm_client.core.encoding import Encoding
from oeelm_client.core.files import Arrays
from oeelm_client.predictor.coverage import FAR

_FIRST = 4 * EVERY  # before so many samples, a learner has hardly a scale
_FEWEST = 30  # backtests that are made whether or not the robot seems to move
_REPORTED = 10, 30  # the horizons in the status
_BETWEEN_STEPS = "latest", "totals", "states", "origins", "fences"  # what a `Block` carries over


class Outlook(NamedTuple):
    """The part that queries read."""

    records: tuple[Record, ...]  # with the past, and perhaps without
    coverage: Handle[coverage.Coverage]
    surprise: Floats

    def copy(self) -> "Outlook":
        records = tuple(Record._make(map(np.copy, record)) for record in self.records)
        return Outlook(records, self.coverage.copy(self.coverage.state), self.surprise.copy())


class Foresight:
    def __init__(self, views: list[tuple[Encoding, Frozen]]) -> None:
        """`views` are the learner as it is, and with `history="auto"` also without the past."""
        self._encoding, self._learner = views[0]
        encoding = self._encoding
        self._networks = [(learner, learner.packed()) for _, learner in views]
        self._inputs = [encoding.inputs for encoding, _ in views]
        self._tests = tests = [
            _new_backtest(view[0], network.state)
            for view, (_, network) in zip(views, self._networks, strict=True)
        ]
        self.state = s = Backtests(
            with_past=tests[0],
            without_past=tests[-1],
            both=len(tests) > 1,
            schedule=Schedule._make(np.array([[IDLE], [0], [0], [EVERY], [1]])),
            surprise_then=np.zeros(encoding.outputs),
            surprise=surprise.Surprise._make(np.zeros((3, encoding.outputs))),
            moments=excitation.new_moments(encoding.present),
            coverage=coverage.new_coverage(encoding.present, encoding.guesses),
            factor=np.zeros((encoding.present, encoding.present)),
        )
        if encoding.channels.physics:  # it has the only say until the coverage is first fitted
            s.coverage.scales[2:] = FAR
        self._handle = Handle(s)
        records = tuple(test.record for test in tests)
        self.outlook = Outlook(records, Handle(s.coverage), s.surprise.share)

    @staticmethod
    def memory(encoding: Encoding, network: int) -> int:
        """About how many bytes it takes at most, given those of one copy of the networks."""
        test = network + 8 * (14 * STEPS * encoding.outputs + 8 * encoding.inputs)
        return test * (1 + encoding.channels.auto_history) + 24 * encoding.present**2

    def take_chance(self, samples: int, observed: int, learning: bool, moving: bool) -> None:
        """Every `EVERY` samples: start backtests, unless some are running or there is no point."""
        s, schedule = self.state, self.state.schedule
        # A parked robot's would all be won by "nothing changes", and blind its planner.
        schedule.moving[0] = moving or s.with_past.record.learned[0].max() < _FEWEST
        if samples < _FIRST and learning and self._encoding.channels.physics:
            self.fit_coverage()
        if samples < _FIRST or not schedule.moving[0]:
            return
        if learning and observed // EVERY % (1 + len(s.factor) // 32) == 0:  # it takes cubic time
            self.fit_coverage()
        if schedule.slot[0] == IDLE:
            for learner, network in self._networks:
                learner.packed(network)
            schedule.slot[0], schedule.step[0], schedule.waited[0] = READY, 0, 0
            s.surprise_then[:] = s.surprise.share

    def fit_coverage(self) -> None:
        if self.state.moments.updates[0]:
            backtests.fit_coverage(self._handle, *self._learner.input_range())

    def expect_change(self) -> None:
        surprise.expect_change(self.state.surprise)

    def forget(self) -> None:
        """All that was measured, since the learner has given up the scale that it was on."""
        s = self.state
        s.schedule.slot[0], s.moments.updates[0] = IDLE, 0
        for part in (*s.surprise, s.coverage.trust):
            part[:] = 0.0
        for test in self._tests:
            for own, blank in zip(
                test.record, horizons.new_record(len(s.surprise_then)), strict=True
            ):
                own[...] = blank

    def forget_robot(self) -> None:
        """For a sister robot, whose errors have not been seen yet."""
        record, latest = self.state.with_past.record, self.state.surprise
        record.watched[:], record.latest[:], record.recent[:], latest.share[:] = 0, 0, 0.0, 0.0
        latest.latest[:] = latest.usual

    # For the status

    def skills(self, observed: int) -> dict[str, float | None]:
        return {str(steps): self._skill(steps - 1, observed) for steps in _REPORTED}

    def errors(self, observed: int) -> tuple[Floats, Floats]:
        """The recent error in each state channel, and the skill, for each step that has them."""
        encoding, skills = self._encoding, list[float]()
        while len(skills) < STEPS and (found := self._skill(len(skills), observed)) is not None:
            skills.append(found)
        error = np.sqrt(self.state.with_past.record.recent[: len(skills), 0])
        upright = np.zeros((1, len(skills), encoding.states))
        upright[..., encoding.quaternions[:, 0]] = 1.0
        return encoding.spread_along(upright, error[None])[0], np.array(skills)

    def _skill(self, step: int, observed: int) -> float | None:
        record, oldest = self.state.with_past.record, observed - self._stale_after()
        fresh = (record.watched > 0) & (record.latest >= oldest)
        if not fresh[step].any():
            return None
        error, change = record.recent[step]
        usual = np.where(record.motion[step] > 0, record.motion[step], change)
        chosen, unread = fresh[step] & (usual > 0), np.count_nonzero(~fresh.any(axis=0))
        return skill.overall(error[chosen], change[chosen], usual[chosen], int(unread))

    def _stale_after(self) -> int:
        return backtests.STALE * int(self.state.schedule.patience[0])

    # For the model file

    def known(self) -> Arrays:
        """Views of what a sister robot inherits."""
        s = self.state
        arrays = {f"surprise.{name}": array for name, array in s.surprise._asdict().items()}
        arrays |= {f"inputs.{name}": a for name, a in excitation.named_arrays(s.moments).items()}
        arrays["coverage.scales"] = s.coverage.scales
        arrays["coverage.whitening"] = s.coverage.whitening[:, : len(s.factor)]
        if self._encoding.guesses:
            arrays["coverage.trust"] = s.coverage.trust
        for prefix, test in zip(("", "without_past."), self._tests, strict=False):
            arrays |= {prefix + name: array for name, array in test.record._asdict().items()}
        return arrays

    def running(self) -> Arrays:
        """Views of the backtests in progress. Their source is stored apart."""
        s = self.state
        arrays = s.schedule._asdict() | {"surprise": s.surprise_then}
        del arrays["slot"]
        for prefix, test in zip(("", "without_past."), self._tests, strict=False):
            own = {f"network.{name}": a for name, a in packed.named_arrays(test.network).items()}
            own |= {name: getattr(test.block, name) for name in _BETWEEN_STEPS}
            arrays |= {prefix + name: a for name, a in (own | {"distance": test.distance}).items()}
        return arrays

    def check(self, sources: int) -> None:
        """Raise `ValueError` unless the arrays make sense for a model with so many sources."""
        s = self.state
        excitation.check(s.moments)
        surprise.check(s.surprise, s.surprise_then)
        coverage.check(s.coverage)
        for test, inputs in zip(self._tests, self._inputs, strict=True):
            horizons.check(test.record)
            packed.check_selection(test.network.selection, inputs)
        slot, step, waited, patience, _ = np.concatenate(s.schedule).tolist()
        if not (
            READY <= slot < sources
            and 0 <= step <= {IDLE: STEPS, READY: 0}.get(slot, STEPS - 1)
            and 0 <= waited <= backtests.MOST_PATIENCE
            and EVERY <= patience <= backtests.MOST_PATIENCE
            and all(test.distance[0] >= 0 for test in self._tests)
        ):
            raise ValueError("a backtest's source or count of steps is out of range")


def _new_backtest(encoding: Encoding, network: packed.Packed) -> Backtest:
    block = new_block(layout_of(encoding), network, 1, encoding.channels.history, encoding.states)
    spare = np.zeros(1), np.zeros((4, encoding.outputs))
    return Backtest(network, horizons.new_record(encoding.outputs), block, *spare)
