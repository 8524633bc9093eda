"""A route for each verb of `oeelm_client.wire.verbs`, whose docstring has the rules."""

import inspect
from dataclasses import fields
from typing import Any, get_origin

import msgspec
from starlette.responses import Response

from oeelm.server.codec.formats import JSON
from oeelm.server.http.messages import Description
from oeelm.server.http.refusals import json_response, model_response
from oeelm.server.http.table import ENDPOINTS, Call, Endpoint
from oeelm_client.wire.verbs import VERBS, Verb


def add_verbs(model_path: str) -> None:
    """A route that is already in the table stays as it is."""
    by_route: dict[tuple[str, str], list[Verb]] = {}
    for verb in VERBS.values():
        by_route.setdefault((verb.method, model_path + verb.route), []).append(verb)
    for endpoint in ENDPOINTS:
        by_route.pop((endpoint.method, endpoint.path), None)
    for (method, path), verbs in by_route.items():
        ENDPOINTS.append(_question(path, *verbs) if method == "GET" else _command(path, verbs))


def _question(path: str, verb: Verb) -> Endpoint:
    """The server's own answer, if it has one, goes before the model's."""
    listed = get_origin(verb.answer) is list
    parts = (
        [(verb.name, verb.answer)] if listed else [(f.name, f.type) for f in fields(verb.answer)]
    )
    reply = msgspec.defstruct(
        f"{verb.name.title()}Reply", [*parts, ("generation", str), ("samples", int)]
    )

    async def ask(call: Call, **given: Any) -> Response:
        arguments, stored = verb.check(given), await call.fetch()
        knowing = stored if hasattr(stored, verb.name) else stored.model
        answer = getattr(knowing, verb.name)(**arguments)
        values = {verb.name: answer} if listed else vars(answer)
        content = reply(**values, generation=stored.generation, samples=stored.model.samples)
        return model_response(JSON.encode(content), stored.generation)

    ask.__name__ = verb.name
    return Endpoint("GET", path, ask, verb.meaning, verb.parameters, {200: reply})


def _command(path: str, verbs: list[Verb]) -> Endpoint:
    """Where verbs share a route, each later one adds arguments, by which it is known."""
    first = {each.name for each in verbs[0].parameters}
    body = msgspec.defstruct(
        verbs[0].name.title().replace("_", ""),
        [_field(each, each.name in first) for each in verbs[-1].parameters],
        kw_only=True,
        forbid_unknown_fields=True,
    )

    async def change(call: Call) -> Response:
        given = msgspec.structs.asdict(await call.json(body))
        stated = {name for name, value in given.items() if value is not None}
        verb = next(verb for verb in verbs if stated <= {each.name for each in verb.parameters})
        arguments, stored = verb.check(given), await call.fetch()
        await stored.command(verb.name, arguments)
        return json_response(call.service.describe(stored))

    change.__name__ = verbs[0].name
    meaning = "\n\n".join(verb.meaning for verb in verbs)
    return Endpoint(verbs[0].method, path, change, meaning, (), {200: Description}, body)


def _field(parameter: inspect.Parameter, of_all: bool) -> Any:
    if not of_all:
        return parameter.name, parameter.annotation | None, None
    default = msgspec.NODEFAULT if parameter.default is parameter.empty else parameter.default
    return parameter.name, parameter.annotation, default
