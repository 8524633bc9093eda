"""Finds what explains an alarm, by fitting each kind of fault to the samples since its onset.

It runs only at an alarm, and so is written in NumPy. A *loss* is the sum over the outputs of
`log(1 + mean squared error / usual one)`, so that no one output decides.
"""

from typing import NamedTuple

import numpy as np

from oeelm.health.gains import FIRST_TRIAL, LEAST_GAIN, MOST_GAIN
from oeelm.health.probe import NONE, Probe, predict
from oeelm.health.residuals import FREEDOM
from oeelm.health.state import Recent, Watch
from oeelm.health.tuning import RECENT, Tuning
from oeelm.health.usual import LARGEST, LEAST, SQUARE
from oeelm.kernels.compiled import Floats
from oeelm.kernels.handle import Handle
from oeelm.learners.packed import Packed

_FEWEST, _MOST = 12, 64  # samples that are fitted
_STEPS = 4  # of the secant method
_MOTORS = 6  # that are fitted in full: those that a first step shows to be likeliest


class Fault(NamedTuple):
    kind: str  # as `Suspect` has them
    channel: int  # a motor for "gain" and "offset", and otherwise an output
    size: float
    share: float  # of the excess loss, which it explains


class Evidence:
    """The latest samples, as the current body's reference sees them."""

    def __init__(
        self,
        recent: Recent,
        since: int,
        probe: Handle[Probe],
        watch: Watch,
        network: Handle[Packed],
    ) -> None:
        count = min(max(since, _FEWEST), RECENT - 1, recent.total.item())
        rows = (recent.total - 1 - np.arange(0, count, 1 + (count - 1) // _MOST)) % RECENT
        self._x, self._y, self._known = recent.x[rows], recent.y[rows], recent.known[rows]
        self._probe, self._network = probe, network
        self._usual = np.sqrt(watch.usual.means[SQUARE, : self._y.shape[1]] + LEAST)
        self._errors = self._errors_with(NONE, 1.0, 0.0)
        self._loss = _loss(self._errors)
        # What is left if every output's error is as usual.
        self._excess = float(np.maximum(self._loss - np.log(2), 0).sum())

    def _errors_with(self, motor: int, gain: float, shift: float) -> Floats:
        """(samples, outputs), in usual sizes."""
        predicted = np.empty_like(self._y)
        predict(self._network, self._probe, self._x, motor, float(gain), float(shift), predicted)
        errors = np.clip(self._y - predicted, -LARGEST, LARGEST) / self._usual
        return np.asarray(np.clip(errors, -LARGEST, LARGEST) * self._known)

    def is_negligible(self, share: float) -> bool:
        """Whether each output's errors are under that share of its changes."""
        errors = (self._errors**2).mean(axis=0)
        changes = (np.clip(self._y / self._usual, -LARGEST, LARGEST) ** 2).mean(axis=0)
        return bool((errors <= share**2 * changes).all())

    def faults(self) -> list[Fault]:
        """Each that explains something, likeliest first."""
        motors = range(len(self._probe.state.actions))
        found = []
        for kind in ("gain", "offset"):
            first = sorted((self._of_motor(kind, m, 1) for m in motors), key=lambda f: -f.share)
            found += [self._of_motor(kind, fault.channel) for fault in first[:_MOTORS]]
        found += self._of_outputs()
        return sorted((f for f in found if f.share > 0), key=lambda fault: -fault.share)

    def _of_motor(self, kind: str, motor: int, steps: int = _STEPS) -> Fault:
        """Least squares on the secant through the healthy robot and the latest estimate."""
        probe = self._probe.state
        scale = self._network.state.inputs[1, probe.first_action + probe.actions[motor]]
        unit = 1.0 if kind == "gain" or scale <= 0 else 1 / scale

        def left(change: float) -> Floats:
            gain, shift = (1 + change, 0.0) if kind == "gain" else (1.0, change * unit)
            return self._errors_with(motor, gain, shift)

        change = FIRST_TRIAL - 1
        errors = left(change)
        for _ in range(steps):
            effect = (self._errors - errors) / change
            weighted = effect / (FREEDOM * (1 + np.median(errors**2, axis=0)) + errors**2)
            change = (weighted * self._errors).sum() / ((weighted * effect).sum() + LEAST)
            change = float(np.clip(change, LEAST_GAIN - 1, MOST_GAIN - 1)) or 1e-3
            errors = left(change)
        size = 1 + change if kind == "gain" else change * unit
        return Fault(kind, motor, float(size), self._share((self._loss - _loss(errors)).sum()))

    def _of_outputs(self) -> list[Fault]:
        errors, found = self._errors, []
        expected = np.clip(self._y / self._usual, -LARGEST, LARGEST) - errors
        slopes = (errors * expected).sum(axis=0) / ((expected**2).sum(axis=0) + LEAST)
        means = errors.mean(axis=0)
        # Noise explains any error, so it gets only the part that nothing else does.
        biased, scaled = _loss(errors - means), _loss(errors - slopes * expected)
        for kind, sizes, drops in (
            ("bias", means * self._usual, self._loss - biased),
            ("response", 1 + slopes, self._loss - scaled),
            ("noise", np.sqrt((errors**2).mean(axis=0)), np.minimum(biased, scaled) - np.log(2)),
        ):
            k = int(drops.argmax())
            found.append(Fault(kind, k, float(sizes[k]), self._share(drops[k])))
        return found

    def _share(self, drop: float) -> float:
        return float(drop / max(self._excess, 0.1))


def culprit(faults: list[Fault], tuning: Tuning) -> Fault | None:
    """The fault to blame, if the data singles one out. A motor is preferred to an output."""
    motors = [fault for fault in faults if fault.kind in ("gain", "offset")]
    if not faults or faults[0].share < tuning.explained:
        return None
    if not motors or tuning.singled_out * motors[0].share < faults[0].share:
        return faults[0]
    others = [fault.share for fault in motors if fault.channel != motors[0].channel]
    return motors[0] if motors[0].share > tuning.singled_out * max(others, default=0) else None


def _loss(errors: Floats) -> Floats:
    """For each output. A few impacts do not sway it."""
    squares = errors**2
    return np.asarray(np.log1p(np.minimum(squares, 9 * (1 + np.median(squares, axis=0))).mean(0)))
