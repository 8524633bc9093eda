"""Writers of the logs that tests read."""

import struct
from pathlib import Path

import h5py
import numpy as np
from rosbags import rosbag1, rosbag2
from rosbags.interfaces import Nodetype
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

START = 1_726_473_748_807_669_612


class BagWriter:
    def __init__(self, folder, kind):
        self.ros1 = kind == "ros1"
        self.kind = kind
        self.path = folder / ("log.bag" if self.ros1 else "log")
        self.store = get_typestore(Stores.ROS1_NOETIC if self.ros1 else Stores.ROS2_HUMBLE)
        if self.ros1:
            definition = "geometry_msgs/TransformStamped[] transforms"
            self.store.register(get_types_from_msg(definition, "tf2_msgs/msg/TFMessage"))
        self.messages = []
        self.odd_topics = {}  # each with its type, its definition and the bytes of a message

    def message(self, kind, **given):
        """With zeros and empty arrays for all that is not given."""

        def blank(node, details):
            if node == Nodetype.NAME:
                return self.message(details)
            if node == Nodetype.BASE:
                return "" if details[0] == "string" else 0
            (inner, base), length = details
            if inner == Nodetype.NAME or base[0] == "string":
                return []
            return np.zeros(length if node == Nodetype.ARRAY else 0, base[0])

        fields = {name: blank(*field) for name, field in self.store.fielddefs[kind][1]}
        return self.store.types[kind](**fields | given)

    def add(self, time, topic, kind, **given):
        self.messages.append((int(time), topic, self.message(kind, **given)))

    def header(self, stamp):
        time = self.store.types["builtin_interfaces/msg/Time"](*divmod(int(stamp), 10**9))
        return self.message("std_msgs/msg/Header", stamp=time, frame_id="map")

    def joints(self, time, names, position, velocity=(), effort=(), stamp=0, topic="/joint_states"):
        arrays = [np.array(values, float) for values in (position, velocity, effort)]
        kind = self.store.types["sensor_msgs/msg/JointState"]
        self.messages.append((int(time), topic, kind(self.header(stamp), list(names), *arrays)))

    def command(self, time, speed):
        linear = self.message("geometry_msgs/msg/Vector3", x=speed)
        self.add(time, "/cmd_vel", "geometry_msgs/msg/Twist", linear=linear)

    def transform(self, time, frame, x, stamp=0):
        kind = "geometry_msgs/msg/TransformStamped"
        one = self.message(kind, header=self.header(stamp), child_frame_id=frame)
        one.transform.translation.x = x
        self.add(time, "/tf", "tf2_msgs/msg/TFMessage", transforms=[one])

    def write(self, compression=None):
        if self.ros1:
            writer, serialize = rosbag1.Writer(self.path), self.store.serialize_ros1
        else:
            storage = rosbag2.StoragePlugin[self.kind.upper()]
            writer = rosbag2.Writer(self.path, version=9, storage_plugin=storage)
            serialize = self.store.serialize_cdr
        if compression:
            writer.set_compression(
                rosbag2.CompressionMode[compression], rosbag2.CompressionFormat.ZSTD
            )
        connections = {}
        with writer:
            for topic, (kind, text, data) in self.odd_topics.items():
                odd = writer.add_connection(topic, kind, msgdef=text, rihs01="RIHS01_0")
                writer.write(odd, START, data)
            for time, topic, message in self.messages:
                kind = message.__msgtype__
                if topic not in connections:
                    connections[topic] = writer.add_connection(topic, kind, typestore=self.store)
                writer.write(connections[topic], time, serialize(message, kind))
        return self.path


def ulog(topics):
    """The bytes of a ULog. `topics` has (name, instance, array field, microseconds, rows)."""

    def record(kind, payload):
        return struct.pack("<HB", len(payload), ord(kind)) + payload

    formats = {
        name: f"{name}:uint64_t timestamp;float[{len(rows[0])}] {field};"
        for name, _, field, _, rows in topics
    }
    parts = [
        b"ULog\x01\x12\x35\x01" + bytes(8),
        *(record("F", f.encode()) for f in formats.values()),
    ]
    for number, (name, instance, _, times, rows) in enumerate(topics):
        parts.append(record("A", struct.pack("<BH", instance, number) + name.encode()))
        for time, row in zip(times, rows, strict=True):
            parts.append(record("D", struct.pack(f"<HQ{len(row)}f", number, time, *row)))
    return b"".join(parts)


def save_mat73(path, variables):
    """MATLAB's version 7.3: HDF5 behind a header, with reversed axes and cells as references."""

    def put(group, name, value):
        if isinstance(value, dict):
            node, kind = group.create_group(name), "struct"
            for field, inner in value.items():
                put(node, field, inner)
        elif isinstance(value, str):
            node = group.create_dataset(name, data=np.c_[list(map(ord, value))].astype("u2"))
            kind = "char"
        elif np.asarray(value).dtype == object:
            store = group.file.require_group("#refs#")
            items = [[put(store, str(len(store)), each).ref] for each in value]
            node, kind = group.create_dataset(name, data=items, dtype=h5py.ref_dtype), "cell"
        else:
            node, kind = group.create_dataset(name, data=np.atleast_2d(value).T), "double"
        node.attrs["MATLAB_class"] = np.bytes_(kind)
        return node

    with h5py.File(path, "w", userblock_size=512) as file:
        for name, value in variables.items():
            put(file, name, value)
    with Path(path).open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM")
