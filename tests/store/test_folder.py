"""What only a data folder has to deal with: files that are damaged, lost, foreign or newer."""

import asyncio
import errno
import os
import shutil
import threading
from contextlib import closing, suppress
from pathlib import Path

import pytest

from oeelm.model import ServedModel
from oeelm.store import DataFolder
from oeelm.store.folder import data_folder, writer
from oeelm.store.folder.journal import segments
from oeelm.store.folder.layout import FORMAT, Layout
from oeelm_client.core.errors import StorageError
from tests.store.stores import assert_holds, checkpoint, feed, put, put_newer, run, until


def files_of(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_a_checkpoint_removes_the_journal_before_it(tmp_path):
    async def work(store):
        await checkpoint(await feed(store, "arm", 10))
        return (await feed(store, "arm", 11)).writer.path

    assert list(segments(run(tmp_path, work))) == [2]


def test_names_that_differ_in_case_have_folders_that_differ_in_more(tmp_path):
    with closing(Layout(tmp_path)) as folder:
        assert folder.path_of("Arm").name.lower() != folder.path_of("arm").name.lower()


def flip(path, share):
    data = bytearray(path.read_bytes())
    data[int(share * len(data))] ^= 1
    path.write_bytes(data)


@pytest.mark.parametrize(
    ("spoil", "reason"),
    [
        (lambda path: flip(path, 0.9), "checksum"),
        (lambda path: os.truncate(path, 1000), "truncated"),
        (lambda path: path.unlink(), "No such file"),
    ],
)
def test_a_damaged_model_is_kept_aside_while_the_others_load(tmp_path, spoil, reason):
    for name in ("arm", "leg.v2"):
        path = run(tmp_path, lambda store, name=name: feed(store, name, 20)).writer.path
    spoil(path / "checkpoint")
    files = {file.name: file.read_bytes() for file in path.iterdir()}
    store = run(tmp_path)
    assert list(store.models) == ["arm"]
    assert_holds(store, "arm", 20)
    run(tmp_path, lambda store: feed(store, "leg.v2", 1))  # the name is free again
    (damage,) = run(tmp_path).damage
    assert (damage.name, reason in damage.reason) == ("leg.v2", True)
    assert {name: (tmp_path / damage.path / name).read_bytes() for name in files} == files


@pytest.mark.parametrize("spoil", [lambda path: flip(path, 0.55), lambda path: path.unlink()])
def test_a_damaged_journal_is_reported_and_the_model_goes_on_from_before_it(tmp_path, spoil):
    for stop in (10, 20, 30):  # each start begins a segment
        path = run(tmp_path, lambda store, stop=stop: feed(store, "arm", stop)).writer.path
    spoil(segments(path)[2])
    store = run(tmp_path)
    kept = store.models["arm"].model.samples
    assert kept in (10, 15)
    assert_holds(store, "arm", kept)
    run(tmp_path, lambda store: feed(store, "arm", 40))
    store = run(tmp_path)
    assert_holds(store, "arm", 40)
    (damage,) = store.damage
    assert f"goes on from sample {kept}" in damage.reason


def test_files_of_others_are_left_alone_and_a_half_made_model_is_removed(tmp_path):
    path = run(tmp_path, lambda store: feed(store, "arm", 1)).writer.path
    shutil.copytree(path, path.with_name("0a1b.leftover"))
    path.with_name("resnet.v2").mkdir()
    assert list(run(tmp_path).models) == ["arm"]
    assert {found.name for found in path.parent.iterdir()} == {path.name, "resnet.v2"}


def test_a_folder_of_a_newer_format_is_refused(tmp_path):
    (tmp_path / "format").write_text(f"{FORMAT + 1}\n")
    with pytest.raises(StorageError, match=f"has format '{FORMAT + 1}'"):
        DataFolder(tmp_path)


def test_samples_wait_when_the_disk_is_more_than_a_second_behind(tmp_path, monkeypatch):
    released, fsync = threading.Event(), os.fsync

    async def work(store):
        await feed(store, "arm", 0)
        monkeypatch.setattr(os, "fsync", lambda file: released.wait(60) and fsync(file))
        stored = await feed(store, "arm", 1)
        await asyncio.sleep(writer.AT_RISK + 0.05)
        waiting = asyncio.create_task(feed(store, "arm", 2))
        await asyncio.sleep(0.1)
        held_at = stored.model.samples
        released.set()
        await waiting
        assert (held_at, stored.model.samples) == (1, 2)

    run(tmp_path, work)


def test_after_a_failed_sync_nothing_is_acknowledged_until_a_checkpoint(tmp_path, monkeypatch):
    def fail(_):
        raise OSError(errno.EIO, os.strerror(errno.EIO))

    async def work(store):
        await feed(store, "arm", 0)
        monkeypatch.setattr(os, "fsync", fail)
        stored = await feed(store, "arm", 1)
        await until(lambda: stored.failure)  # the sync comes by itself
        with pytest.raises(StorageError, match="Input/output error"):
            await feed(store, "arm", 2)
        monkeypatch.undo()
        await until(lambda: not stored.failure)
        assert stored.checkpoints == 1
        await feed(store, "arm", 3)

    run(tmp_path, work)
    assert_holds(run(tmp_path), "arm", 3)


def halve(path):
    os.truncate(path, path.stat().st_size // 2)


@pytest.mark.parametrize(("samples", "rows"), [(100, 1), (500, 500)])
@pytest.mark.parametrize("spoil", [halve, Path.unlink])
def test_a_journal_whose_end_is_missing_is_reported(tmp_path, spoil, samples, rows):
    async def work(store):
        await (stored := await feed(store, "arm", samples, rows)).sync()
        return stored.writer.path

    path = run(tmp_path, work)
    spoil(segments(path)[1])
    store = run(tmp_path)
    kept = store.models["arm"].model.samples
    assert kept <= samples // 2
    assert f"goes on from sample {kept}" in store.damage[0].reason
    assert len(run(tmp_path).damage) == 1  # and only once


def test_a_last_record_that_a_crash_cut_short_is_not_reported(tmp_path):
    journal = segments(run(tmp_path, lambda store: feed(store, "arm", 2)).writer.path)[1]
    with journal.open("ab") as file:
        file.write(journal.read_bytes()[:30])
    store = run(tmp_path)
    assert (store.damage, store.models["arm"].model.samples) == ([], 2)


LOSSES = {
    "the data folder": lambda model: shutil.rmtree(model.parent.parent),
    "all models": lambda model: shutil.rmtree(model.parent),
    "the model's folder": shutil.rmtree,
    "the checkpoint": lambda model: (model / "checkpoint").unlink(),
    "half the checkpoint": lambda model: halve(model / "checkpoint"),
    "the journal": lambda model: (model / "journal-1").unlink(),
    "half the journal": lambda model: halve(model / "journal-1"),
}


@pytest.mark.parametrize("lose", LOSSES.values(), ids=LOSSES)
def test_files_lost_under_a_stream_are_missed_and_written_anew(tmp_path, monkeypatch, lose):
    async def work(store):
        lose((await feed(store, "arm", 10)).writer.path)
        with suppress(StorageError):  # a sync may already have found the loss
            await feed(store, "arm", 20)
        await until(lambda: store.models["arm"].failures)
        await until(lambda: not store.failure)
        await feed(store, "arm", 30)

    monkeypatch.setattr("oeelm.store.residents._RETRY_SECONDS", 0.01)
    monkeypatch.setattr(writer, "SYNC_AFTER", (0.05, 0.05))
    run(tmp_path / "data", work)
    store = run(tmp_path / "data")
    assert store.damage == []
    assert_holds(store, "arm", 30)


@pytest.mark.parametrize("stops", [False, True])
def test_the_files_of_an_idle_model_are_missed_too(tmp_path, monkeypatch, stops):
    async def work(store):
        stored = await feed(store, "arm", 10)
        await checkpoint(stored)
        shutil.rmtree(stored.writer.path)
        await (store.close() if stops else until(lambda: stored.checkpoints == 2))

    monkeypatch.setattr(data_folder, "_CHECK_SECONDS", 60 if stops else 0.05)
    run(tmp_path, work)
    assert_holds(run(tmp_path), "arm", 10)


def test_another_folder_in_the_place_of_ours_is_left_alone_and_the_stop_fails(tmp_path):
    async def work(store):
        stored = await feed(store, "arm", 10)
        data.rename(tmp_path / "moved")
        data.mkdir()
        await stored.writer.check()
        assert store.failure
        with pytest.raises(StorageError):
            await feed(store, "arm", 11)
        with pytest.raises(StorageError, match="no longer the folder"):
            await store.close()

    run(data := tmp_path / "data", work)
    assert list(data.iterdir()) == []


def test_a_model_of_a_newer_format_is_left_alone_and_its_name_stays_taken(tmp_path):
    async def work(store):
        with pytest.raises(StorageError, match="newer than this release"):
            await feed(store, "arm", 1)
        await store.close()
        return store.damage

    run(tmp_path, lambda store: put_newer(store, "arm"))
    (path,) = tmp_path.glob("models/*")
    files = files_of(tmp_path)
    (damage,) = run(tmp_path, work)
    assert (damage.path, files_of(tmp_path)) == (str(path), files)


@pytest.mark.parametrize("file", ["checkpoint", "journal-1"])
def test_a_file_that_cannot_be_read_for_a_moment_is_read_later(tmp_path, monkeypatch, file):
    def fail(path, *args, opener=Path.open, **options):
        if path.name == file:
            raise OSError(errno.EIO, os.strerror(errno.EIO))
        return opener(path, *args, **options)

    async def work(store):
        assert [damage.reason for damage in store.damage] == ["Input/output error"]
        monkeypatch.undo()
        await store.fetch("arm")
        assert await store.damaged() == []
        assert_holds(store, "arm", 10)

    run(tmp_path, lambda store: feed(store, "arm", 10))
    monkeypatch.setattr(Path, "open", fail)
    run(tmp_path, work)
    assert not (tmp_path / "damaged").exists()


@pytest.mark.parametrize("make", [Path.mkdir, os.mkfifo, lambda path: path.write_text("notes" * 9)])
def test_a_foreign_file_in_the_journals_place_costs_no_sample(tmp_path, make):
    async def work(store):
        await feed(store, "arm", 10)
        await store.close()

    run(tmp_path, work)
    make(next(tmp_path.glob("models/*")) / "journal-2")
    run(tmp_path, lambda store: feed(store, "arm", 20))
    assert_holds(run(tmp_path), "arm", 20)


def test_a_foreign_file_that_appears_in_the_journals_place_is_stepped_over(tmp_path):
    async def work(store):
        stored = await feed(store, "arm", 0)
        (stored.writer.path / "journal-1").mkdir()
        with pytest.raises(StorageError, match="File exists"):
            await feed(store, "arm", 10)
        await until(lambda: not stored.failure)
        await feed(store, "arm", 10)

    run(tmp_path, work)
    assert_holds(run(tmp_path), "arm", 10)


def test_the_journal_of_a_model_with_other_channels_is_damage(tmp_path):
    async def work(store):
        wide = await put(store, "wide", ServedModel(state=3, action=1))
        journal = segments((await feed(store, "arm", 5)).writer.path)[1]
        shutil.copy(journal, wide.writer.path)

    run(tmp_path, work)
    store = run(tmp_path)
    assert "samples of another model" in store.damage[0].reason
    assert store.models["wide"].model.samples == 0
