"""Decoding a bag's messages, one topic at a time, so that an odd topic harms no other."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache
from typing import Any

from rosbags.interfaces import Connection, MessageDefinitionFormat
from rosbags.typesys import Stores, get_types_from_idl, get_types_from_msg, get_typestore
from rosbags.typesys.store import Typestore

from oeelm_client.core.errors import InputError

Decoder = Callable[[bytes], Any]

# Bags from before ROS 2 Iron do not hold the definitions of their messages, nor say which
# distribution wrote them. A few messages, such as `Marker`, differ among these.
_DISTRIBUTIONS = (Stores.ROS2_HUMBLE, Stores.ROS2_FOXY, Stores.ROS2_JAZZY)
_ROS2_CONTROL = {
    "control_msgs/msg/InterfaceValue": "string[] interface_names\nfloat64[] values",
    "control_msgs/msg/DynamicJointState": (
        "std_msgs/Header header\nstring[] joint_names\nInterfaceValue[] interface_values"
    ),
}
_IDL_SEPARATOR = "=" * 80 + "\nIDL: "


def find_decoder(connection: Connection, head: Sequence[bytes], ros1: bool) -> Decoder:
    """The first definition that fits most of a topic's first messages. Raises `InputError`."""
    kind, cause = connection.msgtype, None
    for store in _stores(connection, ros1):
        if kind not in store.fielddefs:
            continue
        method = store.deserialize_ros1 if ros1 else store.deserialize_cdr
        failures = 0
        for data in head:
            try:
                method(data, kind)
            except Exception as error:  # of `struct`, a codec or NumPy, as the bytes may have it
                failures, cause = failures + 1, error
        if 2 * failures <= len(head):
            return lambda data: method(data, kind)
    if cause is None:
        raise InputError(f"the bag does not define {kind}")
    raise InputError(f"its messages do not fit the definition of {kind}")


def _stores(connection: Connection, ros1: bool) -> Iterator[Typestore]:
    definition = connection.msgdef
    if definition.format != MessageDefinitionFormat.NONE and definition.data.strip():
        is_msg = definition.format == MessageDefinitionFormat.MSG
        yield _own_store(connection.msgtype, definition.data, is_msg)
    if not ros1:
        yield from map(_standard_store, _DISTRIBUTIONS)


@cache
def _own_store(kind: str, text: str, is_msg: bool) -> Typestore:
    store = get_typestore(Stores.EMPTY)
    try:
        if is_msg:
            store.register(get_types_from_msg(text, kind))
        elif text.startswith(_IDL_SEPARATOR):
            parts = (part.partition("\n")[2] for part in text.split(_IDL_SEPARATOR)[1:])
            store.register({k: v for part in parts for k, v in get_types_from_idl(part).items()})
        else:
            store.register(get_types_from_idl(text))
    except Exception:  # A definition that cannot be parsed is as good as none.
        return get_typestore(Stores.EMPTY)
    return store


@cache
def _standard_store(distribution: Stores) -> Typestore:
    store = get_typestore(distribution)
    for kind, text in _ROS2_CONTROL.items():
        store.register(get_types_from_msg(text, kind))
    return store
