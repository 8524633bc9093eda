"""The predictor file, which `docs/predictor.md` specifies.

Format 1 is the first release's, and the only one that its clients read. Format 2 adds settings,
the selection of inputs, soft limits, and what rollouts blend.
"""

from dataclasses import replace
from typing import Annotated, Literal, NamedTuple

import msgspec
import numpy as np

from oeelm_client import files
from oeelm_client.channels import Channels
from oeelm_client.encoding import Encoding
from oeelm_client.errors import InputError
from oeelm_client.horizons import Horizons, untried
from oeelm_client.limits import FARTHEST
from oeelm_client.network import Floats, Network
from oeelm_client.pose import Pose

FORMAT = 2

# No learner comes near these, and within them no prediction or Jacobian overflows.
_LARGEST = {"weights": 1e40, "bias": 1e40, "horizons.error": FARTHEST}
_LARGEST_OTHER = 1e120

_READOUT = "readout", "linear", "offset"  # in which the steady network differs from the plain one
_NETWORK = "centre", "gain", "weights", "bias", *_READOUT, "low", "high"


class Parts(NamedTuple):
    """All that a predictor is made of."""

    channels: Channels
    network: Network
    steady: Network
    horizons: Horizons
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
    softness: Annotated[float, msgspec.Meta(ge=0, le=1)] = 0.0


def write(parts: Parts, version: int) -> bytes:
    channels, network, steady, horizons, (low, high), samples = parts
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
    arrays: files.Arrays = {"input_low": low, "input_high": high}
    if version == 1:
        network = network.without_selection()
    else:
        contents.auto_history, contents.context = channels.auto_history, channels.context
        contents.pose = _Pose(*channels.pose) if channels.pose else None
        contents.missing = channels.missing
        contents.softness = network.softness
        arrays |= {f"steady.{name}": getattr(steady, name) for name in _READOUT}
        arrays |= {f"horizons.{name}": array for name, array in horizons._asdict().items()}
        if network.selection is not None:
            arrays["selection"] = network.selection.astype(np.bool_)
    arrays |= {name: getattr(network, name) for name in _NETWORK}
    return files.pack("predictor", version, contents, arrays)


def read(data: bytes) -> Parts:
    """Raises `InputError` with the code `bad_file` or `newer_format`."""
    c, arrays, version = files.unpack("predictor", FORMAT, _Contents, data)
    try:
        channels = Channels(
            *(c.state, c.action, c.angles, c.quaternions, c.history),
            auto_history=c.auto_history,
            pose=Pose(*msgspec.structs.astuple(c.pose)) if c.pose else None,
            context=c.context,
            missing=c.missing,
        )
        _check(arrays, Encoding(channels), version)
    except ValueError as error:
        raise files.inconsistent("predictor", error) from None
    selection = arrays["selection"].astype(np.float64) if "selection" in arrays else None
    layers = {name: arrays[name] for name in _NETWORK}
    steady = network = Network(c.unit, **layers, softness=c.softness, selection=selection)
    horizons = untried(network.low, network.high)
    if version >= 2:
        readout, linear, offset = (arrays[f"steady.{name}"] for name in _READOUT)
        steady = replace(network, readout=readout, linear=linear, offset=offset)
        horizons = Horizons._make(arrays[f"horizons.{name}"] for name in Horizons._fields)
    input_range = arrays["input_low"], arrays["input_high"]
    return Parts(channels, network, steady, horizons, input_range, c.samples)


def _check(arrays: files.Arrays, encoding: Encoding, version: int) -> None:
    inputs, outputs, features = encoding.inputs, encoding.outputs, np.size(arrays.get("bias", ()))
    selects = version >= 2 and "selection" in arrays
    used = np.size(arrays.get("gain", ())) if selects else inputs
    shapes = {
        **dict.fromkeys(("input_low", "input_high"), (inputs,)),
        **dict.fromkeys(("centre", "gain"), (used,)),
        **dict.fromkeys(("offset", "low", "high"), (outputs,)),
        "weights": (features, used),
        "bias": (features,),
        "readout": (outputs, features),
        "linear": (outputs, used),
    }
    if version >= 2:
        steps = max(np.size(arrays.get("horizons.factor", ())) // outputs, 1)
        shapes |= {f"steady.{name}": shapes[name] for name in _READOUT}
        shapes |= dict.fromkeys(("horizons.error", "horizons.factor"), (steps, outputs))
        shapes["horizons.weights"] = (steps, 3, outputs)
    like: files.Arrays = {name: np.broadcast_to(0.0, shape) for name, shape in shapes.items()}
    if selects:
        like["selection"] = np.broadcast_to(False, (used, inputs))
    files.check_arrays(arrays, like)
    for name, array in arrays.items():
        if np.abs(array).max(initial=0) > _LARGEST.get(name, _LARGEST_OTHER):
            raise ValueError(f"the array {name!r} holds an absurdly large number")
        if name.startswith("horizons.") and (array < 0).any():
            raise ValueError(f"the array {name!r} holds a negative number")
    if version >= 2 and not np.allclose(arrays["horizons.weights"].sum(axis=1), 1):
        raise ValueError("the experts' weights do not add up to 1")
    for low, high in (("low", "high"), ("input_low", "input_high")):
        if (arrays[low] > arrays[high]).any():
            raise ValueError(f"the array {low!r} exceeds {high!r}")
