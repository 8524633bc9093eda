"""`oeelm demo`."""

import os
import signal
from contextlib import ExitStack, suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

from typer import Option

_STARTING = "Starting a server. The first start compiles its kernels."


def demo(
    plot: Annotated[Path, Option(help="Where to save the picture.")] = Path("oeelm-demo.png"),
    watch: Annotated[
        bool, Option("--watch", help="Run until interrupted, to be watched on the live page.")
    ] = False,
    url: Annotated[
        str | None,
        Option(help="Stream to this server for ever, with the token in OEELM_TOKEN. No picture."),
    ] = None,
    model: Annotated[str, Option(help="The model's name on the server.")] = "demo",
    speed: Annotated[
        float | None,
        Option(
            min=0.01,
            help="Times faster than real time.",
            show_default="5, or 1 with --watch or --url",
        ),
    ] = None,
) -> None:
    """Watch a model learn a simulated arm whose motor fails and is repaired.

    It starts a server of its own, unless you give --url.
    """
    from oeelm_client import InputError

    if not find_spec("mujoco"):
        raise InputError("the demo needs MuJoCo: install oeelm with its extra, as 'oeelm[sim]'")
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that it cleans up
    if url is None and not watch:
        return _tell_story(plot, model, speed or 5)

    with suppress(KeyboardInterrupt):
        _run_endlessly(url, model, speed or 1)


def _run_endlessly(url: str | None, model: str, speed: float) -> None:
    from oeelm.demo import endless
    from oeelm.demo.process import temporary_server
    from oeelm_client import Client

    with ExitStack() as stack:
        token = os.environ.get("OEELM_TOKEN")
        if url is None:
            print(_STARTING, flush=True)
            url, _ = stack.enter_context(temporary_server())
            token = None
        client = stack.enter_context(Client(url, token))
        print(f"Watch it at {url.rstrip('/')}/#/models/{model}", flush=True)
        endless.stream(client, model, speed)


def _tell_story(picture: Path, model: str, speed: float) -> None:
    from rich.console import Console

    from oeelm.demo import plot, story, terminal
    from oeelm.demo.process import temporary_server
    from oeelm_client import Client

    plot.check_path(picture)
    console = Console(highlight=False)
    console.print(_STARTING)
    with temporary_server() as (url, _), Client(url) as client:
        record = story.run(client, model, speed, terminal.Chart(console).show)
    console.print("", terminal.summary(record))
    plot.draw(record, picture)
    print(f"The picture is {picture}. To see the arm on the live page, run: oeelm demo --watch\n")
    console.print(terminal.diagnosis(record), soft_wrap=True)
