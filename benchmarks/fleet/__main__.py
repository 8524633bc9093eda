"""`python -m benchmarks.fleet cost`, `failover` or `size`. They need PostgreSQL and HAProxy."""

import typer

from benchmarks.fleet.cost import cost
from benchmarks.fleet.failover import failover
from benchmarks.fleet.size import size

app = typer.Typer(no_args_is_help=True, add_completion=False)
for command in (cost, failover, size):
    app.command()(command)

app()
