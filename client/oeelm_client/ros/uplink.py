"""Everything of the bridge that waits for the server, in a thread of its own."""

import threading
from typing import Any

from oeelm_client.core.errors import ModelReplacedError, NotFoundError, OeelmError
from oeelm_client.remote.client import Client, RemoteModel
from oeelm_client.wire.events import Event
from oeelm_client.wire.health import Health
from oeelm_client.wire.results import Status

POLL_SECONDS = 1.0
MOST_EVENTS = 256


class Uplink:
    """Looks the model up, attaches to it when told its settings, and then follows its status.

    The thread writes the public attributes, and the bridge only reads them. While the server is
    away it keeps trying, and `problem` says why.
    """

    def __init__(self, client: Client, name: str) -> None:
        self.name = name
        self.spec: dict[str, Any] | None = None  # once looked up; empty if there is no such model
        self.model: RemoteModel | None = None
        self.status: Status | None = None
        self.health: Health | None = None
        self.events: list[Event] = []
        self.problem = "it has not answered yet"
        self.error: OeelmError | None = None  # that no retry can mend
        self._client = client
        self._settings: dict[str, Any] | None = None
        self._wake = threading.Event()
        self._closed = False

    def __enter__(self) -> "Uplink":
        threading.Thread(target=self._run, name="oeelm uplink", daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._closed = True
        self._wake.set()

    def attach(self, settings: dict[str, Any]) -> None:
        """Returns at once. `model` is set when the server has agreed."""
        self._settings = settings
        self._wake.set()

    def _run(self) -> None:
        while not self._closed and not self.error:
            try:
                self._round()
                self.problem = ""
            except ModelReplacedError:  # as by `oeelm models import`
                self.model, self.status, self.health, self.events = None, None, None, []
                continue
            except OeelmError as error:
                self.problem = error.message
                self.error = None if error.retryable else error
            self._wake.wait(POLL_SECONDS)
            self._wake.clear()

    def _round(self) -> None:
        if self.spec is None:
            try:
                found = self._client.model(self.name)
                found.close()
                self.spec = found.spec
            except NotFoundError:
                self.spec = {}
        if self.model is None and self._settings is not None:
            self.model = self._client.model(self.name, **self._settings)
        if self.model is not None:
            self.health, self.status = self.model.health(), self.model.status()
            new = self.model.events(self.events[-1].id if self.events else 0)
            self.events = [*self.events, *new][-MOST_EVENTS:]
