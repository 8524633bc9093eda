"""`oeelm models`: the models of a running server."""

import json
import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from oeelm.cli.terminal import plain, print_table

if TYPE_CHECKING:
    import httpx

app = typer.Typer(
    no_args_is_help=True,
    help="List, show, export, import and delete a server's models. OEELM_TOKEN gives the token.",
)

LOCAL = "http://127.0.0.1:8000"
_TIMEOUT = 120.0  # seconds, since a large model takes long to copy

Url = Annotated[str, Option(envvar="OEELM_URL", help="The server.")]
Name = Annotated[str, Argument(help="The model's name.")]
Json = Annotated[bool, Option("--json", help="Print the server's JSON.")]
Yes = Annotated[bool, Option("--yes", "-y", help="Do not ask, even at a terminal.")]


@app.command("list")
def list_models(url: Url = LOCAL, as_json: Json = False) -> None:
    """List the models, and any that are damaged."""
    listing = _request("GET", url).json()
    if as_json:
        typer.echo(json.dumps(listing, indent=2))
        return
    columns = ["name", "samples", "learning", "streams", "normalised_error", "skill"]
    columns += ["refused", "idle_seconds", "body_name"]
    print_table(columns, ([model.get(key) for key in columns] for model in listing["models"]))
    for damage in listing["damaged"]:
        typer.echo(plain("Damaged: {name}, kept in {path}: {reason}".format(**damage)))


@app.command()
def show(name: Name, url: Url = LOCAL, as_json: Json = False) -> None:
    """Show a model's settings, status, and how each channel is doing."""
    model = _request("GET", url, name).json()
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
def export(
    name: Name, file: Annotated[Path, Argument(help="Where to write it.")], url: Url = LOCAL
) -> None:
    """Save a model's file."""
    from oeelm_client.files import write_atomically

    response = _request("GET", url, name, "/snapshot")
    write_atomically(file, response.content)
    typer.echo(f"Exported {name} at {response.headers['Oeelm-Samples']} samples to {file}")


@app.command("import")
def import_model(
    name: Name,
    file: Annotated[Path, Argument(help="A model's file.")],
    url: Url = LOCAL,
    yes: Yes = False,
) -> None:
    """Create a model from a file, or roll one back to it."""
    data = file.read_bytes()
    if _asks(yes) and any(m["name"] == name for m in _request("GET", url).json()["models"]):
        typer.confirm(f"Replace {name}, and lose what it has learned?", abort=True)
    model = _request("PUT", url, name, "/snapshot", data).json()
    typer.echo(f"Imported {name} at {model['samples']} samples")


@app.command()
def delete(name: Name, url: Url = LOCAL, yes: Yes = False) -> None:
    """Delete a model and all that it has learned."""
    if _asks(yes):
        typer.confirm(f"Delete {name}?", abort=True)
    _request("DELETE", url, name)
    typer.echo(f"Deleted {name}")


def _asks(yes: bool) -> bool:
    return not yes and sys.stdin.isatty()


def _request(
    method: str, url: str, name: str | None = None, route: str = "", upload: bytes | None = None
) -> "httpx.Response":
    """One request, made as the Python client makes it. It opens no stream."""
    import httpx

    from oeelm_client.remote import threaded
    from oeelm_client.remote.endpoint import BUFFER, Endpoint, model_path

    token = os.environ.get("OEELM_TOKEN", "").strip()
    endpoint = Endpoint(url, token, _TIMEOUT, BUFFER, tls=None)
    path = "/v1/models" if name is None else model_path(name) + route
    with httpx.Client(**endpoint.http_options()) as http:
        return threaded.run(endpoint.call(method, path, upload), http)
