"""Reads the classic learner's arrays of model format 1."""

from oeelm.learners.format1 import migration, renamed, scaling_names
from oeelm_client.core.files import Arrays

# Each array's present name, and its name in format 1.
_NAMES = {
    "glitches": "glitches",
    "rng": "core.generator",
    **scaling_names("inputs", "inputs"),
    **scaling_names("outputs", "outputs"),
    "outputs.squared_error": "uncertainty.squared_error",
    "outputs.calibration": "uncertainty.calibration",
    "features.sign_bits": "core.units.prototype",
    "features.threshold": "core.units.threshold",
    "features.id": "core.lives.id",
    "features.parent": "core.lives.parent",
    "features.born_at": "core.lives.born",
    "features.utility": "core.lives.utility",
    "features.archived": "core.lives.archived",
    "features.archived_at": "core.lives.archived_at",
    "features.births": "core.lives.births",
    "readout.weights": "core.readout.weights",
    "readout.squared_norm": "core.readout.norm",
}


@migration
def upgrade(old: Arrays, new: Arrays) -> Arrays:
    """The arrays of the current format. `new` are those of a learner that has learned nothing."""
    return renamed(old, new, _NAMES)
