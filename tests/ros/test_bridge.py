"""The bridge without ROS: messages are handed to it, and the server is real."""

import socket
import subprocess
import sys
from contextlib import contextmanager
from dataclasses import dataclass, replace

import numpy as np
import pytest
import typer

from oeelm import ForwardModel
from oeelm.cli import app
from oeelm_client import Client, ConflictError, InputError
from oeelm_client.events import Event
from oeelm_client.ros import cli, health, uplink
from oeelm_client.ros.bridge import Bridge, BridgeOptions
from oeelm_client.ros.health import Level
from tests.serving import wait_until

START = 1_700_000_000_000_000
PATTERNS = {"state": ["/joints.position.*"], "action": ["/cmd.data"]}
HIP, KNEE = "/joints.position.hip", "/joints.position.knee"


@dataclass
class Stamp:
    sec: int
    nanosec: int


@dataclass
class Header:
    stamp: Stamp


@dataclass
class Joints:
    header: Header
    name: list
    position: np.ndarray


@dataclass
class Number:
    data: float


class Robot:
    """Feeds a bridge at 50 Hz, on a clock of its own."""

    def __init__(self, bridge):
        self.bridge, self.steps, self.offset = bridge, 0, 0

    def run(self, steps, joints=("hip", "knee"), commands=True):
        for n in range(self.steps, self.steps + steps):
            arrival = START + 20_000 * n
            stamp = Stamp(*divmod(1000 * (arrival + self.offset), 10**9))
            state = Joints(Header(stamp), list(joints), np.sin(n + np.arange(len(joints))))
            if commands:
                self.bridge.receive("/cmd", Number(np.cos(n)), arrival, n / 50)
            self.bridge.receive("/joints", state, arrival, n / 50)
            if n % 5 == 0:
                self.bridge.advance(n / 50)
        self.steps += steps

    def settle(self):
        """Let the bridge attach and send all that it has. Returns the model's status."""
        wait_until(lambda: self.bridge.advance(self.steps / 50, last=True) or self.bridge.sent)
        return self.bridge.uplink.model.status()

    def health(self, name):
        found = health.components(self.bridge, [], self.steps / 50)
        return next(each for each in found if each.name == name)


@pytest.fixture(autouse=True)
def quick(monkeypatch):
    monkeypatch.setattr(uplink, "POLL_SECONDS", 0.02)


@contextmanager
def robot_at(url, name, answered=True, buffer=1000, **options):
    with Client(url, buffer=buffer) as client, uplink.Uplink(client, name) as link:
        wait_until(lambda: link.spec is not None or not answered)
        yield Robot(Bridge(BridgeOptions(**options), {"features": 8}, link))


def test_a_new_model_gets_a_late_joint_the_states_rate_and_the_first_messages(server, name):
    with robot_at(server.url, name, **PATTERNS) as robot:
        robot.run(10, ["hip"], commands=False)
        assert robot.health("Topics").message == "Waiting for /cmd"
        robot.run(10, ["hip"])
        robot.run(150)
        assert robot.settle().samples == 149
        spec = robot.bridge.uplink.model.spec
    assert (spec["state"], spec["dt"]) == ([HIP, KNEE], 0.02)


@pytest.mark.parametrize("patterns", [PATTERNS, {}], ids=["the same patterns", "none"])
def test_a_model_from_a_bag_goes_on_with_its_own_channels_and_rate(server, name, patterns):
    model = ForwardModel([KNEE, HIP], ["/cmd.data"], dt=0.04, features=8, angles=[HIP])
    server.http.put(f"/v1/models/{name}/snapshot", content=model.to_bytes()).raise_for_status()
    with robot_at(server.url, name, **patterns) as robot:
        assert robot.bridge.topics([]) == {"/joints", "/cmd"}
        robot.run(150, ["hip"])
        wait_until(lambda: robot.run(5, ["hip"]) or robot.bridge.waiting == KNEE)
        robot.run(101, ["hip", "knee", "finger"])
        assert robot.settle().samples == 50

        # An import under the running bridge loses only what was on its way.
        attached = robot.bridge.uplink.model
        server.http.put(f"/v1/models/{name}/snapshot", content=model.to_bytes())
        wait_until(lambda: robot.bridge.uplink.model not in (None, attached))
        robot.run(100)
        assert robot.settle().samples == 50


def test_what_the_command_leaves_out_is_the_models_own(server, name):
    dt = next(each for each in np.arange(20, 99) / 999 if 1 / (1 / each) != each)
    spec = {"state": [HIP, KNEE], "action": ["/cmd.data"], "dt": dt, "features": 8}
    server.http.put(f"/v1/models/{name}", json=spec).raise_for_status()
    with robot_at(server.url, name, state=PATTERNS["state"]) as robot:
        robot.run(101)
        assert robot.settle().samples == int(2 / dt)


