"""One contract for a local model and for both remote ones: arguments, answers and errors.

A scenario asserts what any model must do, and yields its answers, which must then be the same.
"""

import inspect
import time
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_equal

from oeelm import ForwardModel
from oeelm_client import AsyncClient, AsyncRemoteModel, Client, InputError, RemoteModel
from oeelm_client.wire import verbs
from oeelm_client.wire.settings import SETTINGS
from tests.client.clients import CAR, SPEC, drive, rows_of, swings

GOOD = [0.1, 0.2], [0.3], [0.4, 0.5]
VERBS = ["learn", "learn_many", "predict", "rollout", "linearize", "inverse", "status", "save"]
VERBS += verbs.VERBS


def parameters(function):
    return [(p.name, p.kind, p.default) for p in inspect.signature(function).parameters.values()]


@pytest.mark.parametrize("remote", [RemoteModel, AsyncRemoteModel])
@pytest.mark.parametrize("verb", VERBS)
def test_arguments_are_those_of_the_local_model(remote, verb):
    assert parameters(getattr(remote, verb)) == parameters(getattr(ForwardModel, verb))


@pytest.mark.parametrize("client", [Client, AsyncClient])
def test_an_editor_sees_every_setting(client):
    shown = inspect.signature(client.model).parameters.keys() - {"self", "name"}
    assert shown == SETTINGS.keys()


def give(model, samples):
    """Without waiting, where a model can do that."""
    for sample in rows_of(samples):
        getattr(model, "send", model.learn)(*sample)


def learning_and_queries(model):
    states, torques, next_states = swings(1500)
    torques = torques[:, : len(model.channels.action)]
    now, push, past = next_states[-1], torques[0], (states[:2], torques[:2])
    pasts = np.stack([states[:2]] * 4), np.stack([torques[:2]] * 4)

    yield model.learn({"dq": 0.5, "q": 0.1}, push, (0.2, 0.4), source=7, first=True)
    yield model.learn_many(states[:3], torques[:3], next_states[:3], [1, "b", None])
    yield model.learn_many(states[:2], torques[:2], next_states[:2], first=[True, None])
    yield model.learn_many(states[:0], torques[:0], next_states[:0])
    yield model.learn_many(states, torques, next_states)
    yield model.predict(now, push, return_std=True)
    yield model.rollout(now, torques[:5])
    yield model.rollout(now, torques[:0])
    yield model.rollout(now, torques[:0], return_std=True)
    yield model.rollout(now, np.stack([torques[:40]] * 3), return_std=True)
    yield model.rollout(now, np.stack([torques[:5]] * 3))
    yield model.linearize(now, push)
    for rows, steps in ((4, past), (4, pasts), (4, ([], [])), (0, past)):
        yield model.predict(states[:rows], torques[:rows], past=steps)
        yield model.linearize(states[:rows], torques[:rows], past=steps)
    yield model.features()
    yield model.status()
    yield model.samples


def named_bodies(model):
    states, torques, next_states = swings(300)
    model.set_body("bare")
    give(model, (states, torques, next_states))
    model.set_body("<reversed> é")
    give(model, (states[:200], -torques[:200], next_states[:200]))
    model.set_body("bare")
    told = [event for event in model.events() if event.kind == "told"]
    assert [(event.sample, event.body_name) for event in told] == [
        (0, "bare"),
        (300, "<reversed> é"),
        (500, "bare"),
    ]
    model.rename_body(np.int64(told[1].body), "worn")
    assert {"bare", "worn"} <= {body.name for body in model.bodies()}
    assert model.status().body_name == "bare"
    assert model.events(after=told[-1].id) == model.events(after=10**9) == []
    yield [replace(event, time=None) for event in model.events()]
    yield [replace(event, time=None) for event in model.events(after=1)]
    yield model.bodies()
    yield model.status()
    yield model.predict(states[9], torques[9], past=([], []))


def a_car_with_dropouts(model):
    states, actions, next_states = drive(600)
    states[51::50, 3] = next_states[50::50, 3] = np.nan
    yield model.learn_many(states[:300], actions[:300], next_states[:300])
    give(model, (states[300:], actions[300:], next_states[300:]))
    now, hidden = next_states[-1], np.ma.array(next_states[-1], mask=[0, 0, 0, 1])
    yield model.learn(now, actions[0], hidden)
    yield model.learn(hidden, actions[0], [*now[:3], None])
    assert (model.status().missing, model.status().samples) == ({"speed": 2}, 602)
    far, past = states[9] + [1e6, 0, 0, 0], (states[40:60], actions[40:60])
    assert_allclose(model.predict(far, actions[9])[1:], model.predict(states[9], actions[9])[1:])
    yield model.predict(hidden, actions[0], return_std=True)
    yield model.predict(states[60], actions[60], past=past)
    yield model.rollout(far, actions[:20])
    yield model.linearize(states[50:53], actions[50:53], past=past)
    yield model.predictor().rollout(far, actions[:20])
    yield model.status()


