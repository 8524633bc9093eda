"""The default learner's constants, each with its reason. One set serves every robot.

Unless a line says otherwise, values are in standardised units and times are in samples learned.
A *rate* is the step of an exponential average, which remembers about `1 / rate` updates. The
constants that both learners share are in `learners/scaling.py` and `glitches.py`.
"""

from typing import NamedTuple

# Sizes, which the stored arrays' shapes depend on
FRESH = 8  # samples between gradient steps: a batch makes better use of the processor
DRIFT_EVERY, FORGET_EVERY = 4, 32  # each costs a pass over the covariance, so they are batched
FEWEST_LAGS = 48  # places, however few the channels: a small robot can afford them
FIRST_LAGS = 4  # steps that a new learner sees, as far as its places go: enough for most sensors
CHANNELS_ON_TRIAL = 4  # at once, so that even a large robot's all come up within 1,000 samples
LAG_MATTERS = 0.005  # the utility from which the status counts a lag; luck gives about 0.001
LARGEST_BATCH = 112  # more rehearsal makes more steps, and not larger ones
OUTPUTS_A_TURN = 18  # each costs a pass over the covariance, so this bounds a step's time
CANDIDATES = 32  # on trial at once: a quarter of the default population's work
HARD_SAMPLES = 8  # badly predicted inputs that children are centred on
NAMED_BODIES = 8  # at most; each archived body costs a product at every sample
MOST_FAVOUR = 6.0  # so that a few samples undo a mistake
QUANTILE, COVERAGE = 1.645, 0.9  # a normal distribution has this share within this many deviations


class Sizes(NamedTuple):
    """Those that a model's settings give."""

    ramps: int
    features: int
    rehearsals: int
    memory: int

    @property
    def kept(self) -> int:
        return self.memory if self.rehearsals else 0


class Filter(NamedTuple):
    present_prior: float  # loose, since most of a short step's dynamics is linear
    lag_prior: float
    feature_prior: float  # tight, so that hundreds of features do not overfit the first samples
    drift: float  # variance added an update; keeps single precision well conditioned
    forgetting: float  # an update: the readout has to follow features that move


