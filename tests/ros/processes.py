"""Real ROS 2 processes, from the environment that `.ci/tools/ros.sh` builds."""

import fcntl
import json
import os
import socket
import struct
import subprocess
import threading
from contextlib import contextmanager
from pathlib import Path

from tests.serving import wait_until

ROS_PYTHON = os.environ.get("ROS_PYTHON")
ROOT = Path(__file__).parents[2]
# DDS finds its peers by multicast, so it runs only where there is no network but loopback.
UNSHARE = ["unshare", "-n"] if os.geteuid() == 0 else ["unshare", "-n", "--map-root-user"]


def is_isolated():
    return [name for _, name in socket.if_nameindex()] == ["lo"]


def start_loopback():
    """As `ip link set lo up` does, in a new network namespace."""
    set_flags, up_loopback_running = 0x8914, 0x49
    with socket.socket() as any_socket:
        fcntl.ioctl(any_socket, set_flags, struct.pack("16sH22x", b"lo", up_loopback_running))


@contextmanager
def running(command, folder, **more):
    assert is_isolated()
    environment = {k: v for k, v in os.environ.items() if not k.startswith(("OEELM_", "ROS_"))}
    environment |= {"PYTHONPATH": str(ROOT / "client"), "ROS_HOME": str(folder / "ros")}
    # Fast DDS would leave files in /dev/shm, which is outside the namespace.
    environment["FASTDDS_BUILTIN_TRANSPORTS"] = "UDPv4"
    with subprocess.Popen(command, env=environment, text=True, **more) as process:
        try:
            yield process
        finally:
            process.kill()


@contextmanager
def bridge(folder, *arguments):
    """`oeelm-ros`, with what it prints in `folder / "bridge.log"`."""
    command = [Path(ROS_PYTHON).with_name("oeelm-ros"), *arguments]
    with (
        (folder / "bridge.log").open("w") as log,
        running(command, folder, stdout=log, stderr=log) as process,
    ):
        try:
            yield process
        except BaseException:
            print((folder / "bridge.log").read_text())
            raise


class Player:
    """The process of `player.py`."""

    def __init__(self, process):
        self.diagnostics = {}  # the latest of each component
        self.played = 0  # orders
        self._process = process
        threading.Thread(target=self._listen, daemon=True).start()

    def play(self, publishers, messages=()):
        """Returns at once."""
        order = json.dumps({"publishers": publishers, "messages": messages})
        print(order, file=self._process.stdin, flush=True)

    def await_message(self, component, text):
        """The component's diagnostic, once its message has that text."""

        def found():
            latest = self.diagnostics.get(component)
            return latest and text in latest["message"] and latest

        return wait_until(found)

    def _listen(self):
        for line in self._process.stdout:
            said = json.loads(line)
            if "played" in said:
                self.played += 1
            else:
                self.diagnostics[said["name"]] = said


@contextmanager
def player(folder):
    command = [ROS_PYTHON, Path(__file__).with_name("player.py")]
    with running(command, folder, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        yield Player(process)
