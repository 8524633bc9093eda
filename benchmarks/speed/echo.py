"""A bare Starlette echo, on the same uvicorn, loop and WebSocket library as the server."""

import socket
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import uvicorn
from starlette.applications import Starlette
from starlette.routing import WebSocketRoute
from starlette.websockets import WebSocket, WebSocketDisconnect


async def echo(peer: WebSocket) -> None:
    await peer.accept()
    with suppress(WebSocketDisconnect):
        while True:
            await peer.send_bytes(await peer.receive_bytes())


@contextmanager
def echo_server() -> Iterator[str]:
    """The URL of a process of its own. A connection waits until that has started."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        command = [sys.executable, __file__, str(listener.fileno())]
        with subprocess.Popen(command, pass_fds=[listener.fileno()]) as process:
            try:
                yield f"ws://127.0.0.1:{listener.getsockname()[1]}/"
            finally:
                process.kill()


if __name__ == "__main__":
    app = Starlette(routes=[WebSocketRoute("/", echo)])
    config = uvicorn.Config(
        app, ws="websockets-sansio", ws_per_message_deflate=False, log_level="warning"
    )
    uvicorn.Server(config).run([socket.socket(fileno=int(sys.argv[1]))])
