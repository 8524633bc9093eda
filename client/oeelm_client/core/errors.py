"""Every error of oeelm, in process and over the wire."""


class OeelmError(Exception):
    """The base of every error. `code` is the name that the wire protocol gives its cause.

    `retryable` says that the cause may pass by itself, so that the same request can succeed later.
    """

    code = "internal"
    retryable = False

    def __init__(
        self, message: str, code: str | None = None, *, retryable: bool | None = None
    ) -> None:
        super().__init__(message)
        self.message = message
        if code is not None:
            self.code = code
        if retryable is not None:
            self.retryable = retryable


class InputError(OeelmError, ValueError):
    """A sample, query, setting or file was refused, and nothing changed."""

    code = "invalid"


class LimitError(InputError):
    """A request is past one of the server's limits, which the message names."""

    code = "limit"


class ConflictError(InputError):
    """A model of this name exists with other settings. The message gives the difference."""

    code = "conflict"


class NotFoundError(OeelmError, LookupError):
    """The server has no model of this name."""

    code = "not_found"


class AccessError(OeelmError):
    """The token is missing or wrong (`unauthorized`), or the caller is refused (`forbidden`)."""

    code = "unauthorized"


class BusyError(OeelmError):
    """The server has no room for this request now. Nothing changed; try again later."""

    code = "busy"
    retryable = True


class StorageError(OeelmError):
    """The data folder cannot be used, so nothing was learned or changed."""

    code = "storage_failed"
    retryable = True


class StreamEndedError(OeelmError):
    """The server ended a stream for good. Reconnecting would not continue it."""

    code = "superseded"


class ModelReplacedError(StreamEndedError):
    """The model was imported or created anew: its `generation` is not the one attached to."""

    code = "model_replaced"


class ModelDeletedError(StreamEndedError):
    """The model was deleted under an open stream."""

    code = "model_deleted"


class DeadlineError(OeelmError, TimeoutError):
    """No reply came in time. The server may still carry out the request."""

    code = "deadline"
    retryable = True


class DisconnectedError(OeelmError, ConnectionError):
    """The server cannot be reached, or the client is closed, which is not `retryable`."""

    code = "disconnected"
    retryable = True


class UnavailableError(DisconnectedError):
    """The model is being loaded, or is moving to another node. Nothing changed."""

    code = "unavailable"


_BAD_INPUT = (
    "archive_full",
    "bad_file",
    "invalid",
    "invalid_name",
    "malformed",
    "method_not_allowed",
    "missing_channel",
    "missing_past",
    "name_taken",
    "newer_format",
    "no_archive",
    "no_jacobian",
    "not_finite",
    "not_unit",
    "unknown_body",
    "unknown_channel",
    "unknown_source",
    "wrong_length",
)
_BY_CODE: dict[str, type[OeelmError]] = {
    **dict.fromkeys(_BAD_INPUT, InputError),
    "forbidden": AccessError,
    **{
        kind.code: kind
        for kind in (
            LimitError,
            ConflictError,
            NotFoundError,
            AccessError,
            BusyError,
            StorageError,
            StreamEndedError,
            ModelReplacedError,
            ModelDeletedError,
            UnavailableError,
        )
    },
}


def error_for(
    code: str, message: str, retryable: bool | None = None, status: int | None = None
) -> OeelmError:
    """The exception for an error frame, or for the body of an HTTP error with this `status`.

    A newer server may have codes that are unknown here. They are bad input only if HTTP says so.
    """
    kind = _BY_CODE.get(code, InputError if status == 422 else OeelmError)
    return kind(message, code, retryable=retryable)
