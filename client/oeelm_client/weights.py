"""A network's arrays as one vector, and the weights file, which `docs/export.md` specifies.

The vector's size depends on a model's settings alone, so a solver or a controller that was built
for one vector takes any later one. The file is simple enough for C to read without a library.
"""

import json
import struct
import zlib

import numpy as np

from oeelm_client.channels import Channels
from oeelm_client.errors import InputError
from oeelm_client.network import Floats, Network

# Raise this when the layout or the vector's meaning changes: exported C refuses any other format.
FORMAT = 1
MAGIC = b"OEELMWTS"
HEADER = struct.Struct("<8sIIQQ")  # the magic, the format, the fingerprint, samples, weights
CHECKSUM = struct.Struct("<I")

_ARRAYS = "centre", "gain", "weights", "bias", "readout", "linear", "offset", "low", "high"


def parts(network: Network) -> dict[str, Floats]:
    """The arrays, in the order that the vector has them."""
    if network.unit != "smooth":
        raise InputError(
            "the classic learner cannot be exported, because its units are thresholds, which have"
            ' no derivative; use learner="default"',
            "no_jacobian",
        )
    arrays = {name: getattr(network, name) for name in _ARRAYS}
    arrays["softness"] = np.array([network.softness])
    return arrays if network.selection is None else arrays | {"selection": network.selection}


def flatten(network: Network) -> Floats:
    """Matrices go column by column, as CasADi has them."""
    return np.concatenate([array.ravel("F") for array in parts(network).values()])


def fingerprint(channels: Channels, network: Network) -> int:
    """A checksum of the settings that give the vector its meaning."""
    shapes = {name: array.shape for name, array in parts(network).items()}
    names = channels.state, channels.action, channels.angles, channels.quaternions, channels.pose
    return zlib.crc32(json.dumps([names, channels.history, shapes]).encode())


def to_file(channels: Channels, network: Network, samples: int) -> bytes:
    vector = flatten(network)
    data = HEADER.pack(MAGIC, FORMAT, fingerprint(channels, network), samples, len(vector))
    data += vector.astype("<f8").tobytes()
    return data + CHECKSUM.pack(zlib.crc32(data))
