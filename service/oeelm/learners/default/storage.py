"""What a model file holds of the default learner: the arrays of the current format.

The names are the format, and do not follow the names in the code. Padding, working space and what
can be counted or derived again are left out. Readouts and their covariance run over the inputs, a
constant 1 and the features, in that order. To store a new array, add a line to `_views`.
"""

import numpy as np

from oeelm.kernels import triangle
from oeelm.learners import scaling
from oeelm.learners.base import check_ranges
from oeelm.learners.default import format1, memory, tuning
from oeelm.learners.default.state import State
from oeelm_client.files import Arrays, check_arrays


def export(s: State) -> Arrays:
    arrays = {name: view.copy() for name, view in _views(s).items()}
    used = s.covariance.prior > 0
    return arrays | {
        "readout.weights": s.bodies.readouts.compress(used, axis=-1),
        "readout.covariance": triangle.pack(s.covariance.matrix, np.flatnonzero(used)),
        "readout.pending_downdate": s.covariance.pending[used],
    }


def restore(s: State, arrays: Arrays, version: int) -> None:
    """Fill a new state. Raises `ValueError` if the arrays do not fit it."""
    if version == 1:
        arrays = format1.upgrade(arrays, export(s))
    s.memory.filled[0] = min(np.size(arrays.get("memory.slot", ())), len(s.memory.slot))
    check_arrays(arrays, like=export(s))
    check_ranges(arrays, _ranges(s))
    for name, view in _views(s).items():
        view[...] = arrays[name]
    used = s.covariance.prior > 0
    s.bodies.readouts[..., used] = arrays["readout.weights"]
    triangle.unpack(s.covariance.matrix, np.flatnonzero(used), arrays["readout.covariance"].copy())
    s.covariance.pending[used] = arrays["readout.pending_downdate"]
    scaling.check(s.inputs.seen)
    scaling.check(s.outputs.seen)
    memory.recount(s.memory)


def _views(s: State) -> Arrays:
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
        "bodies.current_slot": s.bodies.current,
        "bodies.previous_slot": s.bodies.previous,
        "bodies.changed_at": s.bodies.changed_at,
        "bodies.newest_at": s.bodies.newest_at,
        "bodies.changes": s.bodies.changes,
        "bodies.returns": s.bodies.returns,
        "filter.weights": s.linear.weights[:, :m],
        "filter.covariance": s.linear.covariance[:, :m],
        "filter.losses": s.linear.losses,
        "filter.share": s.linear.share,
        "memory.fresh_inputs": s.memory.x[:fresh],
        "memory.fresh_targets": s.memory.y[:fresh],
        "memory.inputs": s.memory.x[fresh : fresh + filled],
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
        "detection.rise": s.detector.rise,
        "detection.rise_onset": s.detector.rise_onset,
        "detection.lead": s.detector.lead,
        "detection.lead_onset": s.detector.lead_onset,
        "reversal.weights": s.reversal.weights[:, :outputs],
        "reversal.median_error": s.reversal.median[:outputs],
        "reversal.evidence": s.reversal.evidence,
        "reversal.onset": s.reversal.onset,
        "reversal.archived_effects": s.reversal.effects[..., :outputs],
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
        "bodies.previous_slot": (-1, last_slot),
        "memory.slot": (memory.UNUSED, last_slot),
        "candidates.parent": (-1, len(s.features.id) - 1),
        "whitening.pivot": (0, len(s.whitening.inverse) - 1),
        "bodies.log_squared_error": (-700, 700),
        "outputs.log_calibration": (-12, 12),
        "filter.share": (0, 1),
        **dict.fromkeys(["*samples", "glitches", "*.steps", "*_at", "*onset"], (0, 2**62)),
        **dict.fromkeys(["filter.losses", "gradient.squared_error", "*.power"], (0, 1e38)),
        **dict.fromkeys(["*weights", "*covariance", "*downdate", "*.momentum"], (-1e18, 1e18)),
    }
