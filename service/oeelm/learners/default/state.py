"""Everything that the default learner holds, and the space that it works in."""

from typing import NamedTuple

import numpy as np

from oeelm.kernels.compiled import Flags, Floats, Ints, Singles
from oeelm.kernels.rng import Generator, new_generator
from oeelm.kernels.simd import aligned_zeros, padded
from oeelm.learners.default.batch import Batch, new_batch, schedule
from oeelm.learners.default.bodies.archive import (
    PASTLESS,
    PLAIN,
    STEADY,
    Bodies,
    new_bodies,
    slots_for,
)
from oeelm.learners.default.bodies.memory import Memory, new_memory
from oeelm.learners.default.evolution.candidates import Candidates, Trial, new_candidates, new_trial
from oeelm.learners.default.evolution.lag_search import (
    LagSpace,
    LagTrial,
    new_lag_space,
    new_lag_trial,
)
from oeelm.learners.default.prediction import Fit, Forward, new_forward
from oeelm.learners.default.readout.least_squares import Covariance, new_covariance
from oeelm.learners.default.readout.linear import LinearFilter, new_filter
from oeelm.learners.default.readout.pastless import Pastless, new_pastless
from oeelm.learners.default.readout.steady import Displacer, Steady, new_displacer, new_steady
from oeelm.learners.default.scales.normalisation import Normalisation, new_normalisation
from oeelm.learners.default.scales.review import Review, new_review
from oeelm.learners.default.tuning import Sizes, Tuning
from oeelm.learners.default.units.features import Features, Layer, new_features, new_layer
from oeelm.learners.default.units.gradient import Gradients, new_gradients
from oeelm.learners.default.units.lags import Lags, new_lags
from oeelm.learners.glitches import Doubt, new_doubt
from oeelm.learners.inputs import Inputs
from oeelm.learners.layers import new_layers, row_length
from oeelm.learners.report import Report


class State(NamedTuple):
    """All that lasts from one sample to the next, and that `storage.py` stores."""

    inputs: Normalisation
    outputs: Normalisation
    ramps: Layer
    bumps: Layer  # the features' weights
    features: Features
    bodies: Bodies
    covariance: Covariance
    steady: Steady
    pastless: Pastless
    linear: LinearFilter
    lags: Lags
    lag_trial: LagTrial
    review: Review
    memory: Memory
    candidates: Candidates
    doubt: Doubt
    innovation: Floats  # each output's recent mean squared error
    noise: Floats  # each output's mean squared error in rehearsal
    calibration: Floats  # the logarithm of the factor on each output's `std`
    softness: Floats  # of the limits (`Network`): 1, but 0 in a format 1 model until it learns
    generator: Generator
    samples: Ints  # glitches and samples at a standstill included
    steps: Ints  # of the gradient
    replaced: Ints
    glitches: Ints
    rescalings: Ints  # how often it has given up its units
    tuning: Tuning


class Work(NamedTuple):
    """Working space for learning, which holds nothing from one sample to the next."""

    forward: Forward
    foreseen: Flags  # whether that is already filled in for the next sample
    other: Forward  # for another body
    report: Report
    known: Flags  # the outputs whose target is not missing
    y: Floats  # the targets, with their means in the place of the others
    targets: Floats  # normalised
    errors: Floats  # (5, outputs): see `update._fit`
    row: Singles
    gain: Singles
    linear_gain: Floats
    batch: Batch
    turns: Ints  # of each readout in a cycle,
    sizes: Ints  # and its samples in a turn
    displacer: Displacer
    lag_space: LagSpace
    gradients: Gradients
    trial: Trial
    scores: Floats
    replacing: bool
    inheriting: bool