def solving_for_actions(model):
    states, actions, next_states = drive(800)
    model.learn_many(states, actions, next_states)
    now, past = next_states[-1], (states[40:52], actions[40:52])
    near = model.inverse(now, {"speed": now[3] + 0.05}, low=[0, -1], high=1, context=[11.5])
    assert near.predicted[3] == pytest.approx(now[3] + 0.05, abs=1e-3)
    assert_allclose(model.predict(now, near.action), near.predicted, atol=1e-4)
    far = model.inverse(now, {"speed": 99}, high=0.5, steps=3, context={"volts": 11.5})
    assert (near.reached, far.reached, far.action[0]) == (True, False, 0.5)
    yield from (*near, *far)
    yield from model.inverse(now, {"speed": [1, 2, 99], "yaw": now[2]}, context=[11])
    yield from model.inverse(states[52], next_states[52], context=actions[:4, 2:], past=past)
    yield from model.inverse(now, {"speed": 1}, low=np.zeros((2, 2)), context=[11], past=([], []))
    yield from model.inverse(states[:0], {"speed": 1}, context=[11])


@pytest.mark.parametrize(
    ("scenario", "spec"),
    [
        (learning_and_queries, SPEC),
        (learning_and_queries, SPEC | {"action": 0}),
        (named_bodies, SPEC),
        (a_car_with_dropouts, CAR),
        (solving_for_actions, CAR),
    ],
)
def test_every_answer_is_the_local_one(client, name, scenario, spec):
    remote, local = client.model(name, **spec), ForwardModel(**spec)
    for ours, expected in zip(scenario(remote), scenario(local), strict=True):
        assert type(ours) is type(expected)
        assert_equal(ours, expected)


@pytest.mark.parametrize(
    "mistake",
    [
        lambda m: m.learn([0.1, np.nan], [0], [0, 0]),
        lambda m: m.learn(np.zeros(3), [0], [0, 0]),
        lambda m: m.learn({"q": 0, "qd": 0}, [0], [0, 0]),
        lambda m: m.learn({"q": 0}, [0], [0, 0]),
        lambda m: m.learn(["0.1", "0.2"], [0], [0, 0]),
        lambda m: m.learn(bytes(16), [0], [0, 0]),
        lambda m: m.learn({0.1, 0.2}, [0], [0, 0]),
        lambda m: m.learn(object, [0], [0, 0]),
        lambda m: m.learn(*GOOD, first="yes"),
        lambda m: m.learn(*GOOD, source=1.5),
        lambda m: m.learn_many(*swings(3000)[:2], np.r_[np.zeros((2999, 2)), [[0, np.inf]]]),
        lambda m: m.predict([9, 9], [0]),
        lambda m: m.rollout([0, 0], [0, 0]),
        lambda m: m.learn(np.ma.array([0.1, 0.2], mask=[0, 1]), [0], [0, 0]),
        lambda m: m.learn([0.1, np.ma.masked], [0], [0, 0]),
        lambda m: m.learn_many(*swings(9)[:2], np.ma.masked_greater(swings(9)[2], 0)),
        lambda m: m.predict([0, 0], np.ma.masked_all(1), past=([], [])),
        lambda m: m.inverse([0, 0], {"qd": 1}),
        lambda m: m.inverse([0, 0], {"dq": 1}, low=1, high=0),
        lambda m: m.inverse([9, 9], {"dq": 1}),
        lambda m: m.events(after=-1),
        lambda m: m.events(after="1&x=2"),
        lambda m: m.set_body("two\nlines"),
        lambda m: m.set_body(None),
        lambda m: [m.set_body(f"tool {number}") for number in range(20)],
        lambda m: m.rename_body(7, "worn"),
        lambda m: m.rename_body(-1, "worn"),
        lambda m: m.rename_body(10**30, "worn"),
        lambda m: m.rename_body(0.0, ""),
    ],
)
@pytest.mark.filterwarnings("ignore:.*converting a masked element")
def test_errors_are_those_of_the_local_model(arm, mistake):
    with pytest.raises(InputError) as local:
        mistake(ForwardModel(**SPEC))
    with pytest.raises(InputError) as remote:
        mistake(arm)
    assert (remote.value.code, str(remote.value)) == (local.value.code, str(local.value))
    arm.learn(*GOOD)
    assert arm.status().samples == 1


def test_a_served_event_has_its_time(arm):
    before = time.time()
    arm.set_body("gripper")
    assert before - 1 <= arm.events()[0].time <= time.time() + 1


def test_a_fresh_import_is_a_fresh_copy(client, name, tmp_path):
    local = ForwardModel(**SPEC)
    local.learn_many(*swings(300))
    local.set_body("gripper")
    local.save(tmp_path / "sister")
    remote, fresh = client.load(name, tmp_path / "sister", fresh=True), local.copy(fresh=True)
    assert (remote.samples, remote.events()) == (0, [])
    assert (remote.status(), remote.bodies()) == (fresh.status(), fresh.bodies())
    assert_equal(remote.learn(*GOOD), fresh.learn(*GOOD))
