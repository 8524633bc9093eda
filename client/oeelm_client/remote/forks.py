"""Tells each client when it finds itself in a forked child.

The child has copies of the parent's sockets, buffers and locks, and none of its threads. Left as
they are, both processes would number their samples alike, and the server would drop half of them
as duplicates.
"""

import os
import weakref
from typing import Protocol


class Forkable(Protocol):
    def _after_fork(self) -> None:
        """Runs in the child. It takes no lock, and writes nothing to an inherited socket."""


clients: weakref.WeakSet[Forkable] = weakref.WeakSet()


def _in_child() -> None:
    for client in list(clients):
        client._after_fork()


if hasattr(os, "register_at_fork"):  # Windows has no fork
    os.register_at_fork(after_in_child=_in_child)
