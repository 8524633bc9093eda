"""The storage of a fleet: one PostgreSQL database for many nodes. See `docs/how-to/fleet.md`.

A node that is asked for a model takes it over, by writing a new random *claim* into the model's
row. Every write names its claim and locks that row in the same statement, so the database refuses
the earlier holder from then on. This is known as a fencing token.

Everything is a single statement. A node that was paused inside a transaction would hold its locks,
and block the node that is to take over from it.
"""

from oeelm.store.database.database import Database

__all__ = ["Database"]
