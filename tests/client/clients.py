"""Both clients behind one blocking face, so that each test runs against either."""

import asyncio
import inspect
import threading
from contextlib import contextmanager

import numpy as np

from oeelm_client import AsyncClient, AsyncRemoteModel

SPEC = {"state": ["q", "dq"], "action": ["torque"], "history": 2, "features": 16}
CAR = {
    "state": ["x", "y", "yaw", "speed"],
    "action": ["throttle", "steer", "volts"],
    "features": 16,
    "history": "auto",
    "pose": {"position": ["x", "y"], "orientation": ["yaw"]},
    "context": ["volts"],
    "missing": "predict",
}


def swings(rows, seed=0):
    """States, actions and next states of a pendulum, in one episode."""
    actions = np.random.default_rng(seed).uniform(-1, 1, (rows, 1))
    states = np.zeros((rows + 1, 2))
    for t, (torque,) in enumerate(actions):
        q, dq = states[t]
        states[t + 1] = q + 0.05 * dq, 0.98 * dq + 0.05 * (3 * torque - 5 * np.sin(q))
    return states[:-1], actions, states[1:]


def drive(rows):
    """The same for a car: x, y, yaw and speed, under throttle, steering and a battery's voltage."""
    actions = np.random.default_rng(0).uniform([0, -1, 11], [1, 1, 12], (rows, 3))
    states = np.zeros((rows + 1, 4))
    for t, (throttle, steer, volts) in enumerate(actions):
        _, _, yaw, speed = states[t]
        rates = (
            np.cos(yaw) * speed,
            np.sin(yaw) * speed,
            steer * speed,
            throttle * volts - 3 * speed,
        )
        states[t + 1] = states[t] + 0.05 * np.array(rates)
    return states[:-1].copy(), actions, states[1:]


def rows_of(samples):
    return list(zip(*samples, strict=True))


class Blocking:
    """Calls each method of an asyncio object in its loop, and waits for the result."""

    def __init__(self, target, loop):
        self._target, self._loop = target, loop

    def __getattr__(self, name):
        member = getattr(self._target, name)
        if not callable(member):
            return member

        async def in_loop(*args, **kwargs):
            result = member(*args, **kwargs)
            result = await result if inspect.isawaitable(result) else result
            return Blocking(result, self._loop) if isinstance(result, AsyncRemoteModel) else result

        return lambda *args, **kwargs: asyncio.run_coroutine_threadsafe(
            in_loop(*args, **kwargs), self._loop
        ).result()


@contextmanager
def asyncio_client(*args, **kwargs):
    loop = asyncio.new_event_loop()
    client = Blocking(AsyncClient(*args, **kwargs), loop)
    thread = threading.Thread(target=loop.run_forever, daemon=True)
    thread.start()
    try:
        yield client
    finally:
        client.close()
        assert not asyncio.all_tasks(loop)
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        loop.close()
