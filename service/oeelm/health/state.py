"""The arrays of the tests: those of each body, and those of the robot as a whole."""

from typing import NamedTuple

import numpy as np

from oeelm.health.gains import Gains, new_gains
from oeelm.health.novelty import Places, new_places
from oeelm.health.probe import NONE, Probe, new_probe
from oeelm.health.regression import Regression, new_regression
from oeelm.health.residuals import Residuals, new_residuals
from oeelm.health.scores import Scores, new_scores
from oeelm.health.sensors import Sensors, new_sensors
from oeelm.health.tuning import BLOCKS, LANDMARKS, MOST_FEATURES, RECENT, Tuning
from oeelm.health.usual import Usual, new_usual
from oeelm.kernels.compiled import Flags, Floats, Ints
from oeelm.kernels.simd import aligned_zeros, padded
from oeelm.learners.inputs import Inputs
from oeelm.learners.packed import Packed

SCORES, GAINS, SENSORS = range(3)  # the tests
_LINEAR_STEPS = 2  # of the past, which a body's linear model sees


class Lead(NamedTuple):
    """While another body is current: the evidence that this one is back."""

    evidence: Floats
    since: Ints  # samples for which that has been above zero
    misfit: Floats  # summed over those: the logarithm of each output's error over its usual one


class Watch(NamedTuple):
    """The tests of one body. They rest while another is current."""

    usual: Usual
    residuals: Residuals
    scores: Scores
    gains: Gains
    inverse: Regression
    linear: Regression
    places: Places
    lead: Lead
    age: Ints  # samples tested
    due: Ints  # the age at which the reference is next renewed
    held: Ints  # samples by which that has been put off
    left_at: Ints  # `Recent.total` when it was last current
    rests_until: Ints  # the age from which the score test speaks again
    rising: Ints  # samples for which the score test has been above half its threshold
    guessed: Flags  # whether it was only recognised, and so perhaps wrongly
    suspicion: Floats  # of each test
    peaks: Floats  # (3, motors + 1): the most for each motor and of the score, in `Usual`'s stages
    weight: Floats  # of the latest sample


class Recent(NamedTuple):
    """A ring of the latest samples that were evidence."""

    x: Floats
    y: Floats
    known: Flags
    total: Ints  # ever
    missing: Ints  # for each output, samples in a row without a value


class Space(NamedTuple):
    """Constants and working space, which no file holds."""

    probe: Probe
    states: Ints  # the inputs that make a place
    order: Ints  # those, and then the motors' actions
    readings: Ints  # the input whose change each output is, or `NONE`
    tried: Ints  # motors
    recent_inputs: int  # those that the linear model sees
    inputs: Floats  # its features for the latest sample,
    features: Floats  # and the inverse model's
    row: Floats  # like one of their covariances,
    system: Floats  # and like the whole
    normal: Floats  # (motors, 2 * motors + 1): normal equations, and their inverse
    motors: Floats  # (BLOCKS + 1, motors)
    distances: Floats
    relearn: Flags  # set when a sensor has gone for good or come back, which changes all errors


class Robot(NamedTuple):
    """What belongs to no one body."""

    recent: Recent
    sensors: Sensors
    space: Space
    tuning: Tuning


def new_watch(robot: Robot) -> Watch:
    motors, outputs = len(robot.space.tried), len(robot.recent.missing)
    states = len(robot.space.states)
    age, due, held, left_at, rests_until, rising = np.zeros((6, 1), np.int64)
    return Watch(
        new_usual(outputs, motors),
        new_residuals(outputs, motors),
        new_scores(outputs, motors),
        new_gains(outputs, motors),
        new_regression(2 * (states + outputs), motors),
        new_regression(robot.space.recent_inputs, outputs),
        new_places(states, motors),
        Lead(np.zeros(1), np.zeros(1, np.int64), np.zeros(outputs)),
        *(age, due, held, left_at, rests_until, rising),
        guessed=np.zeros(1, np.bool_),
        suspicion=np.zeros(3),
        peaks=np.zeros((3, motors + 1)),
        weight=np.zeros(1),
    )


def new_robot(inputs: Inputs, outputs: int, guesses: int, network: Packed, tuning: Tuning) -> Robot:
    probe = new_probe(inputs, outputs, guesses, network)
    plain = inputs.displacement[inputs.displacement[:, 2] < 0]
    readings = np.full(outputs, NONE, np.int64)
    readings[plain[:, 1]] = plain[:, 0]
    motors = len(probe.actions)
    driven = np.r_[np.arange(-guesses, 0), probe.actions]  # by the motors
    states = np.delete(np.arange(inputs.present, dtype=np.int64), probe.first_action + driven)
    recent_inputs = inputs._replace(steps=min(inputs.steps, _LINEAR_STEPS)).count(outputs)
    recent_inputs = recent_inputs if recent_inputs <= MOST_FEATURES else inputs.present
    inverse = new_regression(2 * (len(states) + outputs), motors)
    linear = new_regression(recent_inputs, outputs)
    size = max(len(inverse.mean), len(linear.mean))
    space = Space(
        probe,
        states,
        np.r_[states, probe.first_action + probe.actions],
        readings,
        tried=np.zeros(motors, np.int64),
        recent_inputs=recent_inputs,
        inputs=aligned_zeros(linear.weights.shape[2:], np.float64),
        features=aligned_zeros(inverse.weights.shape[2:], np.float64),
        row=aligned_zeros((padded(size),), np.float64),
        system=aligned_zeros((size, padded(size)), np.float64),
        normal=np.zeros((motors, 2 * motors + 1)),
        motors=np.zeros((BLOCKS + 1, motors)),
        distances=np.zeros(LANDMARKS),
        relearn=np.zeros(1, np.bool_),
    )
    recent = Recent(
        np.zeros((RECENT, probe.x.shape[1])),
        np.zeros((RECENT, outputs)),
        np.zeros((RECENT, outputs), np.bool_),
        np.zeros(1, np.int64),
        np.zeros(outputs, np.int64),
    )
    return Robot(recent, new_sensors(outputs), space, tuning)
