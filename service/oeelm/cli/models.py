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
from oeelm_client.core.errors import OeelmError
from oeelm_client.core.text import printable

if TYPE_CHECKING:
    from oeelm.cli.remote import Server
    from oeelm_client.predictor.frozen import Predictor

app = typer.Typer(
    no_args_is_help=True,
    help="Inspect, copy, restore and delete a server's models. OEELM_TOKEN gives the token.",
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
    """List the models, and any that are loading, damaged or deleted."""
    listing = _server(url).listing()
    if as_json:
        typer.echo(json.dumps(listing, indent=2))
        return
    fields = ["name", "samples", "learning", "streams", "skill", "refused", "idle_seconds"]
    print_table(
        [*fields[:-1], "idle (s)", "body", "condition"],
        (
            [*map(model.get, fields), model["body_name"], _titles(model)]
            for model in listing["models"]
        ),
    )
    for name in listing["loading"]:
        typer.echo(printable(f"Loading: {name}"))
    for damage in listing["damaged"]:
        typer.echo(printable("Damaged: {name}, kept in {path}: {reason}".format(**damage)))
    for deleted in listing["deleted"]:
        typer.echo(
            f"Deleted: {deleted['name']}, as of {_when(deleted['time'])}; it can be restored"
        )


@app.command()
def show(name: Name, url: Url = LOCAL, as_json: Json = False) -> None:
    """Show a model's condition, settings, status, and how each channel is doing."""
    model = _server(url).get(name).json()
    if as_json:
        typer.echo(json.dumps(model, indent=2))
        return
    spec, errors, skills = model.pop("spec"), model.pop("error"), model.pop("channel_skill")
    missing, excitation = model.pop("missing"), model.pop("excitation")
    findings, event = model.pop("condition")["findings"], model.pop("last_event")
    model["last_event"] = event and event["summary"]
    del model["health"]
    for steps, skill in model.pop("horizon_skill").items():
        model[f"horizon_skill, {steps} steps"] = skill
    _print_findings(findings)
    print_table(["setting", "value"], spec.items())
    print_table(["status", "value"], model.items())
    print_table(
        ["channel", "recent error", "skill", "missing for (samples)"],
        ((each, errors[each], skills.get(each), missing.get(each, "")) for each in errors),
    )
    if excitation:
        print_table(["action", "excitation"], excitation.items())


@app.command()
def health(name: Name, url: Url = LOCAL, as_json: Json = False) -> None:
    """Show how a robot compares with its baseline, and what explains a change."""
    model = _server(url).get(name).json()
    found = model["health"]
    if as_json:
        typer.echo(json.dumps(found, indent=2))
        return
    _print_findings(model["condition"]["findings"])
    typer.echo(f"The robot is {found['state']} since sample {found['since']:,}.", nl=False)
    typer.echo(f" The score is {found['score']:.2f}, and an alarm is raised at 1.\n")
    if found["suspects"]:
        print_table(["suspect", "kind", "size"], (each.values() for each in found["suspects"]))
    if motors := [(motor, *figures.values()) for motor, figures in found["motors"].items()]:
        print_table(["motor", "gain", "+/-", "outside effort"], motors)
        typer.echo("A dash stands where the data cannot tell.")


@app.command("set-baseline")
def set_baseline(name: Name, url: Url = LOCAL, yes: Yes = False) -> None:
    """Declare that the robot, as it is now, is healthy."""
    if _asks(yes):
        typer.confirm(f"Take {name} as healthy, with any fault that it has now?", abort=True)
    model = _server(url).put(name, "/baseline").json()
    typer.echo(f"Set the baseline of {name} at {model['samples']} samples")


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
    from oeelm_client.core.files import write_atomically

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
    file.stat()
    if _asks(yes) and _exists(name, _server(url).listing()):
        typer.confirm(f"Replace {name}, and end its robots' streams?", abort=True)
    model = _server(url).load(name, file, fresh=fresh)
    typer.echo(f"Imported {name} at {model['samples']} samples")


@app.command()
def delete(
    name: Name,
    url: Url = LOCAL,
    yes: Yes = False,
    purge: Annotated[bool, Option("--purge", help="Remove its versions too, for good.")] = False,
) -> None:
    """Delete a model. `restore` brings it back."""
    if _asks(yes):
        typer.confirm(f"Delete {name}{' and all its versions, for good' * purge}?", abort=True)
    _server(url).delete(name, purge=purge)
    typer.echo(f"Deleted {name}" + f". To undo that: oeelm models restore {name}" * (not purge))


@app.command()
def versions(name: Name, url: Url = LOCAL, as_json: Json = False) -> None:
    """List the earlier copies of a model, oldest first."""
    kept = _server(url).versions(name)
    if as_json:
        typer.echo(json.dumps(list(map(vars, kept)), indent=2))
    elif kept:
        rows = ((v.id, _when(v.time), v.samples, v.reason, v.size / 2**20) for v in kept)
        print_table(["id", "kept at", "samples", "reason", "MiB"], rows)
    else:
        typer.echo("No versions yet", err=True)


@app.command()
def restore(
    name: Name,
    id: Annotated[int | None, Argument(help="A version's id. Without it, undo a deletion.")] = None,
    url: Url = LOCAL,
    yes: Yes = False,
) -> None:
    """Go back to a version, or undo a deletion. What it replaces becomes a version too."""
    if id is not None and _asks(yes) and _exists(name, _server(url).listing()):
        typer.confirm(f"Replace {name}, and end its robots' streams?", abort=True)
    typer.echo(f"Restored {name} at {_server(url).restore(name, id)['samples']} samples")


def _titles(model: dict[str, Any]) -> str:
    return "; ".join(finding["title"] for finding in model["condition"]["findings"])


def _print_findings(findings: list[dict[str, Any]]) -> None:
    rows = ((each["title"], each["severity"], each["detail"]) for each in findings)
    print_table(["condition", "severity", "detail"], rows)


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


def _when(seconds: float) -> str:
    return f"{datetime.fromtimestamp(seconds):%Y-%m-%d %H:%M:%S}"


def _event_line(event: dict[str, Any]) -> str:
    """An event that came with an imported file has no time."""
    when = "" if event["time"] is None else _when(event["time"])
    return printable(f"{event['id']:>4}  {when:19}  {event['kind']:16}  {event['summary']}")


def _predictor(name: str, url: str) -> tuple[str, "Predictor"]:
    """From the model file at `name` if there is one, else from the server; and which it was."""
    from oeelm_client.predictor.frozen import FORMAT, Predictor
    from oeelm_client.wire.frames import NAME_PATTERN

    if Path(name).is_file() or not re.fullmatch(NAME_PATTERN, name):
        from oeelm import ForwardModel

        return f"the file {name}", ForwardModel.load(name).predictor()
    return name, Predictor.from_bytes(_server(url).get(name, f"/predictor?format={FORMAT}").content)


def _exists(name: str, listing: dict[str, list[Any]]) -> bool:
    return name in [*(model["name"] for model in listing["models"]), *listing["loading"]]


def _asks(yes: bool) -> bool:
    return not yes and sys.stdin.isatty()


def _server(url: str, timeout: float = _TIMEOUT) -> "Server":
    from oeelm.cli.remote import Server

    return Server(url, timeout)
