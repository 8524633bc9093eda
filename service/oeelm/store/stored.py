"""A model in memory, and its one writer: each change is journalled, then applied."""

import asyncio
import secrets
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

from oeelm.kernels.compiled import Floats
from oeelm.model import ForwardModel, Samples, Snapshot
from oeelm.store.backing import Backing
from oeelm.store.contents import Checkpoint, Contents, Entry, encode, write_checkpoint
from oeelm.store.positions import Feed, Position
from oeelm_client.errors import (
    ModelDeletedError,
    ModelReplacedError,
    NotFoundError,
    OeelmError,
)
from oeelm_client.frames import Packed

_SLICE_SECONDS = 0.002  # how long a batch holds the event loop at a time


def new_generation() -> str:
    return secrets.token_hex(8)


class StoredModel:
    """Used on the event loop only, where `model` is whole at every `await`: queries need no lock.

    A method that raises has changed nothing. `on_due` asks for a call of `checkpoint`.
    """

    def __init__(
        self,
        name: str,
        path: Path,
        contents: Contents,
        checkpoint_samples: int,
        on_due: Callable[["StoredModel"], None],
    ) -> None:
        self.name = name
        self.model = contents.model
        self.memory = ForwardModel.memory(contents.model.spec)
        self.generation = contents.generation
        self.positions = contents.positions
        self.journalled = contents.journalled
        self.checkpoints = 0
        self.update_seconds = _SLICE_SECONDS  # for one sample, when it was last measured
        self.backing = Backing(name, path, contents.segment, lambda: on_due(self))
        self.deleted = False
        self._entries = contents.entries
        self._checkpoint_samples = checkpoint_samples
        self._on_due = on_due
        self._writing = asyncio.Lock()

    @property
    def checkpoint_due(self) -> bool:
        wanted = self.journalled >= self._checkpoint_samples or self.backing.failure is not None
        return wanted and not self.deleted

    # Changes

    async def attach(self, stream: str | None, on_end: Callable[[OeelmError], None]) -> Feed:
        async with self._writing:
            self._check_exists()
            return self.positions.attach(stream, on_end)

    def is_ready(self) -> bool:
        """Whether `learn_one` may be called: nothing else writes, and the disk keeps up."""
        return not (self._writing.locked() or self.backing.overdue())

    async def until_ready(self) -> None:
        """`learn_one` may be called from now until the next `await`."""
        async with self._writing:
            await self.backing.catch_up()

    def learn_one(
        self, feed: Feed, seq: int, row: Packed, source: str, first: bool | None
    ) -> Packed:
        """Journal and learn a checked sample. Returns what was predicted before the update."""
        self._enter(feed, seq, row, [source], [first])
        began = time.perf_counter()
        predicted = self.model.apply_one(row, source, first)
        self.update_seconds = time.perf_counter() - began
        return predicted

    async def learn_many(self, feed: Feed, seq: int, samples: Samples) -> Floats:
        """The same for a frame of samples, in slices, with a turn for other sockets between."""
        async with self._writing:
            await self.backing.catch_up()
            self._enter(feed, seq, samples.rows.tobytes(), samples.sources, samples.first)
            return await self._apply_in_slices(samples)

    async def skip(self, feed: Feed, seq: int) -> None:
        """Use up the `seq` of a frame that was refused."""
        async with self._writing:
            if feed.ended:
                raise feed.ended
            before = feed.position
            after = Position(before.stream, before.slot, seq, before.fresh, feed.gap_before(seq))
            if after.stream:
                self._journal(Entry(self._entries, after))
            feed.position = after

    async def set_learning(self, learning: bool) -> None:
        async with self._writing:
            self._check_exists()
            if learning != self.model.learning:
                self._journal(Entry(self._entries, learning=learning))
                self.model.learning = learning

    def _enter(
        self, feed: Feed, seq: int, rows: Packed, sources: list[str], first: list[bool | None]
    ) -> None:
        """Journal a frame, move its stream on, and end the episodes that a gap has broken."""
        if feed.ended:
            raise feed.ended
        before, gap, ends = feed.position, feed.gap_before(seq), []
        if before.fresh or gap:
            ends = [feed.source, *(dict.fromkeys(sources) if gap else ())]
        after = Position(before.stream, before.slot, seq, False, gap and not sources)
        stored = after if after.stream else None
        self._journal(Entry(self._entries, stored, ends, rows, sources, first))
        feed.position = after
        for source in ends:
            self.model.end_episode(source)

    def _journal(self, entry: Entry) -> None:
        self.backing.append(encode(entry))
        self._entries += 1
        self.journalled += len(entry.sources) or 1
        if self.journalled >= self._checkpoint_samples:
            self._on_due(self)

    def _apply(self, samples: Samples) -> Floats:
        began = time.perf_counter()
        predicted = self.model.apply(samples)
        if len(predicted):
            self.update_seconds = (time.perf_counter() - began) / len(predicted)
        return predicted

    async def _apply_in_slices(self, samples: Samples) -> Floats:
        total, done = len(samples.rows), 0
        predicted = np.empty((total, len(self.model.spec.state)))
        try:
            while True:
                stop = done + int(_SLICE_SECONDS / self.update_seconds) + 1
                predicted[done:stop] = self._apply(samples.part(done, stop))
                if (done := stop) >= total:
                    return predicted
                await asyncio.sleep(0)
        except asyncio.CancelledError:  # the journal has the whole batch, so the model must too
            self._apply(samples.part(done, total))
            raise

    def _check_exists(self) -> None:
        if self.deleted:
            raise NotFoundError(f"the model {self.name!r} was deleted")

    async def snapshot(self) -> tuple[Snapshot, str, int]:
        """The state between two frames, with its generation and its count of samples."""
        async with self._writing:
            return self.model.snapshot(), self.generation, self.model.samples

    # The folder as a whole. The store runs one of these at a time.

    async def checkpoint(self) -> None:
        """Learning goes on while it is written. A failure shows in `backing`."""
        async with self._writing:
            snapshot, covered = self.model.snapshot(), self.journalled
            segment, failures = self.backing.journal.rotate(), self.backing.failures
            head = Checkpoint(self.generation, segment, self._entries, self.positions.stored())
        await self.backing.sync()
        try:
            await asyncio.to_thread(write_checkpoint, self.backing.path, head, snapshot)
        except OSError as error:
            self.backing.failed("write a checkpoint", error)
            return
        self.journalled -= covered
        self.checkpoints += 1
        if self.backing.failures == failures:
            self.backing.recovered()

    async def replace(self, model: ForwardModel, snapshot: Snapshot) -> None:
        """Become `model`, which was restored from `snapshot`, and end every stream."""
        async with self._writing:
            head = Checkpoint(new_generation(), await self.backing.close_segment(), 0, [])
            try:
                await asyncio.to_thread(write_checkpoint, self.backing.path, head, snapshot)
            except OSError as error:  # either checkpoint may be there now
                raise self.backing.failed("write the snapshot", error, distrust=True) from None
            self.model, self.memory = model, ForwardModel.memory(model.spec)
            self.generation, self._entries, self.journalled = head.generation, 0, 0
            self.update_seconds = _SLICE_SECONDS
            self.backing.recovered()
            self.positions.end_all(
                ModelReplacedError(f"a snapshot was imported over the model {self.name!r}")
            )

    async def delete(self, remove: Callable[[str], None]) -> None:
        async with self._writing:
            await self.backing.close_segment()
            try:
                await asyncio.to_thread(remove, self.name)
            except OSError as error:
                raise self.backing.failed("remove the folder", error, distrust=True) from None
            self.deleted = True
            self.positions.end_all(ModelDeletedError(f"the model {self.name!r} was deleted"))
