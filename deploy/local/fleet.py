"""A database, nodes and a router, started and stopped together."""

import signal
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from deploy.local.programs import Node, Postgres, Router, is_ready


@dataclass
class Fleet:
    folder: Path  # with the logs
    database: Postgres
    nodes: list[Node]
    router: Router

    @property
    def url(self) -> str:
        return f"http://127.0.0.1:{self.router.port}"


@contextmanager
def temporary_folder() -> Iterator[Path]:
    """One that PostgreSQL's user can pass through."""
    with tempfile.TemporaryDirectory(prefix="oeelm-fleet-") as folder:
        Path(folder).chmod(0o711)
        yield Path(folder)


@contextmanager
def running_fleet(nodes: int, port: int | None = None, **settings: Any) -> Iterator[Fleet]:
    """A new fleet, whose database is removed at the end. `settings` are the nodes'."""
    with ExitStack() as stack:
        folder = stack.enter_context(temporary_folder())
        database = Postgres(folder / "postgres").create()
        stack.callback(database.stop)
        settings["database_url"] = database.start().url()
        members = [Node(folder / f"node-{n + 1}.log", **settings) for n in range(nodes)]
        fleet = Fleet(folder, database, members, Router(folder / "haproxy.log", port))
        for program in (*members, fleet.router):
            stack.callback(program.stop, signal.SIGKILL)
        members[0].launch().wait()  # alone, in case it has to compile the kernels
        for node in [node.launch() for node in members[1:]]:
            node.wait()
        fleet.router.start([node.port for node in members])
        while fleet.router.running and not is_ready(fleet.url):
            time.sleep(0.05)
        yield fleet
