"""Compares a robot with its baseline. `docs/topics/health.md` has the method."""

from oeelm.health.monitor import Monitor
from oeelm.health.probe import Names
from oeelm.health.tuning import Tuning
from oeelm.health.verdicts import Finding

__all__ = ["Finding", "Monitor", "Names", "Tuning"]
