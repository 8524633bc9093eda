"""A robot's program, written for the client of release 0.1.0, which has to be first on the path.

The wheel beside it is that client: `python -m build --wheel client` at commit 9b15b5c.
"""

import asyncio
import sys
from pathlib import Path

import numpy as np
from numpy.testing import assert_allclose

import oeelm_client
from oeelm_client import AsyncClient, Client

assert "oeelm_client-0.1.0" in oeelm_client.__file__

url, name, folder = sys.argv[1], sys.argv[2], Path(sys.argv[3])
log = np.load(folder / "log.npz")
states, actions, next_states = log["states"], log["actions"], log["next_states"]
past = states[7:9], actions[7:9]


def raises(kind, code, verb):
    try:
        verb()
    except kind as error:
        assert error.code == code, error
    else:
        raise AssertionError(f"no {kind.__name__}")


async def with_asyncio():
    async with AsyncClient(url, timeout=60) as client:
        arm = await client.model(name)
        await arm.learn(states[0], actions[0], next_states[0])
        assert (await arm.predictor()).samples == (await arm.status()).samples == len(states) + 1


with Client(url, timeout=60) as client:
    arm = client.model(name, state=["q", "dq"], action=["torque"], history=2, features=16)
    arm.learn(states[0], actions[0], next_states[0])
    arm.learn_many(states[1:500], actions[1:500], next_states[1:500])
    for sample in zip(states[500:], actions[500:], next_states[500:], strict=True):
        assert arm.send(*sample)
    arm.flush()
    assert arm.status().samples == len(states)
    assert arm.status().skill > 0.9
    assert len(arm.features()) == 16

    predicted, std = arm.predict(states[9], actions[9], past=past, return_std=True)
    path = arm.rollout(states[9], actions[9:14], past=past)
    slopes = arm.linearize(states[9], actions[9], past=past)
    assert_allclose(path, next_states[9:14], atol=0.05)
    assert (std > 0).all()

    local = arm.predictor()
    assert_allclose(local.predict(states[9], actions[9], past=past), predicted, atol=1e-4)
    assert_allclose(local.rollout(states[9], actions[9:14], past=past), path, atol=0.05)
    assert_allclose(
        local.linearize(states[9], actions[9], past=past).d_action, slopes.d_action, atol=1e-4
    )

    raises(oeelm_client.InputError, "not_finite", lambda: arm.learn([0, np.nan], [0], [0, 0]))
    raises(oeelm_client.InputError, "missing_past", lambda: arm.predict([9, 9], [0]))
    raises(oeelm_client.ConflictError, "conflict", lambda: client.model(name, state=3))

    arm.learning = False
    assert not arm.learning
    arm.learning = True
    arm.save(folder / "arm.oeelm")
    asyncio.run(with_asyncio())
    assert client.load(name, folder / "arm.oeelm").samples == len(states)
    raises(oeelm_client.ModelReplacedError, "model_replaced", arm.status)
    assert name in [model["name"] for model in client.models()]
    client.delete(name)
    raises(oeelm_client.NotFoundError, "not_found", lambda: client.model(name))
