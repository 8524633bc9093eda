"""What an open live page costs a 1 kHz robot, and whether the page's memory stays flat.

python -m benchmarks.page latency [--rounds 5]
python -m benchmarks.page memory [--minutes 10]
"""

import argparse
import json
import os
import subprocess
import tempfile
import time
from contextlib import contextmanager, suppress
from itertools import islice
from pathlib import Path

import httpx
import numpy as np
import psutil
from websockets.sync.client import connect

from benchmarks.report import print_table
from benchmarks.speed.measure import SPEC, Workload, duration
from oeelm.demo.pace import paced
from oeelm.demo.process import temporary_server
from oeelm_client import Client
from tests.page.browser import CHROMIUM, FLAGS
from tests.serving import wait_until

RATE = 1000  # samples a second
BLOCK_SECONDS = 5
SETTLE_SECONDS = 3.5  # longer than the server counts a request as watching
WINDOW = "1440,1400"  # high enough for every panel to be in sight


@contextmanager
def plain_tab():
    """A function that sends a command of the DevTools protocol to a tab, and returns its result.

    Playwright will not do: it has the tab keep every response, which costs time and 18 MB a minute.
    """
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as profile:
        command = [CHROMIUM, *FLAGS, "--headless", "--no-sandbox", "--remote-debugging-port=0"]
        command += ["--disable-background-networking", "--disable-component-update"]
        command += [f"--user-data-dir={profile}", f"--window-size={WINDOW}", "about:blank"]
        browser = subprocess.Popen(command, stderr=subprocess.DEVNULL)
        try:
            port = Path(profile, "DevToolsActivePort")
            wait_until(lambda: port.exists() and port.read_text())
            tools = f"http://127.0.0.1:{port.read_text().split()[0]}"
            address = httpx.put(f"{tools}/json/new", trust_env=False).json()["webSocketDebuggerUrl"]
            with connect(address, proxy=None) as socket:

                def send(method, **params):
                    socket.send(json.dumps({"id": 1, "method": method, "params": params}))
                    return next(m for m in map(json.loads, socket) if "id" in m)["result"]

                yield send
        finally:
            browser.terminate()
            browser.wait()


@contextmanager
def scene():
    """A browser's tab, the address of a robot's page, and a function that runs that robot."""
    work = Workload(1)
    with temporary_server() as (url, _), Client(url) as client, plain_tab() as tab:
        model, samples = work.warmed(client.model("robot", **SPEC)), work.samples()

        def run(seconds):
            trips = []
            for _ in islice(paced(1 / RATE), round(seconds * RATE)):
                sample, began = next(samples), time.perf_counter()
                model.learn(*sample)
                trips.append(time.perf_counter() - began)
            return trips

        yield tab, f"{url}/#/models/robot", run


def open_page(tab, address):
    tab("Page.navigate", url=address)
    drawn = "!document.hidden && !!document.querySelector('.strip .readout b')"
    wait_until(lambda: tab("Runtime.evaluate", expression=drawn)["result"]["value"])


def browser_processes():
    return [p for p in psutil.Process().children(recursive=True) if "chrom" in p.name()]


def keep_apart():
    """The robot and its server get one core, and the browser the others: as on two computers."""
    cores, me = set(range(os.cpu_count())), psutil.Process()
    for process in (me, *me.children(recursive=True)):
        with suppress(psutil.Error, ProcessLookupError):
            robots = process == me or "serve" in process.cmdline()
            for thread in process.threads():
                os.sched_setaffinity(thread.id, {0} if robots else cores - {0})


def latency(rounds):
    """The page is closed and open in turn, so that both meet the same machine."""
    rows = []
    with scene() as (tab, address, run):
        for browser, prepare in (("on any core", None), ("on its own core", keep_apart)):
            closed, opened = [], []
            for _ in range(rounds):
                tab("Page.navigate", url="about:blank")
                if prepare:
                    prepare()
                run(SETTLE_SECONDS)
                closed += run(BLOCK_SECONDS)
                open_page(tab, address)
                if prepare:
                    prepare()
                run(SETTLE_SECONDS)
                opened += run(BLOCK_SECONDS)
            for name, share in (("median", 50), ("p99", 99), ("p99.9", 99.9)):
                before, after = np.percentile(closed, share), np.percentile(opened, share)
                rise = f"{after / before - 1:+.0%}"
                rows.append([browser, name, duration(before), duration(after), rise])
    header = ["The browser runs", "`learn` round trip", "Page closed", "Page open", "Change"]
    print_table("A robot at 1 kHz", header, rows)


def memory(minutes):
    """Each row is taken after a garbage collection."""
    rows = []
    with scene() as (tab, address, run):
        open_page(tab, address)
        tab("Performance.enable")
        for minute in range(1, minutes + 1):
            until, samples = time.monotonic() + 60, 0
            while time.monotonic() < until:
                samples += len(run(1))
            tab("HeapProfiler.collectGarbage")
            page = {m["name"]: m["value"] for m in tab("Performance.getMetrics")["metrics"]}
            renderers = [p for p in browser_processes() if "type=renderer" in " ".join(p.cmdline())]
            resident = max(process.memory_info().rss for process in renderers)
            sizes = [f"{size / 1e6:.1f} MB" for size in (page["JSHeapUsedSize"], resident)]
            rows.append([minute, samples, *sizes, page["Nodes"], page["JSEventListeners"]])
    header = ["Minute", "Samples", "Script's heap", "Tab's process", "DOM nodes", "Listeners"]
    print_table("The page's memory", header, rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("what", choices=["latency", "memory"])
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--minutes", type=int, default=10)
    given = parser.parse_args()
    latency(given.rounds) if given.what == "latency" else memory(given.minutes)
