"""The server's process: its socket, its start and its clean end."""

import asyncio
import contextlib
import gc
import logging
import os
import resource
import socket
import ssl
import sys
from concurrent.futures import ThreadPoolExecutor
from types import FrameType
from typing import Any

import uvicorn
from threadpoolctl import threadpool_limits

from oeelm.model import warm_up
from oeelm.server.app import create_app
from oeelm.server.service import Service
from oeelm.server.settings import Settings
from oeelm.store import DataFolder, Limits, Storage, Store, open_database
from oeelm_client.core.errors import InputError

log = logging.getLogger("oeelm")

_STALLS_TO_READ = 4  # a peer that reads nothing for so many `max_stall_seconds` is dropped
_CHECK_SECONDS = 20  # for the shortcut to show that it works
_SHUTDOWN_SECONDS = 1  # for requests in progress
_KEEP_ALIVE_SECONDS = 30  # longer than clients keep a connection, so that they close it first
_DISK_THREADS = 16  # syncs that overlap share one commit of the file system


def serve(settings: Settings) -> None:
    """Run until SIGINT or SIGTERM. Connections are refused until the kernels are loaded.

    Raises `StorageError` if a model could not be saved at the end.
    """
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    log.setLevel(logging.INFO)
    with contextlib.closing(_bind(settings)) as listener:
        _check_tls(settings)
        with contextlib.closing(_storage(settings)) as storage:
            log.info("Loading the kernels, which a first start compiles")
            warm_up()
            _tune_process()
            limits = Limits(
                settings.max_version_bytes, settings.max_deleted_bytes, settings.enforce
            )
            store = Store(storage, settings.checkpoint_samples, settings.release_seconds, limits)
            service = Service(store, settings)
            _Server(service).run([listener])
    if service.queries.busy:  # Python would wait for that thread, whose answer nobody wants
        os._exit(0)


def _storage(settings: Settings) -> Storage:
    if settings.database_url:
        return open_database(settings.database_url.get_secret_value())
    return DataFolder(settings.data_dir)


def _bind(settings: Settings) -> socket.socket:
    try:
        found = socket.getaddrinfo(
            settings.host.strip("[]"), settings.port, type=socket.SOCK_STREAM
        )
        family, kind, protocol, _, address = min(found, key=lambda entry: entry[0])  # IPv4 first
        settings.check_exposure(str(address[0]))
        listener = socket.socket(family, kind, protocol)
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        if sys.platform == "linux":
            milliseconds = round(1000 * _STALLS_TO_READ * settings.max_stall_seconds)
            listener.setsockopt(protocol, socket.TCP_USER_TIMEOUT, milliseconds)
        listener.bind(address)
    except (OSError, UnicodeError) as error:
        raise InputError(f"cannot listen on {settings.host}:{settings.port}: {error}") from None
    return listener


def _check_tls(settings: Settings) -> None:
    if settings.ssl_certfile:
        try:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(settings.ssl_certfile, settings.ssl_keyfile)
        except OSError as error:
            raise InputError(f"cannot use {settings.ssl_certfile} and its key: {error}") from None
    elif settings.ssl_keyfile:
        raise InputError("--ssl-keyfile needs --ssl-certfile")


def _tune_process() -> None:
    threadpool_limits(1)  # BLAS threads would spin on the cores that the loop needs
    sys.setswitchinterval(0.00005)  # the loop waits this long for a thread that runs Python
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)  # one for each model and stream
    with contextlib.suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))


def _websocket_protocol(settings: Settings) -> Any:
    """Ours if it works with the installed uvicorn, and otherwise uvicorn's own."""
    if settings.shortcut:
        try:
            from oeelm.server.stream import shortcut

            asyncio.run(asyncio.wait_for(shortcut.check(), _CHECK_SECONDS))
            return shortcut.ShortcutProtocol
        except Exception as error:
            log.warning(
                "The shortcut does not work with uvicorn %s (%r). Streams take plain ASGI, which is"
                " slower",
                uvicorn.__version__,
                error,
            )
    return "auto"


class _Server(uvicorn.Server):
    """Sleeps when idle, where uvicorn wakes ten times a second, and exits with 0 on a signal."""

    def __init__(self, service: Service) -> None:
        settings = service.settings
        super().__init__(
            uvicorn.Config(
                create_app(service),
                ws=_websocket_protocol(settings),
                ws_max_size=settings.max_frame_bytes,
                ws_per_message_deflate=False,
                ssl_certfile=settings.ssl_certfile,
                ssl_keyfile=settings.ssl_keyfile,
                timeout_graceful_shutdown=_SHUTDOWN_SECONDS,
                timeout_keep_alive=_KEEP_ALIVE_SECONDS,
                lifespan="off",
                log_config=None,
                access_log=False,
                proxy_headers=False,
                server_header=False,
                date_header=False,
            )
        )
        self._service = service
        self._stop = asyncio.Event()
        self._loop: asyncio.AbstractEventLoop | None = None

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        self._loop = asyncio.get_running_loop()
        self._loop.set_default_executor(ThreadPoolExecutor(_DISK_THREADS))
        await self._service.store.open(self._service.as_stored)
        await super().startup(sockets)
        gc.freeze()  # a full collection would walk all of Numba, for tens of milliseconds
        host, port = self.servers[0].sockets[0].getsockname()[:2]
        scheme = "https" if self.config.is_ssl else "http"
        host = f"[{host}]" if ":" in host else host
        log.info("Ready on %s://%s:%d", scheme, host, port)
        reachable = "localhost" if host in ("0.0.0.0", "[::]") else host
        log.info("The live page is at %s://%s:%d/", scheme, reachable, port)

    async def main_loop(self) -> None:
        await self._stop.wait()

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        self.should_exit = True
        if self._loop:
            self._loop.call_soon_threadsafe(self._stop.set)

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        await self._service.store.prepare_to_stop()
        await self._drop_closing_streams()
        await super().shutdown(sockets)
        await self._service.store.close()
        log.info("Stopped")

    async def _drop_closing_streams(self) -> None:
        """uvicorn would close a WebSocket again that its peer has just closed, and raise."""
        connections = self.server_state.connections
        while closing := [
            c for c in connections if hasattr(c, "close_sent") and c.transport.is_closing()
        ]:
            for connection in closing:
                connection.transport.abort()
            await asyncio.sleep(0)
