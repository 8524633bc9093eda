"""Connections to PostgreSQL, on which a statement either succeeds in time or raises."""

import asyncio
import re
from typing import Any

import asyncpg

from oeelm.store.storage import reason
from oeelm_client.errors import InputError, StorageError

STATEMENT_SECONDS = 4.0

_SESSION = """
    SET default_transaction_isolation = 'read committed'; -- a lock that waited sees the new claim
    SELECT set_config('synchronous_commit', 'on', false)
        WHERE current_setting('synchronous_commit') = 'off';
    -- A node that is cut off in the middle of a statement must not keep its locks.
    SET tcp_keepalives_idle = 2; SET tcp_keepalives_interval = 1; SET tcp_user_timeout = 5000;
    -- Plan once, and by the keys, however small the tables are at that moment.
    SET plan_cache_mode = force_generic_plan; SET enable_seqscan = off; SET jit = off;
"""
_MISTAKES = (
    asyncpg.InvalidAuthorizationSpecificationError,
    asyncpg.InvalidCatalogNameError,
    asyncpg.InsufficientPrivilegeError,
    asyncpg.InvalidSchemaNameError,
)
_BAD_URL = (
    "the database's URL must be like postgresql://USER:PASSWORD@HOST:5432/NAME, with any"
    " '@', '/', '?', '#' or '%' in the password percent-encoded"
)


class SetupError(StorageError):
    """The database cannot be used as it is set up, so waiting for it would not help."""


def check_url(url: str) -> None:
    """A stray character would make part of the password a host or a name, which errors quote."""
    if not re.fullmatch(r"postgres(ql)?://([^@/?#]*@)?[^@#]*", url):
        raise InputError(_BAD_URL)


class Connections:
    """At most `size`, opened as needed. No error quotes the URL.

    asyncpg's own pool waits for a late statement to be cancelled, which takes the very network
    that may be the cause. Here the connection is dropped, and the outcome stays unknown.
    """

    def __init__(self, url: str, size: int) -> None:
        self._url = url
        self._slots = asyncio.Semaphore(size)
        self._idle: list[asyncpg.Connection] = []
        self._busy: set[asyncpg.Connection] = set()

    async def fetch(self, sql: str, *values: Any, seconds: float = STATEMENT_SECONDS) -> list[Any]:
        """The rows of one statement, which is committed on return. Raises `StorageError`."""
        async with self._slots:
            connection = None
            try:
                async with asyncio.timeout(seconds):
                    self._busy.add(connection := await self._take())
                    rows: list[Any] = await connection.fetch(sql, *values)
            except BaseException as error:
                if connection:
                    connection.terminate()
                if isinstance(error, SetupError) or not isinstance(error, Exception):
                    raise
                kind = SetupError if isinstance(error, _MISTAKES) else StorageError
                raise kind(f"the database fails: {_cause(error, seconds)}") from None
            finally:
                self._busy.discard(connection)
            self._idle.append(connection)
            return rows

    async def _take(self) -> asyncpg.Connection:
        while self._idle:
            if not (connection := self._idle.pop()).is_closed():
                return connection
        try:
            connection = await asyncpg.connect(
                self._url,
                target_session_attrs="read-write",
                server_settings={"application_name": "oeelm"},
            )
        except (ValueError, IndexError, OverflowError):  # whose message may quote the URL
            raise SetupError(_BAD_URL) from None
        try:
            await connection.execute(_SESSION)
        except BaseException:
            connection.terminate()
            raise
        return connection

    def drop_all(self) -> None:
        """The statements in progress fail."""
        for connection in (*self._idle, *self._busy):
            connection.terminate()
        self._idle.clear()


def _cause(error: Exception, seconds: float) -> str:
    if isinstance(error, TimeoutError):
        return f"no reply in {seconds:.0f} s"
    if isinstance(error, asyncpg.exceptions.InternalClientError) or type(error) is ConnectionError:
        return "it closed the connection"  # asyncpg's words for that tell of its own states
    return reason(error).splitlines()[0]
