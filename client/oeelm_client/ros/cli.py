"""The command `oeelm-ros`. Its options mean what those of `oeelm replay` mean."""

import argparse
import math
import os
import sys
from collections.abc import Callable, Sequence
from dataclasses import fields
from functools import partial

from oeelm_client.core.errors import InputError, OeelmError
from oeelm_client.remote.client import Client
from oeelm_client.ros.bridge import Bridge, BridgeOptions
from oeelm_client.ros.uplink import Uplink
from oeelm_client.wire.settings import options

BUFFER = 100_000  # transitions: over a quarter of an hour at 100 Hz


def main(arguments: Sequence[str] | None = None) -> int:
    """Runs until SIGINT or SIGTERM. An error that no waiting can mend ends it with code 1."""
    ours, of_ros = split_arguments(sys.argv[1:] if arguments is None else arguments)
    given = vars(parser().parse_args(ours))
    try:
        from oeelm_client.ros import node
    except ImportError as error:
        return _fail(
            f"ROS 2 cannot be imported ({error}). Source its setup.bash, and install this package "
            "for the Python that ROS uses"
        )
    settings = {name: given[name] for name, *_ in options() if given[name] is not None}
    names = [each.name for each in fields(BridgeOptions) if given[each.name] is not None]
    chosen = BridgeOptions(**{name: given[name] for name in names})
    token = os.environ.get("OEELM_TOKEN", "").strip() or None
    try:
        with (
            Client(given["url"], token, buffer=given["buffer"]) as client,
            Uplink(client, given["model"]) as uplink,
        ):
            node.run(Bridge(chosen, settings, uplink), of_ros)
    except OeelmError as error:
        return _fail(str(error))
    return 0


def split_arguments(words: Sequence[str]) -> tuple[list[str], list[str]]:
    """Ours, and ROS's own, which stand between each `--ros-args` and the next `--`."""
    ours: list[str] = []
    of_ros: list[str] = []
    inside = False
    for word in words:
        inside |= word == "--ros-args"
        (of_ros if inside else ours).append(word)
        inside &= word != "--"
    return ours, of_ros


def parser() -> argparse.ArgumentParser:
    command = argparse.ArgumentParser(
        "oeelm-ros",
        description="Stream ROS 2 topics to a model on an oeelm server, and publish its health on "
        "/diagnostics. ROS's own arguments follow --ros-args, up to a --.",
        allow_abbrev=False,
    )
    add = command.add_argument_group("server").add_argument
    add("--model", required=True, metavar="NAME", help="It is created if need be.")
    add(
        "--url",
        default=os.environ.get("OEELM_URL") or "http://localhost:8000",
        metavar="ADDRESS",
        help="Also OEELM_URL. OEELM_TOKEN gives the token.",
    )
    add("--buffer", type=int, default=BUFFER, metavar="N", help="Transitions kept in an outage.")

    add = command.add_argument_group("channels", "A model that exists gives its own.").add_argument
    for option, metavar, text in (
        ("--state", "NAMES", "Such as '/joint_states.position.*'. Repeat it, or use commas."),
        ("--action", "NAMES", "The commands."),
        ("--angles", "NAME[=PERIOD]", "States that wrap: in radians, or as in yaw=360."),
        ("--quaternion", "W,X,Y,Z", "Four state channels, the scalar first."),
        ("--context", "NAMES", "Inputs that are measured, not commanded."),
        ("--pose-position", "X,Y[,Z]", "State channels that say where the robot is."),
        ("--pose-orientation", "NAMES", "Its heading, or a quaternion as W,X,Y,Z."),
        ("--pose-velocity", "NAMES", "Its velocity, if that is in the world's frame."),
    ):
        name = "quaternions" if option == "--quaternion" else None
        add(option, action="append", dest=name, metavar=metavar, help=text)
    add("--missing", choices=("refuse", "predict"), help="'predict' goes on without a state value.")

    add = command.add_argument_group("time").add_argument
    add("--rate", type=_positive, metavar="HZ", help="By default the model's, or else the state's.")
    add("--time", choices=("recorded", "header"), help="A message's arrival, or its stamp.")
    add("--max-gap", type=_positive, metavar="SECONDS", help="A longer silence starts an episode.")
    add("--action-shift", type=_steps, metavar="STEPS", help="The actions come so many steps late.")
    add("--hold-actions", action="store_true", help="The actions are as slow as they come.")

    add = command.add_argument_group("model").add_argument
    for name, value, meaning, read in options():
        if value:
            add(f"--{name}", type=partial(_setting, read), metavar=value, help=meaning)
        else:
            add(f"--{name}", action=argparse.BooleanOptionalAction, help=meaning)
    return command


def _positive(text: str) -> float:
    try:
        if 0 < float(text) < math.inf:
            return float(text)
    except ValueError:
        pass
    raise argparse.ArgumentTypeError("must be a positive number")


def _steps(text: str) -> int:
    if not text.isdecimal() or int(text) > 1000:
        raise argparse.ArgumentTypeError("must be a whole number from 0 to 1000")
    return int(text)


def _setting(read: Callable[[str], object], text: str) -> object:
    try:
        return read(text)
    except InputError as error:
        raise argparse.ArgumentTypeError(error.message) from None


def _fail(message: str) -> int:
    print(f"Error: {message}", file=sys.stderr)
    return 1
