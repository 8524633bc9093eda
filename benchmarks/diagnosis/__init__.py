"""How well faults are seen and named. `docs/topics/health.md` has the commands."""
