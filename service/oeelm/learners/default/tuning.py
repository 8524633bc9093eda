"""The default learner's constants, each with its reason. One set serves every robot.

Unless a line says otherwise, values are in standardised units and times are in samples learned.
A `RATE` is the step of an exponential average, which remembers about `1 / RATE` updates. The
constants of the glitch test, which both learners share, are in `learners/scaling.py`, and those of
diagnosis in `diagnosis/tuning.py`.
"""

from typing import NamedTuple

# Size and schedule (update.py, rehearsal.py)
FEATURES = 256  # by default: time and memory grow with its square, and this fits 1 kHz
REHEARSALS = 5  # stored samples in a batch for each fresh one, by default
FRESH = 8  # samples between gradient steps: a batch makes better use of the processor
FIRST_STEP = 100  # no gradient step comes earlier, while the scales still swing
GENERATION = 8  # gradient steps in a candidate's trial: fewer would admit lucky ones
LAG_GENERATION = 16  # the same for lags, whose gains are small beside the noise

# Normalisation (normalisation.py, rescaling.py)
SCALE_TOLERANCE = 0.05  # the drift in the statistics that is ignored, since a move blurs the fit
SCALE_SETTLED = 1000  # until then the range still grows, and the units follow every sample
SCALE_LEAST_RATIO, SCALE_MOST_RATIO = 0.8, 1.25  # past these, old weights suit the new units ill
FIRST_CONVERSION = 16  # before this, a readout is not worth converting to new units
LAG_EMPHASIS = 0.35  # the deviation of a normalised lag: there are many, and most matter little
TARGET_CLIP = 30.0  # wide enough for an impact, and yet one target cannot wreck a readout
PREDICTION_MARGIN = 0.25  # of the span seen: some extrapolation is allowed, but no runaway

# Random features (features.py)
WEIGHT_SCALE = 0.9  # of weights and bias, so that a bump bends within the data's range
SPARSE_SHARE = 0.8  # start on a few inputs, as most of a robot's nonlinear terms depend on few
SPARSE_INPUTS = 4  # and on at most this many


# The readout (readout.py). Variances of weights are in units of the noise's variance.
class Filter(NamedTuple):
    present_prior: float  # loose, since most of a short step's dynamics is linear
    lag_prior: float
    feature_prior: float  # tight, so that hundreds of features do not overfit the first samples
    drift: float  # variance added an update; keeps single precision well conditioned
    forgetting: float  # an update: the readout has to follow features that move


PLAIN_FILTER = Filter(10.0, 10.0, 0.1, 1e-5, 6e-4)
STEADY_FILTER = Filter(2.0, 0.3, 0.02, 4e-6, 1e-3)  # tighter: large weights amplify errors
DRIFT_EVERY, FORGET_EVERY = 4, 32  # each costs a pass over the covariance, so they are batched

# The steady readout (steady.py)
DISPLACEMENT = 1.5  # times the recent one-step error, since a rollout's errors add up
DISPLACEMENT_CORRELATION = 0.3  # between one step's and the next, as those errors persist
STEADY_EVERY = 4  # fresh samples for each that updates its covariance; more gain nothing
STEADY_SHARE_RATE = 0.002  # slow, since the two readouts differ by little beside the noise

# Choosing lags (lags.py, lag_evolution.py). Scores and utilities are shares of the error.
LAGS_A_CHANNEL, FEWEST_LAGS = 3, 48  # places: each input costs time, and a little accuracy
FIRST_LAGS = 4  # steps that a new learner sees, as far as its places go: enough for most sensors
CHANNELS_ON_TRIAL = 4  # at once, so that even a large robot's all come up within 1,000 samples
LAG_EVIDENCE = 10.0  # deviations above luck, which heavy tails and a choice among 300 make large
LAG_RIDGE = 1e-3  # keeps a span that the present lags nearly make up from scoring by luck
LAG_MATURITY = 300  # a new lag is safe for this long, until its weight shows its worth
LAG_UTILITY_RATE = 0.3  # a generation
LAG_MATTERS = 0.005  # the utility from which the status counts a lag; luck gives about 0.001
NEW_LAG_VARIANCE = 1.0  # of its weights, which start at zero

# Recovering a scale (recovery.py)
SMOOTH_SAMPLES = 5  # in a row that look like motion; noise does so for one in four
DOUBTFUL_CREDIT = 0.03  # of a sample that does not: such a fault is refused for about 1,000
SHOCK_BLOCK = 32  # samples whose errors are summed, so that one impact is no shock
SHOCK = 8.0  # times the worst recent block: starts and stops that recur are none either
SHOCK_FADING, YOUNG_FADING = 0.99, 0.8  # of that worst, a block; early errors fall fast
REVIEW_SAMPLES = 1024  # enough for a channel that moves at all to show its range
REVIEWS = 4  # after a shock, since the first may still hold the fault
SHRINK = 8.0  # a scale that is too wide by less does little harm
SHRINK_ANYWAY = 1000.0  # by this much, a channel that moves need not have shrunk abruptly
ABSURD = 1e8  # and by this much it need not even move: no sensor resolves so wide a range

# The linear filter (linear.py)
FILTER_PRIOR = 10.0  # as loose as the readout's linear path
FILTER_FORGETTING = 0.001  # a sample: it is a local fit, of about the last 1,000
FILTER_FORGET_EVERY = 8  # batched to save time
BLEND_RATE = 0.004  # of the losses that are compared: slow, so that one impact does not decide
DISTRUST = 3.0  # its loss over the network's when a known body is back, of which it knows nothing
BLEND_SHARPNESS = 4  # the power of their ratio: a loss twice as large gets a share of 6%

