"""The predictor file, which `docs/predictor.md` specifies.

Format 1 is the first release's, and the only one that its clients read. Format 2 adds settings.
"""

from typing import Annotated, Literal, NamedTuple

import msgspec
import numpy as np

from oeelm_client import files
from oeelm_client.channels import Channels
from oeelm_client.encoding import Encoding
from oeelm_client.errors import InputError
from oeelm_client.network import Floats, Network
from oeelm_client.pose import Pose

FORMAT = 2

# No learner comes near these, and within them no prediction or Jacobian overflows.
_LARGEST, _LARGEST_HIDDEN = 1e120, 1e40


class Parts(NamedTuple):
    """All that a predictor is made of."""

    channels: Channels
    network: Network
    input_range: tuple[Floats, Floats]
    samples: int


class _Pose(msgspec.Struct):
    position: tuple[str, ...]
    orientation: tuple[str, ...]
    velocity: tuple[str, ...]


class _Contents(msgspec.Struct, omit_defaults=True):
    state: Annotated[tuple[str, ...], msgspec.Meta(min_length=1)]
    action: tuple[str, ...]
    angles: tuple[str, ...]
    quaternions: tuple[tuple[str, ...], ...]
    history: Annotated[int, msgspec.Meta(ge=0, lt=2**16)]
    samples: Annotated[int, msgspec.Meta(ge=0)]
    unit: Literal["smooth", "threshold"]
    # Since format 2.
    auto_history: bool = False
    pose: _Pose | None = None
    context: tuple[str, ...] = ()
    missing: Literal["refuse", "predict"] = "refuse"


def write(parts: Parts, version: int) -> bytes:
    channels, network, (low, high), samples = parts
    if version not in range(1, FORMAT + 1):
        raise InputError(f"format is {version!r:.60}; a predictor file's is 1 to {FORMAT}")
    if version == 1 and channels.pose:
        raise InputError(
            "a model with a pose needs a predictor file of format 2, and format 1 was asked for;"
            " upgrade the client, or ask the server for predictions",
            "newer_format",
        )
    names = channels.state, channels.action, channels.angles, channels.quaternions
    contents = _Contents(*names, channels.history, samples, network.unit)
    if version >= 2:
        contents.auto_history, contents.context = channels.auto_history, channels.context
        contents.pose = _Pose(*channels.pose) if channels.pose else None
        contents.missing = channels.missing
    arrays = network.arrays() | {"input_low": low, "input_high": high}
    return files.pack("predictor", version, contents, arrays)


def read(data: bytes) -> Parts:
    """Raises `InputError` with the code `bad_file` or `newer_format`."""
    c, arrays, _ = files.unpack("predictor", FORMAT, _Contents, data)
    try:
        channels = Channels(
            *(c.state, c.action, c.angles, c.quaternions, c.history),
            auto_history=c.auto_history,
            pose=Pose(*msgspec.structs.astuple(c.pose)) if c.pose else None,
            context=c.context,
            missing=c.missing,
        )
        _check(arrays, Encoding(channels))
    except ValueError as error:
        raise files.inconsistent("predictor", error) from None
    input_range = arrays.pop("input_low"), arrays.pop("input_high")
    return Parts(channels, Network(c.unit, **arrays), input_range, c.samples)


def _check(arrays: files.Arrays, encoding: Encoding) -> None:
    inputs, outputs, features = encoding.inputs, encoding.outputs, np.size(arrays.get("bias", ()))
    shapes = {
        **dict.fromkeys(("centre", "gain", "input_low", "input_high"), (inputs,)),
        **dict.fromkeys(("offset", "low", "high"), (outputs,)),
        "weights": (features, inputs),
        "bias": (features,),
        "readout": (outputs, features),
        "linear": (outputs, inputs),
    }
    like = {name: np.broadcast_to(0.0, shape) for name, shape in shapes.items()}  # takes no memory
    files.check_arrays(arrays, like)
    for name, array in arrays.items():
        largest = _LARGEST_HIDDEN if name in ("weights", "bias") else _LARGEST
        if np.abs(array).max(initial=0) > largest:
            raise ValueError(f"the array {name!r} holds an absurdly large number")
    for low, high in (("low", "high"), ("input_low", "input_high")):
        if (arrays[low] > arrays[high]).any():
            raise ValueError(f"the array {low!r} exceeds {high!r}")
