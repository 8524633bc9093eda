"""Finds out what broke and when, and which known body is back. See `docs/diagnosis.md`.

`watch.py` has the order of the tests, and `policy.py` what follows from their verdict.
"""
