import uuid

import pytest

from tests.serving import Server


def pytest_addoption(parser):
    parser.addoption(
        "--kill-rounds", type=int, default=3, help="how often the crash test kills the server"
    )


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    """One server with the default settings, for every test that leaves it running."""
    with Server(tmp_path_factory.mktemp("shared") / "data") as running:
        yield running


@pytest.fixture
def name(server):
    """A model name of this test's own on the shared server. The model is deleted afterwards."""
    name = f"model-{uuid.uuid4().hex[:8]}"
    yield name
    server.http.delete(f"/v1/models/{name}?purge=true")
