"""The predictor file, which `docs/reference/predictor.md` specifies.

Earlier formats are only read. Format 2 adds settings, the selection of inputs, soft limits, and
what rollouts blend. Format 3 adds the ramps, the angles' periods, `dt`, where the data lie, and the
networks that predict without a past.
"""

from dataclasses import replace
from typing import Annotated, Literal, NamedTuple

import msgspec
import numpy as np

from oeelm_client.core import files
from oeelm_client.core.channels import Channels
from oeelm_client.core.encoding import Encoding
from oeelm_client.core.limits import FARTHEST
from oeelm_client.core.pose import Pose
from oeelm_client.predictor.coverage import Coverage, everywhere
from oeelm_client.predictor.horizons import Horizons, untested
from oeelm_client.predictor.network import Floats, Network
from oeelm_client.predictor.residual import Trust

FORMAT = 3

# No learner comes near these, and within them no prediction or Jacobian overflows.
_LARGEST = {
    **dict.fromkeys(["weights", "bias"], 1e40),
    **dict.fromkeys(["ramp_weights", "ramp_bias"], 1e20),
    **dict.fromkeys(["horizons.error", "horizons.motion"], FARTHEST),
}
_LARGEST_OTHER = 1e120

_READOUT = "readout", "linear", "offset"  # in which the steady network differs from the plain one
_NETWORK = "centre", "gain", "weights", "bias", *_READOUT, "low", "high"
_RAMPS = "ramp_weights", "ramp_bias"
_WITHOUT_PAST = "without_past."


class Parts(NamedTuple):
    """All that a predictor is made of."""

    channels: Channels
    network: Network
    steady: Network
    horizons: Horizons
    input_range: tuple[Floats, Floats]
    coverage: Coverage
    samples: int
    trust: Trust | None = None  # with a physics, whose residual the networks then predict
    without_past: "Parts | None" = None  # with `history="auto"`: those of a model without history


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
    # Since format 3.
    periods: tuple[float, ...] = ()  # of the angles
    dt: Annotated[float, msgspec.Meta(gt=0)] | None = None
    physics: str | None = None


def write(parts: Parts) -> bytes:
    channels, network = parts.channels, parts.network
    names = channels.state, channels.action, channels.angles, channels.quaternions
    contents = _Contents(*names, channels.history, parts.samples, network.unit)
    contents.auto_history, contents.context = channels.auto_history, channels.context
    contents.pose = _Pose(*channels.pose) if channels.pose else None
    contents.missing, contents.softness = channels.missing, network.softness
    arrays = _arrays(parts)
    contents.periods, contents.dt = tuple(channels.periods.values()), channels.dt
    contents.physics = channels.physics
    if parts.without_past:
        arrays |= {_WITHOUT_PAST + name: a for name, a in _arrays(parts.without_past).items()}
    return files.pack("predictor", FORMAT, contents, arrays)


def _arrays(parts: Parts) -> files.Arrays:
    arrays: files.Arrays = dict(zip(("input_low", "input_high"), parts.input_range, strict=True))
    arrays |= {name: getattr(parts.network, name) for name in _NETWORK}
    arrays |= {f"steady.{name}": getattr(parts.steady, name) for name in _READOUT}
    arrays |= {f"horizons.{name}": array for name, array in parts.horizons._asdict().items()}
    arrays |= {f"coverage.{name}": array for name, array in parts.coverage._asdict().items()}
    if parts.trust:
        arrays["share"] = parts.trust.share
    if parts.network.ramp_weights is not None:
        arrays |= {name: getattr(parts.network, name) for name in _RAMPS}
    if parts.network.selection is not None:
        arrays["selection"] = parts.network.selection.astype(np.bool_)
    return arrays


