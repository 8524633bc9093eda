"""The predictor that a client downloads."""

import asyncio

import pytest
from numpy.testing import assert_allclose

from oeelm_client import AsyncClient, ModelReplacedError
from tests.client.clients import rows_of, swings
from tests.serving import wait_until


def test_it_matches_the_server_and_stays_frozen(arm):
    states, actions, _ = samples = swings(500)
    for sample in rows_of(samples):
        arm.send(*sample)
    local, past = arm.predictor(), (states[7:9], actions[7:9])
    assert (local.samples, local.behind) == (500, 0)
    expected = arm.rollout(states[9], actions[9:30], past=past)
    slope = arm.linearize(states[9], actions[9], past=past).d_state
    arm.learn_many(*swings(40, seed=1))
    assert (local.samples, local.behind) == (500, 40)
    assert_allclose(local.predict(states[9], actions[9], past=past), expected[0], atol=1e-5)
    assert_allclose(local.rollout(states[9], actions[9:30], past=past), expected, atol=1e-4)
    assert_allclose(local.linearize(states[9], actions[9], past=past).d_state, slope, atol=1e-9)


def test_it_has_every_verb_of_a_predictor(arm):
    states, actions, next_states = swings(500)
    arm.learn_many(states, actions, next_states)
    local, past = arm.predictor(), (states[7:9], actions[7:9])
    here = states[9], actions[9:30]
    ours, theirs = (m.rollout(*here, return_std=True, past=past) for m in (local, arm))
    assert_allclose(ours, theirs, atol=1e-4)
    action = local.inverse(states[9], {"dq": next_states[9, 1]}, past=past).action
    assert_allclose(action, actions[9], atol=0.05)

    step, weights = local.to_casadi()
    stepped = local.step(states[9], actions[9], past=past)
    assert_allclose(step(states[9], actions[9], weights, *past).full().ravel(), stepped, atol=1e-12)
    assert local.weights(steady=False).tobytes() in local.to_weights_file(steady=False)


def test_it_follows_other_robots_but_not_another_model(client, arm, name, tmp_path):
    arm.save(tmp_path / "empty")
    local = arm.predictor(refresh=0.02)
    first = local.frozen
    client.model(name).learn_many(*swings(100))
    wait_until(lambda: local.samples == 100)
    assert (first.samples, local.behind, local.error) == (0, 0, None)
    client.load(name, tmp_path / "empty")
    wait_until(lambda: isinstance(local.error, ModelReplacedError))
    assert local.samples == 100


def test_closing_ends_the_refresh_of_a_model_that_was_replaced(server, arm, name, tmp_path):
    async def main():
        async with AsyncClient(server.url) as client:
            model = await client.model(name)
            local = await model.predictor(refresh=3600)
            await client.load(name, tmp_path / "file")
            with pytest.raises(ModelReplacedError):
                await model.status()
            await client.model(name)
        return local, asyncio.all_tasks() - {asyncio.current_task()}

    arm.save(tmp_path / "file")
    local, tasks = asyncio.run(main())
    assert not tasks
    assert local.samples == 0
