"""What both learners need to read model format 2."""

import numpy as np

from oeelm.learners.format1 import migration
from oeelm_client.core.files import Arrays


@migration
def with_ages(old: Arrays, new: Arrays) -> Arrays:
    """Its statistics rested on all samples alike, and it counted glitches in another way."""
    arrays = {name: array for name, array in old.items() if not name.endswith(".outliers")}
    for part in ("inputs.running", "outputs.running"):
        arrays[f"{part}.age"] = np.full_like(new[f"{part}.age"], old[f"{part}.samples"].sum())
    return arrays | {name: array for name, array in new.items() if name.startswith("doubt.")}
