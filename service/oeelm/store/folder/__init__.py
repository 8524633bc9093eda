"""The default storage: a folder on a local disk, which one server has to itself."""

from oeelm.store.folder.data_folder import DataFolder

__all__ = ["DataFolder"]
