"""What a model file holds of the default learner: the arrays of the current format.

The names are the format, and do not follow the names in the code. Padding, working space and what
can be counted or derived again are left out. Readouts and their covariance run over the inputs, a
constant 1 and the features, in that order. To store a new array, add a line to `_views`.
"""

import numpy as np

from oeelm.kernels import triangle
from oeelm.kernels.compiled import Singles
from oeelm.learners import scaling
from oeelm.learners.base import check_ranges
from oeelm.learners.default import format1, lags, memory, tuning
from oeelm.learners.default.diagnosis import state as diagnosis
from oeelm.learners.default.diagnosis.state import Diagnosis
from oeelm.learners.default.readout import Covariance
from oeelm.learners.default.state import State
from oeelm.learners.packed import check_selection
from oeelm_client.files import Arrays, check_arrays


def export(s: State, d: Diagnosis) -> Arrays:
    arrays = {name: view.copy() for name, view in _views(s, d).items()}
    for name, weights, covariance in _readouts(s, d):
        used = covariance.prior > 0
        arrays[f"{name}.weights"] = weights.compress(used, axis=-1)
        arrays[f"{name}.covariance"] = triangle.pack(covariance.matrix, np.flatnonzero(used))
        arrays[f"{name}.pending_downdate"] = covariance.pending[used]
    return arrays


def restore(s: State, d: Diagnosis, arrays: Arrays, version: int) -> None:
    """Fill a new state. Raises `ValueError` if the arrays do not fit it."""
    if version == 1:
        arrays = format1.upgrade(arrays, export(s, d))
    s.memory.filled[0] = min(np.size(arrays.get("memory.slot", ())), len(s.memory.slot))
    check_arrays(arrays, like=export(s, d))
    check_ranges(arrays, _ranges(s) | diagnosis.ranges(d))
    for name, view in _views(s, d).items():
        view[...] = arrays[name]
    for name, weights, covariance in _readouts(s, d):
        used = covariance.prior > 0
        weights[..., used] = arrays[f"{name}.weights"]
        triangle.unpack(
            covariance.matrix, np.flatnonzero(used), arrays[f"{name}.covariance"].copy()
        )
        covariance.pending[used] = arrays[f"{name}.pending_downdate"]
    scaling.check(s.inputs.seen)
    scaling.check(s.outputs.seen)
    selection = s.lags.selection
    for first, count in ((selection.first, selection.terms), *d.reference.lags):
        check_selection(selection._replace(first=first, terms=count), d.scratch.stored.size)
    lags.describe(s.lags)
    memory.recount(s.memory)


def _readouts(s: State, d: Diagnosis) -> list[tuple[str, Singles, Covariance]]:
    plain, steady = np.split(s.bodies.readouts, 2, axis=1)
    inverse, likeness = d.inverse.regression, d.likeness.regression
    return [
        ("readout", plain, s.covariance),
        ("steady", steady, s.steady.covariance),
        ("diagnosis.inverse", inverse.weights, inverse.covariance),
        ("diagnosis.likeness", likeness.weights, likeness.covariance),
    ]


def _views(s: State, d: Diagnosis) -> Arrays:
    """The stored arrays that are plain views of the state, and so serve to read and to write."""
    m, n, outputs = len(s.inputs.gain) + 1, len(s.features.id), len(s.outputs.gain)
    fresh, filled = tuning.FRESH, s.memory.filled[0]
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
        "features.weights": s.features.weights[:, :n],
        "features.id": s.features.id,
        "features.parent": s.features.parent,
        "features.born_at": s.features.birth,
        "features.utility": s.features.utility,
        "features.archived": s.features.archived,
        "features.replaced": s.replaced,
        "bodies.number": s.bodies.number,
        "bodies.left_at": s.bodies.left_at,
        "bodies.log_squared_error": s.bodies.usual_error,
        "bodies.favour": s.bodies.favour,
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
        "lags.first": s.lags.selection.first,
        "lags.count": s.lags.selection.terms,
        "lags.born_at": s.lags.born_at,
        "lags.utility": s.lags.utility,
        "lags.trial.channel": s.lag_trial.turn,
        "lags.trial.samples": s.lag_trial.tried,
        "lags.trial.sums": s.lag_trial.sums[..., : s.lag_trial.sums.shape[1] + outputs],
        "lags.trial.squared_error": s.lag_trial.errors,
        "recovery.last": s.recovery.last,
        "recovery.smooth_samples": s.recovery.smooth,
        "recovery.block.squared_error": s.recovery.block,
        "recovery.worst.squared_error": s.recovery.worst,
        "recovery.reviews": s.recovery.reviews,
        **scaling.stored(s.recovery.inputs, "recovery.inputs"),
        **scaling.stored(s.recovery.outputs, "recovery.outputs"),
        "recovery.roughness": s.recovery.roughness,
        "recovery.step_before": s.recovery.before,
        "recovery.rescalings": s.recovery.rescalings,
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
        "gradient.momentum": s.features.momentum[:, :n],
        "gradient.power": s.features.power[:n],
        "whitening.moments": s.whitening.moments[:, :m],
        "whitening.inverse": s.whitening.inverse[:, :m],
        "whitening.next_inverse": s.whitening.halfway[:, :m],
        "whitening.pivot": s.whitening.pivot,
        "candidates.weights": s.candidates.weights,
        "candidates.parent": s.candidates.parent,
        "candidates.samples": s.candidates.tried,
        "candidates.moments": s.candidates.moments,
        "candidates.child_errors": s.candidates.child_errors,
        "candidates.parent_errors": s.candidates.parent_errors,
        "candidates.errors": s.candidates.errors,
        "candidates.hard_inputs": s.candidates.hard_inputs,
        "candidates.hardness": s.candidates.hardness,
        **diagnosis.stored(d, n),
        "standstill.last": s.standstill.last,
        "standstill.mean": s.standstill.mean,
        "standstill.variance": s.standstill.variance,
        "standstill.roughness": s.standstill.roughness,
        "standstill.place": s.standstill.place,
        "standstill.samples": s.standstill.stayed,
    }


def _ranges(s: State) -> dict[str, tuple[float, float]]:
    """What learning can lead to. Kernels check no bounds, so every stored index is among these."""
    last_slot = len(s.bodies.number) - 1
    return scaling.RANGES | {
        "bodies.current_slot": (0, last_slot),
        "bodies.stood_in_slot": (-1, last_slot),
        "bodies.favour": (0, tuning.MOST_FAVOUR),
        "bodies.number": (-1, 2**62),
        "bodies.highest_number": (0, 2**62),
        "memory.slot": (memory.UNUSED, last_slot),
        "candidates.parent": (-1, len(s.features.id) - 1),
        "whitening.pivot": (0, len(s.whitening.inverse) - 1),
        "bodies.log_squared_error": (-700, 700),
        "outputs.log_calibration": (-12, 12),
        "lags.trial.channel": (0, s.lags.selection.stride - 1),
        "inputs.emphasis": (0.01, 1),
        "recovery.reviews": (0, tuning.REVIEWS),
        **dict.fromkeys(["*.share", "softness"], (0, 1)),
        **dict.fromkeys(
            ["*samples", "glitches", "*.rescalings", "*.steps", "*_at", "*onset"], (0, 2**62)
        ),
        **dict.fromkeys(["filter.losses", "*.squared_error", "*.power"], (0, 1e38)),
        **dict.fromkeys(["*weights", "*covariance", "*downdate", "*.momentum"], (-1e18, 1e18)),
    }
