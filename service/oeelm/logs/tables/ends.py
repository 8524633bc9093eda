"""Columns that show where episodes end, although no option names them.

They are the flags of reinforcement learning, and a clock or a count of steps that starts again.
Programs differ in whether a flag's row is the last of one episode or the first of the next, so the
log is cut on both sides of it.
"""

import re

import numpy as np
import polars as pl

from oeelm_client.signals.steps import Flags, Floats

FLAG = re.compile(
    r"(.*[./_])?(dones?|terminals?|terminated|terminations?|timeouts?|truncated|truncations?"
    r"|is_first|is_last|episode_(start|end)s?)(\[0\])?",
    re.IGNORECASE,
)
CLOCK = re.compile(
    r"%?(t|time|timestamp|(time_?)?steps?|frame_index)(_s| ?[(\[]s[)\]])?", re.IGNORECASE
)
_WORDS = {"true": 1.0, "false": 0.0, "yes": 1.0, "no": 0.0}


def marks(cells: pl.Series) -> Floats:
    """As numbers, with NaN for all else: nobody has chosen the column, so it refuses nothing."""
    if cells.dtype != pl.String:
        return cells.to_physical().cast(pl.Float64, strict=False).to_numpy()
    text = cells.str.to_lowercase().str.replace(",", ".")
    words = text.replace_strict(_WORDS, default=None, return_dtype=pl.Float64)
    return text.cast(pl.Float64, strict=False).fill_null(words).to_numpy()


def new_starts(name: str, values: Floats, starts: Flags) -> Flags:
    """The rows at which the column starts an episode. None, if it only repeats `starts`."""
    found = np.zeros_like(starts)
    known = np.flatnonzero(np.isfinite(values))
    if FLAG.fullmatch(name):
        steps = np.diff(values == 1, prepend=values[0] == 1)
        edges = (steps & (values == 1), steps & (values != 1))
        if np.isin(values[known], (0, 1)).all() and all((e & ~starts).any() for e in edges):
            found = steps
    elif len(known) > 2:
        steps = np.diff(values[known])
        usual = np.median(steps)
        # A step's duration may have such a name too, but it falls as often as it rises.
        if usual > 0 and (steps < 0).mean() < 0.25:
            found[known[1:]] = steps < -2 * usual
    return found & ~starts
