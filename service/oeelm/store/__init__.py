"""What survives a restart: for each model, a checkpoint and a journal of what came after it.

The server talks to a `Store` and its `StoredModel`s. They keep their bytes in a `Storage`, which
is a data folder (`folder/`) or the database of a fleet (`database/`).
"""

from importlib.util import find_spec

from oeelm.store.folder import DataFolder
from oeelm.store.positions import SOURCE_PREFIX, Feed
from oeelm.store.storage import Damage, Storage
from oeelm.store.store import Store
from oeelm.store.stored import StoredModel
from oeelm.store.versions import Limits
from oeelm_client.core.errors import InputError, UnavailableError

__all__ = [
    "SOURCE_PREFIX",
    "Damage",
    "DataFolder",
    "Feed",
    "Limits",
    "Storage",
    "Store",
    "StoredModel",
    "UnavailableError",
    "open_database",
]


def open_database(url: str, serving: bool = True) -> Storage:
    """Its driver is an extra, and so is imported only here."""
    if not find_spec("asyncpg"):
        raise InputError("a database needs the extra 'fleet': pip install '.[fleet]'")
    from oeelm.store.database import Database

    return Database(url, serving)
