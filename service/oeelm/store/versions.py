"""Which earlier copies of each model are kept, and which one a restore means.

A version is a copy of what was stored: a checkpoint and the journal after it. So keeping one takes
no time from learning, and it can end at any sample since that checkpoint, such as the last before
a fault that was noticed later.
"""

import logging
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

from oeelm.store.contents import Contents, DamageError
from oeelm.store.storage import Storage, Writer, not_found
from oeelm_client.core.errors import ConflictError, InputError, NotFoundError, StorageError
from oeelm_client.wire.versions import Version

log = logging.getLogger("oeelm")

ALARM, PERIODIC, DELETE, RECOVERED = "alarm", "periodic", "delete", "recovered"
PERIOD = 900.0  # seconds between a learning model's periodic versions
MOST_OF_A_KIND = 8  # of the periodic ones, of those from before alarms, and of all others
MOST_DELETED = 1024  # names


@dataclass(frozen=True)
class Limits:
    """`enforce` raises `LimitError` if an amount is past the server's setting of that name."""

    version_bytes: int = 2**28  # for each model
    deleted_bytes: int = 2**32  # for all deleted models together
    enforce: Callable[[str, int], None] = lambda limit, amount: None


class Versions:
    def __init__(self, storage: Storage, limits: Limits) -> None:
        self._storage, self._limits = storage, limits

    async def keep(self, writer: Writer, generation: str, samples: int, reason: str) -> None:
        """Copy a model's storage, in which no checkpoint is being written, as far as `samples`."""
        now, kept = time.time(), await self._storage.versions(writer.name)
        alike = [old for old in kept if (old.reason, old.generation) == (reason, generation)]
        if reason in (ALARM, PERIODIC) and any(old.samples == samples for old in alike):
            return  # a replay has raised its alarm again, or the model is paused
        if reason == PERIODIC and any(abs(now - old.time) < PERIOD for old in alike):
            return
        await writer.keep(Version(0, now, samples, reason, generation, 0))
        with suppress(StorageError):  # the next one makes up for it
            kept = await self._storage.versions(writer.name)
            for version in surplus(kept, self._limits.version_bytes):
                await self._storage.drop_version(writer.name, version.id)

    async def forget_long_deleted(self) -> None:
        """Purge the names that were deleted first, down to the limits. The latest stays."""
        with suppress(StorageError):  # the next deletion makes up for it
            deleted, size = sorted(await self._storage.deleted(), key=lambda d: -d.time), 0
            for rank, model in enumerate(deleted):
                size += model.size
                if rank and (size > self._limits.deleted_bytes or rank >= MOST_DELETED):
                    log.info("The deleted model %r can no longer be restored", model.name)
                    for version in await self._storage.versions(model.name):
                        if version.time <= model.time:  # unless the name is in use again
                            await self._storage.drop_version(model.name, version.id)

    async def choose(self, name: str, id: int | None, live: str | None) -> tuple[Version, bool]:
        """The version to restore, and whether that only undoes the model's deletion.

        `live` is the generation of the model that has the name now, if one has.
        """
        if not (kept := await self._storage.versions(name)) and not live:
            raise not_found(name)
        if id is not None:
            if not (version := next((old for old in kept if old.id == id), None)):
                ids = ", ".join(str(old.id) for old in kept) or "none"
                raise NotFoundError(f"the model {name!r} has no version {id}; it has {ids}")
        elif not live:
            version = kept[-1]
        elif not (version := next((old for old in kept[::-1] if old.reason == DELETE), None)):
            raise ConflictError(f"the model {name!r} is not deleted: give the id of a version")
        elif version.generation == live:  # undone already, as when a request is sent again
            return version, True
        else:
            raise ConflictError(
                f"there is a newer model named {name!r}; to replace it with the deleted one,"
                f" restore version {version.id}"
            )
        return version, not live and version is kept[-1] and version.reason == DELETE

    async def read(self, name: str, version: Version) -> Contents:
        try:
            contents = await self._storage.read_version(name, version.id)
            contents.end_at(version.samples)
            if contents.samples < version.samples:
                raise DamageError("its journal's end is missing")
        except DamageError as error:
            raise InputError(
                f"version {version.id} of the model {name!r} is damaged: {error}", "bad_file"
            ) from None
        return contents


def surplus(versions: list[Version], most_bytes: int) -> list[Version]:
    """Those to drop, of a model's versions in the order of their ids.

    Each kind is thinned by itself, so that a storm of alarms pushes out no undo. The newest
    version and the newest from before a user's change stay, whatever their size.
    """
    kinds: dict[str, list[Version]] = {PERIODIC: [], ALARM: [], "": []}
    for version in versions:
        kinds.get(version.reason, kinds[""]).append(version)
    dropped: list[Version] = []
    spared = versions[-1:] + kinds[""][-1:]
    size = sum(version.size for version in versions)
    while True:
        kind = max(kinds.values(), key=lambda kind: sum(v not in spared for v in kind))
        kind = next((each for each in kinds.values() if len(each) > MOST_OF_A_KIND), kind)
        if all(v in spared for v in kind) or (len(kind) <= MOST_OF_A_KIND and size <= most_bytes):
            return dropped
        dropped.append(kind.pop(_least_missed(kind)))
        size -= dropped[-1].size


def _least_missed(kind: list[Version]) -> int:
    """The place of the one whose neighbours' ages are in the smallest ratio.

    What is left is spread evenly over the logarithm of age: several of the last hours, a few of
    the last days, and the oldest. The first of a burst has a long gap before it, and so stays.
    """
    ages = [abs(kind[-1].time - version.time) + 1e-3 for version in kind]
    return min(range(1, len(kind) - 1), key=lambda i: ages[i - 1] / ages[i + 1], default=0)
