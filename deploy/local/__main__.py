"""Run a fleet on this machine until Ctrl-C. Its database is temporary."""

import argparse
import os
import signal
import socket
import sys
from contextlib import suppress

from deploy.local.fleet import running_fleet
from deploy.local.programs import missing_programs


def main() -> None:
    parser = argparse.ArgumentParser("python -m deploy.local", description=__doc__)
    parser.add_argument("--nodes", type=int, choices=range(1, 17), default=3, metavar="1..16")
    parser.add_argument("--port", type=int, default=os.environ.get("OEELM_PORT", "8000"))
    options = parser.parse_args()
    if missing := missing_programs():
        sys.exit(f"Not installed: {', '.join(missing)}. On Debian: apt install postgresql haproxy")
    try:  # HAProxy would share the port with another of its kind
        socket.create_server(("127.0.0.1", options.port)).close()
    except (OSError, OverflowError) as error:
        sys.exit(f"Cannot listen on port {options.port}: {error}")
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)
    print("Starting. A first start compiles the kernels.", flush=True)
    with suppress(KeyboardInterrupt), running_fleet(options.nodes, options.port) as fleet:
        for node in fleet.nodes:
            print(f"A node on {node.url}, process {node.process and node.process.pid}")
        print(f"Logs are in {fleet.folder}. Ctrl-C stops the fleet and removes its database.")
        print(f"Ready on {fleet.url}", flush=True)
        signal.pause()


if __name__ == "__main__":
    main()
