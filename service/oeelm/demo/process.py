"""A server process for the length of a `with` block."""

import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from oeelm_client.core.errors import DisconnectedError

_START_SECONDS = 600  # a first start compiles the kernels


@contextmanager
def temporary_server() -> Iterator[tuple[str, int]]:
    """The URL and process id of `oeelm serve` on a free loopback port, with an empty data folder.

    The `OEELM_*` variables are for another server, and are kept from this one.
    """
    environment = {name: value for name, value in os.environ.items() if name[:6] != "OEELM_"}
    with tempfile.TemporaryDirectory(prefix="oeelm-") as folder:
        log = Path(folder, "log")
        command = [sys.executable, "-P", "-c", "from oeelm.cli import app; app()", "serve"]
        command += ["--port", "0", "--data-dir", str(Path(folder, "data"))]
        with log.open("w") as output:
            server = subprocess.Popen(command, env=environment, stdout=output, stderr=output)
        try:
            deadline = time.monotonic() + _START_SECONDS
            while not (ready := re.search(r"Ready on (\S+)\s", log.read_text())):
                if server.poll() is not None or time.monotonic() > deadline:
                    raise DisconnectedError(f"the server did not start:\n{log.read_text()}")
                time.sleep(0.02)
            yield ready[1], server.pid
        finally:
            server.kill()  # its data is about to be deleted
            server.wait()
