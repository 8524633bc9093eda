"""Which samples the learner believes, and the units that it learns them in."""
