"""What a model file holds of the default learner: the arrays of the current format.

The names are the format, and do not follow the names in the code. Padding, working space and what
can be counted or derived again are left out. Readouts and their covariance run over the inputs, a
constant 1 and the features, in that order. To store a new array, add a line to `_views`.
"""

import numpy as np

from oeelm.kernels import triangle
from oeelm.kernels.compiled import Singles
from oeelm.learners import glitches, scaling
from oeelm.learners.base import check_ranges
from oeelm.learners.default import format1, format2
from oeelm.learners.default.bodies import memory
from oeelm.learners.default.bodies.gains import LEAST_GAIN, MOST_GAIN
from oeelm.learners.default.readout.least_squares import Covariance
from oeelm.learners.default.scales import review
from oeelm.learners.default.state import State
from oeelm.learners.default.tuning import FRESH, MOST_FAVOUR
from oeelm.learners.default.units import lags
from oeelm.learners.default.units.whitening import Whitening
from oeelm.learners.packed import check_selection
from oeelm_client.core.files import Arrays, check_arrays


def export(s: State) -> Arrays:
    arrays = {name: view.copy() for name, view in _views(s).items()}
    for name, weights, covariance in _readouts(s):
        used = covariance.prior > 0
        arrays[f"{name}.weights"] = weights.compress(used, axis=-1)
        arrays[f"{name}.covariance"] = triangle.pack(covariance.matrix, np.flatnonzero(used))
        arrays[f"{name}.pending_downdate"] = covariance.pending[used]
    return arrays


def restore(s: State, arrays: Arrays, version: int) -> None:
    """Fill a new state. Raises `ValueError` if the arrays do not fit it."""
    if version == 1:
        arrays = format1.upgrade(arrays, export(s))
    if version <= 2:
        arrays = format2.upgrade(arrays, export(s))
    s.memory.filled[0] = min(np.size(arrays.get("memory.slot", ())), len(s.memory.slot))
    check_arrays(arrays, like=export(s))
    check_ranges(arrays, _ranges(s))
    for name, view in _views(s).items():
        view[...] = arrays[name]
    for name, weights, covariance in _readouts(s):
        used = covariance.prior > 0
        weights[..., used] = arrays[f"{name}.weights"]
        triangle.unpack(
            covariance.matrix, np.flatnonzero(used), arrays[f"{name}.covariance"].copy()
        )
        covariance.pending[used] = arrays[f"{name}.pending_downdate"]
    scaling.check(s.inputs.seen)
    scaling.check(s.outputs.seen)
    check_selection(s.lags.selection, s.memory.x.shape[1] + s.memory.past.shape[1])
    lags.describe(s.lags)
    memory.recount(s.memory)


def _readouts(s: State) -> list[tuple[str, Singles, Covariance]]:
    names, covariances = ("readout", "steady", "pastless"), (s.steady, s.pastless)
    heads = np.split(s.bodies.readouts, len(names), axis=1)
    return list(
        zip(names, heads, (s.covariance, *(c.covariance for c in covariances)), strict=True)
    )


