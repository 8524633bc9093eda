"""Finds out what broke and when, and which known body is back. See `docs/diagnosis.md`.

`watch.py` has the order of the tests, `verdicts.py` their thresholds, and `policy.py` what follows.
"""
