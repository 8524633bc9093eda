"""A real `oeelm serve` process on a free loopback port."""

import os
import re
import signal
import subprocess
import sys
import time
from pathlib import Path

import httpx
import psutil
from prometheus_client.parser import text_string_to_metric_families

START_SECONDS = 600  # a first start compiles the kernels


class Server:
    """`with Server(folder, token="t", max_models=2) as server:`, with any of the settings.

    After `stop` or `kill`, `start` brings it back on the same port and data folder.
    """

    command = (Path(sys.executable).with_name("oeelm"),)

    def __init__(self, data_dir, **settings):
        self.data_dir = Path(data_dir)
        self.settings = {"port": 0, "data_dir": data_dir, **settings}
        self.process = None
        self.url = None
        self.http = None  # an httpx.Client with the URL and the token
        self._log_path = self.data_dir.with_name(self.data_dir.name + ".log")

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.kill()

    @property
    def port(self):
        return self.settings["port"]

    @property
    def log(self):
        """What the latest process has printed."""
        return self._log_path.read_text()

    def start(self):
        """Returns when the server is ready. Raises `RuntimeError` with its log if it exits."""
        environment = {k: v for k, v in os.environ.items() if not k.startswith("OEELM_")}
        environment |= {f"OEELM_{k.upper()}": str(v) for k, v in self.settings.items()}
        self._log_path.parent.mkdir(parents=True, exist_ok=True)
        with self._log_path.open("w") as log:
            self.process = subprocess.Popen(
                [*self.command, "serve"],
                env=environment,
                stdout=log,
                stderr=log,
            )
        deadline = time.monotonic() + START_SECONDS
        while not (ready := re.search(r"Ready on (https?)://\S+:(\d+)\s", self.log)):
            if self.process.poll() is not None or time.monotonic() > deadline:
                self.kill()
                raise RuntimeError(f"the server did not start:\n{self.log}")
            time.sleep(0.02)
        self.settings["port"] = int(ready[2])
        self.url = f"{ready[1]}://127.0.0.1:{self.port}"
        token = self.settings.get("token")
        self.http = httpx.Client(
            base_url=self.url,
            headers={"Authorization": f"Bearer {token}"} if token else {},
            timeout=60,
            trust_env=False,
        )
        return self

    def stop(self):
        """A clean shutdown. Returns the exit code."""
        return self._end(signal.SIGTERM)

    def kill(self):
        self._end(signal.SIGKILL)

    def _end(self, number):
        self.process.send_signal(number)
        code = self.process.wait(60)
        if self.http:
            self.http.close()
        return code

    def stream_url(self, name, stream=None):
        query = f"?stream={stream}" if stream else ""
        return f"ws{self.url.removeprefix('http')}/v1/models/{name}/stream{query}"

    def peak_memory(self):
        """Bytes, since the start or `reset_peak_memory`. Linux only."""
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return 1024 * int(re.search(r"VmHWM:\s*(\d+)", status)[1])

    def reset_peak_memory(self):
        """Returns the memory in use now."""
        Path(f"/proc/{self.process.pid}/clear_refs").write_text("5")
        return self.peak_memory()

    def cpu_seconds(self):
        return sum(psutil.Process(self.process.pid).cpu_times()[:2])

    def wait_for_work(self, seconds):
        """Wait until the server has used so much more CPU time, however loaded the machine is."""
        enough = self.cpu_seconds() + seconds
        wait_until(lambda: self.cpu_seconds() >= enough)

    def metric(self, name, **labels):
        """The sum of the series that have these labels, or None if there is none."""
        values = [
            sample.value
            for family in text_string_to_metric_families(self.http.get("/metrics").text)
            for sample in family.samples
            if sample.name == name and labels.items() <= sample.labels.items()
        ]
        return sum(values) if values else None


def wait_until(condition, seconds=60):
    """The first true value of `condition()`."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"still not true after {seconds} s"
        time.sleep(0.02)
    return value
