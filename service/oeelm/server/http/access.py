"""Who may talk to the server: the token, and no web page of another origin."""

import hmac
import ipaddress
import re

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Receive, Scope, Send

from oeelm.server import page
from oeelm.server.http.refusals import refusal
from oeelm.server.settings import Settings
from oeelm_client.core.errors import AccessError

OPEN_PATHS = frozenset({"/healthz", "/readyz", "/openapi.json"}) | page.PATHS


class Access:
    """ASGI middleware. It looks at a request's headers once, and never at a frame."""

    def __init__(self, app: ASGIApp, settings: Settings) -> None:
        self._app = app
        self._token = settings.token.get_secret_value().encode() if settings.token else None
        names = ["localhost", settings.host, *settings.allowed_hosts.split(",")]
        self._hosts = {name.strip().lower() for name in names}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        app = self._app
        if scope["type"] != "lifespan" and scope["path"] not in OPEN_PATHS:
            headers = Headers(scope=scope)
            try:
                _check_origin(headers)
                if self._token is None:
                    self._check_host(headers)
                else:
                    _check_token(headers, self._token)
            except AccessError as error:
                app = refusal(error)
        await app(scope, receive, send)

    def _check_host(self, headers: Headers) -> None:
        """A page whose own name resolves to this server (DNS rebinding) has a matching origin.

        That takes a name, so an address is always safe. So is a token, which the page lacks.
        """
        host = re.sub(r":\d*$", "", headers.get("host", "")).strip("[]").lower()
        if host in self._hosts:
            return
        try:
            ipaddress.ip_address(host)
        except ValueError:
            raise AccessError(
                f"a server without a token does not answer to the name {host!r}:"
                " set OEELM_TOKEN, or add the name to OEELM_ALLOWED_HOSTS",
                "forbidden",
            ) from None


def _check_origin(headers: Headers) -> None:
    """Browsers send `Origin`, or for a plain GET such as an image's, `Sec-Fetch-Site`."""
    origin = headers.get("origin")
    if origin is None:
        foreign = headers.get("sec-fetch-site") in ("cross-site", "same-site")
    else:
        foreign = origin.partition("://")[2].lower() != headers.get("host", "?").lower()
    if foreign:
        raise AccessError("a web page of another origin may not use this server", "forbidden")


def _check_token(headers: Headers, token: bytes) -> None:
    scheme, _, given = headers.get("authorization", "").partition(" ")
    if scheme.lower() != "bearer":
        raise AccessError("this server needs the header 'Authorization: Bearer TOKEN'")
    if not hmac.compare_digest(given.strip().encode(), token):
        raise AccessError("the token is wrong")
