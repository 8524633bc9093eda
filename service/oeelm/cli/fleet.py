"""`oeelm fleet`: the way into a fleet's database, and out of it."""

import asyncio
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from oeelm_client.core.text import printable

if TYPE_CHECKING:
    from oeelm.store import Storage

app = typer.Typer(no_args_is_help=True, help="Move models between a data folder and a database.")

Folder = Annotated[Path, typer.Argument(help="A data folder that no server is using.")]
DatabaseUrl = Annotated[
    str, typer.Option(envvar="OEELM_DATABASE_URL", help="postgresql://USER:PASSWORD@HOST/NAME")
]


@app.command("import")
def import_folder(folder: Folder, database_url: DatabaseUrl) -> None:
    """Copy a data folder's models into the database. Their robots then go on where they were."""
    from oeelm.store import DataFolder, open_database
    from oeelm_client.core.errors import InputError

    if not (folder / "format").is_file():
        raise InputError(f"{folder} is not a data folder: it has no file named 'format'")
    database = open_database(database_url, serving=False)
    with closing(DataFolder(folder)) as source:
        asyncio.run(_copy(source, database))


@app.command("export")
def export_folder(folder: Folder, database_url: DatabaseUrl) -> None:
    """Copy the database's models into a data folder. Stop the nodes first."""
    from oeelm.store import DataFolder, open_database

    database = open_database(database_url, serving=False)
    with closing(DataFolder(folder)) as target:
        asyncio.run(_copy(database, target))


async def _copy(source: "Storage", target: "Storage") -> None:
    from oeelm.server.service import Service
    from oeelm.server.settings import Settings
    from oeelm.store import Store
    from oeelm.store.transfer import copy_models

    describe, count = Service(Store(source, 1), Settings.model_construct()).as_stored, 0
    async for name, was_there in copy_models(source, target, describe):
        typer.echo(f"{name} (there already)" if was_there else name)
        count += not was_there
    typer.echo(f"Copied {count} models. They and their versions are still where they were.")
    for damage in await source.damaged():
        typer.echo(printable(f"Not copied: {damage.path} ({damage.reason})"), err=True)
