"""A model's settings as the options of a command."""

import inspect
from collections.abc import Callable
from typing import Annotated, Any

from typer import BadParameter, Option

from oeelm_client.core.errors import InputError
from oeelm_client.wire.settings import options


def with_settings(command: Callable[..., None]) -> Callable[..., None]:
    """Puts an option for each setting in place of `**settings`. One not given is `None` there."""
    signature = inspect.signature(command)
    *parameters, rest = signature.parameters.values()
    for name, metavar, meaning, read in options():
        parser = _parser(read) if metavar else None
        option = Option(metavar=metavar, help=meaning, parser=parser, rich_help_panel="Model")
        kind = Annotated[str | None, option] if metavar else Annotated[bool | None, option]
        parameters.append(inspect.Parameter(name, rest.KEYWORD_ONLY, default=None, annotation=kind))
    command.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
    command.__annotations__ = {each.name: each.annotation for each in parameters}
    return command


def _parser(read: Callable[[str], Any]) -> Callable[[str], Any]:
    def parse(text: str) -> Any:
        try:
            return read(text)
        except InputError as error:
            raise BadParameter(error.message) from None

    return parse
