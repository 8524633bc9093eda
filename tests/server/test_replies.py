"""Replies wait for their commits, in order. `tests/fleet` does the same with a real database."""

import asyncio

import pytest

from oeelm.server.stream.replies import SHORTCUT, Replies


class Socket:
    def __init__(self, shortcut):
        self.scope, self.sent = {"state": {SHORTCUT: self} if shortcut else {}}, []

    def write(self, message, binary):
        self.sent.append(message)

    async def drain(self):
        pass

    async def send(self, message):
        self.sent.append(message["bytes"])


async def settle():
    for _ in range(10):
        await asyncio.sleep(0)


@pytest.mark.parametrize("shortcut", [True, False])
def test_no_reply_overtakes_a_commit_or_follows_one_that_failed(shortcut):
    async def scenario():
        socket = Socket(shortcut)
        replies, first, second = Replies(socket), asyncio.Future(), asyncio.Future()

        async def answer():
            for reply, commit in zip(
                b"abcdef", (None, first, first, None, second, None), strict=True
            ):
                await replies.send(bytes([reply]), True, commit)

        answering = asyncio.create_task(answer())
        await settle()
        assert socket.sent == [b"a"]
        assert answering.done() == shortcut  # with which the stream reads on
        first.set_result(True)
        await settle()
        assert b"".join(socket.sent) == b"abcd"
        second.set_result(False)
        await answering
        await replies.until_sent()
        await replies.send(b"g", True, None)
        assert b"".join(socket.sent) == b"abcd"

    asyncio.run(scenario())


@pytest.mark.parametrize(("size", "most"), [(1, 1024), (2**18, 4)])
def test_a_stream_waits_when_too_much_is_held(size, most):
    async def scenario():
        replies, commit = Replies(socket := Socket(True)), asyncio.Future()
        for _ in range(most - 1):
            await replies.send(bytes(size), True, commit)
        last = asyncio.create_task(replies.send(bytes(size), True, commit))
        await settle()
        assert not (last.done() or replies.has_room or socket.sent)
        commit.set_result(True)
        await last
        assert (len(socket.sent), replies.has_room) == (most, True)

    asyncio.run(scenario())
