"""oeelm's accuracy beside that of the usual online learners (docs/topics/accuracy.md)."""
