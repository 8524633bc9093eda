"""SIGKILL under real clients. `pytest -s tests/server/test_crash.py --kill-rounds 100` for more."""

import itertools
import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from oeelm import ForwardModel
from oeelm_client import Client
from tests.server.wire import OWN, SPEC, snapshot, swing
from tests.serving import START_SECONDS, Server, wait_until

EPISODE = 500


class Robot:
    """Gives each sample to a remote model, and to one in process that is never interrupted."""

    def __init__(self, client, verb):
        self.verb = verb
        self.remote = client.model(verb, **SPEC)
        self.local = ForwardModel(**SPEC)
        episodes = (zip(*swing(EPISODE, seed), strict=True) for seed in itertools.count())
        self._samples = itertools.chain.from_iterable(episodes)

    def run(self, stop):
        while not stop.is_set():
            batch = list(itertools.islice(self._samples, 1 if self.verb == "learn" else 70))
            columns = [np.array(column) for column in zip(*batch, strict=True)]
            self.local.learn_many(*columns, OWN)
            if self.verb == "learn_many":
                self.remote.learn_many(*columns)
            elif self.verb == "learn":
                self.remote.learn(*batch[0])
            else:
                assert all(self.remote.send(*sample) for sample in batch)
                self.remote.flush()


def test_a_killed_server_ends_with_the_model_of_an_uninterrupted_run(tmp_path, request):
    rounds, chance, in_checkpoints = request.config.getoption("--kill-rounds"), random.Random(0), 0
    with (
        Server(tmp_path / "data", checkpoint_samples=200) as server,
        Client(server.url, timeout=START_SECONDS) as client,
        ThreadPoolExecutor(3) as pool,
    ):
        robots = [Robot(client, verb) for verb in ("learn", "learn_many", "send")]

        def drafts():
            return set(server.data_dir.glob("models/*/checkpoint.draft"))

        for number in range(rounds):
            stop, stale = threading.Event(), drafts()
            running = [pool.submit(robot.run, stop) for robot in robots]
            try:
                time.sleep(chance.uniform(0.05, 0.5))
                deadline = time.monotonic() + 10
                while number % 2 and not drafts() - stale and time.monotonic() < deadline:
                    pass  # every other kill aims at a checkpoint
                server.kill()
                in_checkpoints += bool(drafts() - stale)
                server.start()
                wait_until(lambda: server.metric("oeelm_streams") == len(robots))
            finally:
                stop.set()
            for robot, run in zip(robots, running, strict=True):
                run.result()
                assert snapshot(server, robot.verb) == robot.local.to_bytes()
        assert server.metric("oeelm_damaged_models") == 0
    samples = [robot.local.samples for robot in robots]
    assert min(samples) > 0
    print(f"{rounds} kills, {in_checkpoints} inside a checkpoint's write; samples: {samples}")
