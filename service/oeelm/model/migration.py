"""Brings the model's own arrays from an older file up to date. A learner migrates its own."""

import numpy as np

from oeelm.model.statistics import SUMS
from oeelm_client.files import Arrays

_ENDED, _RUNNING = 1, 2


def from_format_1(old: Arrays, states: int) -> Arrays:
    """Format 1 held the arrays as they lay in memory. Raises `ValueError` if they are not those.

    The caller adds the arrays that it lacks, as they are in a new model.
    """
    new = dict(old)
    try:
        standing, windows = new.pop("sources.standing"), new.pop("sources.windows")
        if not np.isin(standing, (_ENDED, _RUNNING)).all():
            raise ValueError("a source's episode is neither running nor ended")
        new["sources.running"] = standing == _RUNNING
        new["sources.states"] = windows[:, :, :states]
        new["sources.actions"] = windows[:, :-1, states:]
        new["sources.missing"] = np.zeros((len(windows), states), np.int64)
        for ring in ("statistics.recent", "statistics.usual"):
            sums = new.pop(ring)
            new |= {f"{ring}.{name}": sums[:, place] for place, name in enumerate(SUMS)}
    except (KeyError, IndexError) as error:
        raise ValueError(f"an array is missing or has the wrong shape: {error}") from None
    return new
