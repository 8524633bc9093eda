# mypy: disable-error-code="empty-body"
"""The verbs of a model whose arguments and answers are plain data, each declared once.

A method of `Verbs` is a method of both remote models, an HTTP route, and an entry in the OpenAPI
file. The server calls the method of the same name on the model that it holds:

- A GET takes its arguments from the URL. Its reply has the fields of the answer, or a list under
  the verb's name, and the model's `generation` and `samples`.
- Any other method changes the model, through its journal. It takes a JSON object, and its reply is
  the model's description.

The verbs that carry arrays or files are written out, in `remote/` and `server/http/routes.py`.
"""

import inspect
from collections.abc import Callable, Mapping
from functools import wraps
from typing import Annotated, Any, Concatenate, NamedTuple, ParamSpec, TypeVar, get_args

from oeelm_client.core.operations import Steps, operation
from oeelm_client.wire.events import Body, Event, check_after, check_body_name, check_body_number
from oeelm_client.wire.health import Health
from oeelm_client.wire.results import Feature

P = ParamSpec("P")
T = TypeVar("T")


class Verb(NamedTuple):
    name: str
    method: str
    route: str  # after `/v1/models/{name}`
    repeatable: bool  # whether a client may send it again after a lost reply
    parameters: list[inspect.Parameter]
    answer: Any  # its type
    meaning: str

    def check(self, arguments: Mapping[str, Any]) -> dict[str, Any]:
        """Each argument, through the functions that annotate its parameter."""
        checked = {}
        for parameter in self.parameters:
            value = arguments.get(parameter.name, parameter.default)
            for check in filter(inspect.isfunction, get_args(parameter.annotation)):
                value = check(value)
            checked[parameter.name] = value
        return checked


VERBS: dict[str, Verb] = {}


def verb(
    method: str, route: str, *, repeatable: bool = True
) -> Callable[[Callable[Concatenate[Any, P], T]], operation[P, T]]:
    def declare(stub: Callable[Concatenate[Any, P], T]) -> operation[P, T]:
        signature, meaning = inspect.signature(stub), inspect.getdoc(stub) or ""
        parameters, answer = list(signature.parameters.values())[1:], signature.return_annotation
        declared = Verb(stub.__name__, method, route, repeatable, parameters, answer, meaning)
        VERBS[declared.name] = declared

        @wraps(stub)
        def steps(model: "Verbs", /, *args: Any, **kwargs: Any) -> Steps[Any]:
            given = signature.bind(model, *args, **kwargs).arguments
            return model._perform(declared, declared.check(given))

        return operation(steps)

    return declare


BodyName = Annotated[str, check_body_name]


class Verbs:
    """Each answer takes in the samples that were given before it, and each change follows them."""

    def _perform(self, verb: Verb, arguments: dict[str, Any]) -> Steps[Any]:
        raise NotImplementedError

    @verb("GET", "/health")
    def health(self) -> Health:
        """How the robot compares with its baseline, with each motor's wear and outside effort."""

    @verb("PUT", "/baseline")
    def set_baseline(self) -> None:
        """The robot as it is now is healthy."""

    @verb("GET", "/features")
    def features(self) -> list[Feature]:
        """The hidden units as they stand."""

    @verb("GET", "/events")
    def events(self, after: Annotated[int, check_after] = 0) -> list[Event]:
        """The events whose id is above `after`, oldest first. A bounded number is kept."""

    @verb("GET", "/bodies")
    def bodies(self) -> list[Body]:
        """The bodies in the model's archive, by number."""

    @verb("PUT", "/body", repeatable=False)  # each call makes an event
    def set_body(self, name: BodyName) -> None:
        """With `name` alone: the robot's body from now on. A known name recalls that body."""

    @verb("PUT", "/body")
    def rename_body(self, number: Annotated[int, check_body_number], name: BodyName) -> None:
        """With `number`: a name for that body, such as one that the model found by itself."""
