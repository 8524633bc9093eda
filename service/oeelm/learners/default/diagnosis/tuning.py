"""The constants of diagnosis, each with its reason. One set serves every robot.

Evidence is in logarithms of ratios of squared errors, and values are in standardised units. A
`RATE` is the step of an exponential average, which remembers about `1 / RATE` samples.
"""

# When to test (watch.py, verdicts.py, cusum.py, policy.py)
FIRST_WAIT = 600  # samples without a test at the start, while the model improves by the moment
NEW_BODY_WAIT = 300  # the same for a new body, until the reference is a model of that body
KNOWN_BODY_WAIT = 100  # and for a recalled one, whose readout catches up with the features
SETTLING = 1300.0  # samples of a body at which thresholds are still doubled, as much is unseen
EXPLAINED_SETTLING = 300.0  # the same for the other motors, if one motor explained the change
PROBATION = 300  # a new body that gives way this soon was a false alarm, and is dropped
NEW_BODY_FORGETTING = 3.0  # divides the weight of the old body's samples in the new one's readout
GROSS_GAIN = 0.3  # a motor with less than this, or reversed, makes the old body's weights useless
WARNING = 0.25  # of a threshold: above it, nothing is taken for a model of the healthy robot
RECORD_MARGIN = 1.3  # an alarm takes this many times the most that the healthy robot gave
RECORD_FADES = 2e-5  # a sample, so that one bad day does not deafen a test for good
LONGEST_GAP = 200  # missing values spoil a sample, but a sensor that is gone must not end all tests

# The reference (reference.py)
REFERENCE_EVERY = 100  # samples; so it is 100 to 200 old, and has not yet learned a new fault
REFERENCE_OLDEST = 500  # it is held during a warning, but an older one errs on a healthy robot too

# Residuals (residuals.py)
ERROR_RATE = 0.06  # of squared errors: an impact is soon over, and one lucky sample does not count
CORRELATION_RATE = 0.001  # and of staleness: slow, as they describe the robot and not the moment
USUAL_STEP = 0.01  # of the usual error's logarithm: far slower than an alarm, which it would mask
LEAST_USUAL = 1e-10  # so that a perfect fit can be divided by
SURPRISE = 5.0  # times the usual squared error: above it something may have changed
HALF_TRUST = 0.2  # staleness times correlation at which evidence counts half; most have under 0.04
NOVELTY, MOST_LEVERAGE = 4.0, 1.0  # so a wholly new motion is doubted five times as much
MOTION_RATE = 0.1  # motion is the distance from an average of about this many samples
FULL_MOTION = 0.3  # of the usual motion: samples closer than that repeat one error, and count less
USUAL_MOTION_RATE = 2.5e-4  # covers several moves and dwells
ERROR_FLOOR = 0.1  # of the usual squared error: differences among smaller errors are noise
LEAST_ODDS, MOST_ODDS = 0.37, 3.0  # of one output at one sample, so that an alarm takes many

# A motor's gain (motors.py)
MOTOR_ALARM = 21.0  # takes about 20 samples on a precise robot, and 200 on a noisy one
STALE_CAUTION = 4.0  # its rise for a unit of staleness: a gain may mend a biased reference by luck
MOST_STALENESS = 0.25  # that counts, or a robot that keeps finding new places would show no fault
MOTOR_SLACK = 0.03  # a sample: a motor with no effect gathers no evidence
LIVE_MARGIN = 1.2  # a gain must predict nearly as well as the live model, or it explains nothing
WEAKEST_HEALTHY, STRONGEST_HEALTHY = 0.6, 1.7  # gains between these are not tried: models err too
LEAST_GAIN, MOST_GAIN = -3.0, 5.0  # further out, scaled inputs leave the data
PRIOR_GAIN, PRIOR_WEIGHT = 0.5, 0.02  # where a noisy estimate rests, as a share of one clear sample
FIRST_GAIN_RATE, LAST_GAIN_RATE = 0.2, 0.01  # fast to lock on, then slow to be precise
SINGLED_OUT = 1.5  # times the next motor's evidence, or neither is named
UNNAMED_ALARM = 4.0  # times the threshold: motors with like evidence are given time to part
WITHDRAWAL = 15.0  # evidence for the old gain that takes an alarm back

# The inverse model (inverse.py)
INVERSE_FEATURES = 48  # enough for gravity along a few paths; time grows with the square
INVERSE_PRIOR = 0.3  # variance of a weight: tight, since it is asked about paths that it never saw
INVERSE_EVERY = 2  # samples between its updates: neighbours teach it nearly the same
INVERSE_WEIGHT = 0.45  # of its evidence: it also learns the controller, which may change freely
INVERSE_SLACK = 0.3  # a sample; high for the same reason
INVERSE_GAINS = (0.2, 0.5, -1.0)  # no strong motor, which is what its own overshoot looks like
INVERSE_FLOOR = 0.5  # of its usual squared error
INVERSE_LEVERAGE = 15.0  # errors of neighbours are alike, so it knows less than it believes
LEVERAGE_EVERY = 4  # samples between measurements, each of which costs as much as an update
INVERSE_MARGIN = 2.0  # under a gain, it must predict nearly as well as it usually does
INVERSE_MOST_ODDS = 8.0  # higher than `MOST_ODDS`, since each motor has only this one output
INVERSE_USABLE = 0.4  # of a motor's variance; with more error, the motion does not tell its action
INVERSE_USUAL_STEP = 0.004  # down, and twice that up, so that a third of the errors exceed it

