"""Robots that stream to a fleet, and what their models must come to."""

import itertools
import threading
import time
from contextlib import contextmanager, suppress

import httpx
import numpy as np
from prometheus_client.parser import text_string_to_metric_families

from oeelm import ForwardModel
from oeelm_client import Client
from tests.server.wire import OWN, SPEC, swing
from tests.serving import wait_until

VERBS = ("send", "learn", "learn_many")


class Robot(threading.Thread):
    """Gives its model `rate` frames a second, whatever happens to the fleet."""

    def __init__(self, url, prefix, number, rate):
        super().__init__(name=f"{prefix}-{number}", daemon=True)
        self.client = Client(url)
        self.client.models()  # a client retries only a server that it has reached
        self.remote = self.client.model(self.name, **SPEC)
        self.sent, self.error, self.stopping = [], None, threading.Event()
        self._verb, self._period = VERBS[number % 3], 1 / rate
        episodes = (zip(*swing(500, (number, seed)), strict=True) for seed in itertools.count())
        self._samples = itertools.chain.from_iterable(episodes)

    def run(self):
        try:
            while not self.stopping.wait(self._period):
                batch = list(
                    itertools.islice(self._samples, 3 if self._verb == "learn_many" else 1)
                )
                self.sent += batch
                with suppress(TimeoutError):  # the client still delivers them
                    if self._verb == "learn_many":
                        self.remote.learn_many(*map(np.array, zip(*batch, strict=True)))
                    else:
                        assert getattr(self.remote, self._verb)(*batch[0]) is not False
        except BaseException as error:
            self.error = error

    @property
    def acknowledged(self):
        if self.error:
            raise self.error
        return self.remote.samples

    def uninterrupted(self):
        model = ForwardModel(**SPEC)
        model.learn_many(*map(np.array, zip(*self.sent, strict=True)), OWN)
        return model.to_bytes()


@contextmanager
def streaming(url, count, rate=10, prefix="robot"):
    """At the end, the robots' models are compared."""
    robots = [Robot(url, prefix, number, rate) for number in range(count)]
    try:
        for robot in robots:
            robot.start()
        until_learning(robots)
        yield robots
        for robot in robots:
            robot.stopping.set()
        with httpx.Client(base_url=url, trust_env=False, timeout=60) as http:
            for robot in robots:
                robot.join()
                wait_until(lambda robot=robot: robot.acknowledged >= len(robot.sent))
                file = get(http, f"/v1/models/{robot.name}/snapshot").content
                assert file == robot.uninterrupted(), f"{robot.name} differs"
            assert get(http, "/v1/models").json()["damaged"] == []
    finally:
        for robot in robots:
            robot.stopping.set()
        for robot in robots:
            robot.client.close()


def ask(http, path):
    """The first reply. The router drops the requests of a node that it marks as down."""

    def attempt():
        with suppress(httpx.TransportError):
            return http.get(path)

    return wait_until(attempt)


def get(http, path):
    """The first reply that is a success."""
    return wait_until(lambda: (reply := ask(http, path)).is_success and reply)


def series(node, name):
    """A node's values of one metric, by model."""
    text = httpx.get(f"{node.url}/metrics", trust_env=False, verify=False, timeout=60).text
    families = text_string_to_metric_families(text)
    samples = [sample for family in families for sample in family.samples if sample.name == name]
    return {sample.labels.get("model"): sample.value for sample in samples}


def metric(node, name):
    return series(node, name)[None]


def until_learning(robots):
    """Seconds until each has had a sample acknowledged that it had not sent yet."""
    began, sent = time.monotonic(), [len(robot.sent) for robot in robots]
    wait_until(lambda: all(r.acknowledged > n for r, n in zip(robots, sent, strict=True)), 120)
    return time.monotonic() - began
