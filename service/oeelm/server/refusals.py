"""Errors as HTTP responses: the same fields as in an error frame."""

from http import HTTPStatus

import msgspec
from starlette.exceptions import HTTPException
from starlette.requests import HTTPConnection
from starlette.responses import PlainTextResponse, Response

from oeelm_client.errors import OeelmError, UnavailableError

STATUS = {
    "unauthorized": 401,
    "forbidden": 403,
    "not_found": 404,
    "method_not_allowed": 405,
    "stalled": 408,
    "conflict": 409,
    "limit": 413,
    "busy": 429,
    "internal": 500,
    "storage_failed": 507,
}
BAD_INPUT = 422  # every other code
_LONGEST_MESSAGE = 2000  # a message may quote the request, whose size the client chose


class Refusal(msgspec.Struct):
    """Why a request was refused. Nothing changed. If `retryable`, it may succeed later."""

    code: str
    message: str
    retryable: bool


def message_of(error: OeelmError) -> str:
    return error.message[:_LONGEST_MESSAGE].encode(errors="replace").decode()


def json_response(content: object, status: int = 200) -> Response:
    return Response(msgspec.json.encode(content), status, media_type="application/json")


def refusal(error: OeelmError, status: int | None = None) -> Response:
    """Also an ASGI application, which refuses a WebSocket handshake in the same way."""
    if isinstance(error, UnavailableError):  # in plain text, since clients of 0.1 retry only that
        return PlainTextResponse(message_of(error), 503, {"Retry-After": "1"})
    status = status or STATUS.get(error.code, BAD_INPUT)
    response = json_response(Refusal(error.code, message_of(error), error.retryable), status)
    if status == HTTPStatus.UNAUTHORIZED:
        response.headers["WWW-Authenticate"] = "Bearer"
    elif status == HTTPStatus.REQUEST_TIMEOUT:
        response.headers["Connection"] = "close"
    return response


async def on_exception(request: HTTPConnection, error: Exception) -> Response:
    if isinstance(error, OeelmError):
        return refusal(error)
    if isinstance(error, HTTPException):
        code = HTTPStatus(error.status_code).name.lower()
        message = f"{error.detail}: {request.scope['path']!r}; /docs lists the routes"
        response = refusal(OeelmError(message, code), error.status_code)
        response.headers.update(error.headers or {})
        return response
    return refusal(OeelmError("a fault in the server; its log has the cause"))
