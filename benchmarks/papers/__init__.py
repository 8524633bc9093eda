"""The experiments of the two papers behind `ClassicLearner` (docs/topics/papers.md)."""
