"""A frozen copy of a model that runs on NumPy alone."""

from typing import Annotated, Literal

import msgspec
import numpy as np
from numpy.typing import NDArray

from oeelm_client import files
from oeelm_client.channels import Channels, Past, Query
from oeelm_client.encoding import Encoding
from oeelm_client.network import Floats, Network
from oeelm_client.results import Linearization
from oeelm_client.vectors import Vectors

FORMAT = 1


class _Contents(msgspec.Struct):
    state: Annotated[tuple[str, ...], msgspec.Meta(min_length=1)]
    action: tuple[str, ...]
    angles: tuple[str, ...]
    quaternions: tuple[tuple[str, ...], ...]
    history: Annotated[int, msgspec.Meta(ge=0, lt=2**16)]
    samples: Annotated[int, msgspec.Meta(ge=0)]
    unit: Literal["smooth", "threshold"]


class Predictor:
    """Answers as its model did after `samples` samples. It never changes, so threads may share it.

    It knows no sources: with history, every query takes `past=(states, actions)`.
    """

    def __init__(
        self, channels: Channels, network: Network, input_range: tuple[Floats, Floats], samples: int
    ) -> None:
        self.channels = channels
        self.samples = samples
        self._network = network
        self._input_range = input_range
        self._encoding = Encoding(channels)

    def predict(self, state: Vectors, action: Vectors, *, past: Past | None = None) -> Floats:
        """(S,), (A,) -> (S,), or (B, S), (B, A) -> (B, S). A single vector serves every row."""
        query = self.channels.check_query(state, action, past)
        windows, _ = self._windows(query, query.action)
        return query.shaped(self._step(windows))

    def rollout(self, state: Vectors, actions: Vectors, *, past: Past | None = None) -> Floats:
        """The state after each action: (H, A) -> (H, S), or (B, H, A) -> (B, H, S)."""
        query = self.channels.check_rollout(state, actions, past)
        size, horizon = self._encoding.states, query.action.shape[-2]
        windows, _ = self._windows(query, first_action(query))
        floor, ceiling = self._encoding.fence(windows[:, -1, :size], *self._input_range)
        path = np.empty((len(windows), horizon, size))
        for step in range(horizon):
            if step:
                windows[:, :-1] = windows[:, 1:]
                windows[:, -1, :size] = path[:, step - 1]
                windows[:, -1, size:] = query.action[..., step, :]
            states = self._step(windows)
            path[:, step] = np.clip(states, floor, ceiling) if step else states
        return query.shaped(path)

    def linearize(
        self, state: Vectors, action: Vectors, *, past: Past | None = None
    ) -> Linearization:
        """`predict` and its analytic Jacobians, at one point or at a batch of them."""
        query = self.channels.check_query(state, action, past)
        return linearize(self._encoding, self._network, query, *self._windows(query, query.action))

    def to_bytes(self) -> bytes:
        """The predictor file."""
        channels = self.channels
        contents = _Contents(
            channels.state,
            channels.action,
            channels.angles,
            channels.quaternions,
            channels.history,
            self.samples,
            self._network.unit,
        )
        low, high = self._input_range
        arrays = self._network.arrays() | {"input_low": low, "input_high": high}
        return files.pack("predictor", FORMAT, contents, arrays)

    @classmethod
    def from_bytes(cls, data: bytes) -> "Predictor":
        """Raises `InputError` with the code `bad_file` or `newer_format`."""
        c, arrays, _ = files.unpack("predictor", FORMAT, _Contents, data)
        try:
            channels = Channels(c.state, c.action, c.angles, c.quaternions, c.history)
            features = np.size(arrays.get("bias", ()))
            files.check_arrays(arrays, like=_empty_arrays(Encoding(channels), features))
        except ValueError as error:
            raise files.inconsistent("predictor", error) from None
        input_range = arrays.pop("input_low"), arrays.pop("input_high")
        return cls(channels, Network(c.unit, **arrays), input_range, c.samples)

    def _windows(self, query: Query, action: Floats) -> tuple[Floats, NDArray[np.int64]]:
        if self.channels.history and query.past is None:
            raise self.channels.missing_past("a predictor remembers no steps")
        return self._encoding.windows(query, action)

    def _step(self, windows: Floats) -> Floats:
        changes = self._network.predict(self._encoding.encode(windows))
        return self._encoding.advance(windows[:, -1, : self._encoding.states], changes)


def first_action(rollout: Query) -> Floats:
    """Zeros, if the rollout has no steps."""
    plans = rollout.action
    return plans[..., 0, :] if plans.shape[-2] else np.zeros(plans.shape[-1])


def linearize(
    encoding: Encoding, network: Network, query: Query, windows: Floats, depth: NDArray[np.int64]
) -> Linearization:
    """Linearize at `windows`, each of which has `depth` real past steps."""
    size, history = encoding.states, encoding.channels.history
    inputs = encoding.encode(windows)
    changes = network.predict(inputs)
    d_steps = encoding.chain(windows, changes, network.jacobian(inputs))
    for step in range(history):  # a step of padding moves with the one that it repeats
        padding = depth < history - step
        d_steps[padding, step + 1] += d_steps[padding, step]
        d_steps[padding, step] = 0
    d_present, d_past = query.shaped(d_steps[:, -1]), query.shaped(d_steps[:, :-1])
    return Linearization(
        query.shaped(encoding.advance(windows[:, -1, :size], changes)),
        d_present[..., :size].copy(),
        d_present[..., size:].copy(),
        (d_past[..., :size].copy(), d_past[..., size:].copy()),
    )


def _empty_arrays(encoding: Encoding, features: int) -> files.Arrays:
    """Stand-ins that take no memory, with the shapes that a predictor file's arrays must have."""
    inputs, outputs = encoding.inputs, encoding.outputs
    shapes = {
        **dict.fromkeys(("centre", "gain", "input_low", "input_high"), (inputs,)),
        **dict.fromkeys(("offset", "low", "high"), (outputs,)),
        "weights": (features, inputs),
        "bias": (features,),
        "readout": (outputs, features),
        "linear": (outputs, inputs),
    }
    return {name: np.broadcast_to(0.0, shape) for name, shape in shapes.items()}
