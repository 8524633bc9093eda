"""Connections to PostgreSQL, on which a statement either succeeds in time or raises."""

import asyncio
import re
import ssl
from typing import Any

import asyncpg

from oeelm.store.database.address import BAD_URL, Address
from oeelm.store.storage import reason
from oeelm_client.core.errors import StorageError

STATEMENT_SECONDS = 4.0
COPY_SECONDS = 120.0  # for one that moves a whole model; the heartbeat ends it if the database goes

_SESSION = """
    SET default_transaction_isolation = 'read committed'; -- a lock that waited sees the new claim
    SELECT set_config('synchronous_commit', 'on', false)
        WHERE current_setting('synchronous_commit') = 'off';
    -- A node that is cut off in the middle of a statement must not keep its locks.
    SET tcp_keepalives_idle = 2; SET tcp_keepalives_interval = 1; SET tcp_user_timeout = 5000;
    -- A commit that waits for a standby keeps its locks. Those behind it must not pile up.
    SET lock_timeout = '3 s';
    -- Plan once, and by the keys, however small the tables are at that moment.
    SET plan_cache_mode = force_generic_plan; SET enable_seqscan = off; SET jit = off;
"""
_MISTAKES = (
    asyncpg.InvalidAuthorizationSpecificationError,
    asyncpg.InvalidCatalogNameError,
    asyncpg.InsufficientPrivilegeError,
    asyncpg.InvalidSchemaNameError,
    asyncpg.ClientConfigurationError,
)
# PgBouncer gives all its errors one code, and asyncpg gives the last none.
_WORDS_OF_MISTAKES = re.compile(
    "authentication failed|no such (database|user)|unsupported startup|rejected SSL upgrade"
)


class SetupError(StorageError):
    """The database cannot be used as it is set up, so waiting for it would not help."""


class Connections:
    """At most `size`, opened as needed. No error quotes the URL.

    asyncpg's own pool waits for a late statement to be cancelled, which takes the very network
    that may be the cause. Here the connection is dropped, and the outcome stays unknown.
    """

    def __init__(self, address: Address, size: int) -> None:
        self._address = address
        self._slots = asyncio.Semaphore(size)
        self._idle: list[asyncpg.Connection] = []
        self._busy: set[asyncpg.Connection] = set()

    async def fetch(self, sql: str, *values: Any, seconds: float = STATEMENT_SECONDS) -> list[Any]:
        """The rows of one statement, which is committed on return. Raises `StorageError`."""
        async with self._slots:
            self._busy.add(connection := await self._take())
            try:
                async with asyncio.timeout(seconds):
                    rows: list[Any] = await connection.fetch(sql, *values)
            except BaseException as error:
                connection.terminate()
                raise _explained(error, seconds) from None
            finally:
                self._busy.discard(connection)
            self._idle.append(connection)
            return rows

    async def _take(self) -> asyncpg.Connection:
        """Each host has its own time to answer, so that a silent one hides no other."""
        while self._idle:
            if not (connection := self._idle.pop()).is_closed():
                return connection
        urls, errors = self._address.urls, []
        seconds = self._address.connect_seconds or STATEMENT_SECONDS
        for url in list(urls):
            try:
                async with asyncio.timeout(seconds):
                    connection = await self._connect(url)
            except Exception as error:
                errors.append(_explained(error, seconds))
            else:
                urls.sort(key=url.__ne__)
                return connection
        raise max(errors, key=lambda error: isinstance(error, SetupError)) from None

    async def _connect(self, url: str) -> asyncpg.Connection:
        try:
            connection = await asyncpg.connect(
                url,
                timeout=None,
                target_session_attrs="read-write",
                server_settings={"application_name": "oeelm"},
            )
        except (ssl.SSLError, asyncpg.ClientConfigurationError):
            raise
        except (ValueError, IndexError, OverflowError):  # whose message may quote the URL
            raise SetupError(BAD_URL) from None
        try:
            for setting in self._address.settings.items():
                try:
                    await connection.execute("SELECT set_config($1, $2, false)", *setting)
                except (asyncpg.UndefinedObjectError, asyncpg.DataError) as error:
                    raise SetupError(f"the database's URL cannot be used: {error}") from None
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


def _explained(error: BaseException, seconds: float) -> BaseException:
    if isinstance(error, SetupError) or not isinstance(error, Exception):
        return error
    cause = _cause(error, seconds)
    bad_tls = type(error) in (ssl.SSLError, ssl.SSLCertVerificationError)
    is_mistake = bad_tls or isinstance(error, _MISTAKES) or _WORDS_OF_MISTAKES.search(cause)
    if isinstance(error, ssl.SSLCertVerificationError) or "root certificate" in cause:
        cause += ". Set sslrootcert in its URL to its authority's certificate file, or to 'system'"
    return (SetupError if is_mistake else StorageError)(f"the database fails: {cause}")


def _cause(error: Exception, seconds: float) -> str:
    if isinstance(error, TimeoutError):
        return f"no reply in {seconds:.0f} s"
    if isinstance(error, asyncpg.TargetServerAttributeNotMatched):
        return "it is a standby, or read-only"
    if "rejected SSL upgrade" in str(error):
        return "it rejected SSL upgrade, and its URL demands TLS"
    if isinstance(error, asyncpg.exceptions.InternalClientError) or type(error) is ConnectionError:
        return "it closed the connection"  # asyncpg's words for that tell of its own states
    return reason(error).splitlines()[0]
