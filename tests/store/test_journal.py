import pytest

from oeelm.store.contents import DamageError
from oeelm.store.folder.journal import Journal, segments
from oeelm.store.folder.records import read_records

PAYLOADS = [b"first", b"", b"the third record"]


@pytest.fixture
def written(tmp_path):
    journal = Journal(tmp_path, 1)
    for payload in PAYLOADS:
        journal.append(payload)
    journal.rotate()
    journal.sync_job()()
    return segments(tmp_path)[1]


def test_a_file_cut_anywhere_gives_its_whole_records(written):
    data = written.read_bytes()
    ends = [17, 29, len(data)]
    for size in range(len(data) + 1):
        written.write_bytes(data[:size])
        assert list(read_records(written)) == PAYLOADS[: sum(end <= size for end in ends)]


def test_zeros_after_a_power_cut_end_the_file(written):
    written.write_bytes(written.read_bytes() + bytes(5000))
    assert list(read_records(written)) == PAYLOADS


def test_so_do_zeros_in_place_of_a_records_last_sectors(tmp_path):
    journal = Journal(tmp_path, 1)
    for payload in (b"whole", b"torn" * 500, b"lost"):
        journal.append(payload)
    journal.rotate()
    journal.sync_job()()
    data = (path := segments(tmp_path)[1]).read_bytes()
    path.write_bytes(data[:1024].ljust(len(data), b"\0"))
    assert list(read_records(path)) == [b"whole"]


def test_every_flipped_bit_is_damage(written):
    data = written.read_bytes()
    for bit in range(8 * len(data)):
        flipped = bytearray(data)
        flipped[bit // 8] ^= 1 << bit % 8
        written.write_bytes(flipped)
        with pytest.raises(DamageError, match="journal-1 fails its checksum"):
            list(read_records(written))


def test_segments_are_in_order_and_none_is_empty(tmp_path):
    journal = Journal(tmp_path, 9)
    assert journal.rotate() == 9
    journal.append(b"a")
    assert journal.rotate() == journal.rotate() == 10
    journal.append(b"b")
    journal.rotate()
    journal.sync_job()()
    assert [list(read_records(path)) for path in segments(tmp_path).values()] == [[b"a"], [b"b"]]
