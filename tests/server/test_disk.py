"""Real full and read-only disks. Permission bits would prove nothing when root runs the tests."""

import os
import resource
import shutil
import subprocess
import sys
from dataclasses import replace

import pytest

from oeelm.model.snapshot import FORMAT, Snapshot
from oeelm.store.folder.records import header_for, read_records
from tests.server.wire import SPEC, create, fed, in_process, learn_frames, refused, snapshot, stream
from tests.serving import Server, wait_until

FRAMES = learn_frames(400)


@pytest.fixture
def disk(tmp_path):
    path = tmp_path / "disk"
    path.mkdir()
    command = ["mount", "-t", "tmpfs", "-o", "size=8m", "tmpfs", path]
    if subprocess.run(command, capture_output=True).returncode:
        pytest.skip("mounting a small file system takes root on Linux")
    yield path
    subprocess.run(["umount", path], check=True)


def stream_until_refused(server):
    """How many of `FRAMES` are acknowledged before storage fails."""
    with stream(server, "arm", "run") as wire:
        for frame in FRAMES[wire.hello["last_seq"] :]:
            if (reply := wire.ask(frame))["type"] == "error":
                assert (reply["code"], wire.closed().code) == ("storage_failed", 1013)
                return frame["seq"] - 1
    return len(FRAMES)


def assert_holds(server, count):
    assert snapshot(server, "arm") == in_process(count).to_bytes()


def assert_refuses_changes_but_answers(server, count):
    url = "/v1/models/arm"
    with stream(server, "arm") as wire:  # a socket without an ID stays open
        assert [wire.ask(FRAMES[0])["code"] for _ in range(2)] == ["storage_failed"] * 2
    assert refused(server.http.put("/v1/models/new", json=SPEC)) == (507, "storage_failed")
    file = in_process(1).to_bytes()
    assert refused(server.http.put(f"{url}/snapshot", content=file)) == (507, "storage_failed")
    assert refused(server.http.patch(url, json={"learning": False})) == (507, "storage_failed")
    assert refused(server.http.get("/readyz")) == (503, "storage_failed")
    assert server.metric("oeelm_storage_failing", model="arm") == 1
    assert server.http.get("/healthz").status_code == 200
    assert_holds(server, count)


def assert_recovers(server):
    wait_until(lambda: server.http.get("/readyz").status_code == 200)
    assert stream_until_refused(server) == len(FRAMES)
    assert_holds(server, len(FRAMES))
    assert [model["name"] for model in server.http.get("/v1/models").json()["models"]] == ["arm"]
    assert server.metric("oeelm_damaged_models") == 0


def test_a_full_disk_and_then_a_read_only_one(disk):
    with Server(disk) as server:
        create(server, "arm")
        with pytest.raises(OSError, match="No space"):
            (disk / "ballast").write_bytes(bytes(9 * 2**20))
        with (disk / "ballast").open("r+b") as ballast:  # leave one page, to tear a record
            ballast.truncate(ballast.seek(0, 2) - resource.getpagesize())
        acknowledged = stream_until_refused(server)
        assert 0 < acknowledged < len(FRAMES)
        assert_refuses_changes_but_answers(server, acknowledged)
        server.kill()

        (disk / "ballast").unlink()
        subprocess.run(["mount", "-o", "remount,ro", disk], check=True)
        server.start()
        assert stream_until_refused(server) == acknowledged
        assert_refuses_changes_but_answers(server, acknowledged)
        assert refused(server.http.delete("/v1/models/arm")) == (507, "storage_failed")
        subprocess.run(["mount", "-o", "remount,rw", disk], check=True)
        assert_recovers(server)


@pytest.mark.skipif(sys.platform != "linux", reason="prlimit is Linux's")
def test_a_record_that_was_half_written_does_not_spoil_the_next(tmp_path):
    with Server(tmp_path / "data") as server:

        def limit_files_to(size):
            resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (size, -1))

        create(server, "arm")
        limit_files_to(3001)
        assert 0 < stream_until_refused(server) < len(FRAMES)
        limit_files_to(50_000)  # room for the journal, and none for a checkpoint
        assert stream_until_refused(server) == len(FRAMES)
        server.kill()
        server.start()
        assert_recovers(server)


@pytest.mark.skipif(sys.platform != "linux", reason="prlimit is Linux's")
def test_files_that_are_lost_or_cannot_be_written_never_go_unsaid(tmp_path):
    def teach(count):
        with stream(server, "arm", "run") as wire:
            for frame in FRAMES[wire.hello["last_seq"] : count]:
                assert wire.ask(frame)["type"] == "ack"

    with Server(tmp_path / "data") as server:
        create(server, "arm")
        teach(100)
        shutil.rmtree(next(server.data_dir.glob("models/*")))
        wait_until(lambda: "works again" in server.log, 30)
        assert server.metric("oeelm_storage_failures_total") > 0
        teach(200)
        resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (30_000, -1))
        assert server.stop() == 1
        assert "cannot write a checkpoint of model 'arm'" in server.log

        (journal,) = server.data_dir.glob("models/*/journal-*")
        os.truncate(journal, journal.stat().st_size // 2)
        server.start()
        kept = server.http.get("/v1/models/arm").json()["samples"]
        assert 140 < kept < 160
        assert_holds(server, kept)
        (damage,) = server.http.get("/v1/models").json()["damaged"]
        assert "the journal's end is missing" in damage["reason"]


def test_a_good_checkpoint_is_never_moved_aside(tmp_path):
    with Server(tmp_path / "data") as server:
        names = "newer", "unreadable", "foreign"
        files = {name: fed(server, name, 10).to_bytes() for name in names}
        assert server.stop() == 0
        newer, unreadable, foreign = (next(server.data_dir.glob(f"models/{n}.*")) for n in names)
        head, file = read_records(newer / "checkpoint")
        file = replace(Snapshot.from_bytes(file), format=FORMAT + 1).to_bytes()
        (newer / "checkpoint").write_bytes(
            later := header_for(head) + head + header_for(file) + file
        )
        (unreadable / "checkpoint").rename(tmp_path / "away")
        (unreadable / "checkpoint").symlink_to("checkpoint")  # a loop, which not even root can read
        (foreign / "journal-2").mkdir()

        server.start()
        assert [path.name for path in server.data_dir.glob("damaged/*")] == []
        for name in ("newer", "unreadable"):
            assert refused(server.http.put(f"/v1/models/{name}", json=SPEC))[1] == "storage_failed"
        (tmp_path / "away").replace(unreadable / "checkpoint")
        for name in ("unreadable", "foreign"):
            assert snapshot(server, name) == files[name]
        assert server.stop() == 0
        assert (newer / "checkpoint").read_bytes() == later
