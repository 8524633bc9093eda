"""`oeelm serve`."""

import gc
from pathlib import Path
from typing import Annotated

from typer import BadParameter, Option


def serve(
    host: Annotated[
        str | None, Option(help="The address to listen on.", show_default="127.0.0.1")
    ] = None,
    port: Annotated[int | None, Option(help="0 takes a free port.", show_default="8000")] = None,
    data_dir: Annotated[
        Path | None, Option(help="Where models are kept.", show_default="oeelm-data")
    ] = None,
    database_url: Annotated[
        str | None,
        Option(help="Be a node of a fleet, and keep models in this PostgreSQL database."),
    ] = None,
    allow_no_token: Annotated[
        bool, Option("--allow-no-token", help="Listen beyond loopback without OEELM_TOKEN.")
    ] = False,
    ssl_certfile: Annotated[
        Path | None, Option(help="Serve TLS with this certificate chain, in PEM.")
    ] = None,
    ssl_keyfile: Annotated[Path | None, Option(help="The certificate's private key.")] = None,
) -> None:
    """Run the server.

    Each option is also a variable, such as OEELM_DATA_DIR. OEELM_TOKEN sets the bearer token, and
    the OEELM_MAX_* variables of docs/how-to/operation.md set the limits.
    """
    gc.disable()  # collections would take a third of the time of these imports, and free nothing
    from oeelm.server import run
    from oeelm.server.settings import Settings

    gc.freeze()
    gc.enable()

    settings = Settings.load(
        host=host,
        port=port,
        data_dir=data_dir,
        database_url=database_url,
        allow_no_token=allow_no_token or None,
        ssl_certfile=ssl_certfile,
        ssl_keyfile=ssl_keyfile,
    )
    if data_dir and settings.database_url:
        raise BadParameter("models are kept in --data-dir or in a database, and both are given")
    run.serve(settings)
