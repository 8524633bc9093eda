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
from oeelm_client.ros import cli, health, uplink
from oeelm_client.ros.bridge import Bridge, BridgeOptions
from oeelm_client.ros.health import Level
from oeelm_client.wire.condition import Condition, Finding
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


def drive(robot, steps, tick=1, late=False, scale=1.0):
    """A wheel, whose messages get the time of a clock that ticks every so many steps."""
    random, bridge = np.random.default_rng(0), robot.bridge
    angle = speed = command = 0.0
    for n in range(steps):
        earlier, command = command, random.uniform(0, 2)
        arrival = START + 20_000 * (n - n % tick)
        state = Joints(Header(Stamp(0, 0)), ["hip", "knee"], np.array([angle % 1 * scale, speed]))
        bridge.receive("/cmd", Number(earlier if late else command), arrival, n / 50)
        bridge.receive("/joints", state, arrival, n / 50)
        angle, speed = angle + speed / 50, 0.8 * speed + 0.2 * command
        if n % 5 == 0:
            bridge.advance(n / 50)
    robot.steps = steps


@pytest.mark.parametrize("rate", [None, 50])
def test_a_clock_that_is_too_coarse_stops_the_learning(server, name, rate):
    with robot_at(server.url, name, rate=rate, **PATTERNS) as robot:
        drive(robot, 300, tick=5)
        wait_until(lambda: robot.bridge.advance(6) or robot.bridge.fault)
        topics = robot.health("Topics")
        assert (topics.level, robot.bridge.sent) == (Level.ERROR, 0)
        assert "ticks at only 10 Hz" in topics.message
        assert rate or robot.bridge.uplink.model is None


@pytest.mark.parametrize(
    ("fault", "remedy", "advice"),
    [
        ({"late": True}, {"action_shift": 1, "angles": ["*.hip=1"]}, "--action-shift 1"),
        ({"scale": 360}, {"angles": ["*.hip=360"]}, f"--angles '{HIP}=360'"),
    ],
)
def test_what_a_replay_would_notice_is_a_warning(server, name, fault, remedy, advice):
    with robot_at(server.url, name, **PATTERNS) as robot:
        drive(robot, 700, **fault)
        robot.settle()
        assert advice in robot.health("Topics").message
    server.http.delete(f"/v1/models/{name}")
    with robot_at(server.url, name, **PATTERNS, **remedy) as robot:
        drive(robot, 700, **fault)
        status = robot.settle()
        assert (robot.health("Topics").level, status.samples) == (Level.OK, 699)
        assert status.normalised_error < 0.05


def test_our_options_may_stand_on_both_sides_of_those_of_ros():
    words = "--model arm --ros-args -r a:=b -- --rate 50 --ros-args -p use_sim_time:=true"
    ours, of_ros = cli.split_arguments(words.split())
    assert cli.parser().parse_args(ours).rate == 50
    assert " ".join(of_ros) == "--ros-args -r a:=b -- --ros-args -p use_sim_time:=true"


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


def test_diagnostics_show_the_servers_condition_until_the_robot_is_declared_healthy(server, name):
    random, x = np.random.default_rng(0), 0.0
    with robot_at(server.url, name, buffer=5000, rate=50, **PATTERNS) as robot:
        bridge = robot.bridge
        for n in range(2600):
            push, arrival = random.normal(), START + 20_000 * n
            bridge.receive("/cmd", Number(push), arrival, n / 50)
            state = Joints(Header(Stamp(0, 0)), ["hip"], np.array([x]))
            bridge.receive("/joints", state, arrival, n / 50)
            x = 0.9 * x + push * (0.4 if n > 2200 else 1) + random.normal(0, 0.01)
        robot.steps = 2600
        robot.settle()
        found = wait_until(lambda: (now := robot.health("Robot")).values.get("Gain") and now)
        model = bridge.uplink.model
        assert (found.level, found.values["State"]) == (Level.WARN, "changed")
        assert model.health().summary in found.message
        assert found.values["Channel"] == "/cmd.data"
        assert found.values["Gain"] == pytest.approx(0.4, abs=0.15)

        model.set_baseline()
        found = wait_until(lambda: (now := robot.health("Robot")).level == Level.OK and now)
        assert "Event 1" in found.values  # which no longer decides anything


@pytest.mark.parametrize(
    ("code", "severity", "levels"),
    [
        ("sensor_stuck", "critical", [Level.OK, Level.ERROR]),
        ("of a later release", "warning", [Level.WARN, Level.OK]),
        ("paused", "info", [Level.OK, Level.OK]),
    ],
)
def test_each_finding_sets_the_level_of_its_component(code, severity, levels):
    condition = Condition(severity, (Finding(code, severity, "Title", "Detail."),))
    status = replace(ForwardModel(1, features=4).status(), condition=condition)
    assert [health.model(status).level, health.robot(status, None, []).level] == levels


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
