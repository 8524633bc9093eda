"""HTTP responses. An error has the same fields as in an error frame."""

from http import HTTPStatus

import msgspec
from starlette.exceptions import HTTPException
from starlette.requests import HTTPConnection
from starlette.responses import Response

from oeelm.server.codec.formats import JSON
from oeelm_client.core.errors import OeelmError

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
    "unavailable": 503,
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
    return Response(JSON.encode(content), status, media_type="application/json")


def model_response(encoded: bytes | bytearray, generation: str) -> Response:
    headers = {"Oeelm-Generation": generation}
    return Response(memoryview(encoded), headers=headers, media_type="application/json")


def refusal(error: OeelmError, status: int | None = None) -> Response:
    """Also an ASGI application, which refuses a WebSocket handshake in the same way."""
    status = status or STATUS.get(error.code, BAD_INPUT)
    response = json_response(Refusal(error.code, message_of(error), error.retryable), status)
    if status == HTTPStatus.UNAUTHORIZED:
        response.headers["WWW-Authenticate"] = "Bearer"
    elif status == HTTPStatus.REQUEST_TIMEOUT:
        response.headers["Connection"] = "close"
    elif status == HTTPStatus.SERVICE_UNAVAILABLE:
        response.headers["Retry-After"] = "1"
    return response


async def on_exception(request: HTTPConnection, error: Exception) -> Response:
    if isinstance(error, OeelmError):
        return refusal(error)
    if isinstance(error, HTTPException):
        code = HTTPStatus(error.status_code).name.lower()
        message = f"{error.detail}: {request.scope['path']!r}; /openapi.json lists the routes"
        response = refusal(OeelmError(message, code), error.status_code)
        response.headers.update(error.headers or {})
        return response
    return refusal(OeelmError("a fault in the server; its log has the cause"))
