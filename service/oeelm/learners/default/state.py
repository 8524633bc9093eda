"""Everything that the default learner holds, and the space that it works in."""

from typing import NamedTuple

import numpy as np

from oeelm.kernels.compiled import Floats, Ints, Singles
from oeelm.kernels.rng import Generator, new_generator
from oeelm.kernels.simd import aligned_zeros, padded
from oeelm.learners.default import tuning
from oeelm.learners.default.batch import Batch, new_batch
from oeelm.learners.default.bodies import Bodies, new_bodies
from oeelm.learners.default.candidates import Candidates, Trial, new_candidates, new_trial
from oeelm.learners.default.detection import Detector, new_detector
from oeelm.learners.default.features import Features, new_features
from oeelm.learners.default.gradient import Gradients, new_gradients
from oeelm.learners.default.linear import LinearFilter, new_filter
from oeelm.learners.default.memory import Memory, new_memory
from oeelm.learners.default.normalisation import Normalisation, new_normalisation
from oeelm.learners.default.prediction import Forward
from oeelm.learners.default.readout import Covariance, new_covariance
from oeelm.learners.default.reversal import Reversal, new_reversal
from oeelm.learners.default.standstill import Standstill, new_standstill
from oeelm.learners.default.whitening import Whitening, new_whitening
from oeelm.learners.findings import Outbox, new_outbox


class State(NamedTuple):
    """All that lasts from one sample to the next. `storage.py` says how it is stored."""

    inputs: Normalisation
    outputs: Normalisation
    features: Features
    bodies: Bodies
    detector: Detector
    reversal: Reversal
    covariance: Covariance
    linear: LinearFilter
    memory: Memory
    whitening: Whitening
    candidates: Candidates
    standstill: Standstill
    noise: Floats  # each output's mean squared error in rehearsal
    calibration: Floats  # the logarithm of the factor on each output's `std`
    generator: Generator
    samples: Ints  # glitches and samples at a standstill included
    steps: Ints  # of the gradient
    replaced: Ints
    glitches: Ints


class Work(NamedTuple):
    """Working space for learning, which holds nothing from one sample to the next."""

    forward: Forward
    targets: Floats
    errors: Floats  # (3, outputs): of the network, the linear filter and their blend
    row: Singles
    gain: Singles
    linear_gain: Floats
    reversal: Singles
    batch: Batch
    gradients: Gradients
    trial: Trial
    scores: Floats
    outbox: Outbox
    replacing: bool
    inheriting: bool


def new_state(
    inputs: int,
    outputs: int,
    features: int,
    archive: bool,
    seed: int,
    rehearsals: int,
    motors: range,
) -> State:
    slots = tuning.ARCHIVE_SLOTS if archive else 1
    return State(
        new_normalisation(inputs),
        new_normalisation(outputs),
        new_features(inputs, features),
        new_bodies(outputs, padded(inputs + 1) + padded(features), slots),
        new_detector(outputs, slots),
        new_reversal(motors, outputs, slots),
        new_covariance(inputs, features),
        new_filter(inputs, outputs),
        new_memory(inputs, outputs, tuning.MEMORY_CAPACITY if rehearsals else 0, slots),
        new_whitening(inputs),
        new_candidates(inputs, outputs),
        new_standstill(inputs),
        np.ones(outputs),
        np.zeros(outputs),
        new_generator(seed),
        *(np.zeros(1, np.int64) for _ in range(4)),
    )


def new_work(inputs: int, outputs: int, features: int, regime: str, rehearsals: int) -> Work:
    first, size = padded(inputs + 1), tuning.FRESH * (1 + rehearsals)
    width = first + padded(features)
    lengths = (width, padded(features), outputs, outputs)
    trial = new_trial(outputs, size)
    return Work(
        forward=Forward(*(aligned_zeros((1, length), np.float64) for length in lengths)),
        targets=np.zeros(outputs),
        errors=np.zeros((3, outputs)),
        row=aligned_zeros((width,)),
        gain=aligned_zeros((width,)),
        linear_gain=aligned_zeros((first,), np.float64),
        reversal=aligned_zeros((3, padded(outputs))),
        batch=new_batch(inputs, outputs, features, size),
        gradients=new_gradients(inputs, outputs, features, size),
        trial=trial,
        scores=np.zeros(trial.children.shape[1]),
        outbox=new_outbox(),
        replacing=regime != "fixed",
        inheriting=regime == "evolution",
    )
