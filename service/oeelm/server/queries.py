"""Queries, for HTTP and the stream alike.

A small one is answered at once on the event loop. A large one runs in a thread on a frozen model,
so it sees one version of it, and learning does not wait. It runs a slice of its rows at a time:
other models' queries take turns with it, and it ends early if its client goes. A row that is more
than a slice, such as a very long rollout, has a second thread.
"""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, NamedTuple, TypeVar
from weakref import WeakKeyDictionary

import msgspec
import numpy as np
from numpy.typing import NDArray
from starlette.requests import ClientDisconnect

from oeelm.kernels.threads import abandoned
from oeelm.model import FrozenModel, ServedModel
from oeelm.server.codec.rows import decode_rows
from oeelm.server.http import messages
from oeelm.server.settings import Settings
from oeelm.store import StoredModel
from oeelm_client.core.errors import InputError, LimitError
from oeelm_client.core.goal import Goal, check_inverse
from oeelm_client.core.query import Query
from oeelm_client.predictor.frozen import Predictor
from oeelm_client.wire import frames

T = TypeVar("T")
Model = ServedModel | FrozenModel
Arrays = Sequence[NDArray[Any]]

# Work is counted in multiplications.
_SMALL_WORK = 2_000_000  # about half a millisecond
_SLICE_WORK = 100_000_000
_WORK_PER_STEP = 40_000  # of a rollout, whatever its size
_WORK_PER_SEARCH = 200_000  # of an inverse, for each step, besides its predictions
_WORK_PER_WEIGHT = 200  # of a feature, which becomes a Python object
_WORK_PER_OPERATION = 8  # of a physics
_WORK_PER_GROUP = 100_000  # of its operations, which NumPy differentiates a group at a time
_AT_ONCE = 4  # large queries, each of which holds a frozen model and its answer


class Caller(NamedTuple):
    """Who asks."""

    gone: Callable[[], Awaitable[object]]  # returns once nobody waits for the answer
    source: str | None = None  # whose history to use if the query names none


class _Job(NamedTuple):
    query: Query
    answer: Callable[[Model, Query], Arrays]  # each with a batch axis if the query has one
    row_work: int
    fixed_work: int = 0
    std: bool = False  # whether the frozen model must know its uncertainty


