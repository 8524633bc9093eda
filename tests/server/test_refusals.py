"""Refused samples show in the status, the log and the metrics, and say whether to try again."""

import json
import resource
import sys

import pytest

from tests.server.wire import batch_frame, create, learn_frames, stream, swing
from tests.serving import Server


def test_a_dead_sensor_shows_in_the_status_and_once_in_the_log(server, name):
    def status():
        return server.http.get(f"/v1/models/{name}").json()

    fresh = create(server, name)
    assert (fresh["refused"], fresh["last_refusal"], fresh["last_refusal_seconds"]) == (
        0,
        None,
        None,
    )
    frames = learn_frames(502)
    with stream(server, name) as wire:
        wire.ask(frames[0])
        healthy = status()
        for frame in frames[1:-1]:
            error = wire.ask(frame | {"state": [0, None]})
        assert (error["code"], error["retryable"]) == ("not_finite", False)
        dead = status()
        assert (dead["refused"], dead["last_refusal"]) == (500, error["message"])
        assert "'dq'" in dead["last_refusal"]
        assert dead["idle_seconds"] > healthy["idle_seconds"] >= 0
        assert dead["idle_seconds"] > dead["last_refusal_seconds"]
        wire.ask(frames[-1])
        mended = status()
        assert mended["idle_seconds"] < mended["last_refusal_seconds"]
        wire.ask({"type": "predict", "state": [0]})
        wire.ask(batch_frame(503, swing(7)) | {"actions": []})
        assert status()["refused"] == 507
    [warning] = [line for line in server.log.splitlines() if name in line and "WARNING" in line]
    assert "'dq'" in warning


def test_a_refusal_stays_one_line_of_the_log(server, name):
    create(server, name)
    with stream(server, name) as wire:
        wire.ask(learn_frames(1)[0] | {f"\n{name} \x1b[2J": 0})
    [warning] = [line for line in server.log.splitlines() if name in line]
    assert warning.isprintable()


@pytest.mark.skipif(sys.platform != "linux", reason="prlimit is Linux's")
def test_a_failed_write_is_counted_once_and_may_be_retried(tmp_path):
    with Server(tmp_path / "data") as server:
        create(server, "arm")
        with stream(server, "arm") as wire:
            large = learn_frames(1)[0] | {"source": "a" * 128}
            # Only the journal outgrows this, so the checkpoint that follows does not fail too.
            most = 2 * len(server.http.get("/v1/models/arm/snapshot").content) + 100_000
            batch = batch_frame(1, swing(1000)) | {"sources": [large["source"]] * 1000}
            for seq in range(1, most // 150_000 + 2):
                wire.ask(json.dumps(batch | {"seq": seq}))
            [journal] = server.data_dir.glob("models/*/journal-*")
            limit = journal.stat().st_size, -1
            resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, limit)
            error = wire.ask(large | {"seq": seq + 1})
        assert server.metric("oeelm_storage_failures_total") == 1
        assert server.metric("oeelm_samples_refused_total") == 1
        assert (error["code"], error["retryable"]) == ("storage_failed", True)
