"""The command line. Each command imports what it needs when it runs, so that `--help` is quick."""

from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from oeelm.cli import demo, fleet, models, replay, serve
from oeelm_client.core.text import printable


class Commands(TyperGroup):
    """Ends a command that meets an error of ours, or of a file, with a message and exit code 1."""

    def invoke(self, ctx: Any) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise  # Typer ends quietly when the reader of a pipe has had enough.
        except Exception as error:
            from oeelm_client.core.errors import OeelmError

            if not isinstance(error, OeelmError | OSError):
                raise
            typer.echo("\n".join(map(printable, f"Error: {error}".split("\n"))), err=True)
            raise typer.Exit(1) from None


app = typer.Typer(
    cls=Commands, no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False
)
app.command()(serve.serve)
app.command()(demo.demo)
app.command()(replay.replay)
app.add_typer(models.app, name="models")
app.add_typer(fleet.app, name="fleet")


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        typer.echo(f"oeelm {version('oeelm')}")
        raise typer.Exit


@app.callback()
def main(
    _: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Learn a robot's forward model while the robot runs."""
