"""Everything that the default learner holds, and the space that it works in."""

from typing import NamedTuple

import numpy as np

from oeelm.kernels.compiled import Flags, Floats, Ints, Singles
from oeelm.kernels.rng import Generator, new_generator
from oeelm.kernels.simd import aligned_zeros, padded
from oeelm.learners.default import tuning
from oeelm.learners.default.batch import Batch, new_batch
from oeelm.learners.default.bodies import Bodies, new_bodies, slots_for
from oeelm.learners.default.candidates import Candidates, Trial, new_candidates, new_trial
from oeelm.learners.default.features import Features, new_features
from oeelm.learners.default.gradient import Gradients, new_gradients
from oeelm.learners.default.lag_evolution import LagSpace, LagTrial, new_lag_space, new_lag_trial
from oeelm.learners.default.lags import Lags, new_lags
from oeelm.learners.default.linear import LinearFilter, new_filter
from oeelm.learners.default.memory import Memory, new_memory
from oeelm.learners.default.normalisation import Normalisation, new_normalisation
from oeelm.learners.default.prediction import Fit, Forward, new_forward
from oeelm.learners.default.readout import Covariance, new_covariance
from oeelm.learners.default.recovery import Recovery, new_recovery
from oeelm.learners.default.standstill import Standstill, new_standstill
from oeelm.learners.default.steady import Displacer, Steady, new_displacer, new_steady
from oeelm.learners.default.whitening import Whitening, new_whitening
from oeelm.learners.inputs import Inputs


class State(NamedTuple):
    """All that lasts from one sample to the next, but for `Diagnosis`. `storage.py` stores both."""

    inputs: Normalisation
    outputs: Normalisation
    features: Features
    bodies: Bodies
    covariance: Covariance
    steady: Steady
    linear: LinearFilter
    lags: Lags
    lag_trial: LagTrial
    recovery: Recovery
    memory: Memory
    whitening: Whitening
    candidates: Candidates
    standstill: Standstill
    noise: Floats  # each output's mean squared error in rehearsal
    calibration: Floats  # the logarithm of the factor on each output's `std`
    softness: Floats  # of the limits (`Network`): 1, but 0 in a format 1 model until it learns
    generator: Generator
    samples: Ints  # glitches and samples at a standstill included
    steps: Ints  # of the gradient
    replaced: Ints
    glitches: Ints


class Work(NamedTuple):
    """Working space for learning, which holds nothing from one sample to the next."""

    forward: Forward
    foreseen: Flags  # whether that is already filled in for the next sample
    own: Floats  # the current body's prediction, without the rival's share
    known: Flags  # the outputs whose target is not missing
    y: Floats  # the targets, with their means in the place of the others
    targets: Floats  # normalised
    errors: Floats  # (5, outputs): see `update._fit`
    row: Singles
    gain: Singles
    linear_gain: Floats
    batch: Batch
    displacer: Displacer
    lag_space: LagSpace
    gradients: Gradients
    trial: Trial
    scores: Floats
    replacing: bool
    inheriting: bool


def new_state(
    inputs: Inputs, outputs: int, features: int, archive: bool, seed: int, rehearsals: int
) -> State:
    slots, lags = slots_for(archive), new_lags(inputs, outputs)
    used, present, direct = len(lags.channel), inputs.present, lags.selection.direct
    width, capacity = padded(used + 1) + padded(features), tuning.MEMORY_CAPACITY * (rehearsals > 0)
    units = new_normalisation(used)
    units.emphasis[present:] = tuning.LAG_EMPHASIS
    return State(
        units,
        new_normalisation(outputs),
        new_features(used, features),
        new_bodies(outputs, width, slots),
        new_covariance(used, present, features, tuning.PLAIN_FILTER),
        new_steady(used, present, outputs, features),
        new_filter(used, outputs),
        lags,
        new_lag_trial(inputs.steps * inputs.choose_lags, lags.selection.stride, outputs),
        new_recovery(used, present, outputs),
        new_memory(direct, inputs.count(outputs) - direct, outputs, capacity, slots),
        new_whitening(used),
        new_candidates(used, outputs),
        new_standstill(present),
        np.ones(outputs),
        np.zeros(outputs),
        np.ones(1),
        new_generator(seed),
        *(np.zeros(1, np.int64) for _ in range(4)),
    )


def fit_of(s: State) -> Fit:
    parts = s.inputs, s.outputs, s.features, s.bodies, s.covariance, s.linear, s.lags
    return Fit(*parts, s.steady.share, s.softness, s.calibration, s.samples)


def new_work(state: State, inputs: Inputs, regime: str, rehearsals: int) -> Work:
    used, outputs, features = len(state.inputs.gain), len(state.noise), len(state.features.id)
    width, size = len(state.covariance.prior), tuning.FRESH * (1 + rehearsals)
    trial = new_trial(outputs, size)
    return Work(
        forward=new_forward(fit_of(state), 1),
        foreseen=np.zeros(1, np.bool_),
        own=np.zeros(outputs),
        known=np.ones(outputs, np.bool_),
        y=np.zeros(outputs),
        targets=np.zeros(outputs),
        errors=np.zeros((5, outputs)),
        row=aligned_zeros((width,)),
        gain=aligned_zeros((width,)),
        linear_gain=aligned_zeros((padded(used + 1),), np.float64),
        batch=new_batch(used, outputs, features, size),
        displacer=new_displacer(inputs, outputs),
        lag_space=new_lag_space(state.lag_trial, size),
        gradients=new_gradients(used, outputs, features, size),
        trial=trial,
        scores=np.zeros(trial.children.shape[1]),
        replacing=regime != "fixed",
        inheriting=regime == "evolution",
    )
