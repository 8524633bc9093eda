"""A learner's prediction, frozen, in NumPy alone."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from oeelm_client.errors import InputError
from oeelm_client.limits import CLIP, FARTHEST, INPUT_SLACK, OUTPUT_SLACK

Floats = NDArray[np.float64]


@dataclass(frozen=True)
class Network:
    """One hidden layer and a linear path, on standardised inputs `z`.

    z = saturate((selection @ x - centre) * gain, -CLIP, CLIP, softness * INPUT_SLACK)
    y = offset + readout @ unit(weights @ z + bias) + linear @ z
    change = saturate(y, low, high, softness * OUTPUT_SLACK * (high - low))
    """

    unit: Literal["smooth", "threshold"]
    centre: Floats  # (used,)
    gain: Floats  # (used,)
    weights: Floats  # (features, used)
    bias: Floats  # (features,)
    readout: Floats  # (outputs, features)
    linear: Floats  # (outputs, used)
    offset: Floats  # (outputs,)
    low: Floats  # (outputs,)
    high: Floats  # (outputs,)
    softness: float = 0.0  # 1, or 0 for the hard limits of the classic learner and of format 1
    selection: Floats | None = None  # (used, inputs) of 0 and 1. Without it, all inputs are used

    def predict(self, x: Floats) -> Floats:
        """(B, inputs) -> (B, outputs)."""
        z, _ = self._standardise(x)
        return self._limit(self._output(z, z @ self.weights.T + self.bias))[0]

    def jacobian(self, x: Floats) -> Floats:
        """(B, inputs) -> (B, outputs, inputs): the derivative of `predict`."""
        if self.unit == "threshold":
            raise InputError(
                "the classic learner has no Jacobians, because its units are thresholds;"
                ' use learner="default"',
                "no_jacobian",
            )
        z, d_z = self._standardise(x)
        a = z @ self.weights.T + self.bias
        slope = -2 * a / (1 + a * a) ** 2
        _, d_y = self._limit(self._output(z, a))
        d_used = (self.readout * slope[:, None, :]) @ self.weights + self.linear
        d_used *= d_y[:, :, None] * (d_z * self.gain)[:, None, :]
        return np.asarray(d_used if self.selection is None else d_used @ self.selection)

    def without_selection(self) -> "Network":
        """A network on all the inputs, which predicts the same wherever no input saturates."""
        if self.selection is None:
            return self
        # An input that is used alone keeps its limits. The parts of a sum get wider ones.
        alone = self.selection * (self.selection.sum(axis=1) == 1)[:, None]
        tightest = (self.selection * self.gain[:, None]).max(axis=0)
        gain = np.where(alone.any(axis=0), (alone * self.gain[:, None]).max(axis=0), tightest / 100)
        centre = self.centre @ alone / np.maximum(alone.sum(axis=0), 1)
        to_used = self.gain[:, None] * self.selection / np.where(gain > 0, gain, np.inf)
        shift = (self.selection @ centre - self.centre) * self.gain
        return replace(
            self,
            centre=centre,
            gain=gain,
            weights=self.weights @ to_used,
            bias=self.bias + self.weights @ shift,
            linear=self.linear @ to_used,
            offset=self.offset + self.linear @ shift,
            selection=None,
        )

    def _standardise(self, x: Floats) -> tuple[Floats, Floats]:
        with np.errstate(over="ignore", invalid="ignore"):
            used = x if self.selection is None else x @ self.selection.T
            z = np.nan_to_num((used - self.centre) * self.gain)
        return saturate(z, -CLIP, CLIP, self.softness * INPUT_SLACK)

    def _output(self, z: Floats, a: Floats) -> Floats:
        hidden = (a > 0).astype(float) if self.unit == "threshold" else 1 / (1 + a * a)
        return np.asarray(hidden @ self.readout.T + z @ self.linear.T + self.offset)

    def _limit(self, y: Floats) -> tuple[Floats, Floats]:
        slack = self.softness * OUTPUT_SLACK * (self.high - self.low)
        return saturate(y, self.low, self.high, slack)


def saturate(
    value: Floats, low: Floats | float, high: Floats | float, slack: Floats | float
) -> tuple[Floats, Floats]:
    """`value` within its limits, and the derivative of that.

    Past a limit the result bends, and stays within `slack` of it. A hard limit would have a
    derivative of zero, and leave a solver that strays there with no way back.
    """
    inside = np.minimum(np.maximum(value, low), high)
    excess = value - inside
    if not excess.any():
        return inside, np.ones_like(inside)
    excess = np.clip(excess, -FARTHEST, FARTHEST)
    share = np.divide(slack, slack + np.abs(excess), out=np.ones_like(excess), where=excess != 0)
    return inside + excess * share, share * share
