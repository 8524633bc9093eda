import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from oeelm_client.core.channels import Channels
from oeelm_client.core.errors import InputError
from oeelm_client.wire.frames import unpack

CHANNELS = Channels(["q", "dq"], ["u"], history=2)
S, A = [0.0, 0.0], [0.0]


def test_a_sample_is_one_packed_row():
    row = unpack(CHANNELS.check_sample(np.array([1.0, 2.0]), 3, {"dq": True, "q": 2**70}))
    assert_array_equal(row, [1, 2, 3, 2.0**70, 1])
    assert [part.tolist() for part in CHANNELS.split(row)] == [[1, 2], [3], [2.0**70, 1]]


@pytest.mark.parametrize("sign", [1, -1])
def test_the_largest_numbers_pass_and_the_others_do_not(sign):
    largest = sign * np.finfo(float).max
    assert unpack(CHANNELS.check_sample(S, [largest], S))[2] == largest
    for value in (np.inf, np.nan):
        with pytest.raises(InputError, match="'u' of action"):
            CHANNELS.check_sample(S, [np.copysign(value, sign)], S)


@pytest.mark.parametrize(
    ("states", "words"),
    [
        ([S, [0.0]], r"states \(row 1\) has length 1; expected 2 \('q', 'dq'\)"),
        ([S, {"q": 0}], r"states \(row 1\) has no value for 'dq'"),
        ([S, [0, 1j]], r"'dq' of states \(row 1\) is 1j"),
        ([S, [10**400, 0]], r"'q' of states \(row 1\) is inf"),
        ([S, "ab"], r"states \(row 1\) is 'ab'"),
        ({"q": [0, 0], "dq": [0]}, r"'dq' of states has shape \(1,\), and 'q' has \(2,\)"),
        (S, r"states has shape \(2,\); expected \(rows, 2\)"),
        ([S] * 3, "3, 2 and 2 rows"),
    ],
)
def test_a_bad_batch_is_named(states, words):
    with pytest.raises(InputError, match=words):
        CHANNELS.check_samples(states, [A, A], [S, S])


def test_a_number_in_the_wrong_vector_is_noticed():
    with pytest.raises(InputError, match="state has length 3"):
        CHANNELS.check_sample([0, 0, 0], [], S)


@pytest.mark.parametrize(
    ("past", "words"),
    [
        ([S], "expected a pair"),
        (([S] * 3, [A] * 3), "at most history=2"),
        (([S], []), "1 states and 0 actions"),
        ((S, A), r"past states has shape \(2,\)"),
        (([[S]] * 3, [A]), "state has 2, past states has 3"),
    ],
)
def test_a_bad_past_is_named(past, words):
    with pytest.raises(InputError, match=words):
        CHANNELS.check_query([S, S], A, past)


anything = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=2),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(["q", "dq", "u", 0]), inner)
    ),
    max_leaves=8,
)


@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(anything)
def test_anything_is_refused_or_becomes_finite_vectors(value):
    for check in (
        lambda: CHANNELS.split(unpack(CHANNELS.check_sample(value, A, S)))[0],
        lambda: CHANNELS.split(CHANNELS.check_samples([S], value, [S]))[0],
        lambda: CHANNELS.check_query(value, A).state,
        lambda: CHANNELS.check_rollout(S, value, (value, value)).state,
    ):
        try:
            states = check()
        except InputError:
            continue
        assert states.shape[-1] == 2
        assert np.isfinite(states).all()
