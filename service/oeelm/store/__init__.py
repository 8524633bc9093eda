"""What survives a restart: for each model, a checkpoint and a journal of what came after it.

The server talks to a `Store` and its `StoredModel`s. They keep their bytes in a `Storage`, which
is a data folder (`folder/`) or the database of a fleet (`database/`).
"""

from oeelm.store.folder import DataFolder
from oeelm.store.positions import SOURCE_PREFIX, Feed
from oeelm.store.storage import Damage, Storage
from oeelm.store.store import Store
from oeelm.store.stored import StoredModel
from oeelm_client.errors import UnavailableError

__all__ = [
    "SOURCE_PREFIX",
    "Damage",
    "DataFolder",
    "Feed",
    "Storage",
    "Store",
    "StoredModel",
    "UnavailableError",
]
