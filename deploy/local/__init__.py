"""A real fleet on this machine, from installed programs: for `make fleet`, tests and benchmarks."""