# Rehearsal (memory.py, batch.py)
MEMORY_CAPACITY = 8192  # samples; bounds the memory, and leaves a thousand for each body
CURRENT_BODY_SHARE = 0.3  # of batches, besides its share of the memory: it is the one in use
ENOUGH_TO_REHEARSE = 32  # stored samples of a body; with fewer a batch would repeat them
ENOUGH_FOR_READOUT = 300  # stored samples of a body; its readout would overfit fewer
NOISE_RATE = 0.02  # a step, of each output's mean squared error in rehearsal
ERROR_CLIP = 4.0  # times the usual error: an impact must not steer a whole step

# Gradient steps (gradient.py, whitening.py)
STEP_SIZE = 0.05  # of a feature's weights, at first and for a batch of 64
STEP_SETTLING = 1000.0  # after this age the step falls as 1 / sqrt(age), to average out noise
LEAST_STEP_SHARE = 0.15  # but no lower, so that an old model still learns
NEW_BODY_AGE = 5000  # a new body sets the age back to this, as it may need other features
MOMENTUM_RATE = 0.35  # averages the noise of about three batches
POWER_RATE = 0.02  # of the squared gradient that divides the step; slower than the momentum
SPARSITY = 0.0075  # of the step: the pull to zero, which frees a feature of needless inputs
READOUT_STEP = 0.6  # at most; under 1, as the covariance has seen the batch's samples before
OUTPUTS_A_TURN = 3  # each costs a pass over the covariance, so this bounds a step's time
WHITENING_RIDGE = 0.5  # keeps directions that the data hardly explores from being amplified
WHITENING_RATE = 0.005  # a step; slow, so that one batch does not turn the gradient
WHITENING_PIVOTS = 4  # a step: the inversion is spread over many, so that none takes cubic time

# Breeding (breeding.py)
TOURNAMENT = 4  # features compete to be a parent: favours the useful, and keeps variety
MATURITY = 100  # a newborn is safe for this long, until its weight shows its worth
WEIGHT_JITTER = 0.2  # relative deviation of each weight, so that siblings differ
BIAS_JITTER = 0.3  # moves a bump by a fraction of its width
SHARPENING, SHARPENING_SPREAD = 1.0, 0.6  # log of the factor on all weights: contacts are sharp
SHARPEST = 100.0  # the length of a child's weights: narrower bumps would see no samples
PRUNING_CHANCE = 0.8  # that a child loses its weaker inputs, whose noise sharpening magnifies
CENTRING_CHANCE = 0.8  # that it moves to a badly predicted sample, which chance would not find

# Trial and admission (candidates.py, evolution.py)
CANDIDATES = 32  # on trial at once: an eighth of the default population's work
HARD_SAMPLES = 8  # badly predicted inputs that children are centred on
NOVELTY_RIDGE = 1.0  # keeps a candidate that hardly differs from its parent from scoring by luck
MOST_ADMITTED = 3  # a generation: all were tried on the same errors, so more would overlap
FEATURES_AN_ADMISSION = 128  # a small population has no feature to spare, and admits fewer
NEWBORN_SHARE = 0.8  # of the weight that its trial suggests, since winners are overrated
NEWBORN_EVIDENCE = 20.0  # and half of that if it explained just this many times what luck would
NEWBORN_VARIANCE = 0.03  # of that weight: under the prior, since the trial has estimated it

# Bodies (bodies.py)
NAMED_BODIES = 8  # at most; each archived body costs a product at every sample
BACKUP_EVERY = 8  # samples between copies of the readout; a copy at each would cost too much
NEW_BODY_VARIANCE = 0.1  # added to the linear weights, where most damage shows
FULL_FAVOUR = 3.0  # at which the rival predicts alone: a sample with a twentieth of the error
MOST_FAVOUR = 6.0  # so that a few samples undo a mistake
FAVOUR_SLACK = 0.1  # a sample: a body that is merely as good gets none

# Standstill (standstill.py)
MOTION_RATE = 0.05  # short, so that motion is noticed within a few samples
STILL_VARIANCE = 0.02  # the recent variance under which an input has stopped
STILL_SHARE = 0.25  # of the inputs that ever moved must stop; the others may be all noise
SMOOTHNESS = 0.25  # squared steps under this share of the variance are motion; noise has 2
CREEP, CREEP_IN_DEVIATIONS = 0.05, 1.5  # a shift past their sum is a new place, and not noise
STANDSTILL_PATIENCE = 80  # samples learned at each new place, since holding still is dynamics too

# Uncertainty (uncertainty.py)
ERROR_RATE = 0.003  # of a body's usual error; `CALIBRATION_STEP` follows anything faster
EXCESS_CAP = 3.0  # on one sample's effect on it, in logarithms, so that impacts count for little
QUANTILE, COVERAGE = 1.645, 0.9  # a normal distribution has this share within this many deviations
CALIBRATION_STEP = 0.1  # of the factor's logarithm: fast, so that `std` follows a change of body
FARTHEST = 1e3  # deviations outside the range seen that count; keeps `std` finite
NEVER_MOVED = 5.0  # the distance that stands for any move of an input that was constant
CONSTANT_STD = 1e-12  # of an output that never moved: above 0, so that one can divide by it
