"""Brings the model's own arrays from an older file up to date. A learner migrates its own."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from oeelm.model import trails
from oeelm.model.horizons import BLEND, HOLD
from oeelm.model.snapshot import Snapshot
from oeelm.model.statistics import SUMS
from oeelm_client.core.files import Arrays

_ENDED, _RUNNING = 1, 2
_UPDATES_COVERED = 700  # by format 2's moments of the inputs


def from_format_1(old: Arrays, states: int) -> Arrays:
    """Format 1 held the arrays as they lay in memory. Raises `ValueError` if they are not those.

    The caller adds the arrays that it lacks, as they are in a new model.
    """
    new = dict(old)
    with _shapes_checked():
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
    return new


def from_format_2(old: Arrays, history: int) -> Arrays:
    """Format 2 kept fewer steps of each source. Its backtest in progress is dropped."""
    new = {name: array for name, array in old.items() if not name.startswith("trial.")}
    with _shapes_checked():
        for name in ("sources.states", "sources.actions") if history else ():
            padding = new[name][:, :1].repeat(trails.RECENT, axis=1)
            new[name] = np.concatenate((padding, new[name]), axis=1)
        missing = new["sources.missing"]
        new["sources.gapped"] = np.asarray(missing.any(axis=1))
        new["sources.interval"] = (missing == 0).astype(np.int64)
        new["sources.reading"] = new["sources.states"][:, -1]
    return new


def horizons_of(snapshot: Snapshot, like: Arrays) -> Arrays:
    """`Foresight.known` from a file of format 1 or 2. `like` has the arrays of a new model."""
    if snapshot.format == 1:  # which made no backtests
        return like
    old, new = snapshot.arrays, dict(like)
    with _shapes_checked():
        errors, recent = old["horizons.errors"], old["horizons.recent"]
        learned, watched = (
            old[f"horizons.{name}"][:, None].repeat(errors.shape[2], axis=1)
            for name in ("trials", "watched")
        )
        record = {name: old[f"horizons.{name}"] for name in ("errors", "weights", "log_factor")}
        record["motion"] = np.where(recent[:, 2] > 0, recent[:, 2], errors[:, HOLD])
        new |= record | {"learned": learned, "watched": watched, "recent": recent[:, :2]}
        new["latest"] = np.full_like(watched, old["counters.observed"][0])
        if "without_past.errors" in like:  # the first outcomes will soon replace these
            record["learned"] = learned.clip(max=1)
            new |= {f"without_past.{name}": array for name, array in record.items()}
        new["surprise.latest"] = new["surprise.usual"] = errors[0, BLEND]
        for name in ("mean", "covariance", "updates"):
            new[f"inputs.{name}"] = old[f"statistics.inputs.{name}"]
        new["inputs.updates"] = new["inputs.updates"].clip(max=_UPDATES_COVERED)
    return new


@contextmanager
def _shapes_checked() -> Iterator[None]:
    try:
        yield
    except (KeyError, IndexError) as error:
        raise ValueError(f"an array is missing or has the wrong shape: {error}") from None
