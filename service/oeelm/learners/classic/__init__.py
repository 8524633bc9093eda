"""The learner of the two papers, on plain vectors and inside a model (docs/topics/papers.md)."""

from oeelm.learners.classic.plain import ClassicLearner
from oeelm.learners.classic.scaled import ScaledClassicLearner

__all__ = ["ClassicLearner", "ScaledClassicLearner"]
