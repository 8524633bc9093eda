"""Answers to checked queries. They change nothing and share no buffer, so threads may ask."""

import numpy as np

from oeelm.kernels.compiled import Floats, Ints
from oeelm.model import core, sources
from oeelm.model.engine import Engine
from oeelm_client import predictor
from oeelm_client.channels import Query
from oeelm_client.results import Linearization
from oeelm_client.vectors import place


def predict(engine: Engine, query: Query, source: str) -> Floats:
    windows, _ = _windows(engine, query, query.action, source)
    return query.shaped(_advance(engine, windows, engine.learner.predict(_encode(engine, windows))))


def predict_with_std(engine: Engine, query: Query, source: str) -> tuple[Floats, Floats]:
    windows, _ = _windows(engine, query, query.action, source)
    x = _encode(engine, windows)
    changes, states = engine.learner.predict(x), windows[:, -1, : engine.encoding.states]
    std = engine.encoding.spread(states, changes, engine.learner.std(x))
    return query.shaped(_advance(engine, windows, changes)), query.shaped(std)


def rollout(engine: Engine, query: Query, source: str) -> Floats:
    windows, _ = _windows(engine, query, predictor.first_action(query), source)
    plans = query.action if query.action.ndim == 3 else query.action[None]
    fence = engine.encoding.fence(np.atleast_2d(query.state), *engine.learner.input_range())
    x = _encode(engine, windows)
    paths = np.empty((len(windows), plans.shape[1], engine.encoding.states))
    for step in range(plans.shape[1]):
        core.roll_on(engine.core, step, engine.learner.predict(x), plans, *fence, windows, x, paths)
    return query.shaped(paths)


def linearize(engine: Engine, query: Query, source: str) -> Linearization:
    windows, depth = _windows(engine, query, query.action, source)
    result = predictor.linearize(engine.encoding, engine.learner.network(), query, windows, depth)
    changes = engine.learner.predict(_encode(engine, windows))  # `predict`'s, to the last bit
    return result._replace(next_state=query.shaped(_advance(engine, windows, changes)))


def _windows(engine: Engine, query: Query, action: Floats, source: str) -> tuple[Floats, Ints]:
    """Each row's window, and how many of its past steps are real."""
    windows, depth = engine.encoding.windows(query, action)
    if engine.spec.history and query.past is None:
        row, slot = core.recall(engine.core, engine.sources.slot(source), windows, depth)
        if slot < 0:
            state = place("the state", [row] * (query.state.ndim - 1))
            raise engine.encoding.channels.missing_past(
                f"{state} is the latest next_state of several sources, and no source= names one"
                if slot == sources.AMBIGUOUS
                else f"{state} is not the latest next_state of any source"
            )
    return windows, depth


def _encode(engine: Engine, windows: Floats) -> Floats:
    x = np.empty((len(windows), engine.encoding.inputs))
    core.encode_all(engine.core, windows, x)
    return x


def _advance(engine: Engine, windows: Floats, changes: Floats) -> Floats:
    states = np.empty((len(windows), engine.encoding.states))
    core.advance_all(engine.core, windows, changes, states)
    return states
