"""The verbs that ask, for a model and for its predictor alike. `inverse.py` has the fourth."""

import numpy as np

from oeelm_client.core.query import Query
from oeelm_client.predictor.dynamics import Start, Version
from oeelm_client.predictor.jacobians import d_window
from oeelm_client.predictor.network import Floats
from oeelm_client.wire.results import Linearization


def predict(version: Version, query: Query, with_std: bool) -> Floats | tuple[Floats, Floats]:
    def answer(start: Start) -> list[Floats]:
        dynamics, windows = start.dynamics, start.windows
        inputs = dynamics.encode(windows)
        states = dynamics.advance(windows, inputs)
        return [states, dynamics.std(windows, inputs)] if with_std else [states]

    result = version.answer(query, answer, version.dynamics.row_numbers)
    return (result[0], result[1]) if with_std else result[0]


def rollout(version: Version, query: Query, with_std: bool) -> Floats | tuple[Floats, Floats]:
    plans = query.plans()

    def answer(start: Start) -> list[Floats]:
        own = plans if len(plans) in (1, len(start.rows)) else plans[start.rows]
        return start.dynamics.roll_out(start.windows, own, with_std)

    path = plans.shape[1] * version.dynamics.encoding.states
    result = version.answer(query, answer, version.dynamics.row_numbers + (2 + 6 * with_std) * path)
    return (result[0], result[1]) if with_std else result[0]


def linearize(version: Version, query: Query, wants_past: bool) -> Linearization:
    """In bounded memory, apart from the result.

    Where a network sees the past, its derivatives by the present alone are no linear model of the
    robot: much of the state's effect lies in those by the past. So a caller gets them only if it
    `wants_past`, and otherwise those of the prediction without a past.
    """
    encoding, plain = version.dynamics.encoding, None if wants_past else version.without_past
    size, history = encoding.states, encoding.channels.history

    def answer(start: Start) -> list[Floats]:
        dynamics, _, windows, depth = start
        if plain:
            dynamics, windows = plain, windows[:, -1:]
        d_steps = d_window(dynamics, windows, depth)
        d_past = np.zeros((len(windows), history, *d_steps.shape[2:]))
        d_past[:, : d_steps.shape[1] - 1] = d_steps[:, :-1]
        halves = (d[..., part] for d in (d_steps[:, -1], d_past) for part in np.s_[:size, size:])
        return [start.step(), *(half.copy() for half in halves)]

    features = len((plain or version.dynamics).network().bias)
    numbers = (size + 4) * (features + 6 * encoding.inputs + 4 * size)
    next_state, d_state, d_action, d_states, d_actions = version.answer(query, answer, numbers)
    return Linearization(next_state, d_state, d_action, (d_states, d_actions))
