"""What a stream's frames hold: above all their samples, checked by the model."""

from typing import Any, NamedTuple

from oeelm.model import Samples, ServedModel
from oeelm.store import SOURCE_PREFIX
from oeelm_client.core.errors import InputError
from oeelm_client.wire.frames import MAX_SEQ, Learn, LearnMany, Packed, Predict, Source, unpack


class Short(NamedTuple):
    """The samples of a short frame, which cost less as bytes than as arrays."""

    rows: list[Packed]
    sources: list[str]
    first: list[bool | None]


def short(model: ServedModel, frame: Learn | LearnMany, own: str) -> Short | None:
    """`own` is the socket's source. `None` for a batch that is not packed, or not well formed."""
    channels = model.channels
    if isinstance(frame, Learn):
        state, action, after = frame.state, frame.action, frame.next_state
        if type(state) is bytes and type(action) is bytes and type(after) is bytes:
            row = channels.check_packed(state, action, after)
        else:
            row = channels.check_sample(_vector(state), _vector(action), _vector(after))
        return Short([row], [_source(frame.source, own)], [frame.first])
    states, actions, afters = frame.states, frame.actions, frame.next_states
    if not (type(states) is bytes and type(actions) is bytes and type(afters) is bytes):
        return None
    s, a = 8 * len(channels.state), 8 * len(channels.action)
    n = len(states) // s
    sources = [None] * n if frame.sources is None else frame.sources
    first: list[bool | None] = [None] * n if frame.first is None else frame.first
    lengths = len(states), len(actions), len(afters), len(sources), len(first)
    if not n or lengths != (n * s, n * a, n * s, n, n):
        return None
    rows = [
        channels.check_packed(
            states[i * s : i * s + s], actions[i * a : i * a + a], afters[i * s : i * s + s]
        )
        for i in range(n)
    ]
    return Short(rows, [_source(source, own) for source in sources], first)


def many(model: ServedModel, frame: LearnMany, own: str) -> Samples:
    spec, sources = model.spec, frame.sources
    return model.check_many(
        _rows(frame.states, len(spec.state), "states"),
        _rows(frame.actions, len(spec.action), "actions"),
        _rows(frame.next_states, len(spec.state), "next_states"),
        own if sources is None else [_source(name, own) for name in sources],
        frame.first,
    )


def count(model: ServedModel, frame: Learn | LearnMany) -> int:
    """How many samples a frame has, or claims to have. Its rows need not be decoded."""
    if isinstance(frame, Learn):
        return 1
    packed = type(frame.states) is bytes
    return len(frame.states) // (8 * len(model.spec.state) if packed else 1)


def is_one_row(frame: Predict) -> bool:
    """Whether it asks for one prediction, with the socket's own history."""
    if frame.past is not None or frame.source is not None:
        return False
    return not any(
        type(value) is list and value and type(value[0]) in (list, dict)
        for value in (frame.state, frame.action)
    )


def salvage(fields: dict[Any, Any]) -> tuple[int | None, bool]:
    """The `seq` of a malformed frame if it has a valid one, and whether it was a query."""
    seq = fields.get("seq")
    valid = type(seq) is int and 0 <= seq <= MAX_SEQ
    return seq if valid else None, fields.get("type") == "predict"


def _vector(value: Any) -> Any:
    return unpack(value) if type(value) is bytes else value


def _rows(value: Any, width: int, what: str) -> Any:
    if type(value) is not bytes:
        return value
    numbers = unpack(value)
    if not numbers.size:
        return []
    if not width or numbers.size % width:
        raise InputError(
            f"{what} has {numbers.size} packed numbers; expected rows of {width}", "wrong_length"
        )
    return numbers.reshape(-1, width)


def _source(named: Source | None, own: str) -> str:
    if isinstance(named, str) and named.startswith(SOURCE_PREFIX):
        raise InputError(
            f"source is {named!r}; names that start with {SOURCE_PREFIX!r} are the server's own"
        )
    return own if named is None else str(named)
