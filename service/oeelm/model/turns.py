"""The lock that lets the threads of a process take turns at a model."""

import threading


class Turns:
    """A lock that its holder cannot take again while another thread waits for it.

    With a plain one, a thread that learns without a pause could keep every query out.
    """

    def __init__(self) -> None:
        self._next, self._held = threading.Lock(), threading.Lock()
        self._first: int | None = None  # the thread that took it first
        self._several = False

    @property
    def shared(self) -> bool:
        """Whether another thread has ever taken it."""
        return self._several or self._first not in (None, threading.get_ident())

    def __enter__(self) -> None:
        with self._next:
            self._held.acquire()
        if (thread := threading.get_ident()) != self._first:
            self._first, self._several = self._first or thread, self._first is not None

    def __exit__(self, *_: object) -> None:
        self._held.release()
