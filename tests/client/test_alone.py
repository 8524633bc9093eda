"""The client where a robot has it: without the service, and perhaps on an older Python.

Nothing here may import `oeelm`, so that `make test-lowest` can run it on Python 3.10.
"""

import pkgutil
import subprocess
import sys

import numpy as np
from numpy.testing import assert_allclose

import oeelm_client
from tests.client.clients import CAR, drive, rows_of

NEED_AN_EXTRA = {"gymnasium", "rclpy", "diagnostic_msgs", "rosidl_runtime_py"}


def test_every_module_and_public_name_can_be_imported():
    modules = pkgutil.walk_packages(oeelm_client.__path__, "oeelm_client.")
    program = f"""
import importlib, sys
from oeelm_client import *
for name in {[module.name for module in modules]}:
    try:
        importlib.import_module(name)
    except ModuleNotFoundError as error:
        assert error.name in {NEED_AN_EXTRA}, name
assert not {{"oeelm", "numba", "starlette", "pydantic"}} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", program], check=True, timeout=120)


def test_a_car_streams_and_plans_on_its_own_copy(client, name):
    car = client.model(name, **CAR)
    states, actions, next_states = drive(800)
    car.set_body("empty")
    car.learn_many(states[:700], actions[:700], next_states[:700])
    for sample in rows_of((states, actions, next_states))[700:]:
        car.send(*sample)
    car.learn(next_states[-1], actions[0], np.ma.array(next_states[-1], mask=[0, 0, 0, 1]))
    assert isinstance(car.status(), oeelm_client.Status)
    assert (car.status().missing, car.events()[0].kind) == ({"speed": 1}, "told")

    local, past = car.predictor(), (states[40:60], actions[40:60])
    path = local.rollout(states[60], actions[60:70], past=past)
    assert_allclose(path, next_states[60:70], atol=0.2)
    assert_allclose(path, car.rollout(states[60], actions[60:70], past=past), atol=1e-4)
    assert_allclose(
        local.linearize(states[60], actions[60], past=past).d_state,
        car.linearize(states[60], actions[60], past=past).d_state,
        atol=1e-6,
    )
