"""A database's URL as libpq reads it, made into what asyncpg takes. No error quotes a password."""

import os
import re
import ssl
from dataclasses import dataclass
from urllib.parse import parse_qsl, urlencode

from oeelm_client.core.errors import InputError

BAD_URL = (
    "the database's URL must be like postgresql://USER:PASSWORD@HOST:5432/NAME, with any"
    " '@', '/', '?', '#' or '%' in the password percent-encoded"
)
# A stray character would make part of the password a host or a name, which errors quote.
_URL = re.compile(r"postgres(?:ql)?://([^@/?#]*@)?([^@/?#]*)([^@?#]*)(?:\?([^@#]*))?")

_FILES = {"sslrootcert", "sslcert", "sslkey", "sslcrl"}
_DRIVERS = _FILES | {
    *("host", "port", "dbname", "database", "user", "password", "passfile", "service", "options"),
    *("sslmode", "sslnegotiation", "sslpassword", "krbsrvname", "gsslib"),
    *("ssl_min_protocol_version", "ssl_max_protocol_version"),
}
# A node finds the primary, and a dead connection, by itself. The last two are hints to other tools.
_NEEDLESS = {
    *("keepalives", "keepalives_idle", "keepalives_interval", "keepalives_count", "sslsni"),
    *("tcp_user_timeout", "target_session_attrs", "load_balance_hosts", "sslcompression"),
    *("fallback_application_name", "pgbouncer", "supa"),
}


@dataclass
class Address:
    urls: list[str]  # one for each host, the one that last answered first
    settings: dict[str, str]  # for the session, since a pooler refuses them at the connection
    connect_seconds: float | None


def parse(url: str) -> Address:
    """Raises `InputError`, which names the part that is the trouble."""
    try:
        if not (parts := _URL.fullmatch(url)):
            raise ValueError
        user, hosts, path, query = parts.groups("")
        given = dict(parse_qsl(query, strict_parsing=True))
    except ValueError:
        raise InputError(BAD_URL) from None
    if not re.fullmatch(r"[0-9]{1,6}", seconds := given.pop("connect_timeout", "0")):
        raise InputError("connect_timeout in the database's URL must be a whole number of seconds")
    _translate_tls(given)
    passed = {key: value for key, value in given.items() if key in _DRIVERS}
    settings = {key: value for key, value in given.items() if key not in _DRIVERS | _NEEDLESS}
    urls = [
        f"postgresql://{user}{host}{path}?{urlencode(passed | place)}"
        for host in hosts.split(",")
        for place in ([{}] if hosts else _places(passed))
    ]
    return Address(urls, settings, int(seconds) or None)


def _places(given: dict[str, str]) -> list[dict[str, str]]:
    """The hosts of a URL that lists them as `?host=a,b&port=1,2`."""
    hosts, ports = given.get("host", "").split(","), given.get("port", "").split(",")
    if len(hosts) == 1:
        return [{}]
    if len(ports) not in (1, len(hosts)):
        raise InputError("the database's URL must have one port, or one for each host")
    ports *= len(hosts) // len(ports)
    return [{"host": host, "port": port} for host, port in zip(hosts, ports, strict=True)]


def _translate_tls(given: dict[str, str]) -> None:
    if given.pop("gssencmode", "") == "require":
        raise InputError("gssencmode=require in the database's URL is not supported; use sslmode")
    if given.pop("ssl", "") == "true":
        given.setdefault("sslmode", "require")
    # asyncpg has no channel binding. Checking the certificate keeps out the same impostors.
    if given.pop("channel_binding", "") == "require":
        given["sslmode"] = "verify-full"
        given.setdefault("sslrootcert", os.environ.get("PGSSLROOTCERT", "system"))
    if given.get("sslrootcert") == "system":
        given["sslmode"] = "verify-full"  # anyone can have a certificate from these authorities
        paths = ssl.get_default_verify_paths()
        given["sslrootcert"] = paths.cafile or paths.openssl_cafile
    for key in _FILES & given.keys():
        if not (os.path.isfile(given[key]) and os.access(given[key], os.R_OK)):  # noqa: PTH113
            raise InputError(f"{key} in the database's URL, {given[key]}, is no readable file")