def _views(s: State) -> Arrays:
    """The stored arrays that are plain views of the state, and so serve to read and to write."""
    m, n, outputs = len(s.inputs.gain) + 1, len(s.features.id), len(s.outputs.gain)
    fresh, filled = FRESH, s.memory.filled[0]
    return {
        "samples": s.samples,
        "glitches": s.glitches,
        "rng": s.generator,
        **scaling.stored(s.inputs.seen, "inputs"),
        "inputs.centre": s.inputs.centre,
        "inputs.gain": s.inputs.gain,
        "inputs.emphasis": s.inputs.emphasis,
        "softness": s.softness,
        **scaling.stored(s.outputs.seen, "outputs"),
        "outputs.centre": s.outputs.centre,
        "outputs.gain": s.outputs.gain,
        "outputs.log_calibration": s.calibration,
        "features.weights": s.bumps.weights[:, :n],
        "features.id": s.features.id,
        "features.parent": s.features.parent,
        "features.born_at": s.features.birth,
        "features.utility": s.features.utility,
        "features.archived": s.features.archived,
        "features.replaced": s.replaced,
        "bodies.number": s.bodies.number,
        "bodies.left_at": s.bodies.left_at,
        "bodies.log_squared_error": s.bodies.usual_error,
        "bodies.gains": s.bodies.gains,
        "bodies.origin_slot": s.bodies.origin,
        "bodies.fitted_motor": s.bodies.motor,
        "bodies.gain_information": s.bodies.information,
        "bodies.favour": s.bodies.favour,
        "bodies.surprise": s.bodies.surprise,
        "bodies.current_slot": s.bodies.current,
        "bodies.stood_in_slot": s.bodies.standing_in,
        "bodies.samples": s.bodies.samples,
        "bodies.highest_number": s.bodies.numbered,
        "bodies.newest_at": s.bodies.newest_at,
        "bodies.changes": s.bodies.changes,
        "bodies.returns": s.bodies.returns,
        "steady.squared_error": s.steady.noise,
        "steady.steps": s.steady.updates,
        "steady.share": s.steady.share,
        "steady.moments": s.steady.moments,
        "pastless.innovation": s.pastless.noise,
        "pastless.steps": s.pastless.updates,
        "pastless.log_squared_error": s.pastless.usual_error,
        "pastless.log_calibration": s.pastless.calibration,
        "lags.first": s.lags.selection.first,
        "lags.count": s.lags.selection.terms,
        "lags.born_at": s.lags.born_at,
        "lags.utility": s.lags.utility,
        "lags.trial.channel": s.lag_trial.turn,
        "lags.trial.samples": s.lag_trial.tried,
        "lags.trial.sums": s.lag_trial.sums[..., : s.lag_trial.sums.shape[1] + outputs],
        "lags.trial.squared_error": s.lag_trial.errors,
        **review.stored(s.review),
        "recovery.rescalings": s.rescalings,
        "filter.weights": s.linear.weights[:, :m],
        "filter.covariance": s.linear.covariance[:, :m],
        "filter.losses": s.linear.losses,
        "filter.share": s.linear.share,
        "memory.fresh_inputs": s.memory.x[:fresh],
        "memory.fresh_past": s.memory.past[:fresh],
        "memory.fresh_targets": s.memory.y[:fresh],
        "memory.inputs": s.memory.x[fresh : fresh + filled],
        "memory.past": s.memory.past[fresh : fresh + filled],
        "memory.targets": s.memory.y[fresh : fresh + filled],
        "memory.slot": s.memory.slot[:filled],
        "memory.time": s.memory.time[:filled],
        "gradient.steps": s.steps,
        "gradient.squared_error": s.noise,
        "gradient.momentum": s.bumps.momentum[:, :n],
        "gradient.power": s.bumps.power[:n],
        **_whitening(s.bumps.whitening, "whitening"),
        "ramps.weights": s.ramps.weights,
        "ramps.momentum": s.ramps.momentum,
        "ramps.power": s.ramps.power,
        **_whitening(s.ramps.whitening, "ramps.whitening"),
        "candidates.weights": s.candidates.weights,
        "candidates.parent": s.candidates.parent,
        "candidates.samples": s.candidates.tried,
        "candidates.moments": s.candidates.moments,
        "candidates.child_errors": s.candidates.child_errors,
        "candidates.parent_errors": s.candidates.parent_errors,
        "candidates.errors": s.candidates.errors,
        "candidates.hard_inputs": s.candidates.hard_inputs,
        "candidates.hardness": s.candidates.hardness,
        **glitches.stored(s.doubt),
        "innovation.squared_error": s.innovation,
    }


def _whitening(whitening: Whitening, prefix: str) -> Arrays:
    size = len(whitening.moments)
    return {
        f"{prefix}.moments": whitening.moments[:, :size],
        f"{prefix}.inverse": whitening.inverse[:, :size],
        f"{prefix}.next_inverse": whitening.halfway[:, :size],
        f"{prefix}.pivot": whitening.pivot,
    }


def _ranges(s: State) -> dict[str, tuple[float, float]]:
    """What learning can lead to. Kernels check no bounds, so every stored index is among these."""
    last_slot = len(s.bodies.number) - 1
    return {
        **scaling.RANGES,
        **glitches.RANGES,
        "bodies.current_slot": (0, last_slot),
        "bodies.stood_in_slot": (-1, last_slot),
        "bodies.favour": (0, MOST_FAVOUR),
        "bodies.number": (-1, 2**62),
        "bodies.highest_number": (0, 2**62),
        "memory.slot": (memory.UNUSED, last_slot),
        "candidates.parent": (-1, len(s.features.id) - 1),
        "whitening.pivot": (0, len(s.bumps.weights) - 1),
        "ramps.whitening.pivot": (0, len(s.ramps.weights) - 1),
        "bodies.origin_slot": (-1, last_slot),
        "bodies.fitted_motor": (-1, s.bodies.gains.shape[1] - 1),
        "bodies.gains": (LEAST_GAIN, MOST_GAIN),
        "bodies.gain_information": (0, 1e300),
        "*.log_squared_error": (-700, 700),
        "*.log_calibration": (-12, 12),
        "lags.trial.channel": (0, s.lags.selection.stride - 1),
        "inputs.emphasis": (0.01, 1),
        "ramps.weights": (-1e4, 1e4),
        "review.since": (0, 2**62),
        **dict.fromkeys(["*.share", "softness"], (0, 1)),
        **dict.fromkeys(
            ["*samples", "glitches", "*.rescalings", "*.steps", "*_at", "*onset"], (0, 2**62)
        ),
        **dict.fromkeys(["filter.losses", "*.squared_error", "*.power", "*.surprise"], (0, 1e38)),
        **dict.fromkeys(["*weights", "*covariance", "*downdate", "*.momentum"], (-1e18, 1e18)),
    }
