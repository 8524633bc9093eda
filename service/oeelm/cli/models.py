"""`oeelm models`: the models of a running server."""

import json
import re
import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

from oeelm.cli.terminal import print_table
from oeelm_client.errors import OeelmError
from oeelm_client.text import printable

if TYPE_CHECKING:
    from oeelm.cli.remote import Server
    from oeelm_client.predictor import Predictor

app = typer.Typer(
    no_args_is_help=True,
    help="Inspect, export, import and delete a server's models. OEELM_TOKEN gives the token.",
)

LOCAL = "http://127.0.0.1:8000"
_TIMEOUT = 120.0  # seconds, since a large model takes long to copy
_EVENTS_TIMEOUT = 10.0  # after which --follow says that the server is away
_EVENTS_PAUSE = 0.5  # seconds between two requests of --follow

Url = Annotated[str, Option(envvar="OEELM_URL", help="The server.")]
Name = Annotated[str, Argument(help="The model's name.")]
Json = Annotated[bool, Option("--json", help="Print the server's JSON.")]
Yes = Annotated[bool, Option("--yes", "-y", help="Do not ask, even at a terminal.")]


@app.command("list")
def list_models(url: Url = LOCAL, as_json: Json = False) -> None:
    """List the models, and any that are loading or damaged."""
    listing = _server(url).listing()
    if as_json:
        typer.echo(json.dumps(listing, indent=2))
        return
    fields = ["name", "samples", "learning", "streams", "normalised_error", "skill"]
    fields += ["refused", "idle_seconds", "body_name"]
    short = {"normalised_error": "error", "idle_seconds": "idle (s)", "body_name": "body"}
    print_table(
        [short.get(field, field) for field in fields],
        ([model.get(field) for field in fields] for model in listing["models"]),
    )
    for name in listing.get("loading", ()):
        typer.echo(printable(f"Loading: {name}"))
    for damage in listing["damaged"]:
        typer.echo(printable("Damaged: {name}, kept in {path}: {reason}".format(**damage)))


@app.command()
def show(name: Name, url: Url = LOCAL, as_json: Json = False) -> None:
    """Show a model's settings, status, and how each channel is doing."""
    model = _server(url).get(name).json()
    if as_json:
        typer.echo(json.dumps(model, indent=2))
        return
    spec, errors = model.pop("spec"), model.pop("error")
    missing, excitation = model.pop("missing", {}), model.pop("excitation", {})
    for steps, skill in model.pop("horizon_skill", {}).items():
        model[f"horizon_skill, {steps} steps"] = skill
    print_table(["setting", "value"], spec.items())
    print_table(["status", "value"], model.items())
    print_table(
        ["channel", "recent error", "missing for (samples)"],
        ((channel, error, missing.get(channel, "")) for channel, error in errors.items()),
    )
    if excitation:
        print_table(["action", "excitation"], excitation.items())


@app.command()
def events(
    name: Name,
    url: Url = LOCAL,
    after: Annotated[int, Option(min=0, help="Only the events with a higher id.")] = 0,
    follow: Annotated[bool, Option("--follow", "-f", help="Go on until interrupted.")] = False,
    as_json: Annotated[bool, Option("--json", help="Print a line of JSON for each.")] = False,
) -> None:
    """Print what a model has noticed or was told about its body, oldest first."""
    server, count = _server(url, _EVENTS_TIMEOUT), 0
    with suppress(KeyboardInterrupt):
        for event in _events(server, name, after, follow):
            typer.echo(json.dumps(event) if as_json else _event_line(event))
            count += 1
    if not (count or follow or as_json):
        typer.echo(f"No events after {after}" if after else "No events", err=True)


class Format(StrEnum):
    MODEL = "model"
    C = "c"
    WEIGHTS = "weights"


