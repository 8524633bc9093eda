"""The models in a server's memory: loading them, checkpointing them and letting them go."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Callable, Coroutine
from contextlib import asynccontextmanager, nullcontext
from typing import Any, TypeVar
from weakref import WeakValueDictionary

from oeelm.store.storage import Description, Storage
from oeelm.store.stored import StoredModel
from oeelm.store.versions import Limits, Versions
from oeelm_client.core.errors import (
    LimitError,
    OeelmError,
    StorageError,
    UnavailableError,
)

log = logging.getLogger("oeelm")

T = TypeVar("T")

_RETRY_SECONDS = 1.0  # between the checkpoints that try failed storage again
_CHECKPOINTS_AT_ONCE = 2  # each holds a copy of its model
_OPEN_SECONDS = 2.0  # how long a start waits for its models before it serves those that are ready
_NEXT_LOAD_SECONDS = 0.5  # how long a start waits for one model before it begins the next too
_LOAD_PATIENCE = 30.0  # seconds that a request waits for its model
_HANDOVER_SECONDS = 2.0  # for the checkpoints that spare the next holders a replay
_SPARE_SECONDS = 1.0  # without a stream or a request, after which a model gives way to another


class Residents:
    """Whatever is done to one model waits for that model alone.

    With shared storage, it loads a model when asked for it, and lets it go after `idle_seconds`.
    """

    describe: Callable[[StoredModel], Description]

    def __init__(
        self,
        storage: Storage,
        checkpoint_samples: int,
        idle_seconds: float = 60,
        limits: Limits = Limits(),  # noqa: B008
    ) -> None:
        self.storage = storage
        self.checkpoint_samples = checkpoint_samples
        self.models: dict[str, StoredModel] = {}  # those in memory
        self.versions = Versions(storage, limits)
        self._enforce = limits.enforce
        self._reserved: list[tuple[str, int]] = []  # bytes, for the models on their way to memory
        self._idle_seconds = idle_seconds
        self._locks: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()
        self._loads: dict[str, asyncio.Task[None]] = {}
        self._waiting: set[str] = set()  # the models of the start whose load has not ended
        self._replaying = asyncio.Lock()
        self._slots = asyncio.Semaphore(_CHECKPOINTS_AT_ONCE)
        self._checkpointers: dict[StoredModel, asyncio.Task[None]] = {}
        self._changes: set[asyncio.Task[Any]] = set()
        self._chores: list[asyncio.Task[None]] = []
        self._closing = False

    @property
    def failure(self) -> str | None:
        """Why the server is not ready, if it is not."""
        return self.storage.failure

    @property
    def loading(self) -> list[str]:
        return sorted(self._waiting - self.models.keys())

    # Start and stop

    async def open(self, describe: Callable[[StoredModel], Description]) -> None:
        """Begin to load the models. Each is served as soon as it is ready."""
        self.describe = describe
        self._waiting = set(await self.storage.start())
        self._chores.append(asyncio.create_task(self._load_all()))
        await asyncio.wait(self._chores, timeout=_OPEN_SECONDS)
        if self.storage.shared:
            self._chores.append(asyncio.create_task(self._release_idle()))

    async def prepare_to_stop(self) -> None:
        """While streams still run, shorten the journals that other nodes will have to replay."""
        if self.storage.shared and not self.failure:
            models = [stored for stored in self.models.values() if stored.journalled]
            if saves := [self._shielded(stored.checkpoint(self._slots)) for stored in models]:
                await asyncio.wait(saves, timeout=_HANDOVER_SECONDS)

    async def close(self) -> None:
        """Checkpoint what is journalled, so that the next start has nothing to replay.

        A batch or a replay in progress is left to the journal. Raises `StorageError` if a model's
        storage fails.
        """
        self._closing = True
        for task in (*self._chores, *self._loads.values()):
            task.cancel()
        for stored in self.models.values():
            stored.end(UnavailableError("the server is stopping"))
        await asyncio.gather(*self._loads.values(), *self._changes, return_exceptions=True)
        models = list(self.models.values())
        await asyncio.gather(*(self._release(stored, self.storage.shared) for stored in models))
        await self.storage.stop()
        if failures := [stored.failure for stored in models if stored.failure]:
            raise StorageError(f"not every model was saved: {'; '.join(failures[:3])}")

    async def _release(self, stored: StoredModel, in_haste: bool = False) -> None:
        """Give up a model that has ended. In haste, its next holder replays the journal."""
        await stored.writer.check()
        if stored.failure or (stored.journalled and not in_haste):
            await stored.checkpoint(self._slots)
        await stored.close()

    # Memory

    async def _release_idle(self) -> None:
        while True:
            await asyncio.sleep(self._idle_seconds / 4)
            while await self._release_one(self._idle_seconds):
                pass

    async def _release_one(self, idle_seconds: float) -> bool:
        """Let the longest idle model go, if one has been idle for so long."""
        now = time.monotonic()
        for stored in self.models.values():
            if stored.positions.connected or not stored.is_ready():
                stored.last_used = now
        free = [s for s in self.models.values() if not (s.ended or self._lock(s.name).locked())]
        oldest = min(free, key=lambda stored: stored.last_used, default=None)
        if not oldest or now - oldest.last_used <= idle_seconds:
            return False
        async with self._lock(oldest.name):
            oldest.end(UnavailableError(f"the model {oldest.name!r} was idle"))
            await asyncio.shield(self._shielded(self._release(oldest)))
        return True

    @asynccontextmanager
    async def room(self, name: str, memory: int) -> AsyncIterator[None]:
        """Count a model against the limits while it is made or loaded. Raises `LimitError`."""
        while True:
            sizes = dict.fromkeys(self.loading, 0)
            sizes |= {stored.name: stored.memory for stored in self.models.values()}
            sizes |= dict(self._reserved) | {name: memory}
            try:
                self._enforce("max_models", len(sizes))
                self._enforce("max_memory_bytes", sum(sizes.values()))
                break
            except LimitError:
                self._enforce("max_memory_bytes", memory)  # then no room is of any use
                if not (self.storage.shared and await self._release_one(_SPARE_SECONDS)):
                    raise
        self._reserved.append((name, memory))
        try:
            yield
        finally:
            self._reserved.remove((name, memory))

    # One model

    async def fetch(
        self, name: str, stale_ok: bool = False, patience: float | None = _LOAD_PATIENCE
    ) -> StoredModel:
        """The model, loaded or taken over if need be, and known to be this server's.

        While a shared database is away that cannot be known. With `stale_ok` the copy in memory is
        then given all the same, and its `failure` says why.
        """
        for _ in range(3):  # it may be taken away again at once
            if name not in self.models or isinstance(self.models[name].ended, UnavailableError):
                await self._wait_for_load(name, patience)
            if stored := self.models.get(name):
                await stored.writer.confirm()
                if isinstance(stored.ended, StorageError) and not stale_ok:
                    raise StorageError(stored.ended.message)
                if not stored.ended or isinstance(stored.ended, StorageError):
                    stored.last_used = time.monotonic()
                    return stored
        raise UnavailableError(f"the model {name!r} is moving to another node")

    def _shielded(self, change: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        """A task that outlives its request, and that `close` waits for."""
        task = asyncio.create_task(change)
        self._changes.add(task)
        task.add_done_callback(self._changes.discard)
        return task

    def _lock(self, name: str) -> asyncio.Lock:
        return self._locks.setdefault(name, asyncio.Lock())

    # Loading

    async def _load_all(self) -> None:
        for name in sorted(self._waiting) + await self.storage.recover():
            await asyncio.wait([self._start_load(name)], timeout=_NEXT_LOAD_SECONDS)
        await asyncio.gather(*map(asyncio.shield, self._loads.values()), return_exceptions=True)
        if not self.storage.shared:
            log.info("Loaded %d models", len(self.models))

    async def _wait_for_load(self, name: str, patience: float | None) -> None:
        if self._closing:
            raise UnavailableError("the server is stopping")
        load = self._start_load(name)
        await asyncio.wait([load], timeout=patience)
        if not load.done():
            raise UnavailableError(f"the model {name!r} is still replaying its journal")
        if not load.cancelled() and isinstance(error := load.exception(), Exception):
            raise type(error)(error.message) if isinstance(error, OeelmError) else error

    def _start_load(self, name: str) -> asyncio.Task[None]:
        async def load() -> None:
            async with self._lock(name):
                if name not in self.models:
                    try:
                        await self._read(name)
                    except LimitError as error:
                        raise UnavailableError(
                            f"this node has no room for the model {name!r}: {error}"
                        ) from None

        def ended(task: asyncio.Task[None]) -> None:
            del self._loads[name]
            if not task.cancelled():
                self._waiting.discard(name)
                if not isinstance(error := task.exception(), OeelmError | None):
                    log.error("Cannot load the model %r", name, exc_info=error)

        if name not in self._loads:
            self._loads[name] = asyncio.create_task(load())
            self._loads[name].add_done_callback(ended)
        return self._loads[name]

    async def _read(self, name: str) -> None:
        """A node looks for room before it takes a model from another, and again when it has it."""
        expected = await self.storage.memory_of(name)
        async with nullcontext() if expected is None else self.room(name, expected):
            contents, writer = await self.storage.read(name)
        stored = StoredModel(contents, writer, self)
        try:
            async with nullcontext() if expected is None else self.room(name, stored.memory):
                await stored.replay(contents.journal, self._replaying)
            if stored.failure:  # the journal was damaged, and must not be built upon
                await stored.checkpoint(self._slots)
        except BaseException:
            await stored.close()
            raise
        self._add(stored)

    def _add(self, stored: StoredModel) -> None:
        if stored.ended:  # its storage was lost meanwhile
            raise type(stored.ended)(stored.ended.message)
        self.models[stored.name] = stored
        self.schedule_checkpoint(stored)

    # For the models

    def forget(self, stored: StoredModel) -> None:
        if stored.is_served:
            del self.models[stored.name]

    def schedule_checkpoint(self, stored: StoredModel) -> None:
        is_due = stored.checkpoint_due or stored.onsets
        if is_due and stored.is_served and stored not in self._checkpointers:
            self._checkpointers[stored] = asyncio.create_task(self._checkpoint_while_due(stored))

    async def _checkpoint_while_due(self, stored: StoredModel) -> None:
        """This is also how failed storage recovers, whether or not samples come."""
        try:
            while stored.checkpoint_due or stored.onsets:
                if stored.writer.failure:
                    await asyncio.sleep(_RETRY_SECONDS)
                if stored.onsets:
                    async with self._slots:
                        await stored.keep_for_alarms()
                if stored.checkpoint_due:
                    await stored.checkpoint(self._slots)
        finally:
            del self._checkpointers[stored]
