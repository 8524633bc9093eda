"""What the kernels of the papers' learner read and change."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from oeelm.kernels.compiled import Flags, Floats, Ints
from oeelm.kernels.rng import Generator, new_generator
from oeelm.learners.classic.order import Ranking, new_ranking
from oeelm.learners.classic.settings import Settings
from oeelm.learners.population import Population

TRACE, MAGNITUDE, STEP_SIZE = range(3)
OFF = -1.0  # as a target frequency or density
STANDARD_THRESHOLD = 1.5  # the highest, in deviations of a sum of standardised inputs


class Rules(NamedTuple):
    """`Settings`, in the form that kernels use."""

    inputs: int
    binary: bool  # thresholds suit bits, and not standardised inputs
    least_threshold: float
    threshold_range: float
    learning_rate: float
    norm_decay: float
    tester: int
    needs_utility: bool
    utility_decay: float
    maturity: int
    replacements: float  # a sample; below 1, the chance of one
    breeds: bool
    mutation_rate: float
    archive_chance: float
    archive_limit: int
    backpropagation_rate: float  # 0 for none
    lamarckian: bool
    target_frequency: float
    frequency_decay: float
    threshold_step: float
    target_density: float
    density_rate: float
    adaptable: int  # how many features are not protected


class Units(NamedTuple):
    """The linear threshold units. Features are the last axis, along which loops vectorise."""

    prototype: NDArray[np.uint8]  # (bytes, n): the weights at birth, as bit 1 for +1, 0 for -1
    trained: Floats  # (m, n): the weights v now; no rows without backpropagation
    threshold: Floats  # theta
    whole_threshold: NDArray[np.int8]  # theta rounded down, which is the same to a sum of bits
    frequency: Floats  # of firing; empty without frequency adaptation


class Readout(NamedTuple):
    """The output layer. The last of its n + 1 features is the bias."""

    weights: Floats  # w: (outputs, n + 1)
    norm: Floats  # lambda: (1,), 0 before the first sample
    step: Floats  # Autostep's alpha; this and the next two are empty for the other testers
    memory: Floats  # its h
    normaliser: Floats  # its v


class Lives(NamedTuple):
    """Each feature's standing in the population."""

    utility: Floats
    id: Ints
    parent: Ints
    born: Ints  # how many samples had been learned then
    archived: Flags
    archived_at: Ints
    samples: Ints  # (1,)
    births: Ints  # (1,), with the first n
    archive_size: Ints  # (1,)


class Activity(NamedTuple):
    """Working space: the response to one input."""

    sums: Floats  # (n,)
    whole_sums: NDArray[np.int8]  # in their place, when the input is bits
    firing: Flags  # f: (n + 1,), with the bias last


class State(NamedTuple):
    rules: Rules
    units: Units
    readout: Readout
    lives: Lives
    generator: Generator
    activity: Activity
    ranking: Ranking


def new_state(settings: Settings, outputs: int, binary: bool) -> State:
    """A state whose features `search.populate` has yet to draw."""
    m, n = settings.inputs, settings.features
    steps = n + 1 if settings.tester == "step_size" else 0
    units = Units(
        prototype=np.zeros((-(-m // 8), n), np.uint8),
        trained=np.zeros((m if settings.backpropagation else 0, n)),
        threshold=np.zeros(n),
        whole_threshold=np.zeros(n, np.int8),
        frequency=np.zeros(0 if settings.target_frequency is None else n),
    )
    readout = Readout(np.zeros((outputs, n + 1)), np.zeros(1), *np.zeros((3, steps)))
    lives = Lives(
        utility=np.zeros(n),
        id=np.zeros(n, np.int64),
        parent=np.zeros(n, np.int64),
        born=np.zeros(n, np.int64),
        archived=np.zeros(n, np.bool_),
        archived_at=np.zeros(n, np.int64),
        samples=np.zeros(1, np.int64),
        births=np.zeros(1, np.int64),
        archive_size=np.zeros(1, np.int64),
    )
    rules, generator = _rules(settings, binary), new_generator(settings.seed)
    activity = Activity(np.zeros(n), np.zeros(n, np.int8), np.ones(n + 1, np.bool_))
    return State(rules, units, readout, lives, generator, activity, new_ranking(n))


def _rules(settings: Settings, binary: bool) -> Rules:
    m, n = settings.inputs, settings.features
    least, greatest = np.broadcast_to(settings.match, 2) * m
    if not binary:
        least, greatest = 0.0, STANDARD_THRESHOLD * math.sqrt(m)
    # Rounded, or a product such as 7.000000000000001 would count as more than 7.
    replacements = 0.0 if settings.regime == "fixed" else round(settings.replacement_rate * n, 9)
    return Rules(
        inputs=m,
        binary=binary,
        least_threshold=round(float(least), 9),
        threshold_range=float(greatest - least),
        learning_rate=settings.learning_rate,
        norm_decay=settings.norm_decay,
        tester={"trace": TRACE, "magnitude": MAGNITUDE, "step_size": STEP_SIZE}[settings.tester],
        needs_utility=bool(replacements or settings.archive or settings.protected),
        utility_decay=settings.utility_decay if settings.tester == "trace" else 0.0,
        maturity=settings.maturity,
        replacements=replacements,
        breeds=settings.regime == "evolution",
        mutation_rate=settings.mutation_rate,
        archive_chance=settings.archive_rate * n if settings.archive else 0.0,
        archive_limit=min(settings.archive_limit or n, n),
        backpropagation_rate=settings.backpropagation_rate if settings.backpropagation else 0.0,
        lamarckian=settings.inheritance == "lamarckian",
        target_frequency=OFF if settings.target_frequency is None else settings.target_frequency,
        frequency_decay=settings.frequency_decay,
        threshold_step=settings.threshold_step,
        target_density=OFF if settings.target_density is None else settings.target_density,
        density_rate=settings.density_rate,
        adaptable=max(1, n - round(settings.protected * n)),
    )


def population(state: State) -> Population:
    """A copy of the features. One fires when `weights @ x + bias` is above 0."""
    units, lives = state.units, state.lives
    bits = np.unpackbits(units.prototype, axis=0, count=state.rules.inputs, bitorder="little")
    return Population(
        id=lives.id.copy(),
        parent=lives.parent.copy(),
        age=lives.samples[0] - lives.born,
        utility=lives.utility.copy(),
        archived=lives.archived.copy(),
        weights=(units.trained if len(units.trained) else 2.0 * bits - 1).T.copy(),
        bias=-units.threshold,
    )