def test_context_pose_and_missing_reach_the_model(server, name):
    options = {"context": ["/cmd.data"], "missing": "predict", "pose_position": ["*.hip,*.knee"]}
    joints = ["hip", "knee", "yaw"]
    with robot_at(
        server.url, name, state=PATTERNS["state"], pose_orientation=["*.yaw"], **options
    ) as robot:
        robot.run(120, joints)
        robot.run(30, joints[:2])
        robot.run(50, joints)
        status, spec = robot.settle(), robot.bridge.uplink.model.spec
    assert (status.samples, status.episodes) == (199, 1)
    assert (spec["context"], spec["pose"]["position"]) == (["/cmd.data"], [HIP, KNEE])


def test_another_models_channels_or_no_channels_are_an_error(server, name):
    with robot_at(server.url, name) as robot, pytest.raises(InputError, match="give --state"):
        robot.run(1)
    server.http.put(f"/v1/models/{name}", json={"state": ["q"], "features": 8})
    with robot_at(server.url, name, **PATTERNS) as robot, pytest.raises(ConflictError, match="'q'"):
        wait_until(lambda: robot.run(50))


def test_clocks_that_disagree_stop_the_learning_until_they_agree(server, name):
    with robot_at(server.url, name, time="header", rate=50, **PATTERNS) as robot:
        robot.offset = 3600 * 10**6
        wait_until(lambda: robot.run(5) or robot.bridge.fault)
        topics = robot.health("Topics")
        assert (topics.level, robot.bridge.sent) == (Level.ERROR, 0)
        assert "3,600.000 s behind" in topics.message
        robot.offset = 0
        robot.run(robot.steps + 100)
        assert robot.settle().episodes == 1
        assert robot.health("Topics").level == Level.OK


def test_a_server_that_never_answers_holds_nothing_up():
    with socket.create_server(("127.0.0.1", 0)) as mute:
        url = f"http://127.0.0.1:{mute.getsockname()[1]}"
        with robot_at(url, "arm", answered=False, **PATTERNS) as robot:
            robot.run(200)
            assert robot.bridge.received == {"/cmd": 200, "/joints": 200}
            levels = [robot.health(name).level for name in ("Server", "Model")]
            assert levels == [Level.WARN, Level.STALE]


def test_what_a_full_buffer_drops_is_counted_and_ends_the_episode(server, name):
    with robot_at(server.url, name, buffer=1, **PATTERNS) as robot:
        robot.run(300)
        robot.settle()
        robot.run(2)
        status, bridge = robot.settle(), robot.bridge
        assert bridge.dropped > 0
        assert (status.samples, bridge.sent + bridge.dropped) == (bridge.sent, 301)
        assert status.episodes > 1


@pytest.mark.parametrize(
    ("kinds", "body", "body_name", "level"),
    [
        (["changed"], 1, None, Level.WARN),
        (["changed", "withdrawn"], 0, None, Level.OK),
        (["changed"], 1, "gripper", Level.OK),
        (["sensor_stuck", "of a later release"], 0, None, Level.ERROR),
        (["sensor_stuck", "sensor_recovered"], 0, None, Level.OK),
    ],
)
def test_the_robots_level_follows_what_still_holds(kinds, body, body_name, level):
    status = replace(ForwardModel(1, features=4).status(), body=body, body_name=body_name)
    events = [Event(n, kind, 9, 5, body, None, "q", None, kind) for n, kind in enumerate(kinds, 1)]
    found = health.robot(status, events)
    assert found.level == level
    assert (found.message == kinds[0]) == (level != Level.OK)
    assert found.values["Event 1"] == kinds[0]


def test_the_options_for_channels_and_for_the_model_are_those_of_replay():
    replay = typer.main.get_command(app).commands["replay"]
    shared = [
        each for each in replay.params if each.rich_help_panel in ("Columns", "Time", "Model")
    ]
    for_files = {"--episode", "--where", "--keep-wild", "--join", "--time-unit"}
    usage = cli.parser().format_usage().replace("]", " ").replace("[", " ").split()
    assert {each.opts[0] for each in shared} - set(usage) == for_files


def test_without_ros_the_command_says_so():
    program = "import sys; sys.modules['rclpy'] = None; from oeelm_client.ros.cli import main;"
    command = [sys.executable, "-c", program + "sys.exit(main())", "--model", "arm"]
    result = subprocess.run(command, capture_output=True, text=True)
    assert (result.returncode, result.stderr.count("\n")) == (1, 1)
    assert "setup.bash" in result.stderr
