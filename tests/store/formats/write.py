"""Writes a release's data folder, `N.tar.xz`, and what that release answered, `N.json`.

Run once for each format N, with the released package and never again:

    PYTHONPATH=. python tests/store/formats/write.py N

Format 1 was written by commit 9b15b5c, and format 2 by release 0.2.0.

A real server learns a pendulum whose motor is reversed and mended, and is stopped cleanly. Started
again, it journals one entry of each kind, and is killed.
"""

import json
import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np

from tests.server.wire import batch_frame, create, learn_frames, stream, swing
from tests.serving import Server

MODELS = {"arm": {"features": 12}, "classic": {"features": 8, "learner": "classic"}}
COUNTERS = ("generation", "samples", "observed", "episodes", "learning", "body", "body_changes")


def observe(server, name):
    states, actions, _ = (part.tolist() for part in swing(42, seed=9))
    pasts = {
        i: {"states": states[i - 2 : i], "actions": actions[i - 2 : i]} for i in range(2, 42, 4)
    }
    queries = [{"state": states[i], "action": actions[i], "past": pasts[i]} for i in pasts]
    url = f"/v1/models/{name}"
    status = server.http.get(url).json()
    with stream(server, name, "run") as wire:
        last_seq = wire.hello["last_seq"]
    return {key: status[key] for key in COUNTERS} | {
        "last_seq": last_seq,
        "events": server.http.get(f"{url}/events").json().get("events", []),
        "queries": queries,
        "answers": [
            server.http.post(f"{url}/predict", json=q).json()["next_state"] for q in queries
        ],
    }


def write(data, stem):
    then = {}
    with Server(data) as server:
        for name, settings in MODELS.items():
            create(server, name, **settings)
            with stream(server, name, "run") as wire:
                for seq, motor in enumerate((1, -1, 1), 1):
                    states, actions, next_states = swing(900, seed=seq)
                    wire.ask(batch_frame(seq, (states, motor * actions, next_states)))
            then[name] = {"checkpoint": observe(server, name)}
        server.stop()
        server.start()
        for name in MODELS:
            with stream(server, name, "run") as wire:
                for frame in learn_frames(20, seed=4):
                    wire.ask(frame | {"seq": frame["seq"] + 3})
                wire.ask(batch_frame(24, swing(60, seed=5)))
                assert wire.ask(batch_frame(25, [np.zeros((1, 5))] * 3))["type"] == "error"
            if stem.name != "1" and name == "arm":
                for change in ({"number": 0, "name": "bare"}, {"name": "gripper"}):
                    server.http.put(f"/v1/models/{name}/body", json=change).raise_for_status()
            server.http.patch(f"/v1/models/{name}", json={"learning": False})
            then[name]["journal"] = observe(server, name)
    for journal in data.glob("models/*/journal-*"):  # a last record that the crash cut short
        journal.write_bytes(journal.read_bytes() + journal.read_bytes()[:40])
    shutil.make_archive(stem, "xztar", data, owner="root", group="root")
    stem.with_suffix(".json").write_text(json.dumps(then) + "\n")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        write(Path(folder) / "data", Path(__file__).resolve().parent / sys.argv[1])
