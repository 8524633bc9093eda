"""A process that forks while it has a client."""

import os
import subprocess
import sys

import pytest

pytestmark = pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")

PREAMBLE = """
import asyncio, multiprocessing, os, sys, traceback
from oeelm_client import AsyncClient, Client, DisconnectedError
url, name = sys.argv[1:]

def send(arm, count):
    assert all([arm.send([x], [], [x + 1]) for x in range(count)])

def in_child(work):
    process = multiprocessing.get_context("fork").Process(target=work)
    process.start()
    process.join()
    assert process.exitcode == 0
"""


@pytest.fixture
def run(server, name):
    def run(program):
        command = [sys.executable, "-c", PREAMBLE + program, server.url, name]
        subprocess.run(command, check=True, timeout=300)
        return server.http.get(f"/v1/models/{name}").json()["samples"]

    return run


def test_a_child_has_a_stream_of_its_own_and_leaves_the_buffer_to_its_parent(run):
    program = """
with Client(url, timeout=60) as client:
    arm = client.model(name, state=1, features=8)
    send(arm, 1000)
    if not (child := os.fork()):
        assert arm.pending == 0
        send(arm, 100)
        assert arm.status().samples >= 100
        sys.exit()
    assert os.waitpid(child, 0)[1] == 0
    send(arm, 10)
    assert arm.status().samples == 1110
"""
    assert run(program) == 1110


def test_a_worker_that_forgets_to_flush_still_delivers(run):
    program = """
arm = Client(url, timeout=60).model(name, state=1, features=8)
in_child(lambda: send(arm, 100))
in_child(lambda: send(Client(url, timeout=60).model(name), 10))
"""
    assert run(program) == 110


def test_a_child_that_does_not_use_the_client_does_not_connect(run):
    program = """
import threading
arm = Client(url, timeout=60).model(name, state=1, features=8)
local = arm.predictor(refresh=3600)

def work():
    assert threading.active_count() == 1
    assert local.predict([3], []) == 3
    assert "forked" in str(local.error)

in_child(work)
assert local.error is None
arm.learn([0], [], [1])
"""
    assert run(program) == 1


def test_an_asyncio_client_says_that_it_is_the_parents(run):
    program = """
async def main():
    async with AsyncClient(url, timeout=60) as client:
        arm = await client.model(name, state=1, features=8)

        async def work():
            for verb in (lambda: send(arm, 1), arm.status, client.models):
                try:
                    await verb()
                except DisconnectedError as error:
                    assert "fork" in str(error) and not error.retryable
                else:
                    raise AssertionError(verb)
            await client.close()
            async with AsyncClient(url, timeout=60) as own:
                send(await own.model(name), 100)

        send(arm, 10)
        in_child(lambda: asyncio.run(work()))
        await arm.learn([0], [], [1])

asyncio.run(main())
"""
    assert run(program) == 111
