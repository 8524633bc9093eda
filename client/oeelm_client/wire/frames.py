"""The frames of a model's stream: one set of types for JSON and MessagePack.

`docs/reference/protocol.md` is the specification. A request with an unknown field is refused, so
that a misspelling shows. A newer server may send more fields and more types of frame, which readers
skip.
"""

import re
from enum import IntEnum
from typing import Annotated, ClassVar, get_args

import msgspec
import numpy as np
from msgspec import Meta, Struct
from numpy.typing import ArrayLike, NDArray

from oeelm_client.core.errors import InputError
from oeelm_client.wire.health import Health

PROTOCOL = 1
MAX_SEQ = 2**53  # so that a reader of JSON may hold it in a double
SHORT_BYTES = 16 * 1024  # a server answers a frame of up to this size the quickest way
NAME_PATTERN = r"[A-Za-z0-9][A-Za-z0-9_.-]{0,63}"

Seq = Annotated[int, Meta(ge=1, le=MAX_SEQ)]
Source = Annotated[str, Meta(min_length=1, max_length=128)] | int

Number = float | None  # JSON has no NaN, so null stands for it
Vector = list[Number] | dict[str, Number]
VectorOrRows = list[Number | Vector] | dict[str, Number]
Packed = bytes  # MessagePack only: little-endian float64, row after row
PACKED = np.dtype("<f8")


class Close(IntEnum):
    """Why the server closed a socket. But for 1012, an `Error` frame with the cause comes first."""

    UNAVAILABLE = 1012
    STORAGE_FAILED = 1013
    MODEL_DELETED = 4404
    MODEL_REPLACED = 4409
    SUPERSEDED = 4410


class _Request(Struct, forbid_unknown_fields=True, omit_defaults=True, gc=False):
    pass


class Learn(_Request, tag="learn", kw_only=True):
    """One sample. Answered by `Ack`, whose `predicted` is packed if `state` was."""

    seq: Seq
    state: Vector | Packed
    action: Vector | Packed = []
    next_state: Vector | Packed
    source: Source | None = None
    first: bool | None = None
    health: bool = False  # asks for it in the `Ack`


class LearnMany(_Request, tag="learn_many", kw_only=True):
    """Samples that are learned together or not at all, under one `seq`. Answered like `Learn`."""

    seq: Seq
    states: list[Vector] | Packed
    actions: list[Vector] | Packed = []
    next_states: list[Vector] | Packed
    sources: list[Source | None] | None = None
    first: list[bool | None] | None = None


class Past(_Request):
    """The steps before a query, oldest first: for all its rows, or a list for each row."""

    states: list[VectorOrRows]
    actions: list[VectorOrRows] = []


class Predict(_Request, tag="predict", kw_only=True):
    """A query of one row or a batch. Its `seq` is only echoed in the `Prediction`."""

    seq: Annotated[int, Meta(ge=0, le=MAX_SEQ)] | None = None
    state: VectorOrRows
    action: VectorOrRows = []
    return_std: bool = False
    past: Past | None = None
    source: Source | None = None


class Sync(_Request, tag="sync"):
    """Asks for `Synced`, which comes when all before it survives a power cut."""

    seq: ClassVar[None] = None


class _Reply(Struct, omit_defaults=True, gc=False):
    pass


class Hello(_Reply, tag="hello"):
    """The server's first frame, always in JSON."""

    protocol: int
    generation: str
    state: list[str]
    action: list[str]
    samples: int
    last_seq: int
    max_frame_bytes: int
    max_batch: int


class Ack(_Reply, tag="ack"):
    """The samples of `seq` are journalled. `predicted` was made before each update."""

    seq: int
    samples: int
    predicted: list[float | list[float]] | Packed | None = None
    duplicate: bool = False
    paused: bool = False
    synced: int | None = None  # the last `seq` that survives a power cut, unless this one does
    health: Health | None = None  # just after the sample


class Synced(_Reply, tag="synced"):
    last_seq: int
    samples: int


class Prediction(_Reply, tag="prediction"):
    seq: int | None
    samples: int
    next_state: list[float | list[float]]
    std: list[float | list[float]] | None = None


class Error(_Reply, tag="error"):
    """A refusal. `seq` is null if the frame had none to read, or the error answers no frame.

    `retryable` says whether the same request may succeed later. Servers before 0.2 leave it out.
    """

    seq: int | None
    code: str
    message: str
    retryable: bool | None = None


class _AnyReply(Struct):
    type: str


Request = Learn | LearnMany | Predict | Sync
Reply = Hello | Ack | Synced | Prediction | Error

_REPLY_TYPES = {kind.__struct_config__.tag for kind in get_args(Reply)}

encode_binary = msgspec.msgpack.Encoder().encode
_encode_json = msgspec.json.Encoder().encode
_json_replies: msgspec.json.Decoder[Reply] = msgspec.json.Decoder(Reply)
_binary_replies: msgspec.msgpack.Decoder[Reply] = msgspec.msgpack.Decoder(Reply)


def check_name(name: str) -> None:
    if not re.fullmatch(NAME_PATTERN, name):
        raise InputError(
            "a model's name is 1 to 64 letters, digits, '_', '-' and '.', starting with a letter"
            f" or digit, but {name[:80]!r} came",
            "invalid_name",
        )


def encode_text(frame: Request | Reply) -> str:
    return _encode_json(frame).decode()


def decode_reply(data: str | bytes) -> Reply | None:
    """A text frame as JSON, a binary one as MessagePack. Raises `msgspec.DecodeError`.

    A frame of an unknown type gives `None`. It answers no request.
    """
    try:
        return _json_replies.decode(data) if isinstance(data, str) else _binary_replies.decode(data)
    except msgspec.ValidationError:
        if isinstance(data, str):
            frame = msgspec.json.decode(data, type=_AnyReply)
        else:
            frame = msgspec.msgpack.decode(data, type=_AnyReply)
        if frame.type in _REPLY_TYPES:
            raise
        return None


def pack(values: ArrayLike) -> Packed:
    return np.asarray(values, PACKED).tobytes()


def unpack(data: Packed) -> NDArray[np.float64]:
    """A flat, read-only view of packed numbers."""
    if len(data) % 8:
        raise InputError(f"packed numbers take 8 bytes each, but {len(data)} came", "wrong_length")
    return np.frombuffer(data, PACKED)
