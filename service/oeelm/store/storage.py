"""What a place that keeps models must do: `Storage` for them all, and a `Writer` for each."""

import asyncio
import logging
import re
from abc import ABC, abstractmethod
from typing import Any, Protocol

from msgspec import Struct

from oeelm.model import Snapshot
from oeelm.store.contents import Checkpoint, Contents
from oeelm_client.core.errors import NotFoundError, OeelmError, StorageError
from oeelm_client.wire.frames import NAME_PATTERN
from oeelm_client.wire.versions import Deleted, Version

log = logging.getLogger("oeelm")

Description = dict[str, Any]  # a model's settings and status, as the server lists them


class Damage(Struct):
    """A model, or the end of its journal, that could not be read, and where it is now."""

    name: str
    path: str
    reason: str


def is_name(name: str) -> bool:
    return re.fullmatch(NAME_PATTERN, name) is not None


def not_found(name: str) -> NotFoundError:
    return NotFoundError(f"there is no model named {name[:80]!r}")


class Holder(Protocol):
    """The model in memory, as its writer sees it."""

    @property
    def is_served(self) -> bool:
        """Whether it has replayed its journal, and has not been dropped."""

    def describe(self) -> Description: ...

    def reconnect_streams(self) -> None:
        """Have the resumable streams connect again soon, so that a router places them anew."""

    def want_checkpoint(self) -> None:
        """Take checkpoints until the writer has no `failure`."""

    def end(self, cause: OeelmError) -> None:
        """End the streams, and refuse every further change with `cause`."""

    def drop(self, cause: OeelmError) -> None:
        """`end`, and leave the store's memory."""


class Writer(ABC):
    """The right to change one stored model. Its methods raise `StorageError` when they fail."""

    holder: Holder
    synced: int  # so many of the journal's entries survive a power cut, once `pending` allows

    def __init__(self, name: str) -> None:
        self.name = name
        self.failure: str | None = None  # the latest, until a checkpoint succeeds
        self.failures = 0
        self.distrusted = False  # what is stored may differ from memory, so appends are refused

    @abstractmethod
    async def create(self, checkpoint: Checkpoint, snapshot: Snapshot) -> None:
        """Store a new model, whole or not at all."""

    @abstractmethod
    def append(self, number: int, entry: bytes) -> None:
        """Add to the journal. The entry survives this process once `pending` allows a reply."""

    def pending(self) -> asyncio.Future[bool] | None:
        """None if a reply may leave now. Otherwise, a future that says whether it ever may."""
        return None

    @abstractmethod
    async def sync(self) -> None:
        """Wait until every entry so far survives a power cut, or the model has ended."""

    async def confirm(self) -> None:
        """Wait until it is known whether the model is still this process's to answer for."""
        if commit := self.pending():
            await asyncio.shield(commit)

    @abstractmethod
    def overdue(self) -> bool:
        """Whether storage is so far behind that the next append must wait for `catch_up`."""

    @abstractmethod
    async def catch_up(self) -> None: ...

    @abstractmethod
    def rotate(self) -> int:
        """Send later entries to a segment that holds nothing yet, and return its number."""

    @abstractmethod
    async def save(self, checkpoint: Checkpoint, snapshot: Snapshot) -> None:
        """Replace the checkpoint, and drop the segments before its own. Appends go on meanwhile."""

    @abstractmethod
    async def keep(self, version: Version) -> None:
        """Copy the checkpoint and the journal so far as a version, whose id and size it sets."""

    async def check(self) -> None:
        """Record a failure if what was stored has since been lost."""
        return

    async def publish(self) -> None:
        """Bring what other processes list of this model up to date."""
        return

    @abstractmethod
    async def close(self) -> None:
        """Finish the appends, and give up the model. It raises nothing: see `failure`."""

    def distrust(self, error: StorageError) -> None:
        """After `error` it is not known what is stored, so memory must not be built upon."""
        self.distrusted = True

    def failed(self, doing: str, cause: Exception | str) -> StorageError:
        """Record a failure, and return it to be raised."""
        message = f"cannot {doing} of model {self.name!r}: {reason(cause)}"
        if self.failure is None:
            log.error("Storage fails: %s", message)
        self.failure = message
        self.failures += 1
        self.holder.want_checkpoint()
        return StorageError(message)

    def recovered(self) -> None:
        """A checkpoint was taken and written since the latest failure."""
        if self.failure is not None:
            log.warning("Storage of model %r works again", self.name)
        self.failure, self.distrusted = None, False


class Storage(ABC):
    """The store runs one `read`, `Writer.create` or `delete` at a time for each name."""

    shared = False  # with other processes, which may take a model over

    @property
    @abstractmethod
    def failure(self) -> str | None:
        """Why this process should be sent no work now, if it should not."""

    @abstractmethod
    async def start(self) -> list[str]:
        """Returns the models to load at once."""

    async def recover(self) -> list[str]:
        """Bring back what only an earlier loader refused, unless `start` has. Returns what to load.

        The latest of a name comes back if the name is free. Any other becomes a version.
        """
        return []

    @abstractmethod
    async def stop(self) -> None:
        """Called when every writer is closed."""

    @abstractmethod
    def close(self) -> None:
        """Let go at once, as the end of the process would."""

    @abstractmethod
    async def names(self) -> list[str]: ...

    @abstractmethod
    async def read(self, name: str) -> tuple[Contents, Writer]:
        """Take a model. What is damaged is kept aside; what only cannot be read now is left alone.

        Raises `NotFoundError`, `StorageError`, or `UnavailableError` if another process has it.
        """

    @abstractmethod
    def writer(self, name: str) -> Writer:
        """For a model that is yet to be created."""

    @abstractmethod
    async def delete(self, name: str) -> None:
        """Raises as `read` does."""

    @abstractmethod
    async def versions(self, name: str) -> list[Version]:
        """Oldest first. They belong to the name, and outlive its model."""

    @abstractmethod
    async def read_version(self, name: str, id: int) -> Contents:
        """With as much of its journal as is whole. Raises `StorageError` or `DamageError`."""

    @abstractmethod
    async def drop_version(self, name: str, id: int) -> None: ...

    @abstractmethod
    async def purge(self, name: str) -> bool:
        """Remove a name's versions, and what was kept aside of it. Says whether there was any."""

    @abstractmethod
    async def deleted(self) -> list[Deleted]:
        """By name."""

    @abstractmethod
    async def damaged(self) -> list[Damage]:
        """All that could not be read, until an operator removes it."""

    async def memory_of(self, name: str) -> int | None:
        """The bytes that a model will take, if it exists and may be left to another process."""
        return None

    async def reserve(self, names: list[str], coming: bool = True) -> None:
        """Have others wait for these models, which this process is to create, or no longer."""
        return

    async def check_at_rest(self) -> None:
        """Raise `ConflictError` if others could change the models while they are copied out."""
        return

    async def descriptions(self) -> list[Description]:
        """What the writers of all processes have published."""
        return []

    async def unheld(self) -> list[Description]:
        """Those of the models that no process holds, if it falls to this one to report them."""
        return []


def reason(cause: Exception | str) -> str:
    """An error's words, without the number and the path that `OSError` adds."""
    return getattr(cause, "strerror", None) or str(cause) or type(cause).__name__
