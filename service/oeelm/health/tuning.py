"""The constants of health, each with its reason. One set serves every robot.

Times are in samples that were learned. Kernels take these as data, so a trial compiles nothing.
"""

from typing import NamedTuple

RECENT = 128  # samples that are kept to explain an alarm
LANDMARKS = 256  # places that a body remembers having been
BLOCKS = 10  # of samples, over which wear is estimated
MOST_FEATURES = 200  # of a linear model, whose cost is cubic: a larger robot has none


class Tuning(NamedTuple):
    # What is usual (usual.py, body.py, watch.py)
    renewal: int = 199  # the reference is once to twice this old, so it has not learned a new fault
    oldest: int = 600  # it is held while a test warns, but an older one errs on a healthy robot too
    warning: float = 0.6  # of a threshold
    warm_up: int = 300  # of a body: until then the model improves by the moment, and is not tested
    settled: int = 1200  # the age from which a body's errors are known well enough to be judged
    memory: float = 5000.0  # of what is usual: several moves and dwells
    score_margin: float = 1.05  # an alarm takes this many times the most that a healthy robot gave,
    gain_margin: float = 1.8  # and more of a cumulative sum, whose tail is longer
    wary: float = 1.5  # an alarm that was slow to come raises that record by this factor,
    deafest: float = 4.0  # up to this many thresholds
    record_fades: float = 0.25  # as this power of the age, so that one bad day deafens no test
    nearly: float = 0.85  # the same for the score test, whose evidence rises while it is held
    patience: float = 0.5  # a threshold's rise for each e-fold of age past three times `memory`
    stale: float = 3.5  # and for each e-fold by which the reference usually trails the live model
    longest_gap: int = 200  # missing values spoil a sample, but a sensor that is gone must not

    # The score test (scores.py)
    score_alarm: float = 2.65  # in usual sizes of the statistics
    score_memory: float = 100.0  # no longer, since the reference will soon have learned the change
    least_spread: float = 0.08  # of a statistic, or a very regular robot would alarm at nothing
    negligible: float = 0.01  # of a channel's standard deviation: a smaller error is no fault
    learning_weight: float = 1.3
    noise_weight: float = 0.7
    effort_weight: float = 0.9

    # New motions (novelty.py)
    place_memory: float = 20.0  # the state is smoothed, so that vibration is no new place
    nearness: float = 0.02  # a squared distance, for each standardised input, that is none
    familiar: float = 5.0  # times the usual squared distance
    outside: float = 5.0  # the weight of a squared distance past the range that was learned
    woken: float = 2.0  # a channel whose spread grows by this in one renewal was idle before
    full_motion: float = 0.3  # of the usual motion: samples with less count for less

    # A motor's gain (gains.py)
    gain_alarm: float = 23.0  # takes about 20 samples on a precise robot, and 200 on a noisy one
    gain_slack: float = 0.03  # a sample: a motor with no effect gathers no evidence
    error_memory: float = 16.0  # an impact is soon over, and one lucky sample does not count
    live_margin: float = 1.2  # a gain must predict nearly as well as the live model
    least_change: float = 1.65  # gains nearer to 1 than this factor are not tried: models err too
    young: float = 1100.0  # the age of a body at which the threshold is still doubled
    turn: int = 12  # samples for which each motor is tried in turn, while none is suspected
    surprise: float = 2.0  # times the usual squared error, from which all are tried

    # The inverse model (regression.py, gains.py)
    ridge: float = 0.01  # of a feature's variance: it is asked about paths that it never saw
    precise: float = 0.25  # the share of an action's variance that it may leave unexplained
    inverse_floor: float = 0.03  # and the share that is no error, however precise it is
    inverse_slack: float = 0.5
    inverse_weight: float = 0.5

    # Stuck sensors (sensors.py)
    sensor_alarm: float = 11.5  # samples at which a frozen channel should clearly have moved
    sensor_slack: float = 0.15  # a sample: a model's bias at rest adds up to nothing
    clear_move: float = 0.02  # of the change's variance: less is no move, however precise the model
    silence: float = 0.5  # evidence of a sample at which a noisy channel has no noise

    # Known bodies (returns.py, verdicts.py)
    return_alarm: float = 30.0
    return_slack: float = 0.05  # a sample: a body that is merely as good gathers no evidence
    misfit: float = 0.7  # the logarithm of how far an output's squared error may exceed its usual
    probation: int = 300  # a new body that gives way this soon was a mistake
    gross: float = 4.0  # times the usual squared error: below it, linear models judge better
    linear_weight: float = 2.0  # terrains and builds differ by about 0.1 a sample
    linear_young: float = 400.0  # samples of the current body's linear model, at which it halves
    linearity: float = 2.5  # times the network's squared error, up to which a line counts fully

    # Explanations (explain.py, verdicts.py)
    explained: float = 0.4  # of the excess error: a suspect that explains less is not blamed
    singled_out: float = 1.3  # times what the next motor explains
    free: float = 0.3  # the excitation of an action from which its wear can surely be measured
    dwell: int = 40  # samples that the score test leaves the test of gains to name a motor

    # Wear (wear.py)
    first_met: int = 4000  # until this age a baseline that nobody set still follows the model
    needless: float = 0.2  # the share of a baseline's needless error that may pass for a gain
    unexplained: float = 0.012  # the same for the error of its inverse model
    excited: float = 0.03  # of an action's variance: with less apart from the state, it has no gain
    widest: float = 0.06  # a gain with a larger deviation is not given
    worn: float = 0.2  # a gain that is surely this far below 1 raises an event
    outdated: float = 2.0  # times the reference's squared error: the baseline lacks this motion
    blind: int = 6000  # samples for which it must, before it is renewed
