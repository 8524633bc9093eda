"""How well faults are named, on simulated robots: `python -m benchmarks.diagnosis`."""
