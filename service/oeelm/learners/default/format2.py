"""Reads the default learner's arrays of model format 2, which also held those of diagnosis."""

import numpy as np

from oeelm.learners.format1 import migration
from oeelm.learners.format2 import with_ages
from oeelm_client.core.files import Arrays

# These start as in a new learner.
_GAINED = (
    "ramps.",
    "review.",
    "innovation.",
    "pastless.",
    "bodies.surprise",
    "bodies.gain",
    "bodies.origin",
    "bodies.fitted",
)


@migration
def upgrade(old: Arrays, new: Arrays) -> Arrays:
    """The arrays of the current format. `new` are those of a learner that has learned nothing."""
    old = with_ages(old, new)
    return {name: new[name] if name.startswith(_GAINED) else old[name] for name in new} | {
        "pastless.weights": old["readout.weights"],
        # It holds -1 for a body that was begun before any sample was learned.
        "bodies.newest_at": np.maximum(old["bodies.newest_at"], 0),
    }