# The slow regressions (regression.py, delay.py)
RECENT_STEPS = 2  # of the past that they see; more did not help to tell bodies apart
DELAY = 128  # samples that they lag, so that the current body gains nothing from the latest ones
REGRESSION_FORGETTING = 2e-4  # a sample: they describe the whole body, not where it is now
MOST_FORGETTING = 0.002  # an update: a model that learns from few samples must still recall many
REGRESSION_DRIFT = 1e-8  # variance added an update; keeps single precision well conditioned
LINEAR_BUDGET = 2500  # products a sample: a large linear model learns from only some samples
UNITS_RATIO, UNITS_SHIFT = 2.0, 1.0  # a drift of the learner's units past these is followed

# A change that is no motor's (conflict.py)
CONFLICT_EVERY = 2  # samples between checks, each of which costs two predictions
CONFLICT_RATE = 0.08  # a check
CONFLICT_FLOOR = 0.05  # of the error in rehearsal: a robot at rest has errors that mean nothing
CONFLICT_SLACK = 1.5  # real robots' models forget this much while they learn a new motion
CONFLICT_STEP, CONFLICT_ALARM = 0.5, 25.0  # so an alarm takes 50 samples, and a motor's comes first
MOTOR_FIRST = 4.0  # the rise of that threshold when a motor's suspicion nears its own

# A lasting bias (bias.py)
BIAS_ALARM = 70.0  # a load takes about 300 samples, so any other test's alarm comes first
BIAS_WARNING = 0.5  # of the threshold: from there on a known body's return is likely
BIAS_SLACK = 0.15  # a sample: signs that agree at under 58% of samples gather no evidence
AGREEMENT_RATE = 0.001  # slower than an alarm: a noisy, measured action keeps a bias for good
SMOOTHNESS_RATE = 0.02  # follows a robot from one move to the next
MOST_SMOOTHNESS = 0.4  # either way: a motor says nothing past it. Pure noise has -1/3

# Returns (returns.py)
LEAD_SLACK = 0.1  # a sample: an archived body that is merely as good gains no lead
LEAD_CAP = 7.0  # on one output's evidence, so that an impact alone does not decide
LEAD_FLOOR = 5.0  # times the usual squared error: differences among small errors are noise
LEAD_AT_WARNING = 8.0  # enough for a return when some change is likely
LEAD_UNPROMPTED = 32.0  # and when the current body seems well
LEAD_AT_ALARM = 0.7  # of an alarm's evidence: a known body is preferred, even with a poor fit
LEAD_AT_BIAS = 4.0  # enough at the alarm of a bias, since such bodies differ by little
NAMED_BONUS = 1.5  # on a named body's lead, so that it wins against an unnamed twin
MISFIT_SLACK, MISFIT_STEP, MISFIT_CAP = 2.0, 3.0, 8.0  # it fits while the sum is under half the cap
PROBATION_SLACK, PROBATION_CAP = 1.2, 32.0  # stricter for the body just left, lest they alternate
LIKENESS_PRIOR = 0.1  # variance of a linear weight: tight, so that no body wins by overfitting
LIKENESS_RATE = 0.001  # of a linear model's usual squared error
LIKENESS_SLACK = 0.03  # a sample
LIKENESS_ALARM = 22.0  # terrains and builds differ by about 0.1 a sample
LIKENESS_SETTLED = 1000.0  # samples of a body at which that is doubled: its own model is still poor
TOLD_CAUTION = 2.5  # times that, if the user said which body it is
GUESSED_EVERY = 16  # times rarer, a named body learns when it was only recognised, perhaps wrongly
LIKENESS_MARGIN = 4.0  # times its usual squared error: past it, a body is only the least wrong
LIKENESS_TRUST = 2.5  # times the network's squared error, up to which a linear model counts fully
LIKENESS_LEAST_ODDS = 0.01  # one output that a body gets badly wrong outweighs many narrow wins

# Stuck sensors (sensors.py)
SENSOR_ALARM = 12.0  # samples at which a frozen channel should clearly have moved
SENSOR_SLACK = 0.15  # a sample: a model's bias at rest adds up to nothing
SENSOR_MARGIN = 2.0  # times the most that the channel gave while it was healthy
CLEAR_MOVE = 0.02  # a squared change under this is no clear move, however precise the model
CLEAR_OVER_ERROR = 2.0  # nor is one under this many usual squared errors
NOISY = 0.03  # a squared change and error above which a channel is noisy, and cannot rest
RARE_REPEATS = 0.03  # unless it repeats its value at more than this share of samples
REPEAT_RATE = 0.001  # of that share
SILENCE = 0.5  # evidence of a sample at which a noisy channel has no noise
LEAST_CHANGES = 20  # of a channel before it is judged: one that is slowly sampled shows its ways
TOGETHER = 3  # samples within which two channels that freeze are one joint that stops
