"""A network's arrays as one vector, and the weights file, which `docs/how-to/export.md` specifies.

The vector's size depends on a model's settings alone, so a solver or a controller that was built
for one vector takes any later one. The file is simple enough for C to read without a library.
"""

import json
import math
import struct
import zlib
from dataclasses import fields

import numpy as np

from oeelm_client.core.encoding import Encoding
from oeelm_client.core.errors import InputError
from oeelm_client.predictor.file import Parts
from oeelm_client.predictor.network import Floats

# Exported C refuses any other format, and any other fingerprint.
FORMAT = 1
MAGIC = b"OEELMWTS"
HEADER = struct.Struct("<8sIIQQ")  # the magic, the format, the fingerprint, samples, weights
CHECKSUM = struct.Struct("<I")

WITHOUT_PAST = "without_past."  # starts the names of the arrays that answer where none is given


def arrays(parts: Parts, steady: bool = True) -> dict[str, Floats]:
    """By name, in the order that the vector has them."""
    network = parts.steady if steady else parts.network
    if network.unit == "threshold":
        raise InputError(
            "the classic learner cannot be exported, because its units are thresholds, which have"
            ' no derivative; use learner="default"',
            "no_jacobian",
        )
    values = {each.name: getattr(network, each.name) for each in fields(network)}
    found = {
        name: np.atleast_1d(value)
        for name, value in values.items()
        if isinstance(value, np.ndarray | float)
    }
    if "selection" in found:
        found |= _lags(Encoding(parts.channels), found.pop("selection"))
    if parts.trust:
        found |= {f"coverage.{name}": array for name, array in parts.coverage._asdict().items()}
        found["share"] = parts.trust.share
    if alone := parts.without_past:
        found |= {WITHOUT_PAST + name: a for name, a in arrays(alone, steady).items()}
    return found


def _lags(encoding: Encoding, selection: Floats) -> dict[str, Floats]:
    """After the present inputs, each one in use is a sum of one channel's changes over some steps.

    Masks of those channels and steps take a twelfth of the room, and of the time, of the matrix.
    """
    chosen = selection[encoding.present :, encoding.present :]
    chosen = chosen.reshape(len(chosen), encoding.channels.history, encoding.lag_size)
    return {"lag_channels": chosen.max(axis=1), "lag_steps": chosen.max(axis=2)}


def flatten(parts: Parts, steady: bool) -> Floats:
    """Matrices go column by column, as CasADi has them."""
    return np.concatenate([array.ravel("F") for array in arrays(parts, steady).values()])


def fingerprint(parts: Parts) -> int:
    """A checksum of the settings that give the vector its meaning."""
    channels, shapes = parts.channels, {name: a.shape for name, a in arrays(parts).items()}
    names = channels.state, channels.action, channels.angles, channels.quaternions, channels.pose
    # These count only where they are set, so that a program goes on taking its model's weights
    # after a release that adds one.
    optional = {
        "dt": channels.dt and f"{channels.dt:.2e}",  # so that 0.03333 is 1 / 30
        "periods": {name: size for name, size in channels.periods.items() if size != math.tau},
        "physics": channels.physics,
    }
    settings = [names, channels.history, shapes, *(item for item in optional.items() if item[1])]
    return zlib.crc32(json.dumps(settings).encode())


def to_file(parts: Parts, steady: bool) -> bytes:
    vector = flatten(parts, steady)
    data = HEADER.pack(MAGIC, FORMAT, fingerprint(parts), parts.samples, len(vector))
    data += vector.astype("<f8").tobytes()
    return data + CHECKSUM.pack(zlib.crc32(data))
