import re
import shutil
import sqlite3
from contextlib import closing

import numpy as np
import polars as pl
import pytest
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from oeelm.logs.options import LogOptions
from oeelm.logs.reading import read_logs
from oeelm.logs.suggest.overview import overview
from oeelm_client.core.errors import InputError
from tests.logs.writing import START, BagWriter

JOINTS = ["elbow", "shoulder", "wrist"]
STATE = ["/joint_states.position.*", "/joint_states.velocity.elbow"]
ACTION = ["/cmd_vel.linear.x"]


@pytest.fixture(params=["ros1", "sqlite3", "mcap"])
def bag(request, tmp_path):
    return BagWriter(tmp_path, request.param)


def record_arm(bag, rows=300):
    """Write an arm's motion as a careless driver would, and return the same as a table."""
    random = np.random.default_rng(0)
    times = START + np.cumsum(random.integers(8_000_000, 12_000_000, rows))
    commands = np.repeat(random.normal(size=rows // 30), 30)
    position, velocity = random.normal(size=(2, rows, 3)).cumsum(axis=1)
    for row, time in enumerate(times):
        if row % 30 == 0:
            bag.command(time, commands[row])
        order = random.permutation(3)
        names = [JOINTS[place] for place in order]
        bag.joints(time, names, position[row, order], velocity[row, order], [np.nan] * 3)
    columns = {f"/joint_states.position.{name}": position[:, n] for n, name in enumerate(JOINTS)}
    return pl.DataFrame({"t": times, **columns, STATE[1]: velocity[:, 0], ACTION[0]: commands})


def test_a_bag_gives_the_result_of_the_equal_csv(bag, tmp_path):
    record_arm(bag).write_csv(tmp_path / "log.csv")
    table = read_logs([tmp_path / "log.csv"], LogOptions(STATE, ACTION, time="t", rate=50))
    paths = [bag.write(), *bag.path.glob("*.db3"), *bag.path.glob("*.mcap")]
    assert len(table.steps.transitions()) > 140
    for path in paths:
        recording = read_logs([path], LogOptions(STATE, ACTION, rate=50))
        assert recording.channels == table.channels
        np.testing.assert_equal(tuple(recording.steps), tuple(table.steps))
        assert recording.skipped == 0


def test_a_bag_without_message_definitions(tmp_path):
    bag = BagWriter(tmp_path, "sqlite3")
    record_arm(bag)
    expected = read_logs([bag.write()], LogOptions(STATE, ACTION, rate=50)).steps
    with closing(sqlite3.connect(bag.path / "log.db3")) as database:
        database.executescript("DROP TABLE message_definitions; UPDATE schema SET schema_version=3")
    steps = read_logs([bag.path], LogOptions(STATE, ACTION, rate=50)).steps
    np.testing.assert_equal(tuple(steps), tuple(expected))


def test_a_second_driver_may_join_the_topic_late(bag):
    for n in range(60):
        bag.joints(START + n * 10**7, ["elbow"], [n])
        if n >= 50:
            bag.joints(START + n * 10**7 + 5 * 10**6, ["finger"], [-n - 0.5])
    steps = read_logs([bag.write()], LogOptions(STATE[:1], rate=100)).steps
    assert steps.states.tolist() == [[n, -n] for n in range(51, 60)]


def test_header_stamps_and_failed_readings(bag):
    for n, stamp in enumerate([1, 2, 3, 4, 5, 1, 2]):
        bag.joints(START + n * n, ["elbow"], [np.nan if n == 2 else n], stamp=stamp * 10**8)
    recording = read_logs([bag.write()], LogOptions(STATE[:1], time="header", rate=10))
    assert recording.steps.states[:, 0].tolist() == [0, 1, 3, 4, 5, 6]
    assert np.flatnonzero(recording.steps.first).tolist() == [0, 2, 4]
    assert (recording.rows, recording.skipped) == (7, 1)


def test_fields_are_listed_and_a_typo_gets_the_closest(bag):
    record_arm(bag)
    found = overview([bag.write()], LogOptions())
    assert {"/cmd_vel.angular.z", "/joint_states.effort.wrist"} < set(found.columns)
    assert len(found.columns) == 6 + 9
    assert "--state '/joint_states.position.*'" in found.command
    assert "--action '/cmd_vel.linear.*'" in found.command
    with pytest.raises(InputError, match=r"closest: '/joint_states\.position\.elbow'"):
        read_logs([bag.path], LogOptions(["/joint_states.position.elbo"]))


def test_odometry_by_the_suggested_names(bag):
    types = {name.split("/")[-1]: kind for name, kind in bag.store.types.items()}
    stamp = bag.store.types["builtin_interfaces/msg/Time"](0, 0)
    header = types["Header"](*[0] * bag.ros1, stamp, "map")
    for n in range(3):
        pose = types["Pose"](
            types["Point"](n, 0, 0), types["Quaternion"](0, 0, 0.6 * (-1) ** n, 0.8)
        )
        twist = types["Twist"](types["Vector3"](n, 0, 0), types["Vector3"](0, 0, 0))
        message = types["Odometry"](
            header,
            "base",
            types["PoseWithCovariance"](pose, np.zeros(36)),
            types["TwistWithCovariance"](twist, np.arange(36.0)),
        )
        bag.messages.append((START + n * 10**8, "/odom", message))
    command = overview([bag.write()], LogOptions()).command
    assert "--pose-position /odom.pose.pose.position.x," in command
    assert "--pose-orientation /odom.pose.pose.orientation.w," in command
    state = ["/odom.twist.twist.linear.x", "/odom.twist.covariance[7]", "*.orientation.w"]
    states = read_logs([bag.path], LogOptions(state)).steps.states
    assert states.tolist() == [[n, 7, 0.8] for n in range(3)]


def test_a_damaged_bag_is_refused_by_name(bag):
    record_arm(bag)
    path = bag.write()
    file = path if bag.ros1 else next(path.glob("log.*"))
    file.write_bytes(file.read_bytes()[:9000])
    tool = {"ros1": "rosbag reindex", "sqlite3": r"\.recover", "mcap": "mcap recover"}[bag.kind]
    with pytest.raises(InputError, match=rf"log.*cannot be read as a ROS bag.*cut short.*{tool}"):
        read_logs([path], LogOptions(STATE, ACTION, rate=50))


def arm_steps(path):
    recording = read_logs([path], LogOptions(STATE, ACTION, rate=50))
    return tuple(recording.steps), " ".join(recording.notes)


@pytest.mark.parametrize("kind", ["sqlite3", "mcap"])
@pytest.mark.parametrize("metadata", [None, b"", b"rosbag2_bagfile_information:\n  ver", b"\0\xff"])
def test_a_split_bag_without_its_metadata(tmp_path, kind, metadata):
    bag = BagWriter(tmp_path, kind)
    record_arm(bag)
    expected, _ = arm_steps(bag.write())
    folder, messages = tmp_path / "run #1", bag.messages
    folder.mkdir()
    for number, part in ((9, messages[:100]), (10, messages[100:])):
        bag.path, bag.messages = tmp_path / f"run_{number}", part
        shutil.move(next(bag.write().glob("run*")), folder)
    if metadata is not None:
        (folder / "metadata.yaml").write_bytes(metadata)
    steps, notes = arm_steps(folder)
    np.testing.assert_equal(steps, expected)
    assert "metadata.yaml is missing or damaged" in notes


@pytest.mark.parametrize("mode", ["FILE", "MESSAGE"])
def test_a_compressed_bag(tmp_path, mode):
    bag = BagWriter(tmp_path, "sqlite3")
    record_arm(bag)
    expected, _ = arm_steps(bag.write())
    bag.path = tmp_path / "packed"
    np.testing.assert_equal(arm_steps(bag.write(compression=mode)), (expected, ""))
    (bag.path / "metadata.yaml").unlink()
    (bag.path / "packed_1.db3").touch()  # as after a crash just when the bag was split
    steps, notes = arm_steps(bag.path)
    np.testing.assert_equal(steps, expected)
    assert "empty: packed_1.db3" in notes


def test_the_messages_in_a_leftover_write_ahead_log_are_read(tmp_path):
    bag = BagWriter(tmp_path, "sqlite3")
    record_arm(bag)
    expected, _ = arm_steps(bag.write())
    with closing(sqlite3.connect(bag.path / "log.db3", isolation_level=None)) as database:
        database.executescript(
            "CREATE TEMP TABLE late AS SELECT * FROM messages WHERE id > 150;"
            "DELETE FROM messages WHERE id > 150; PRAGMA journal_mode = WAL;"
            "INSERT INTO messages SELECT * FROM late"
        )
        crashed = shutil.copytree(bag.path, tmp_path / "crashed")
    before = {file: file.read_bytes() for file in crashed.iterdir()}
    for path in (crashed, crashed / "log.db3"):
        steps, notes = arm_steps(path)
        np.testing.assert_equal(steps, expected)
        assert "log.db3-wal" in notes
    assert before == {file: file.read_bytes() for file in crashed.iterdir()}


@pytest.mark.parametrize("kind", ["sqlite3", "mcap"])
def test_a_topic_that_cannot_be_read_harms_no_other(tmp_path, kind):
    bag = BagWriter(tmp_path, kind)
    record_arm(bag)
    expected, _ = arm_steps(bag.write())
    bag.path = tmp_path / "odd"
    bag.odd_topics = {
        "/garbled": ("std_msgs/msg/Float64", "float64 data", b"\0\1\0\0"),
        "/unparsed": ("my/msg/Unparsed", "?? !!", b"\0\1\0\0"),
        "/unknown": ("my/msg/Unknown", " ", b"\0\1\0\0"),
    }
    file = next(bag.write().glob("odd.*"))
    # A recorder that finds no definition writes this kind.
    content, count = re.subn(rb"(Unknown.{,4})ros2msg", rb"\1unknown", file.read_bytes())
    assert count and file.write_bytes(content)
    steps, notes = arm_steps(bag.path)
    np.testing.assert_equal(steps, expected)
    assert notes == ""
    with pytest.raises(InputError, match=r"/unknown \(the bag does not define my/msg/Unknown"):
        read_logs([bag.path], LogOptions(["/unknown.data"]))


def test_a_foxy_bag_with_a_message_that_humble_has_changed(tmp_path):
    bag = BagWriter(tmp_path, "sqlite3")
    bag.store = get_typestore(Stores.ROS2_FOXY)
    record_arm(bag)
    expected, _ = arm_steps(bag.write())
    bag.path = tmp_path / "foxy"
    for n in range(3):
        bag.add(START + n * 10**8, "/marker", "visualization_msgs/msg/Marker", id=n)
    with closing(sqlite3.connect(bag.write() / "foxy.db3")) as database:
        database.executescript("DROP TABLE message_definitions; UPDATE schema SET schema_version=3")
    np.testing.assert_equal(arm_steps(bag.path)[0], expected)
    assert read_logs([bag.path], LogOptions(["/marker.id"])).steps.states.tolist() == [
        [0],
        [1],
        [2],
    ]


def test_transforms_are_bound_by_frame_and_timed_by_their_own_stamps(bag):
    for n in range(40):
        frames = {"base": n} | ({"odom": -5} if n % 3 == 0 else {})
        for frame, x in reversed(frames.items()):
            bag.transform(START + n * 10**7 + n**3, frame, x, stamp=START + n * 10**7)
    wanted = "/tf.transforms.base.transform.translation.x"
    recording = read_logs([bag.write()], LogOptions([wanted], time="header"))
    assert recording.steps.states[:, 0].tolist() == list(range(40))
    with pytest.raises(InputError, match=r"transforms\[0\].*'odom'.*'base'"):
        read_logs([bag.path], LogOptions(["/tf.transforms[0].transform.translation.x"]))


def test_an_index_will_do_while_it_means_one_frame(bag):
    for n in range(3):
        bag.transform(START + n * 10**7, "base", n)
    recording = read_logs([bag.write()], LogOptions(["/tf.transforms[0].*.translation.x"]))
    assert recording.steps.states.tolist() == [[0], [1], [2]]


def test_a_dynamic_joint_state_is_bound_by_joint_and_interface(tmp_path):
    bag = BagWriter(tmp_path, "sqlite3")
    for kind, text in {
        "InterfaceValue": "string[] interface_names\nfloat64[] values",
        "DynamicJointState": (
            "std_msgs/Header header\nstring[] joint_names\nInterfaceValue[] interface_values"
        ),
    }.items():
        bag.store.register(get_types_from_msg(text, f"control_msgs/msg/{kind}"))
    random, interfaces = np.random.default_rng(0), ["effort", "position", "velocity"]
    for n in range(30):
        joints, values = random.permutation(3), []
        for joint in joints:
            order = random.permutation(3)
            names, numbers = [interfaces[each] for each in order], 100.0 * joint + 10 * order + n
            values.append(bag.store.types["control_msgs/msg/InterfaceValue"](names, numbers))
        fields = {"joint_names": [JOINTS[each] for each in joints], "interface_values": values}
        bag.add(START + n * 10**7, "/dynamic", "control_msgs/msg/DynamicJointState", **fields)
    with closing(sqlite3.connect(bag.write() / "log.db3")) as database:  # as Humble writes it
        database.executescript("DROP TABLE message_definitions; UPDATE schema SET schema_version=3")
    recording = read_logs([bag.path], LogOptions(["*.wrist"]))
    assert recording.channels.state == [f"/dynamic.{each}.wrist" for each in interfaces]
    assert recording.steps.states.tolist() == [[200 + n, 210 + n, 220 + n] for n in range(30)]


@pytest.mark.parametrize(
    ("offset", "outcome"),
    [(-0.001, None), (0.3, "0.300 s behind"), (-1.5, "clocks disagree"), (3600, "do not overlap")],
)
def test_two_clocks_are_never_mixed_silently(tmp_path, offset, outcome):
    bag = BagWriter(tmp_path, "mcap")
    for n, time in enumerate(range(START, START + 4 * 10**9, 2 * 10**7)):
        bag.command(time, n)
        bag.joints(time, ["elbow"], [n], stamp=time + round(offset * 10**9))
    options = LogOptions(STATE[:1], ACTION, time="header", rate=50)
    if abs(offset) > 1:
        with pytest.raises(InputError, match=f"{outcome}.*/cmd_vel.*--time recorded"):
            read_logs([bag.write()], options)
    else:
        notes = [note for note in read_logs([bag.write()], options).notes if "header" in note]
        assert [outcome in note for note in notes] == [True] * bool(outcome)


def test_a_second_publisher_of_the_same_joint_is_noticed_but_a_gripper_is_not(bag):
    for n in range(50):
        bag.joints(START + n * 10**7, ["elbow"], [n], [1])
        bag.joints(START + n * 10**7 + 100_000, ["finger"], [n])
        if n % 10 == 0:
            bag.joints(START + n * 10**7 + 200_000, ["elbow"], [0])
    (note,) = read_logs([bag.write()], LogOptions(["*.position.elbow"], rate=100)).notes
    assert "two layouts, in 50 and 5 messages" in note
    assert read_logs([bag.path], LogOptions(["*.position.finger"], rate=100)).notes == []


def test_replaced_and_wild_messages_are_counted(bag):
    for n in range(100):
        bag.joints(
            START + n * 10**7,
            ["elbow"],
            [65535 if n == 50 else n],
            stamp=(n - n % 10 // 9 + 1) * 10**7,
        )
    recording = read_logs([bag.write()], LogOptions(STATE[:1], time="header", rate=100))
    assert (recording.rows, recording.skipped, recording.replaced) == (100, 1, 10)
    assert "'/joint_states.position.elbow' at 0.500 s" in recording.notes[0]


def test_the_suggestion_leaves_out_scans_and_what_never_changes(bag):
    record_arm(bag)
    for n in range(300):
        ranges = np.random.default_rng(n).random(30, np.float32)
        bag.add(START + n * 10**7, "/front", "sensor_msgs/msg/LaserScan", ranges=ranges)
        bag.transform(START + n * 10**7, "base", n)
    bag.messages.sort(key=lambda each: each[0])
    command = overview([bag.write()], LogOptions()).command
    assert command.partition(" --")[2] == (
        "state '/joint_states.position.*' --state '/joint_states.velocity.*' "
        "--action '/cmd_vel.linear.*'"
    )