def new_state(
    inputs: Inputs, outputs: int, sizes: Sizes, archive: bool, seed: int, tuning: Tuning
) -> State:
    ramps, features = sizes.ramps, sizes.features
    slots, lags = slots_for(archive), new_lags(inputs, outputs)
    used, present, direct = len(lags.channel), inputs.present, lags.selection.direct
    layers, units_in_all = new_layers(used, present, ramps, features), padded(ramps) + features
    units = new_normalisation(used)
    units.emphasis[present:] = tuning.lag_emphasis
    return State(
        units,
        new_normalisation(outputs),
        new_layer(layers[0]),
        new_layer(layers[1]),
        new_features(features),
        new_bodies(outputs, len(inputs.motors), row_length(*layers), slots),
        new_covariance(used, present, units_in_all, tuning.plain_filter),
        new_steady(used, present, outputs, units_in_all, tuning),
        new_pastless(
            new_covariance(used, present, units_in_all, tuning.plain_filter), outputs, slots
        ),
        new_filter(used, outputs, tuning),
        lags,
        new_lag_trial(inputs.steps * bool(inputs.places), lags.selection.stride, outputs),
        new_review(inputs),
        new_memory(direct, inputs.count(outputs) - direct, outputs, sizes.kept, slots),
        new_candidates(len(layers[1]) - 1, outputs),
        new_doubt(present),
        np.ones(outputs),
        np.ones(outputs),
        np.zeros(outputs),
        np.ones(1),
        new_generator(seed),
        samples=np.zeros(1, np.int64),
        steps=np.zeros(1, np.int64),
        replaced=np.zeros(1, np.int64),
        glitches=np.zeros(1, np.int64),
        rescalings=np.zeros(1, np.int64),
        tuning=tuning,
    )


def fit_of(s: State) -> Fit:
    outputs = len(s.noise)
    return Fit(
        *(s.inputs, s.outputs, s.ramps.weights, s.bumps.weights, s.features),
        *(s.bodies, s.linear, s.lags, s.softness, s.samples),
        inputs_seen=len(s.inputs.gain),
        plain=PLAIN * outputs,
        steady=STEADY * outputs,
        linear_share=s.linear.share,
        steady_share=s.steady.share,
        covariance=s.covariance,
        usual_error=s.bodies.usual_error,
        calibration=s.calibration,
        tuning=s.tuning,
    )


def pastless_fit_of(s: State) -> Fit:
    own, outputs = s.pastless, len(s.noise)
    return fit_of(s)._replace(
        inputs_seen=s.lags.present,
        plain=PASTLESS * outputs,
        steady=PASTLESS * outputs,
        linear_share=np.zeros(outputs),
        steady_share=np.zeros(outputs),
        covariance=own.covariance,
        usual_error=own.usual_error,
        calibration=own.calibration,
    )


def _new_report(bodies: Bodies) -> Report:
    latest = np.zeros(1, np.bool_), np.ones(1), np.zeros_like(bodies.usual_error)
    known = bodies.usual_error, bodies.number, bodies.named, bodies.samples, bodies.current
    return Report._make((*latest, *known))


def new_work(state: State, inputs: Inputs, regime: str, rehearsals: int) -> Work:
    used, outputs, width = len(state.inputs.gain), len(state.noise), len(state.covariance.prior)
    turns, sizes = schedule(rehearsals, inputs.steps > 0, state.tuning)
    batch = new_batch(state.ramps.weights, state.bumps.weights, outputs, sizes[PLAIN])
    trial = new_trial(outputs, sizes[PLAIN])
    return Work(
        forward=new_forward(fit_of(state), 1),
        foreseen=np.zeros(1, np.bool_),
        other=new_forward(fit_of(state), 1),
        report=_new_report(state.bodies),
        known=np.ones(outputs, np.bool_),
        y=np.zeros(outputs),
        targets=np.zeros(outputs),
        errors=np.zeros((5, outputs)),
        row=aligned_zeros((width,)),
        gain=aligned_zeros((width,)),
        linear_gain=aligned_zeros((padded(used + 1),), np.float64),
        batch=batch,
        turns=turns,
        sizes=sizes,
        displacer=new_displacer(inputs, outputs),
        lag_space=new_lag_space(state.lag_trial, sizes[PLAIN]),
        gradients=new_gradients(state.ramps, state.bumps, batch),
        trial=trial,
        scores=np.zeros(trial.children.shape[1]),
        replacing=regime != "fixed",
        inheriting=regime == "evolution",
    )
