import pytest

from oeelm.logs.options import LogOptions
from oeelm.logs.reading import read_logs


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def read(folder):
    def read(*names, state="x", action="u", **options):
        options = LogOptions([state], [action] if action else [], **options)
        return read_logs([folder / name for name in names], options)

    return read
