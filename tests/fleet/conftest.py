import uuid

import pytest

from deploy.local.fleet import temporary_folder
from deploy.local.programs import Postgres, missing_programs


def pytest_addoption(parser):
    parser.addoption("--fault-rounds", type=int, default=5, help="faults that the fleet meets")


def need_programs():
    if missing := missing_programs():
        pytest.skip(f"needs {' and '.join(missing)}")


@pytest.fixture(scope="session")
def postgres():
    """A cluster for every test that leaves it running."""
    need_programs()
    with temporary_folder() as folder:
        cluster = Postgres(folder / "postgres").create().start(fsync="off")
        yield cluster
        cluster.stop()


@pytest.fixture
def database(postgres):
    """The URL of a place with no tables."""
    schema = f"test_{uuid.uuid4().hex}"
    postgres.sql(f"CREATE SCHEMA {schema}")
    return f"{postgres.url()}?search_path={schema}"
