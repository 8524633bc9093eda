"""Skill: the share of the error of "nothing changes" that a model removes.

Each argument has a mean square for each channel: the model's recent `error`, the recent `change`,
and the `usual` change, which gives the channel its scale.
"""

import numpy as np

from oeelm.kernels.compiled import Floats

WORST_RATIO = 1e12
_RESTING = 0.1  # a channel that moves less than this, beside the others, is held to this much


def ratios(values: Floats, scales: Floats) -> Floats:
    with np.errstate(over="ignore"):
        return np.minimum(values / np.maximum(scales, 1e-300), WORST_RATIO)


def by_channel(error: Floats, change: Floats, usual: Floats) -> Floats:
    activity = ratios(change, usual).mean() if len(change) else 0.0
    with np.errstate(over="ignore"):
        return 1 - ratios(error, np.maximum(change, _RESTING * activity * usual))


def overall(error: Floats, change: Floats, usual: Floats, unread: int) -> float:
    """Of these channels, and of so many that were not read, in which there is no skill.

    In a mean, easy channels would hide a useless one. So the skill is also no more than 1 less the
    root mean square of what each channel lacks: one useless channel among four brings it to 0.5.
    """
    unchanged = ratios(change, usual).sum()
    if not unchanged:
        return 0.0
    pooled = min(ratios(error, usual).sum() / max(unchanged, 1 / WORST_RATIO), WORST_RATIO)
    lacking = np.append(np.minimum(1 - by_channel(error, change, usual), 1), np.ones(unread))
    return 1 - max(float(pooled), float(np.sqrt(np.mean(lacking**2))))
