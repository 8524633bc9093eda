"""Where a server is, and how to ask it over HTTP."""

import random
import re
import ssl
import time
from collections.abc import AsyncIterator, Generator, Iterator
from typing import Any, TypeAlias, TypeVar

import httpx
import msgspec

from oeelm_client.core.errors import (
    DeadlineError,
    DisconnectedError,
    InputError,
    OeelmError,
    UnavailableError,
    error_for,
)
from oeelm_client.remote.outbox import Ticket
from oeelm_client.wire.frames import check_name

T = TypeVar("T")

# An operation yields what it waits for, and a link does the waiting:
# - a request, to be sent its response or its `httpx.RequestError`;
# - a ticket, and the most seconds to wait until it is done;
# - seconds to sleep.
Wait: TypeAlias = httpx.Request | tuple[Ticket, float] | float
Operation: TypeAlias = Generator[Wait, Any, T]

TIMEOUT = 10.0  # seconds
BUFFER = 60_000  # samples: a minute at 1 kHz
_LONGEST_CONNECT = 10.0  # seconds, however long the timeout is for replies
_PIECE = 2**20  # bytes


class _Refusal(msgspec.Struct):
    code: str
    message: str
    retryable: bool | None = None


class _Pieces(httpx.SyncByteStream, httpx.AsyncByteStream):
    """A request's content. Given whole, its rest would be copied after each write to the socket."""

    def __init__(self, content: bytes | None) -> None:
        self._content = content or b""

    def __iter__(self) -> Iterator[bytes]:
        return (self._content[at : at + _PIECE] for at in range(0, len(self._content), _PIECE))

    async def __aiter__(self) -> AsyncIterator[bytes]:
        for piece in self:
            yield piece


def backoff(failures: int) -> float:
    """Seconds before the next attempt: none after one failure, then doubling up to 2."""
    if failures < 2:
        return 0.0
    return min(0.025 * 2.0 ** min(failures - 2, 10), 2.0) * random.uniform(0.5, 1)


def refusal(status: int, content: bytes) -> OeelmError:
    """The error in an HTTP response. One that is not the server's JSON may be a proxy's."""
    try:
        parsed = msgspec.json.decode(content, type=_Refusal)
    except (msgspec.DecodeError, UnicodeError):
        if status == 503:  # a proxy's, which has no server for the request
            return UnavailableError("the server or the model is not available yet (HTTP 503)")
        return DisconnectedError(f"the reply is HTTP {status}, and not from an oeelm server")
    return error_for(parsed.code, parsed.message, parsed.retryable, status)


def closed(message: str) -> DisconnectedError:
    return DisconnectedError(message, retryable=False)


def model_path(name: str) -> str:
    check_name(name)
    return f"/v1/models/{name}"


def to_plain(value: Any) -> Any:
    """Lets msgspec write arrays, NumPy's scalars and any mapping."""
    if hasattr(value, "tolist"):
        return value.tolist()
    if hasattr(value, "keys"):
        return dict(value)
    raise TypeError(f"cannot send {value!r:.60}")


class Endpoint:
    """A client's settings, checked."""

    def __init__(
        self, url: str, token: str | None, timeout: float, buffer: int, tls: ssl.SSLContext | None
    ) -> None:
        self.url = _parse(url)
        self.secure = self.url.scheme == "https"
        self.address = self.url.raw_host.decode(), self.url.port or (443 if self.secure else 80)
        self.tls = (tls or ssl.create_default_context()) if self.secure else None
        if token and not re.fullmatch(r"[!-~]+", token):
            raise InputError("a token is printable ASCII without spaces or line ends")
        self.headers = {"Authorization": f"Bearer {token}"} if token else {}
        if not 0 < timeout < float("inf"):
            raise InputError(f"timeout is {timeout}; expected a positive number of seconds")
        if buffer < 1:
            raise InputError(f"buffer is {buffer}; expected room for at least 1 sample")
        self.timeout, self.buffer = timeout, buffer
        self.closed = ""  # why no request may be made any more
        self._reached = False

    def http_options(self) -> dict[str, Any]:
        """The stream goes through no proxy of the environment, and so neither does HTTP."""
        return {"verify": self.tls or False, "trust_env": False}

    def call(
        self, method: str, path: str, payload: object = None, *, repeatable: bool = True
    ) -> Operation[httpx.Response]:
        """A request with a file or JSON as its payload, tried again until the timeout.

        It is not tried again if the server has never answered, since the address may be wrong.
        One that is not `repeatable` is tried again only if it surely had no effect.
        """
        kind = "application/octet-stream" if isinstance(payload, bytes) else "application/json"
        content = payload if payload is None or isinstance(payload, bytes) else _to_json(payload)
        url, headers = str(self.url).rstrip("/") + path, self.headers | {"Content-Type": kind}
        headers["Host"] = self.url.netloc.decode()
        headers["Content-Length"] = str(len(content or b""))
        deadline, failures = time.monotonic() + self.timeout, 0
        while True:
            if self.closed:
                raise closed(self.closed)
            left = max(deadline - time.monotonic(), 1e-3)
            limits = httpx.Timeout(left, connect=min(left, _LONGEST_CONNECT)).as_dict()
            answer = yield httpx.Request(
                method,
                url,
                stream=_Pieces(content),
                headers=headers,
                extensions={"timeout": limits},
            )
            if isinstance(answer, httpx.Response) and _is_success(answer):
                self._reached = True
                return answer
            problem, failures = self._problem(answer), failures + 1
            pause = backoff(failures)
            if time.monotonic() + pause >= deadline or not self._retries(
                answer, problem, repeatable
            ):
                raise problem
            yield pause

    def _problem(self, answer: httpx.Response | httpx.RequestError) -> OeelmError:
        if isinstance(answer, httpx.TimeoutException):
            seconds = self.timeout
            if isinstance(answer, httpx.ConnectTimeout):
                seconds = min(seconds, _LONGEST_CONNECT)
            return DeadlineError(f"no reply from {self.url} within {seconds:g} s")
        if isinstance(answer, httpx.RequestError):
            return DisconnectedError(f"cannot reach {self.url}: {str(answer) or 'connection lost'}")
        error = refusal(answer.status_code, answer.content)
        if isinstance(error, DisconnectedError):
            return type(error)(f"cannot reach {self.url}: {error}")
        return error

    def _retries(self, answer: object, problem: OeelmError, repeatable: bool) -> bool:
        """`busy` and `storage_failed` may last long, so the caller decides about them."""
        if not isinstance(problem, DisconnectedError | DeadlineError):
            return problem.retryable and type(problem) is OeelmError  # a newer server's code
        unsent = isinstance(answer, httpx.ConnectError | httpx.ConnectTimeout)
        return isinstance(problem, UnavailableError) or (self._reached and (repeatable or unsent))


def _is_success(response: httpx.Response) -> bool:
    """A web server or a Wi-Fi portal at a wrong address answers everything with a page."""
    return response.is_success and "html" not in response.headers.get("Content-Type", "")


def _parse(url: str) -> httpx.URL:
    try:
        parsed = httpx.URL(url)
        usual = parsed.scheme in ("http", "https") and parsed.host and (parsed.port or 0) < 2**16
        if usual and not (parsed.userinfo or parsed.query or parsed.fragment):
            return parsed
    except (httpx.InvalidURL, TypeError):
        pass
    raise InputError("the URL must be like http://localhost:8000 or https://host/prefix")


def _to_json(payload: object) -> bytes:
    try:
        return msgspec.json.encode(payload, enc_hook=to_plain)
    except (TypeError, ValueError) as error:
        raise InputError(str(error)) from None
