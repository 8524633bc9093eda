"""Reads the default learner's arrays of model format 1, which was a dump of its padded memory.

This file describes the past, so it imports nothing of the present learner. An array that the
current format has gained keeps the value that it has in a new learner. One that it has lost needs
no change here, and one whose meaning or shape has changed needs a conversion.
"""

import numpy as np

from oeelm.learners.format1 import migration, renamed, scaling_names
from oeelm_client.core.files import Arrays

_BLOCK, _FRESH = 16, 8
_UNCHANGED = """
    samples glitches inputs.centre inputs.gain outputs.centre outputs.gain features.weights
    features.id features.parent features.utility features.archived bodies.changes
    bodies.returns whitening.moments whitening.inverse whitening.pivot
"""
# Each array's present name, and its name in format 1.
_NAMES = {
    **{name: name for name in _UNCHANGED.split()},
    **scaling_names("inputs", "inputs.seen"),
    **scaling_names("outputs", "outputs.seen"),
    "rng": "generator",
    "outputs.log_calibration": "calibration",
    "features.born_at": "features.birth",
    "features.replaced": "replaced",
    "bodies.current_slot": "bodies.current",
    "bodies.newest_at": "bodies.born",
    "filter.weights": "linear.weights",
    "filter.covariance": "linear.covariance",
    "filter.losses": "linear.losses",
    "filter.share": "linear.share",
    "memory.fresh_inputs": "memory.x",
    "memory.fresh_targets": "memory.y",
    "gradient.steps": "steps",
    "gradient.squared_error": "noise",
    "gradient.momentum": "features.momentum",
    "gradient.power": "features.power",
    "whitening.next_inverse": "whitening.halfway",
    "candidates.weights": "nursery.weights",
    "candidates.parent": "nursery.parent",
    "candidates.samples": "nursery.tried",
    "candidates.moments": "nursery.moments",
    "candidates.child_errors": "nursery.child_errors",
    "candidates.parent_errors": "nursery.parent_errors",
    "candidates.errors": "nursery.errors",
    "candidates.hard_inputs": "nursery.hard_inputs",
    "candidates.hardness": "nursery.hardness",
}


@migration
def upgrade(old: Arrays, new: Arrays) -> Arrays:
    """The arrays of the current format. `new` are those of a learner that has learned nothing."""
    inputs, features = len(new["inputs.gain"]) + 1, len(new["features.id"])
    used = np.r_[:inputs, np.arange(features) + -(-inputs // _BLOCK) * _BLOCK]
    filled = int(old["memory.filled"].item())
    return renamed(old, new, _NAMES) | {
        **_bodies(old, new, used),
        "inputs.emphasis": np.ones(inputs - 1),
        "softness": np.zeros(1),
        "memory.past": np.zeros((filled, 0), np.float32),
        "readout.covariance": old["covariance.matrix"][_places_in_tiles(used)],
        "readout.pending_downdate": old["covariance.pending"][used],
        "memory.inputs": old["memory.x"][_FRESH : _FRESH + filled],
        "memory.targets": old["memory.y"][_FRESH : _FRESH + filled],
        "memory.slot": old["memory.body"][:filled],
        "memory.time": old["memory.time"][:filled],
    }


def _bodies(old: Arrays, new: Arrays, used: np.ndarray) -> Arrays:
    """An archive has one slot more than it had, which is empty. The backup stays the last."""
    number, held, current = old["bodies.number"], old["memory.held"], old["bodies.current"]
    places = [len(number)] * (len(new["bodies.number"]) - len(number))
    readouts = np.insert(old["bodies.readouts"][..., used], places, 0, axis=0)
    # No body's samples were counted. Those in its memory were its own, and the rest is a guess.
    samples = held.copy()
    samples[np.arange(len(held)) == current] += np.maximum(old["samples"] - held.sum(), 0)
    return {
        "readout.weights": readouts,
        "steady.weights": readouts,
        "bodies.number": np.insert(number, places, -1),
        "bodies.samples": np.insert(samples, places, 0),
        "bodies.left_at": np.insert(old["bodies.left"], places, 0),
        "bodies.log_squared_error": np.insert(old["bodies.usual"], places, 0, axis=0),
        "bodies.highest_number": old["bodies.changes"] - old["bodies.returns"],
    }


def _places_in_tiles(used: np.ndarray) -> np.ndarray:
    """Where the lower triangle stood, row by row, in a run of tiles of 4 rows by 16 columns."""
    i, j = (used[index] for index in np.tril_indices(len(used)))
    tiles = (i // _BLOCK + 1) * (2 * (i // _BLOCK) + i % _BLOCK // 4) + j // _BLOCK
    return np.asarray(tiles * 4 * _BLOCK + i % 4 * _BLOCK + j % _BLOCK)