class Queries:
    """Each returns its reply, and how many numbers are in that."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._thread = ThreadPoolExecutor(1, "queries")
        self._long_thread = ThreadPoolExecutor(1, "long queries")
        self._computing: set[Future[Any]] = set()
        self._room = asyncio.Semaphore(_AT_ONCE)
        self._one_each: WeakKeyDictionary[StoredModel, asyncio.Lock] = WeakKeyDictionary()

    @property
    def busy(self) -> bool:
        """Whether a thread is computing, which Python would wait for at its exit."""
        return bool(self._computing)

    async def predict(
        self, stored: StoredModel, asked: messages.PointQuery | frames.Predict, caller: Caller
    ) -> tuple[messages.Predicted, int]:
        model, source = stored.model, _source(stored, asked.source, caller)
        std = asked.return_std if isinstance(asked, frames.Predict) else True
        query = await self._check(model, asked, "action", model.channels.check_query)
        numbers = self._check_size(query.rows, len(model.spec.state) * (1 + std))

        def answer(model: Model, part: Query) -> Arrays:
            where: dict[str, Any] = {"past": part.past, "source": source}
            if std:
                return model.predict(part.state, part.action, return_std=True, **where)
            return [model.predict(part.state, part.action, **where)]

        work = _row_work(model) + std * model.spec.units**2 if query.rows > 1 else 0
        arrays, samples = await self._run(stored, model, _Job(query, answer, work, std=std), caller)
        return messages.Predicted(arrays[0], arrays[1] if std else None, samples), numbers

    async def rollout(
        self, stored: StoredModel, asked: messages.RolloutQuery, caller: Caller
    ) -> tuple[messages.RolledOut, int]:
        model, source = stored.model, _source(stored, asked.source, caller)
        query = await self._check(model, asked, "actions", model.channels.check_rollout)
        horizon, std = query.action.shape[-2], asked.return_std
        numbers = self._check_size(query.rows * max(horizon, 1), len(model.spec.state) * (1 + std))

        def answer(model: Model, part: Query) -> Arrays:
            where: dict[str, Any] = {"past": part.past, "source": source}
            if std:
                return model.rollout(part.state, part.action, return_std=True, **where)
            return [model.rollout(part.state, part.action, **where)]

        work = horizon * _row_work(model), horizon * _WORK_PER_STEP
        (paths, *errors), samples = await self._run(
            stored, model, _Job(query, answer, *work), caller
        )
        return messages.RolledOut(paths, samples, *errors), numbers

    async def inverse(
        self, stored: StoredModel, asked: messages.InverseQuery, caller: Caller
    ) -> tuple[messages.Inverted, int]:
        model, source = stored.model, _source(stored, asked.source, caller)
        channels = model.channels
        wish: tuple[Any, Any, Any] = asked.target, asked.low, asked.high
        context: Any = asked.context

        def check(state: Any, steps: int, past: Any) -> Goal:
            return check_inverse(channels, state, *wish, steps, context, past)

        in_thread = any(map(_is_batch, (*wish, context)))
        goal = await self._check(model, asked, "steps", check, in_thread)
        rows, most = goal.query.rows, self._settings.max_batch
        self._settings.enforce("max_batch", rows * goal.steps)
        if goal.steps > 1 and goal.predictions > most:  # nothing can interrupt the work on one row
            raise LimitError(
                f"the limit is {most} predictions for a row of an inverse (OEELM_MAX_BATCH), and"
                f" {goal.steps} steps may need {goal.predictions}; a predictor() has no limit"
            )
        numbers = self._check_size(rows, len(channels.state) + len(channels.action) + 1)

        def answer(model: Model, part: Query) -> Arrays:
            found = model.inverse(part.state, *goal.arguments(part), past=part.past, source=source)
            return found.action, found.predicted, np.asarray(found.reached)

        work = goal.predictions * _row_work(model), goal.steps * _WORK_PER_SEARCH
        (action, predicted, reached), samples = await self._run(
            stored, model, _Job(goal.query, answer, *work), caller
        )
        return messages.Inverted(action, predicted, reached.tolist(), samples), numbers

    async def linearize(
        self, stored: StoredModel, asked: messages.PointQuery, caller: Caller
    ) -> tuple[messages.Linearized, int]:
        model, source = stored.model, _source(stored, asked.source, caller)
        query = await self._check(model, asked, "action", model.channels.check_query)
        states = len(model.spec.state)
        numbers = self._check_size(query.rows, states * (1 + _inputs(model)))

        def answer(model: Model, part: Query) -> Arrays:
            linear = model.linearize(part.state, part.action, past=part.past, source=source)
            return [linear.next_state, linear.d_state, linear.d_action, *linear.d_past]

        groups = len(program.groups) if (program := model.channels.program) else 0
        job = _Job(query, answer, states * _row_work(model), groups * _WORK_PER_GROUP)
        (next_state, d_state, d_action, *past), samples = await self._run(
            stored, model, job, caller
        )
        d_past = messages.PastJacobians(*past)
        return messages.Linearized(next_state, d_state, d_action, d_past, samples), numbers

    async def features(
        self, stored: StoredModel, _: None, caller: Caller
    ) -> tuple[messages.Features, int]:
        """Many features are encoded in the thread too, one by one."""
        model = stored.model
        numbers = model.spec.features * _inputs(model)
        self._settings.enforce("max_reply_numbers", numbers)
        if numbers * _WORK_PER_WEIGHT <= _SMALL_WORK:
            return messages.Features(model.features(), model.samples), numbers

        def encoded(frozen: FrozenModel) -> messages.Features:
            features: list[Any] = frozen.features()
            for index, feature in enumerate(features):
                features[index] = msgspec.Raw(msgspec.json.encode(feature))
            return messages.Features(features, frozen.samples)

        async def work(frozen: FrozenModel) -> messages.Features:
            return await self._in_thread(encoded, frozen)

        return await self._on_frozen(stored, model, False, work, caller), numbers

    async def predictor_file(
        self, stored: StoredModel, write: Callable[[Predictor], bytes], caller: Caller
    ) -> tuple[bytes, int]:
        """What `write` makes of the model's predictor, and the count of samples of that version."""

        async def work(frozen: FrozenModel) -> tuple[bytes, int]:
            return await self._in_thread(lambda: write(frozen.predictor())), frozen.samples

        return await self._on_frozen(stored, stored.model, False, work, caller)

    async def _check(
        self,
        model: ServedModel,
        asked: Any,
        field: str,
        check: Callable[..., T],
        in_thread: bool = False,
    ) -> T:
        """`check` takes the state, the named field and the past."""
        numbers = await decode_rows(asked, model.channels, self._settings)
        past = None if asked.past is None else (asked.past.states, asked.past.actions)
        # NumPy lets the loop run while it copies and tests many numbers.
        if in_thread or numbers > _SMALL_WORK // 4:
            return await asyncio.to_thread(check, asked.state, getattr(asked, field), past)
        return check(asked.state, getattr(asked, field), past)

    def _check_size(self, rows: int, numbers_per_row: int) -> int:
        self._settings.enforce("max_batch", rows)
        self._settings.enforce("max_reply_numbers", rows * numbers_per_row)
        return rows * numbers_per_row

    async def _run(
        self, stored: StoredModel, model: ServedModel, job: _Job, caller: Caller
    ) -> tuple[Arrays, int]:
        """The answer, and the count of samples of the version that gave it."""
        if job.query.rows * job.row_work + job.fixed_work <= _SMALL_WORK:
            return job.answer(model, job.query), model.samples

        async def work(frozen: FrozenModel) -> tuple[Arrays, int]:
            return await self._in_slices(frozen, job), frozen.samples

        return await self._on_frozen(stored, model, job.std, work, caller)

    async def _on_frozen(
        self,
        stored: StoredModel,
        model: ServedModel,
        std: bool,
        work: Callable[[FrozenModel], Coroutine[Any, Any, T]],
        caller: Caller,
    ) -> T:
        """Raises `ClientDisconnect` if the caller goes first. A query that waits holds no model."""

        async def in_turn() -> T:
            async with self._one_each.setdefault(stored, asyncio.Lock()), self._room:
                if std and model.spec.units**2 > _SMALL_WORK:  # a covariance of megabytes
                    return await work(await self._in_thread(model.freeze, std))
                return await work(model.freeze(std))

        tasks = working, _ = asyncio.create_task(in_turn()), asyncio.ensure_future(caller.gone())
        try:
            await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)
        if working.cancelled():
            raise ClientDisconnect
        return working.result()

    async def _in_slices(self, frozen: FrozenModel, job: _Job) -> Arrays:
        total, size = job.query.rows, _SLICE_WORK // max(job.row_work, 1) + 1
        long = job.row_work + job.fixed_work > _SLICE_WORK
        if total <= size:
            return await self._in_thread(job.answer, frozen, job.query, long=long)
        whole: list[NDArray[Any]] = []

        def fill(rows: slice) -> None:
            parts = job.answer(frozen, job.query.part(rows.start, rows.stop))
            if not whole:
                whole.extend(np.empty((total, *part.shape[1:]), part.dtype) for part in parts)
            for array, part in zip(whole, parts, strict=True):
                array[rows] = part

        try:
            for start in range(0, total, size):
                await self._in_thread(fill, slice(start, start + size), long=long)
        except InputError:  # the whole query is refused at once, and counts its rows from 0
            return await self._in_thread(job.answer, frozen, job.query, long=long)
        return whole

    async def _in_thread(self, function: Callable[..., T], *given: object, long: bool = False) -> T:
        """If the caller is cancelled, a rollout in progress ends at its next step."""
        stop = np.zeros(1, np.bool_)

        def compute() -> T:
            abandoned.set(stop)
            return function(*given)

        running = (self._long_thread if long else self._thread).submit(compute)
        self._computing.add(running)
        running.add_done_callback(self._computing.discard)
        try:
            return await asyncio.wrap_future(running)
        finally:
            stop[0] = True


def _source(stored: StoredModel, named: frames.Source | None, caller: Caller) -> str | int | None:
    return caller.source if named is None else stored.positions.source_for(named)


def _is_batch(given: object) -> bool:
    values = given.values() if isinstance(given, dict) else given if isinstance(given, list) else ()
    return any(isinstance(value, list | dict) for value in values)


def _inputs(model: ServedModel) -> int:
    channels = model.channels
    return (channels.history + 1) * (len(channels.state) + len(channels.action))


def _row_work(model: ServedModel) -> int:
    """Multiplications for one prediction, with a floor for what is done per row besides."""
    inputs, outputs = _inputs(model), len(model.spec.state)
    physics = _WORK_PER_OPERATION * len(program.steps) if (program := model.channels.program) else 0
    layers = model.spec.units * (inputs + outputs + 4) + model.spec.features * model.spec.ramps
    return layers + inputs * outputs + 1000 + physics
