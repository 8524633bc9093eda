"""The default learner. `update.py` has the order of its steps, and docs/learner.md the method."""

from oeelm.learners.default.learner import DefaultLearner
from oeelm.learners.default.tuning import FEATURES, REHEARSALS

__all__ = ["FEATURES", "REHEARSALS", "DefaultLearner"]