class Tuning(NamedTuple):
    """Kernels take these as data, so trying another value needs no compilation."""

    # Size and schedule (update.py, rehearsal.py)
    first_step: int = 100  # no gradient step comes earlier, while the scales still swing
    youth: int = 2000  # until then the units lag far behind what the samples could teach them,
    young_turns: int = 4  # so the two main readouts take so many turns a cycle: one at each sample
    generation: int = 8  # gradient steps in a candidate's trial: fewer would admit lucky ones
    lag_generation: int = 16  # the same for lags, whose gains are small beside the noise
    steady_rehearsals: float = 6.0  # up to here as many as the plain readout, and then by the root
    pastless_share: float = 0.34  # of the steady readout's rehearsal: it is the one least in use
    fit_every: int = 4  # fresh samples for each that those two learn by least squares
    minor_outputs: int = 6  # their `OUTPUTS_A_TURN`: more gain less than another seed does

    # Inputs and targets
    # the deviation of a normalised lag: there are many, and most matter little
    lag_emphasis: float = 0.35
    # wide enough for an impact, and yet one target cannot wreck a readout
    target_clip: float = 30.0

    # Scales (scales/)
    scale_tolerance: float = 0.05  # the statistics' drift that is ignored: a move blurs the fit
    abrupt: float = 1.25  # past this factor in one move, old weights suit the new units ill
    settled: int = 1000  # until then the weights are too rough to be worth converting
    surprising: float = 8.0  # times the usual error; an impact is seldom more
    innovation_rate: float = 0.005  # so each surprise raises the usual error by 15%
    collapse: float = 3.0  # the fall of a value within one sample that starts a review
    review_steps: int = 300  # enough for a channel that moves at all to show it
    narrower: float = 8.0  # a scale that is too wide by less does little harm
    smoothness: float = 50.0  # the squared range over the mean squared step; noise has 15
    useless: float = 4.0  # times the squared error of "nothing changes"

    # Random features (features.py)
    weight_scale: float = 0.9  # of weights and bias, so that a bump bends within the data's range
    ramp_scale: float = 0.3  # the same for weights on the ramps, which are yet untrained

    # The readout (readout/). Variances of weights are in units of the noise's variance.
    plain_filter: Filter = Filter(10.0, 10.0, 0.1, 1e-5, 6e-4)
    # tighter: large weights amplify errors
    steady_filter: Filter = Filter(2.0, 0.3, 0.02, 4e-6, 1e-3)

    # The steady readout (steady.py)
    displacement: float = 1.5  # times the recent one-step error, since a rollout's errors add up
    # slow, since the two readouts differ by little beside the noise
    steady_share_rate: float = 0.002

    # Choosing lags (lag_search.py). Scores and utilities are shares of the error.
    # deviations above luck, which heavy tails and a choice among 300 make large
    lag_evidence: float = 10.0
    # keeps a span that the present lags nearly make up from scoring by luck
    lag_ridge: float = 1e-3
    lag_maturity: int = 300  # a new lag is safe for this long, until its weight shows its worth
    lag_utility_rate: float = 0.3  # a generation
    new_lag_variance: float = 1.0  # of its weights, which start at zero

    # The linear filter (linear.py)
    filter_prior: float = 10.0  # as loose as the readout's linear path
    filter_forgetting: float = 0.001  # a sample: it is a local fit, of about the last 1,000
    filter_forget_every: int = 8  # batched to save time
    # of the losses that are compared: slow, so that one impact does not decide
    blend_rate: float = 0.004
    blend_sharpness: int = 4  # the power of their ratio: a loss twice as large gets a share of 6%

    # Rehearsal (memory.py, batch.py)
    # of batches, besides its share of the memory: it is the one in use
    current_body_share: float = 0.3
    enough_to_rehearse: int = 32  # stored samples of a body; with fewer a batch would repeat them
    enough_for_readout: int = 300  # stored samples of a body; its readout would overfit fewer
    noise_rate: float = 0.02  # a step, of each output's mean squared error in rehearsal
    error_clip: float = 4.0  # times the usual error: an impact must not steer a whole step

    # Gradient steps (gradient.py, whitening.py)
    step_size: float = 0.008  # of a feature's weights, at first and for a batch of one
    ramp_step: float = 0.006  # the same for a ramp's
    steepest_ramp: float = 6.0  # bounds each weight, since a ramp does not saturate as a bump does
    # after this age the step falls as 1 / sqrt(age), to average out noise
    step_settling: float = 1000.0
    least_step_share: float = 0.15  # but no lower, so that an old model still learns
    new_body_age: int = 5000  # a new body sets the age back to this, as it may need other features
    momentum_rate: float = 0.35  # averages the noise of about three batches
    # of the squared gradient that divides the step; slower than the momentum
    power_rate: float = 0.02
    # of the step: the pull to zero, which frees a unit of needless inputs
    sparsity: float = 0.0075
    # at most; under 1, as the covariance has seen the batch's samples before
    readout_step: float = 0.6
    # keeps directions that the data hardly explores from being amplified
    whitening_ridge: float = 0.5
    whitening_rate: float = 0.005  # a step; slow, so that one batch does not turn the gradient
    # a step: the inversion is spread over many, so that none takes cubic time
    whitening_pivots: int = 4

    # Breeding (breeding.py)
    tournament: int = 4  # features compete to be a parent: favours the useful, and keeps variety
    maturity: int = 100  # a newborn is safe for this long, until its weight shows its worth
    sharpening: float = 1.0  # log of the factor on all weights: contacts are sharp
    sharpening_spread: float = 0.6
    sharpest: float = 100.0  # the length of a child's weights: narrower bumps would see no samples
    # that a child loses its weaker inputs, whose noise sharpening magnifies
    pruning_chance: float = 0.8
    # that it moves to a badly predicted sample, which chance would not find
    centring_chance: float = 0.8

    # Trial and admission (candidates.py, generation.py)
    # keeps a candidate that hardly differs from its parent from scoring by luck
    novelty_ridge: float = 1.0
    most_admitted: int = 3  # a generation: all were tried on the same errors, so more would overlap
    features_an_admission: int = 128  # a small population has no feature to spare, and admits fewer
    newborn_share: float = 0.8  # of the weight that its trial suggests, since winners are overrated
    # and half of that if it explained just this many times what luck would
    newborn_evidence: float = 20.0
    # of that weight: under the prior, since the trial has estimated it
    newborn_variance: float = 0.03

    # Bodies (bodies/)
    # samples between copies of the readout; a copy at each would cost too much
    backup_every: int = 8
    # of squared errors: an impact is soon over, and one sample does not count
    surprise_rate: float = 0.06
    surprise: float = 5.0  # times the usual squared error: above it the body may have changed
    new_body_variance: float = 0.1  # added to the linear weights, where most damage shows
    full_favour: float = 3.0  # for a rival to predict alone: a sample with a twentieth of the error
    favour_slack: float = 0.1  # a sample: a body that is merely as good gets none
    borrowed_until: float = 4096.0  # stored samples of its own: see `bodies/gains.py`
    gain_forgetting: float = 0.01  # a sample, in the fit of a blamed motor's gain
    gain_fitted_for: int = 500  # then the gain stands, and the readout follows what is left

    # Uncertainty (uncertainty.py)
    error_rate: float = 0.003  # of a body's usual error; `calibration_step` follows anything faster
    # on one sample's effect on it, in logarithms, so that impacts count for little
    excess_cap: float = 3.0
    # of the factor's logarithm: fast, so that `std` follows a change of body
    calibration_step: float = 0.1
    farthest: float = 1e3  # deviations outside the range seen that count; keeps `std` finite
    never_moved: float = 5.0  # the distance that stands for any move of an input that was constant
    # of an output that never moved: above 0, so that one can divide by it
    constant_std: float = 1e-12
