"""The CPU share and memory of `oeelm-ros`, for an arm at 500 Hz with commands at 50 Hz.

    ROS_PYTHON=.venv/tools/ros/bin/python unshare -n python -m benchmarks.ros_bridge

`.ci/tools/ros.sh` builds that environment. The publisher, the bridge and the server are processes
on this machine. For scale, a node is measured that takes the same messages through `rclpy`'s
executor and does nothing with them.
"""

import argparse
import sys
import tempfile
import time
from pathlib import Path

import psutil

from tests.ros import arm, processes
from tests.serving import Server, wait_until

IDLE_NODE = """
import rclpy
from sensor_msgs.msg import JointState
rclpy.init()
node = rclpy.create_node("idle")
for topic in ("/joint_states", "/cmd"):
    node.create_subscription(JointState, topic, lambda message: None, 2000)
rclpy.spin(node)
"""
SETTLING = 6  # seconds of motion before the measurement starts


def measure(process, folder, seconds):
    """The share of one core, and the resident megabytes."""
    with processes.player(folder) as robot:
        robot.play(arm.PUBLISHERS, arm.motion(SETTLING + seconds + 3))
        time.sleep(SETTLING)
        watched = psutil.Process(process.pid)
        watched.cpu_percent()
        time.sleep(seconds)
        share, memory = watched.cpu_percent(), watched.memory_info().rss / 1e6
        wait_until(lambda: robot.played)
    return f"{share:.1f}% | {memory:.0f}"


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seconds", type=float, default=15, help="of each measurement")
    seconds = parser.parse_args().seconds
    if not processes.ROS_PYTHON or not processes.is_isolated():
        sys.exit(__doc__)
    processes.start_loopback()
    print("| Process | Share of one core | Memory, MB |\n|---|---|---|")
    with tempfile.TemporaryDirectory() as name, Server(Path(name, "data")) as server:
        folder = Path(name)
        for rate in ("100", "500"):
            options = ["--url", server.url, "--model", f"at-{rate}", "--rate", rate, *arm.CHANNELS]
            with processes.bridge(folder, *options) as bridge:
                figures = measure(bridge, folder, seconds)
            learned = server.http.get(f"/v1/models/at-{rate}").json()["samples"]
            assert learned > (SETTLING + seconds) * int(rate) / 2, learned
            print(f"| `oeelm-ros --rate {rate}` | {figures} |", flush=True)
        with processes.running([processes.ROS_PYTHON, "-c", IDLE_NODE], folder) as idle:
            print(f"| An `rclpy` node with empty callbacks | {measure(idle, folder, seconds)} |")


if __name__ == "__main__":
    main()
