"""What only a client and a remote model do. `test_contract.py` has the rest."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_equal

from oeelm import ForwardModel
from oeelm_client import (
    AsyncClient,
    Client,
    ConflictError,
    DisconnectedError,
    InputError,
    LimitError,
    NotFoundError,
)
from tests.client.clients import SPEC, rows_of, swings

GOOD = [0.1, 0.2], [0.3], [0.4, 0.5]


def test_a_query_takes_the_callers_history_when_two_robots_are_in_one_state(client, arm, name):
    other, local = client.model(name), ForwardModel(**SPEC)
    arm.learn_many(*swings(300))
    local.learn_many(*swings(300))
    for remote, source, start in ((arm, None, [0.3, 0.1]), (other, "other", [-0.2, 0.4])):
        remote.learn(start, [0.5], [0, 0])
        local.learn(start, [0.5], [0, 0], source=source)
    for remote, source in ((arm, None), (other, "other")):
        assert_equal(remote.rollout([0, 0], [[1]]), local.rollout([0, 0], [[1]], source=source))


def test_send_copies_and_flush_raises_the_first_refusal_once(arm, server, name):
    local, reused = ForwardModel(**SPEC), np.zeros((3, 2))
    for index, (state, action, next_state) in enumerate(rows_of(swings(200))):
        reused[0], reused[1, :1], reused[2] = state, action, next_state
        assert arm.send(reused[0], reused[1, :1], reused[2])
        local.learn(state, action, next_state)
        if index in (50, 60):
            assert arm.send([0, np.nan], action, next_state)
    with pytest.raises(InputError, match=r"'dq' of state is nan.*1 later refusal"):
        arm.flush()
    arm.flush()
    assert (arm.samples, arm.pending, arm.dropped) == (200, 0, 0)
    assert arm.features() == local.features()
    assert server.metric("oeelm_samples_refused_total", model=name, reason="not_finite") == 2


def test_close_delivers_the_buffer_and_logs_refusals(connect, server, name, caplog):
    with connect(server.url) as client:
        arm = client.model(name, **SPEC)
        arm.send([0], [0], [0])
        for sample in rows_of(swings(300)):
            arm.send(*sample)
    assert server.http.get(f"/v1/models/{name}").json()["samples"] == 300
    assert "was refused: state has length 1" in caplog.text


def test_a_closed_model_says_so(arm):
    arm.close()
    for verb in (lambda: arm.send(*GOOD), lambda: arm.learn(*GOOD), arm.status, arm.flush):
        with pytest.raises(DisconnectedError, match="closed"):
            verb()


def test_attach_list_save_load_and_delete(client, arm, name, tmp_path):
    arm.learn_many(*swings(100))
    assert client.model(name).spec == client.model(name, state=np.array(["q", "dq"])).spec
    with pytest.raises(ConflictError, match="history"):
        client.model(name, history=1)
    arm.save(tmp_path / "arm")
    assert ForwardModel.load(tmp_path / "arm").features() == arm.features()
    assert client.load(f"{name}.copy", tmp_path / "arm").samples == 100
    assert {name, f"{name}.copy"} <= {model["name"] for model in client.models()}
    client.delete(f"{name}.copy")
    with pytest.raises(NotFoundError):
        client.model(f"{name}.copy")


@pytest.mark.parametrize("bad", ["", "..", "arm/snapshot", "arm?x=1", "arm\n"])
def test_a_name_never_becomes_another_route(client, bad):
    with pytest.raises(InputError, match="name"):
        client.model(bad, **SPEC)


def test_a_query_too_large_for_a_frame_is_refused_and_the_stream_goes_on(arm):
    with pytest.raises(LimitError, match="MAX_FRAME_BYTES"):
        arm.predict(np.zeros((250_000, 2)), [0], past=([], []))
    arm.learn(*GOOD)


def test_pause_and_threads(server, name):
    with Client(server.url, timeout=60) as client, ThreadPoolExecutor(4) as pool:
        arm = client.model(name, state=1, features=8)
        arm.learning = False
        # An untrained model predicts no change, so each reply shows whose it is.
        replies = pool.map(lambda x: arm.learn([x], [], [x]).item(), range(400))
        assert list(replies) == list(range(400))
        assert (arm.learning, arm.samples) == (False, 0)


def test_pause_tasks_and_cancellation(server, name):
    async def main():
        async with AsyncClient(server.url, timeout=60) as client:
            arm = await client.model(name, state=1, features=8)
            await arm.set_learning(False)
            tasks = [asyncio.create_task(arm.learn([x], [], [x])) for x in range(100)]
            await asyncio.sleep(0)
            for task in tasks[::2]:
                task.cancel()
            assert [(await task).item() for task in tasks[1::2]] == list(range(1, 100, 2))
            status = await arm.status()
            assert (status.learning, status.observed) == (False, 100)

    asyncio.run(main())
