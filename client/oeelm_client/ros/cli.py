"""The command `oeelm-ros`. Its options mean what those of `oeelm replay` mean."""

import argparse
import math
import os
import sys
from collections.abc import Sequence
from dataclasses import fields

from oeelm_client.client import Client
from oeelm_client.errors import OeelmError
from oeelm_client.ros.bridge import Bridge, BridgeOptions
from oeelm_client.ros.uplink import Uplink

BUFFER = 100_000  # transitions: over a quarter of an hour at 100 Hz
_SETTINGS = ("history", "features", "learner", "regime", "archive", "rehearsals", "seed")


def main(arguments: Sequence[str] | None = None) -> int:
    """Runs until SIGINT or SIGTERM. An error that no waiting can mend ends it with code 1."""
    words = list(sys.argv[1:] if arguments is None else arguments)
    ours = words.index("--ros-args") if "--ros-args" in words else len(words)
    given = vars(parser().parse_args(words[:ours]))
    try:
        from oeelm_client.ros import node
    except ImportError as error:
        return _fail(
            f"ROS 2 cannot be imported ({error}). Source its setup.bash, and install this package "
            "for the Python that ROS uses"
        )
    settings = {name: given[name] for name in _SETTINGS if given[name] is not None}
    names = [each.name for each in fields(BridgeOptions) if given[each.name] is not None]
    options = BridgeOptions(**{name: given[name] for name in names})
    token = os.environ.get("OEELM_TOKEN", "").strip() or None
    try:
        with (
            Client(given["url"], token, buffer=given["buffer"]) as client,
            Uplink(client, given["model"]) as uplink,
        ):
            node.run(Bridge(options, settings, uplink), words[ours:])
    except OeelmError as error:
        return _fail(str(error))
    return 0


def parser() -> argparse.ArgumentParser:
    command = argparse.ArgumentParser(
        "oeelm-ros",
        description="Stream ROS 2 topics to a model on an oeelm server, and publish its health on "
        "/diagnostics. --ros-args and ROS's own arguments come last.",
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
        ("--angles", "NAMES", "State channels in radians that may wrap."),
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

    add = command.add_argument_group("model").add_argument
    add("--history", type=_history, metavar="N|auto", help="Past steps that the model sees.")
    add("--features", type=int, metavar="N", help="Hidden units.")
    add("--learner", choices=("default", "classic"), help="'classic' is the papers'.")
    add("--regime", choices=("fixed", "selection", "evolution"), help="For weak features.")
    add("--archive", action=argparse.BooleanOptionalAction, help="The long-term memory.")
    add("--rehearsals", type=int, metavar="N", help="Stored samples to learn again each update.")
    add("--seed", type=int, metavar="N", help="Of the model's random choices.")
    return command


def _positive(text: str) -> float:
    try:
        if 0 < float(text) < math.inf:
            return float(text)
    except ValueError:
        pass
    raise argparse.ArgumentTypeError("must be a positive number")


def _history(text: str) -> int | str:
    if text != "auto" and not text.isdecimal():
        raise argparse.ArgumentTypeError("must be a number of steps, or 'auto'")
    return text if text == "auto" else int(text)


def _fail(message: str) -> int:
    print(f"Error: {message}", file=sys.stderr)
    return 1
