"""A large message, read in pieces, means what it would mean if it were read whole."""

import asyncio
import json
import math

import msgspec
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from oeelm.server.codec import pieces
from oeelm.server.codec.formats import JSON, MESSAGEPACK, MalformedError
from oeelm.server.codec.rows import decode_rows
from oeelm.server.http.messages import RolloutQuery
from oeelm.server.settings import Settings
from oeelm_client.core.channels import Channels
from oeelm_client.core.errors import InputError
from oeelm_client.wire import frames

ROWS = np.random.default_rng(0).normal(size=(4000, 17))
WIDE = Channels([f"s{i}" for i in range(17)], [f"a{i}" for i in range(17)], history=2)
ODD = Channels(["q"], ['"actions": [[', "],[}\\"], history=4)
SETTINGS = Settings()


async def with_turns(work):
    """The result of `work`, and how many turns another task had meanwhile."""
    task, turns = asyncio.ensure_future(work), 0
    while not task.done():
        turns += 1
        await asyncio.sleep(0)
    return task.result(), turns


async def read(codec, data, kind, channels):
    request = await codec.read(data, kind)
    await decode_rows(request, channels, SETTINGS)
    return request


@pytest.mark.parametrize("codec", [JSON, MESSAGEPACK])
@pytest.mark.parametrize(
    "sent",
    [
        frames.LearnMany(seq=1, states=ROWS, next_states=[], sources=["a", 1], first=[None]),
        frames.Predict(seq=2, state={"q": 1.0}, action=ROWS, return_std=True, source=3),
        frames.Predict(state=[1.0], past=frames.Past(ROWS.reshape(2000, 2, 17), ROWS[:2])),
        RolloutQuery([1.0], ROWS.reshape(20, 200, 17), source='"state": [[1]]'),
    ],
)
def test_every_large_request_is_read_in_pieces(codec, sent):
    kind = RolloutQuery if isinstance(sent, RolloutQuery) else frames.Request
    request, turns = asyncio.run(with_turns(read(codec, codec.encode(sent), kind, WIDE)))
    assert codec.encode(request) == codec.encode(sent)
    assert turns > 3


@pytest.mark.parametrize("encode", [json.dumps, msgspec.msgpack.encode])
def test_large_rows_may_be_by_name_and_lack_values(encode):
    rows = [dict(zip(WIDE.state[::-1], row[::-1], strict=True)) for row in ROWS.tolist()]
    rows[5]["s1"], rows[3000]["s2"], rows[3001] = None, math.nan, ROWS[3001].tolist()
    expected = ROWS.copy()
    expected[5, 1] = expected[3000, 2] = math.nan
    codec = JSON if encode is json.dumps else MESSAGEPACK
    data = encode({"type": "predict", "state": rows})
    np.testing.assert_array_equal(
        asyncio.run(read(codec, data, frames.Request, WIDE)).state, expected
    )


@pytest.mark.parametrize(
    ("codec", "module"), [(JSON, msgspec.json), (MESSAGEPACK, msgspec.msgpack)]
)
def test_a_large_reply_leaves_turns_to_others(codec, module):
    reply = frames.Prediction(None, 1, ROWS, ROWS.reshape(2, 2000, 17))
    written, turns = asyncio.run(with_turns(codec.write(reply, ROWS.size)))
    assert module.decode(written) == module.decode(codec.encode(reply))
    assert turns > 3


@st.composite
def rollouts(draw):
    def plan(depth):
        if not depth:
            pair = [draw(st.integers(0, 99)), 0.5]
            by_name = dict(zip(ODD.action, pair, strict=True))
            return draw(st.sampled_from([pair] * 6 + [by_name] * 6 + [[1], {}]))
        return [plan(depth - 1) for _ in range(shape[-depth])]

    shape = draw(st.lists(st.integers(0, 4), min_size=1, max_size=2))
    past = {"past": {"states": [[1]] * shape[-1], "actions": plan(len(shape))}}
    return (past if draw(st.booleans()) else {}) | {"actions": plan(len(shape)), "state": [1]}


def meaning(codec, data, piece, large_bytes):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(pieces, "_PIECE_BYTES", piece)
        patch.setattr("oeelm.server.codec.formats.LARGE_BYTES", large_bytes)
        try:
            asked = asyncio.run(read(codec, data, RolloutQuery, ODD))
            past = asked.past and (asked.past.states, asked.past.actions)
            return JSON.encode(ODD.check_rollout(asked.state, asked.actions, past))
        except InputError:
            return "refused"


@settings(max_examples=300, derandomize=True, database=None, deadline=None)
@given(
    request=rollouts(),
    indent=st.sampled_from([None, 0]),
    piece=st.integers(1, 40),
    typos=st.lists(
        st.tuples(st.integers(0, 999), st.integers(0, 1), st.text('[],"{}\\ 1', max_size=2)),
        max_size=1,
    ),
)
def test_pieces_mean_what_the_whole_means(request, indent, piece, typos):
    text = json.dumps(request, indent=indent)
    for place, dropped, added in typos:
        at = place % len(text)
        text = text[:at] + added + text[at + dropped :]
    for codec, data in ((JSON, text), (MESSAGEPACK, msgspec.msgpack.encode(request))):
        assert meaning(codec, data, piece, 0) == meaning(codec, data, piece, 10**6)


@pytest.mark.parametrize("codec", [JSON, MESSAGEPACK])
@pytest.mark.parametrize(
    "fields",
    [
        {"states": [0] * 400_000},
        {"states": [0, *[{}] * 100_000]},
        {"states": [[0] * 400_000]},
        {"states": {str(number): 0 for number in range(100_000)}},
        {"sources": [0] * 400_000},
        {"other": [{}] * 400_000},
        {str(number): 0 for number in range(100_000)},
    ],
)
def test_a_frame_that_no_model_would_take_is_refused_with_its_seq(codec, fields):
    async def refused():
        data = codec.encode({"type": "learn_many", "next_states": [], **fields, "seq": 7})
        try:
            frame = await codec.read(data, frames.Request)
        except MalformedError as error:
            return error.fields["seq"]
        with pytest.raises(MalformedError):
            await decode_rows(frame, WIDE, SETTINGS)
        return frame.seq

    assert asyncio.run(refused()) == 7
