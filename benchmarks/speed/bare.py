"""The stream through the `websockets` library alone."""

from collections.abc import Iterator

from websockets.asyncio.client import ClientConnection, connect

from benchmarks.speed.measure import Workload
from oeelm_client.wire.frames import Ack, Learn, decode_reply, encode_binary, pack


async def open_socket(url: str) -> ClientConnection:
    return await connect(url, compression=None, proxy=None, open_timeout=120, ping_interval=None)


def stream_url(url: str, name: str) -> str:
    return f"ws{url.removeprefix('http')}/v1/models/{name}/stream?stream=bare"


async def open_stream(url: str, name: str) -> ClientConnection:
    socket = await open_socket(stream_url(url, name))
    await socket.recv()
    return socket


def learn_frames(work: Workload, start: int) -> Iterator[bytes]:
    for seq, sample in enumerate(work.samples(start), 1):
        state, action, next_state = map(pack, sample)
        yield encode_binary(Learn(seq=seq, state=state, action=action, next_state=next_state))


def check_learned(reply: str | bytes) -> None:
    ack = decode_reply(reply)
    if not isinstance(ack, Ack) or ack.duplicate:
        raise RuntimeError(f"a sample was not learned: {ack}")
