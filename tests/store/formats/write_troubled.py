"""Writes `2-troubled.tar.xz`, a data folder, and `2-troubled.sql.xz`, the dump of a database.

It was run once, by release 0.2.0 and with that release's tests on the path. Each `.json.xz` holds
what that release answered. In both places the server was killed, and left these models:

    car     with a pose and `history="auto"`: a checkpoint, and a journal after it
    early   whose bodies were named before its first sample, so that the release could not load
            its checkpoint, and set it aside as damaged together with its journal
    twice   the same, after which its robot created it anew and taught it 5 samples
"""

import json
import lzma
import shutil
from pathlib import Path

from deploy.local.fleet import temporary_folder
from deploy.local.programs import Postgres
from tests.model import systems
from tests.server.wire import batch_frame, stream
from tests.serving import Server, wait_until

LOG = systems.car(400)
SETTINGS = systems.CAR | {"features": 8, "rehearsals": 0}
COUNTERS = ("generation", "samples", "observed", "episodes", "learning", "body", "body_name")


def teach(server, name, seq, start, stop):
    with stream(server, name, "run") as wire:
        wire.ask(batch_frame(seq, LOG.rows(slice(start, stop))))


def observe(server, name, steps):
    url, queries = f"/v1/models/{name}", []
    for row in range(350, 400, 10):
        past = [part.tolist() for part in systems.past_of(LOG, row, steps)]
        query = {"state": LOG.states[row].tolist(), "action": LOG.actions[row].tolist()}
        queries.append(query | {"past": dict(zip(("states", "actions"), past, strict=True))})
    status = server.http.get(url).json()
    return {key: status[key] for key in COUNTERS} | {
        "last_seq": 2,
        "events": server.http.get(f"{url}/events").json()["events"],
        "queries": queries,
        "answers": [
            server.http.post(f"{url}/predict", json=q).json()["next_state"] for q in queries
        ],
    }


def write(server, stem):
    then = {}
    with server:
        for name, history in {"car": "auto", "early": 1, "twice": 1}.items():
            url = f"/v1/models/{name}"
            server.http.put(url, json=SETTINGS | {"history": history}).raise_for_status()
            for body in ["empty", "loaded"][: 1 if name == "car" else 2]:
                server.http.put(f"{url}/body", json={"name": body}).raise_for_status()
            teach(server, name, 1, 0, 320)
            wait_until(lambda: server.metric("oeelm_checkpoints_total", model=name))  # noqa: B023
            teach(server, name, 2, 320, 330)
            then[name] = observe(server, name, 20 if name == "car" else 1)
        server.kill()
        server.start()
        assert server.http.get("/v1/models/early").status_code == 404
        assert server.http.put("/v1/models/twice", json=SETTINGS).status_code == 201
        teach(server, "twice", 1, 0, 5)
    Path(f"{stem}.json.xz").write_bytes(lzma.compress(json.dumps(then).encode()))


if __name__ == "__main__":
    stem = Path(__file__).with_name("2-troubled")
    with temporary_folder() as folder:
        write(Server(folder / "data", checkpoint_samples=300), f"{stem}.tar")
        shutil.make_archive(stem, "xztar", folder / "data", owner="root", group="root")
        postgres = Postgres(folder / "postgres").create().start()
        try:
            node = Server(folder / "node", database_url=postgres.url(), checkpoint_samples=300)
            del node.settings["data_dir"]
            write(node, f"{stem}.sql")
            dump = postgres.run("pg_dump", "--no-owner")
            Path(f"{stem}.sql.xz").write_bytes(lzma.compress(dump.encode() + b"\n"))
        finally:
            postgres.stop()