def read(data: bytes) -> Parts:
    """Raises `InputError` with the code `bad_file` or `newer_format`."""
    c, arrays, version = files.unpack("predictor", FORMAT, _Contents, data)
    try:
        angles = dict(zip(c.angles, c.periods, strict=True)) if c.periods else c.angles
        channels = Channels(
            *(c.state, c.action, angles, c.quaternions, c.history),
            auto_history=c.auto_history,
            pose=Pose(*msgspec.structs.astuple(c.pose)) if c.pose else None,
            context=c.context,
            missing=c.missing,
            dt=c.dt,
            physics=c.physics,
        )
        _ = channels.program  # which checks it
        own = {name: a for name, a in arrays.items() if not name.startswith(_WITHOUT_PAST)}
        others = {
            name.removeprefix(_WITHOUT_PAST): a for name, a in arrays.items() if name not in own
        }
        without_past = _parts(c, channels.without_past(), others, version) if others else None
        return _parts(c, channels, own, version)._replace(without_past=without_past)
    except ValueError as error:
        raise files.inconsistent("predictor", error) from None


def _parts(c: _Contents, channels: Channels, arrays: files.Arrays, version: int) -> Parts:
    encoding = Encoding(channels)
    _check(arrays, encoding, version)
    selection = arrays["selection"].astype(np.float64) if "selection" in arrays else None
    encoding.spans(selection)
    layers = {name: arrays[name] for name in (*_NETWORK, *_RAMPS) if name in arrays}
    steady = network = Network(c.unit, **layers, softness=c.softness, selection=selection)
    horizons = untested(network.low, network.high)
    if version >= 2:
        readout, linear, offset = (arrays[f"steady.{name}"] for name in _READOUT)
        steady = replace(network, readout=readout, linear=linear, offset=offset)
        lacking = {
            "horizons.motion": arrays["horizons.error"],
            "horizons.surprise": horizons.surprise,
        }
        arrays = lacking | arrays
        horizons = Horizons._make(arrays[f"horizons.{name}"] for name in Horizons._fields)
    coverage = everywhere(encoding.present)
    if version >= 3:
        coverage = Coverage._make(arrays[f"coverage.{name}"] for name in Coverage._fields)
    input_range = arrays["input_low"], arrays["input_high"]
    trust = Trust(encoding.guessed, coverage, arrays["share"]) if channels.physics else None
    return Parts(channels, network, steady, horizons, input_range, coverage, c.samples, trust)


def _check(arrays: files.Arrays, encoding: Encoding, version: int) -> None:
    inputs, outputs, features = encoding.inputs, encoding.outputs, np.size(arrays.get("bias", ()))
    selects = version >= 2 and "selection" in arrays
    used = np.size(arrays.get("gain", ())) if selects else inputs
    ramps = np.size(arrays.get("ramp_bias", ())) if version >= 3 else 0
    shapes = {
        **dict.fromkeys(("input_low", "input_high"), (inputs,)),
        **dict.fromkeys(("centre", "gain"), (used,)),
        **dict.fromkeys(("offset", "low", "high"), (outputs,)),
        "weights": (features, ramps + encoding.present if ramps else used),
        "bias": (features,),
        "readout": (outputs, features),
        "linear": (outputs, ramps + used),
    }
    if ramps:
        shapes |= {"ramp_weights": (ramps, used), "ramp_bias": (ramps,)}
    if version >= 2:
        steps = max(np.size(arrays.get("horizons.factor", ())) // outputs, 1)
        shapes |= {f"steady.{name}": shapes[name] for name in _READOUT}
        shapes |= dict.fromkeys(("horizons.error", "horizons.factor"), (steps, outputs))
        shapes["horizons.weights"] = (steps, 3, outputs)
    if version >= 3:
        shapes |= {"horizons.motion": shapes["horizons.error"], "horizons.surprise": (outputs,)}
        shapes |= {f"coverage.{name}": (encoding.present,) for name in Coverage._fields}
        shapes["coverage.whitening"] = encoding.present, encoding.present
    if encoding.channels.physics:
        shapes["share"] = (outputs,)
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
    if "share" in arrays and (np.abs(arrays["share"] - 0.5) > 0.5).any():
        raise ValueError("the share of the residual is not between 0 and 1")
    for low, high in (("low", "high"), ("input_low", "input_high")):
        if (arrays[low] > arrays[high]).any():
            raise ValueError(f"the array {low!r} exceeds {high!r}")
