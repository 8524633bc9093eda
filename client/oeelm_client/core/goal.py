"""The arguments of `inverse`, checked. The local and the remote model refuse the same ones."""

from collections.abc import Mapping, Sequence
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np

from oeelm_client.core.channels import Channels, Past
from oeelm_client.core.errors import InputError
from oeelm_client.core.query import Query
from oeelm_client.core.vectors import Vectors, listed, read_vectors, unknown_channel
from oeelm_client.predictor import least_squares
from oeelm_client.predictor.network import Floats

MOST_STEPS = 1000


class Goal(NamedTuple):
    """Each array is as the user shaped it: with a batch axis B, or shared by all rows.

    M is the number of *motors*: the action channels that are commanded, which the context is not.
    """

    query: Query  # its action holds the context, and zeros for the motors
    target: dict[str, Floats]  # () or (B,)
    low: Floats | None  # (M,) or (B, M)
    high: Floats | None
    steps: int
    context: Floats  # (A - M,) or (B, A - M)

    @property
    def predictions(self) -> int:
        """The most one-step predictions that solving one row can take."""
        motors = self.query.action.shape[-1] - self.context.shape[-1]
        return self.steps * least_squares.most_evaluations(motors)

    def arguments(self, part: Query) -> tuple[Vectors, Floats | None, Floats | None, int, Floats]:
        """Those of `inverse` from `target` to `context`, for a part of the query's rows."""
        rows = slice(part.first_row, part.first_row + part.rows)

        def cut(array: Floats, shared: int) -> Floats:
            return array if array.ndim == shared else array[rows]

        low, high = (None if bound is None else cut(bound, 1) for bound in (self.low, self.high))
        target = {name: cut(column, 0) for name, column in self.target.items()}
        return target, low, high, self.steps, cut(self.context, 1)


def check_inverse(
    channels: Channels,
    state: Vectors,
    target: Vectors,
    low: Vectors = None,
    high: Vectors = None,
    steps: int = 1,
    context: Vectors = None,
    past: Past | None = None,
) -> Goal:
    """Raises `InputError`. The fields of the result are valid arguments again."""
    if not channels.motor_index:
        raise InputError("the model has no commanded action channel, so nothing can be solved for")
    if isinstance(steps, bool) or not isinstance(steps, Integral) or not 1 <= steps <= MOST_STEPS:
        raise InputError(f"steps is {steps!r:.60}; expected a whole number, 1 to {MOST_STEPS}")
    names, values = _target(channels, target)
    least, most = _bound(channels, low, "low"), _bound(channels, high, "high")
    measured = _context(channels, context)

    action = np.zeros((*measured.shape[:-1], len(channels.action)))
    if channels.context:
        action[..., [channels.action.index(name) for name in channels.context]] = measured
    query = channels.check_query(state, action, past)
    given = {"target": values, "low": least, "high": most}
    sizes = {what: len(rows) for what, rows in given.items() if rows is not None and rows.ndim > 1}
    if query.batch is not None:
        sizes["state, context or past"] = query.batch
    if len(set(sizes.values())) > 1:
        counts = ", ".join(f"{what} has {size}" for what, size in sizes.items())
        raise InputError(f"the numbers of rows differ: {counts}", "wrong_length")
    if least is not None and most is not None and (crossed := least > most).any():
        motor = channels.action[channels.motor_index[np.argwhere(crossed)[0, -1]]]
        raise InputError(f"low exceeds high in the channel {motor!r}")

    query = query._replace(batch=max(sizes.values(), default=None))
    columns = {name: values[..., place] for place, name in enumerate(names)}
    return Goal(query, columns, least, most, int(steps), measured)


def _target(channels: Channels, target: Vectors) -> tuple[Sequence[str], Floats]:
    """The names of the channels that have a target, in the state's order, and their values."""
    first = target[0] if isinstance(target, list | tuple) and target else target
    names: Sequence[str] = channels.state
    if isinstance(first, Mapping):
        names = [name for name in channels.state if name in first]
        if len(names) < len(first):
            unknown = next(name for name in first if name not in names)
            raise unknown_channel("target", unknown, channels.state)
    if target is None or not names:
        raise InputError(
            f"target names no channel; give a value for any of {listed(channels.state)}",
            "missing_channel",
        )
    values = read_vectors(_spread(target, names), names, "target", (1, 2))
    for quaternion in channels.quaternions:
        if 0 < len(set(quaternion).intersection(names)) < 4:
            raise InputError(
                f"target has a part of the quaternion {listed(quaternion)}; give all four channels",
                "missing_channel",
            )
        if quaternion[0] in names:
            Channels(quaternion, (), quaternions=[quaternion]).check_states(
                values[..., [names.index(name) for name in quaternion]], "target", (1, 2)
            )
    return names, values


def _spread(target: Vectors, names: Sequence[str]) -> Vectors:
    """Where some channels have a column of targets, a single number stands for a column too."""
    if not isinstance(target, Mapping) or len(target) == 1:
        return target
    given: Mapping[str, Any] = target
    values = given.values()
    lengths = [len(v) for v in values if isinstance(v, list | tuple) or getattr(v, "ndim", 0) > 0]
    if not lengths:
        return target
    return {n: [given[n]] * lengths[0] if isinstance(given[n], Real) else given[n] for n in names}


def _bound(channels: Channels, bound: Vectors, what: str) -> Floats | None:
    """One number for all motors, one for each, or a whole action whose context is ignored."""
    if bound is None:
        return None
    motors = [channels.action[place] for place in channels.motor_index]
    if isinstance(bound, Real):
        bound = [bound] * len(motors)
    try:
        return read_vectors(bound, motors, what, (1, 2))
    except InputError as error:
        if not channels.context or error.code not in ("wrong_length", "unknown_channel"):
            raise
        try:
            return read_vectors(bound, channels.action, what, (1, 2))[..., channels.motor_index]
        except InputError:
            raise error from None


def _context(channels: Channels, context: Vectors) -> Floats:
    if context is None:
        if channels.context:
            raise InputError(
                f"the model has the context {listed(channels.context)}, which is not solved for;"
                " give its present values as context=",
                "missing_channel",
            )
        return np.empty(0)
    return read_vectors(context, channels.context, "context", (1, 2))
