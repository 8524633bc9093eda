"""What a stream's frames hold: above all their samples, checked by the model."""

from typing import Any

from oeelm.model import Samples, ServedModel
from oeelm.store import SOURCE_PREFIX
from oeelm_client.errors import InputError
from oeelm_client.frames import MAX_SEQ, Learn, LearnMany, Packed, Predict, Source, unpack
from oeelm_client.sources import check_source


def one(model: ServedModel, frame: Learn, own: str) -> tuple[Packed, str]:
    """The sample's row and source. `own` is the socket's."""
    source = own if frame.source is None else check_source(_named(frame.source))
    state, action, next_state = frame.state, frame.action, frame.next_state
    if type(state) is bytes and type(action) is bytes and type(next_state) is bytes:
        return model.channels.check_packed(state, action, next_state), source
    return model.channels.check_sample(_vector(state), _vector(action), _vector(next_state)), source


def many(model: ServedModel, frame: LearnMany, own: str) -> Samples:
    spec, sources = model.spec, frame.sources
    return model.check_many(
        _rows(frame.states, len(spec.state), "states"),
        _rows(frame.actions, len(spec.action), "actions"),
        _rows(frame.next_states, len(spec.state), "next_states"),
        own if sources is None else [own if name is None else _named(name) for name in sources],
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


def _named(source: Source) -> Source:
    if isinstance(source, str) and source.startswith(SOURCE_PREFIX):
        raise InputError(
            f"source is {source!r}; names that start with {SOURCE_PREFIX!r} are the server's own"
        )
    return source
