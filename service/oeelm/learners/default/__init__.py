"""The default learner. See `update.py` for its steps, and docs/topics/learner.md for the method."""

from oeelm.learners.default.learner import DefaultLearner
from oeelm.learners.default.tuning import Sizes, Tuning

__all__ = ["DefaultLearner", "Sizes", "Tuning"]
