from tests.fleet.conftest import database, postgres  # noqa: F401
