"""`oeelm-ros` between real ROS 2 publishers and a real server. See `conftest.py`."""

import numpy as np
import pytest
from typer.testing import CliRunner

from oeelm import ForwardModel
from oeelm.cli import app
from oeelm_client import Client
from tests.logs.writing import BagWriter
from tests.ros import arm
from tests.ros.processes import bridge, player
from tests.serving import Server, wait_until


def samples(server):
    return server.http.get("/v1/models/arm").json().get("samples", 0)


def replayed(folder, messages, options):
    """The model that `oeelm replay` learns from a bag of the messages."""
    bag = BagWriter(folder, "mcap")
    for seconds, topic, fields in messages:
        stamp = fields["header"]["stamp"]
        arrays = [fields.get(name, ()) for name in ("position", "velocity", "effort")]
        stamp = stamp["sec"] * 10**9 + stamp["nanosec"]
        bag.joints(arm.START + round(seconds * 1e9), fields["name"], *arrays, stamp, topic)
    words = ["replay", str(bag.write()), *options, "--save", str(folder / "replayed")]
    assert CliRunner().invoke(app, words, catch_exceptions=False).exit_code == 0
    return ForwardModel.load(folder / "replayed")


def test_an_arm_is_learned_as_from_its_bag_across_a_crash_and_its_weak_motor_is_named(tmp_path):
    messages = arm.motion(8, weakens_at=6)
    options = [*arm.CHANNELS, "--time", "header", "--rate", "250", "--history", "auto"]
    with (
        Server(tmp_path / "data") as server,
        player(tmp_path) as robot,
        bridge(tmp_path, "--url", server.url, "--model", "arm", *options) as process,
    ):
        robot.play(arm.PUBLISHERS, messages)
        wait_until(lambda: samples(server) > 300)
        server.kill()
        server.start()
        expected = replayed(tmp_path, messages, options)
        wait_until(lambda: robot.played)
        found = robot.await_message("oeelm_arm: Robot", "since sample")
        process.terminate()
        assert process.wait(60) == 0
        with Client(server.url) as client:
            client.model("arm").save(tmp_path / "live")

    assert found["level"] == 1
    live = ForwardModel.load(tmp_path / "live")
    assert (live.spec, live.samples, live.status().episodes) == (expected.spec, 1999, 1)
    # Learning is deterministic, so only the same transitions give the same weights to the last bit.
    assert live.predictor().to_bytes() == expected.predictor().to_bytes()


def test_late_topics_of_any_quality_in_simulated_time_that_jumps(tmp_path):
    publishers = {
        "/clock": ("rosgraph_msgs/msg/Clock", "best effort"),
        "/robot/speed": ("geometry_msgs/msg/Twist", "best effort"),
    }
    messages = []  # Simulated time runs ten times as fast. It jumps ahead, and then back.
    for n, tenths in enumerate([*range(1000, 1040), *range(2000, 2040), *range(40)]):
        messages.append([n / 100, "/clock", {"clock": arm.header(tenths * 10**8)["stamp"]}])
        messages.append([n / 100 + 0.005, "/robot/speed", {"linear": {"x": np.sin(n)}}])
        if n == 80:  # What was commanded before the clock went back no longer holds.
            messages.append([n / 100 + 0.006, "/cmd", {"data": [3.0, 4.0]}])
    options = ["--model", "arm", "--state", "/speed.linear.x", "--action", "/cmd.data[*]"]
    options += [
        "--rate",
        "10",
        "--ros-args",
        "-p",
        "use_sim_time:=true",
        "-r",
        "/speed:=/robot/speed",
    ]
    with Server(tmp_path / "data") as server, player(tmp_path) as robot:
        latched = {"/cmd": ("std_msgs/msg/Float64MultiArray", "latched")}
        robot.play(latched, [[0, "/cmd", {"data": [1.0, 2.0]}]])
        wait_until(lambda: robot.played)
        with bridge(tmp_path, "--url", server.url, *options):
            assert robot.await_message("oeelm_arm: Topics", "Waiting for /clock")["level"] == 1
            robot.play({"/clock": publishers["/clock"]}, [messages[0]] * 20)
            robot.await_message("oeelm_arm: Topics", "Waiting for /speed")
            robot.play(publishers, messages)
            robot.await_message("oeelm_arm: Topics", "/speed is silent")
            wait_until(lambda: server.http.get("/v1/models/arm").json().get("episodes") == 3)
            model = wait_until(lambda: samples(server) > 100 and server.http.get("/v1/models/arm"))
    assert model.json()["spec"]["action"] == ["/cmd.data[0]", "/cmd.data[1]"]
    assert model.json()["samples"] <= 3 * 39
    assert "Waiting for /speed" in (tmp_path / "bridge.log").read_text()


@pytest.mark.parametrize("time", ["recorded", "header"])
def test_a_clock_of_ten_hertz_and_states_of_a_hundred(tmp_path, time):
    publishers = arm.PUBLISHERS | {"/clock": ("rosgraph_msgs/msg/Clock", "reliable")}
    random, speed, messages = np.random.default_rng(0), 0.0, []
    for n in range(500):
        now, torque = arm.header((100 + n) * 10**7), random.normal()
        if n % 10 == 0:
            messages.append([n / 100, "/clock", {"clock": now["stamp"]}])
        state = {"header": now, "name": ["wheel"], "velocity": [speed]}
        messages.append([n / 100, "/joint_states", state])
        messages.append([n / 100, "/cmd", {"name": ["wheel"], "effort": [torque]}])
        speed = 0.9 * speed + 0.5 * torque
    options = ["--model", "arm", "--ros-args", "-p", "use_sim_time:=true", "--", "--time", time]
    options += ["--state", "/joint_states.velocity.*", "--action", "/cmd.*", "--history", "0"]
    with (
        Server(tmp_path / "data") as server,
        player(tmp_path) as robot,
        bridge(tmp_path, "--url", server.url, *options),
        Client(server.url) as client,
    ):
        robot.play(publishers, messages)
        wait_until(lambda: samples(server) >= 497)  # the first steps may come before the clock
        model = client.model("arm")
        assert model.spec["dt"] == 0.01
        assert model.linearize([0], [0]).d_action == pytest.approx(0.5, abs=0.1)
    assert "stamps of" not in (tmp_path / "bridge.log").read_text()
