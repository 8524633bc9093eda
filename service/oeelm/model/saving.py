"""Between an engine and its snapshot: which arrays a model file holds, and their checks."""

from dataclasses import replace

import numpy as np

from oeelm.health import storage as health_storage
from oeelm.kernels.compiled import Ints
from oeelm.learners.base import Learner
from oeelm.model import excitation, migration, statistics
from oeelm.model.backtests import IDLE
from oeelm.model.engine import Engine
from oeelm.model.learners import learner_memory, new_learner
from oeelm.model.snapshot import Snapshot
from oeelm_client.core import files
from oeelm_client.core.encoding import Encoding

_TRIAL_SAMPLES = 200  # enough for every step of a learner to have run


def take_snapshot(engine: Engine) -> Snapshot:
    names, sources = engine.sources.export()
    arrays = {name: array.copy() for name, array in _tallies(engine).items()}
    arrays |= _prefixed("sources.", sources) | _prefixed("learner.", engine.learner.export())
    arrays |= {name: array.copy() for name, array in _horizons(engine).items()}
    arrays["backtests.source"] = _followed_source(engine)
    health, watched = health_storage.export(engine.monitor.roster) if engine.monitor else (None, {})
    arrays |= _prefixed("health.", watched)
    return Snapshot(engine.spec, engine.learning, names, arrays, engine.log.export(), health)


def restore(snapshot: Snapshot, fresh: bool = False) -> Engine:
    """A new engine. A `fresh` one has the knowledge, without the counters, sources and events."""
    try:
        _check_size(snapshot)
        engine = Engine(snapshot.spec)
        engine.learning = snapshot.learning
        engine.learner.restore(_under("learner.", snapshot.arrays), snapshot.format)
        _restore_horizons(engine, snapshot)
        if fresh:
            engine.inherited[:] = engine.totals()
            engine.counters.rescalings[:] = engine.learner.rescalings
            engine.foresight.forget_robot()
        else:
            _restore_own(engine, snapshot)
        engine.foresight.check(len(engine.sources))
        if snapshot.format < 3:
            engine.foresight.fit_coverage()
        engine.log.restore(replace(snapshot.events, events=()) if fresh else snapshot.events)
        _restore_health(engine, snapshot, fresh)
    except ValueError as error:
        raise files.inconsistent("model", error) from None
    return engine


def try_out(snapshot: Snapshot) -> None:
    """Refuse a file whose learner would soon predict NaN, by teaching a throwaway copy of it.

    Edited numbers can each be within their bounds and still make no sense together, as in a
    covariance that is not positive definite. A checkpoint of our own needs no such trial.
    """
    engine = restore(snapshot)
    learner, encoding, rng = engine.learner, engine.encoding, np.random.default_rng(0)
    low, high = learner.input_range()
    x = low + rng.random((_TRIAL_SAMPLES, encoding.inputs)) * (high - low)
    y, std = learner.predict(x), learner.std(x[:1])
    learner.learn(x, y[::-1].copy(), np.empty_like(y), np.empty(len(x), np.bool_))
    numbers = y, std, learner.predict(x), learner.std(x[:1]), *learner.export().values()
    if not all(np.isfinite(array).all() for array in numbers):
        cause = ValueError("its learner's numbers do not stay finite as it learns")
        raise files.inconsistent("model", cause)


def _restore_health(engine: Engine, snapshot: Snapshot, fresh: bool) -> None:
    def recall(body: int) -> Learner:
        learner = new_learner(engine.spec, engine.encoding)
        learner.restore(_under("learner.", snapshot.arrays), snapshot.format)
        learner.set_body(body)
        return learner

    if engine.monitor is None:
        return
    roster = engine.monitor.roster
    if snapshot.format < 3:
        diagnosis = _under("learner.diagnosis.", snapshot.arrays)
        health_storage.adopt(roster, snapshot.events.events, diagnosis, recall)
    elif snapshot.health is None:
        raise ValueError("it lacks its health")
    else:
        health_storage.restore(roster, snapshot.health, _under("health.", snapshot.arrays))
    if fresh:
        roster.situation.since = roster.situation.onset = 0


def _restore_horizons(engine: Engine, snapshot: Snapshot) -> None:
    views, arrays = engine.foresight.known(), _under("horizons.", snapshot.arrays)
    if snapshot.format < 3:
        arrays = migration.horizons_of(snapshot, like=views)
    _fill(_horizons(engine), _prefixed("horizons.", arrays))


def _restore_own(engine: Engine, snapshot: Snapshot) -> None:
    arrays = {
        name: a
        for name, a in snapshot.arrays.items()
        if not name.startswith(("learner.", "horizons.", "health."))
    }
    tallies, source = _tallies(engine), {"backtests.source": np.full(1, IDLE)}
    if snapshot.format == 1:
        arrays = tallies | migration.from_format_1(arrays, engine.encoding.states)
    if snapshot.format < 3:
        idle = _prefixed("backtests.", engine.foresight.running()) | source
        arrays = migration.from_format_2(arrays, engine.encoding.channels.history) | idle
    engine.sources.admit(snapshot.sources)
    files.check_arrays(
        arrays, like=tallies | source | _prefixed("sources.", engine.sources.export()[1])
    )
    engine.encoding.channels.check_states(arrays["sources.states"], "a past state")
    engine.sources.restore(_under("sources.", arrays))
    for name, array in tallies.items():
        array[...] = arrays[name]
    # Restored sources take the slots in their order.
    engine.foresight.state.schedule.slot[:] = arrays["backtests.source"]
    statistics.check(engine.statistics)
    excitation.check(engine.moments)
    counts = np.concatenate(
        (*engine.counters, engine.inherited, engine.totals() - engine.inherited)
    )
    if ((counts < 0) | (counts >= 2**62)).any():
        raise ValueError("a count is out of range")


def _tallies(engine: Engine) -> files.Arrays:
    """Views of the counters, the statistics and the running backtests."""
    counters = engine.counters._asdict() | {"inherited": engine.inherited}
    sums = statistics.named_arrays(engine.statistics)
    sums |= _prefixed("inputs.", excitation.named_arrays(engine.moments))
    running = _prefixed("backtests.", engine.foresight.running())
    return _prefixed("counters.", counters) | _prefixed("statistics.", sums) | running


def _horizons(engine: Engine) -> files.Arrays:
    return _prefixed("horizons.", engine.foresight.known())


def _followed_source(engine: Engine) -> Ints:
    """The place of the backtests' source among the stored ones. They end with their source."""
    slots, slot = engine.sources.slots(), engine.foresight.state.schedule.slot.item()
    return np.full(1, slots.index(slot) if slot in slots else min(slot, IDLE))


def _fill(views: files.Arrays, arrays: files.Arrays) -> None:
    files.check_arrays(arrays, like=views)
    for name, view in views.items():
        view[...] = arrays[name]


def _check_size(snapshot: Snapshot) -> None:
    """Keeps a small file from making the loader allocate a huge learner."""
    held = sum(array.nbytes for array in snapshot.arrays.values())
    spec = replace(snapshot.spec, rehearsals=0)  # its samples may be few as yet
    if learner_memory(spec, Encoding(spec.channels())) > 10 * held + 2**26:
        raise ValueError("it holds far less than a model of its settings does")


def _prefixed(prefix: str, arrays: files.Arrays) -> files.Arrays:
    return {prefix + name: array for name, array in arrays.items()}


def _under(prefix: str, arrays: files.Arrays) -> files.Arrays:
    return {name.removeprefix(prefix): a for name, a in arrays.items() if name.startswith(prefix)}