@app.command()
def export(
    name: Annotated[str, Argument(help="The model's name. For c and weights, also a model file.")],
    file: Annotated[Path, Argument(help="The file to write. For c, the folder.")],
    url: Url = LOCAL,
    kind: Annotated[
        Format, Option("--format", help="The model's file, its step in C, or weights for that C.")
    ] = Format.MODEL,
    plain: Annotated[
        bool, Option("--plain", help="For c and weights: predict's own step, not the steady one.")
    ] = False,
    prefix: Annotated[str, Option(help="For c: what its files and symbols start with.")] = "oeelm",
) -> None:
    """Save a model's file, or its step as C for the robot's own controller."""
    from oeelm_client.files import write_atomically

    if kind is Format.MODEL:
        response = _server(url).get(name, "/snapshot")
        write_atomically(file, response.content)
        origin, samples = name, int(response.headers["Oeelm-Samples"])
    else:
        origin, predictor = _predictor(name, url)
        samples = predictor.samples
        if kind is Format.WEIGHTS:
            write_atomically(file, predictor.to_weights_file(steady=not plain))
        else:
            from oeelm_client.c_export import write_c

            try:
                write_c(predictor, file, prefix, steady=not plain)
            except ImportError as error:  # which names the extra to install
                raise OeelmError(str(error)) from None
    typer.echo(printable(f"Exported {origin} at {samples} samples to {file}"))


@app.command("import")
def import_model(
    name: Name,
    file: Annotated[Path, Argument(help="A model's file.")],
    url: Url = LOCAL,
    yes: Yes = False,
    fresh: Annotated[
        bool,
        Option("--fresh", help="For a sister robot: keep the knowledge, but no counter or event."),
    ] = False,
) -> None:
    """Create a model from a file, or roll one back to it."""
    data = file.read_bytes()
    if _asks(yes) and _exists(name, _server(url).listing()):
        typer.confirm(f"Replace {name}, and lose what it has learned?", abort=True)
    model = _server(url).load(name, data, fresh)
    typer.echo(f"Imported {name} at {model['samples']} samples")


@app.command()
def delete(name: Name, url: Url = LOCAL, yes: Yes = False) -> None:
    """Delete a model and all that it has learned."""
    if _asks(yes):
        typer.confirm(f"Delete {name}?", abort=True)
    _server(url).delete(name)
    typer.echo(f"Deleted {name}")


def _events(server: "Server", name: str, after: int, follow: bool) -> Iterator[dict[str, Any]]:
    """With `follow`, this outlasts a restart of the server and an import over the model."""
    generation, away = None, False
    while True:
        try:
            response, away = server.get(name, f"/events?after={after}"), False
        except OeelmError as error:
            if not (generation and error.retryable):
                raise
            if not away:
                typer.echo(printable(f"Waiting for the server: {error}"), err=True)
            away = True
        else:
            earlier, generation = generation, response.headers["Oeelm-Generation"]
            if earlier not in (None, generation):
                typer.echo(f"{name} was replaced. These are the new model's events.", err=True)
                after = 0
                continue
            for event in response.json()["events"]:
                after = event["id"]
                yield event
        if not follow:
            return
        time.sleep(_EVENTS_PAUSE)


def _event_line(event: dict[str, Any]) -> str:
    """An event that came with an imported file has no time."""
    seconds = event["time"]
    when = "" if seconds is None else f"{datetime.fromtimestamp(seconds):%Y-%m-%d %H:%M:%S}"
    return printable(f"{event['id']:>4}  {when:19}  {event['kind']:16}  {event['summary']}")


def _predictor(name: str, url: str) -> tuple[str, "Predictor"]:
    """From the model file at `name` if there is one, else from the server; and which it was."""
    from oeelm_client.frames import NAME_PATTERN
    from oeelm_client.predictor import FORMAT, Predictor

    if Path(name).is_file() or not re.fullmatch(NAME_PATTERN, name):
        from oeelm import ForwardModel

        return f"the file {name}", ForwardModel.load(name).predictor()
    return name, Predictor.from_bytes(_server(url).get(name, f"/predictor?format={FORMAT}").content)


def _exists(name: str, listing: dict[str, list[Any]]) -> bool:
    return name in [*(model["name"] for model in listing["models"]), *listing.get("loading", ())]


def _asks(yes: bool) -> bool:
    return not yes and sys.stdin.isatty()


def _server(url: str, timeout: float = _TIMEOUT) -> "Server":
    from oeelm.cli.remote import Server

    return Server(url, timeout)
