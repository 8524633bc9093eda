"""A learner's prediction, frozen, in NumPy alone."""

from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from oeelm_client.core.errors import InputError
from oeelm_client.core.limits import CLIP, FARTHEST, INPUT_SLACK, OUTPUT_SLACK

Floats = NDArray[np.float64]


@dataclass(frozen=True)
class Network:
    """Two hidden layers and a linear path, on standardised inputs `z`.

    z = saturate((selection @ x - centre) * gain, -CLIP, CLIP, softness * INPUT_SLACK)
    h = [ramp(ramp_weights @ z + ramp_bias), z], or just z if it has no ramps
    y = offset + readout @ unit(weights @ h[:seen] + bias) + linear @ h
    change = saturate(y, low, high, softness * OUTPUT_SLACK * (high - low))
    """

    unit: Literal["smooth", "threshold"]
    centre: Floats  # (used,)
    gain: Floats  # (used,)
    weights: Floats  # (features, seen)
    bias: Floats  # (features,)
    readout: Floats  # (outputs, features)
    linear: Floats  # (outputs, ramps + used)
    offset: Floats  # (outputs,)
    low: Floats  # (outputs,)
    high: Floats  # (outputs,)
    softness: float = 0.0  # 1, or 0 for the hard limits of the classic learner and of format 1
    selection: Floats | None = None  # (used, inputs) of 0 and 1. Without it, all inputs are used
    ramp_weights: Floats | None = None  # (ramps, used)
    ramp_bias: Floats | None = None  # (ramps,)

    def predict(self, x: Floats) -> Floats:
        """(B, inputs) -> (B, outputs)."""
        z, _ = self._standardise(x)
        return self._limit(self._output(z))[0]

    def jacobian(self, x: Floats) -> Floats:
        """(B, inputs) -> (B, outputs, inputs): the derivative of `predict`."""
        if self.unit == "threshold":
            raise InputError(
                "the classic learner has no Jacobians, because its units are thresholds;"
                ' use learner="default"',
                "no_jacobian",
            )
        z, d_z = self._standardise(x)
        a = self._sums(self._with_ramps(z))
        slope = -2 * a / (1 + a * a) ** 2
        _, d_y = self._limit(self._output(z))
        d_h = np.tile(self.linear, (len(z), 1, 1))
        d_h[..., : self.weights.shape[1]] += (self.readout * slope[:, None, :]) @ self.weights
        d_used = self._through_ramps(d_h, z)
        d_used *= d_y[:, :, None] * (d_z * self.gain)[:, None, :]
        return np.asarray(d_used if self.selection is None else d_used @ self.selection)

    def predicts_as(self, other: "Network") -> bool:
        return all(
            np.array_equal(value, getattr(other, name)) for name, value in vars(self).items()
        )

    def features_at_centre(self) -> tuple[Floats, Floats]:
        """Each feature's weights on `z` and its bias, with the ramps linearised at `z = 0`."""
        h = self._with_ramps(z := np.zeros((1, len(self.gain))))
        d_h = np.pad(self.weights, ((0, 0), (0, h.shape[1] - self.weights.shape[1])))
        return self._through_ramps(d_h[None], z)[0], self._sums(h)[0]

    def _with_ramps(self, z: Floats) -> Floats:
        """`h`. A ramp is `a (1 + a / sqrt(1 + a²)) / 2`."""
        if self.ramp_weights is None or self.ramp_bias is None:
            return z
        a = z @ self.ramp_weights.T
        a += self.ramp_bias
        ramps = a * a
        ramps /= np.sqrt(ramps + 1)
        ramps += a
        ramps *= 0.5
        return np.hstack((ramps, z))

    def _sums(self, h: Floats) -> Floats:
        sums: Floats = h[:, : self.weights.shape[1]] @ self.weights.T
        sums += self.bias
        return sums

    def _through_ramps(self, d_h: Floats, z: Floats) -> Floats:
        """From derivatives by `h` to those by `z`."""
        if self.ramp_weights is None or self.ramp_bias is None:
            return d_h
        a = z @ self.ramp_weights.T + self.ramp_bias
        slope = 0.5 + 0.5 * a * (2 + a * a) / (1 + a * a) ** 1.5
        d_ramps, d_z = np.split(d_h, [a.shape[1]], axis=-1)
        return np.asarray(d_z + (d_ramps * slope[:, None]) @ self.ramp_weights)

    def _standardise(self, x: Floats) -> tuple[Floats, Floats]:
        with np.errstate(over="ignore", invalid="ignore"):
            used = x if self.selection is None else x @ self.selection.T
            z = np.nan_to_num((used - self.centre) * self.gain)
        return saturate(z, -CLIP, CLIP, self.softness * INPUT_SLACK)

    def _output(self, z: Floats) -> Floats:
        """In the precision of the arrays. The features are made in place, which is far quicker."""
        hidden = self._sums(h := self._with_ramps(z))
        if self.unit == "threshold":
            np.greater(hidden, 0, out=hidden)
        else:
            hidden *= hidden
            hidden += 1
            np.reciprocal(hidden, out=hidden)
        return np.asarray(hidden @ self.readout.T + h @ self.linear.T + self.offset)

    def _limit(self, y: Floats) -> tuple[Floats, Floats]:
        slack = self.softness * OUTPUT_SLACK * (self.high - self.low)
        return saturate(y, self.low, self.high, slack)


class SinglePrecision:
    """A network for rollouts. Its layers work in single precision, on numbers of a size near 1."""

    def __init__(self, network: Network) -> None:
        readouts = np.abs(np.hstack((network.readout, network.linear)))
        self._network, self._scale = network, np.maximum(readouts.max(axis=1), 1e-300)
        hidden = "weights", "bias", "ramp_weights", "ramp_bias"
        layers = {name: a for name in hidden if (a := getattr(network, name)) is not None}
        layers |= {
            name: getattr(network, name) / self._scale[:, None] for name in ("readout", "linear")
        }
        layers["offset"] = np.zeros(len(self._scale))
        singles = {name: a.clip(-1e15, 1e15).astype(np.float32) for name, a in layers.items()}
        self._layers = replace(network, **singles)

    def __len__(self) -> int:
        """The number of inputs in use."""
        return len(self._network.gain)

    def predict(self, used: Floats) -> Floats:
        """(B, used) -> (B, outputs). It takes the inputs after their selection, and spoils them."""
        network = self._network
        with np.errstate(over="ignore", invalid="ignore"):
            used -= network.centre
            used *= network.gain
            z: Any = used.astype(np.float32)
            if (outside := ~(np.abs(z) <= CLIP)).any():
                slack = network.softness * INPUT_SLACK
                z[outside] = saturate(np.nan_to_num(used[outside]), -CLIP, CLIP, slack)[0]
            y = self._layers._output(z) * self._scale + network.offset
        return network._limit(y)[0] if ((y < network.low) | (y > network.high)).any() else y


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
