"""No request, however odd, is a fault of the server or changes a model when it is refused."""

import itertools
import json

import msgspec
import pytest
import schemathesis
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi.checks import response_schema_conformance

from tests.server.wire import fed, snapshot, stream

QUICK = {"derandomize": True, "database": None, "deadline": None}
QUICK["suppress_health_check"] = list(HealthCheck)

scalars = st.none() | st.booleans() | st.floats() | st.integers(-(2**63), 2**64 - 1) | st.text()
keys = st.sampled_from(["q", "dq", "torque", "states", "actions"]) | st.text(max_size=3)
anything = st.recursive(
    scalars | st.binary(max_size=32),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(keys, inner, max_size=3),
    max_leaves=8,
)
numbers = st.floats(-2, 2) | st.floats(allow_nan=False, allow_infinity=False)
state, action = (st.lists(numbers, min_size=size, max_size=size) for size in (2, 1))
states, actions = (st.lists(row, min_size=2, max_size=2) for row in (state, action))
GOOD = {
    "learn": {"state": state, "action": action, "next_state": state},
    "learn_many": {"states": states, "actions": actions, "next_states": states},
    "predict": {
        "state": state | states,
        "action": action,
        "return_std": st.booleans(),
        "past": st.fixed_dictionaries({"states": states, "actions": actions}),
    },
}


@st.composite
def nearly_good_frames(draw):
    kind = draw(st.sampled_from(list(GOOD)))
    frame = {"type": kind, **draw(st.fixed_dictionaries(GOOD[kind]))}
    fields = st.sampled_from([*frame, "source", "sources", "first", "other"])
    return frame | draw(st.dictionaries(fields, anything, max_size=2))


def test_stream_frames(server, name):
    fed(server, name, 50)
    seqs, seen = itertools.count(1), set()
    with stream(server, name, "fuzz") as wire:

        @settings(max_examples=300, **QUICK)
        @given(nearly_good_frames() | anything, st.booleans(), st.none() | st.integers(0, 200))
        def check(frame, binary, cut):
            if isinstance(frame, dict):
                frame = frame | {"seq": next(seqs)}
            data = msgspec.msgpack.encode(frame) if binary else json.dumps(frame, default=bytes.hex)
            before = snapshot(server, name)
            reply = wire.ask(data[:cut])
            seen.add(reply["type"])
            assert reply.get("code") != "internal"
            if reply["type"] != "ack":
                assert snapshot(server, name) == before

        check()
    assert seen == {"ack", "prediction", "error"}
    file = snapshot(server, name)  # what it has learned can still be loaded
    assert server.http.put(f"/v1/models/{name}/snapshot", content=file).status_code == 200


@pytest.fixture(scope="module")
def api(server):
    return schemathesis.openapi.from_dict(server.http.get("/openapi.json").json())


@pytest.mark.parametrize("mode", list(schemathesis.GenerationMode))
def test_http_requests(server, name, api, mode):
    file = fed(server, name, 50).to_bytes()
    url = f"/v1/models/{name}"

    def current():
        return server.http.get(f"{url}/snapshot").content

    for operation in (result.ok() for result in api.get_all_operations()):
        if mode.is_negative and not operation.body:
            continue

        @settings(max_examples=15 if operation.body else 1, **QUICK)
        @given(operation.as_strategy(mode), st.booleans())
        def check(case, exists):
            if case.method == "PUT" and not exists:
                server.http.delete(url)
            elif current() != file:
                server.http.put(f"{url}/snapshot", content=file)
            before = current()
            case.path_parameters = {"name": name} if "{name}" in case.path else {}
            response = case.call(base_url=server.url)
            case.validate_response(
                response, checks=[not_a_server_error, response_schema_conformance]
            )
            if response.status_code >= 400:
                assert current() == before

        check()
