import pytest

from tests.fleet.conftest import database, postgres  # noqa: F401


@pytest.fixture(params=["folder", "database"])
def place(request, tmp_path, monkeypatch):
    monkeypatch.setattr("oeelm.store.database.database.LEAST_TENURE", 0.0)
    return tmp_path if request.param == "folder" else request.getfixturevalue("database")
