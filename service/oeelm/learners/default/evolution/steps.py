"""What evolution does in a cycle: trials on each batch, and now and then a generation."""

from oeelm.kernels.compiled import kernel
from oeelm.kernels.handle import Handle
from oeelm.learners.default.evolution import breeding, candidates, generation, lag_search
from oeelm.learners.default.readout import least_squares, linear
from oeelm.learners.default.state import State, Work
from oeelm.learners.default.tuning import CANDIDATES
from oeelm.learners.default.units import whitening


@kernel
def try_out(state: Handle[State], work: Handle[Work]) -> None:
    """Try the candidate features and lags on the errors of a batch of the current body."""
    s, w = state.state, work.state
    candidates.try_out(s.candidates, w.trial, w.batch)
    candidates.note_hard_samples(s.candidates, w.batch, s.noise, s.generator)
    if len(s.lags.utility):
        past = s.memory.past
        lag_search.try_out(s.lag_trial, w.lag_space, s.lags, w.batch, past, s.inputs, s.outputs)


@kernel
def evolve_features(state: Handle[State], work: Handle[Work], time: int) -> None:
    s, w = state.state, work.state
    breeding.rank(s.features, s.bodies, s.covariance.matrix, s.noise, w.gain)
    if w.replacing and s.candidates.tried[0]:
        generation.admit_best(state, work, time)
        generation.refill(state, w.inheriting)
        candidates.clear(s.candidates)


@kernel
def evolve_lags(state: Handle[State], work: Handle[Work], time: int) -> None:
    s, w, tuning = state.state, work.state, state.state.tuning
    lag_search.rank(s.lags, s.linear, s.noise, time, tuning)
    if s.lag_trial.tried[0] == 0:
        return
    best = lag_search.best(s.lag_trial, w.lag_space, s.lags, s.noise, s.inputs, s.outputs, tuning)
    place = lag_search.place_for(best, s.lag_trial, s.lags, s.memory.filled[0], time, tuning)
    if place >= 0:
        _vacate(state, work, s.lags.selection.direct + place)
        lag_search.install(best, place, s.lags, s.inputs, time)
    lag_search.clear(s.lag_trial, s.lags.selection.stride)


@kernel
def _vacate(state: Handle[State], work: Handle[Work], j: int) -> None:
    """Take an input out of everything, and let the inputs that it resembles make up for it."""
    s, w, tuning = state.state, work.state, state.state.tuning
    lowest = s.ramps if len(s.ramps.power) else s.bumps  # the layer that sees the lags
    for i in range(lowest.weights.shape[1]):
        lowest.weights[j, i] = lowest.momentum[j, i] = 0.0
    for c in range(0 if len(s.ramps.power) else CANDIDATES):
        s.candidates.weights[j, c] = 0.0
    outputs = len(s.noise)
    whitening.forget(lowest.whitening, j)
    for start, covariance in ((0, s.covariance), (outputs, s.steady.covariance)):
        least_squares.remove(covariance, s.bodies.readouts, start, outputs, j, w.gain)
        least_squares.widen(covariance, j, j, min(tuning.new_lag_variance, covariance.prior[j]))
    linear.replace(s.linear, j, tuning.new_lag_variance, w.linear_gain)
