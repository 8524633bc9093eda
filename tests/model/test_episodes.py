import numpy as np
import pytest
from numpy.testing import assert_array_equal

from oeelm import ForwardModel, InputError
from oeelm.model import Samples, ServedModel
from oeelm.model.sources import MAX_SOURCES
from tests.model.systems import LINEAR, PENDULUM, SATELLITE, linear, past_of, satellite


def file_of(model):
    return model.to_bytes()


def small(settings, **more):
    return ForwardModel(**settings, features=8, **more)


@pytest.mark.parametrize(
    ("state", "episodes"),
    [
        ([4.0, 1.0], 1),
        ([4.0 - 2 * np.pi, 1.0], 1),
        ([np.float32(4.0 + 20 * np.pi), 1.0], 1),
        ([4.0 + 1e-9, 1.0], 2),
        ([4.0, 1.0 + 1e-15], 2),
        ([4.0, 1.0 + 2 * np.pi], 2),
    ],
)
def test_an_episode_goes_on_up_to_wrap_and_no_further(state, episodes):
    model = small(PENDULUM)
    model.learn([3.9, 1.0], [0], [4.0, 1.0])
    model.learn(state, [0], [4.1, 1.0])
    assert model.status().episodes == episodes


def test_history_is_padded_with_the_oldest_step_and_never_crosses_episodes():
    model, stream = small(LINEAR, history=3), linear(100)
    model.learn_many(*stream)
    model.learn(*stream.rows(10))
    state, action, _ = stream.rows(11)
    padded = stream.states[[10, 10, 10]], stream.actions[[10, 10, 10]]
    expected = model.predict(state, action, past=padded)
    assert_array_equal(model.predict(state, action), expected)
    assert_array_equal(model.predict(state, action, past=past_of(stream, 11, 1)), expected)
    assert_array_equal(
        model.predict(state, action, past=([], [])),
        model.predict(state, action, past=([state] * 3, [action] * 3)),
    )


def test_history_reveals_a_delay():
    actions = np.random.default_rng(0).normal(size=(1502, 1))
    states = actions[:-1]  # next_state[t] = action[t - 1]
    errors = []
    for history in (0, 1):
        model = ForwardModel(1, 1, history=history, features=16)
        predicted = model.learn_many(states[:-1], actions[2:], states[1:])
        errors.append(np.mean((predicted - states[1:])[-500:] ** 2))
    assert errors[1] < 0.01 * errors[0]


def test_each_row_of_a_query_finds_its_own_source():
    model, streams = small(LINEAR, history=2), [linear(31, seed) for seed in range(3)]
    for t in range(30):
        step = zip(*(stream.rows(t) for stream in streams), strict=True)
        model.learn_many(*step, sources=np.arange(3))
    states, actions, _ = zip(*(stream.rows(30) for stream in streams), strict=True)
    past = tuple(zip(*(past_of(stream, 30, 2) for stream in streams), strict=True))
    assert_array_equal(model.predict(states, actions), model.predict(states, actions, past=past))
    with pytest.raises(InputError, match=r"the state \(row 1\) is not the latest"):
        model.predict([states[0], [9, 9, 9]], actions[0])


def test_two_sources_at_one_state_are_never_guessed_between():
    model, stream = small(LINEAR, history=1), linear(100)
    model.learn_many(*stream)
    here, action = [0.1, 0.1, 0.1], [0, 0]
    pasts = {"a": ([[0, 0, 0]], [[1, 0]]), "b": ([[0.2, 0, 0]], [[0, 1]])}
    for source, (states, actions) in pasts.items():
        model.learn(states[0], actions[0], here, source=source)
    with pytest.raises(InputError, match="several sources"):
        model.predict(here, action)
    expected = {source: model.predict(here, action, past=past) for source, past in pasts.items()}
    for source in pasts:
        assert_array_equal(model.predict(here, action, source=source), expected[source])
    model.end_episode("a")
    assert_array_equal(model.predict(here, action), expected["b"])


def test_an_ended_episode_answers_queries_and_a_forgotten_source_does_not():
    model, stream = small(LINEAR, history=1), linear(5)
    model.learn(*stream.rows(0), source=3)
    model.end_episode("3")
    model.predict(*stream.rows(1)[:2])
    model.learn(*stream.rows(1), source=3, first=False)
    assert model.status().episodes == 2
    model.forget_source(3)
    assert model.status().sources == 0
    with pytest.raises(InputError, match="past="):
        model.predict(*stream.rows(2)[:2])


def test_a_source_that_the_model_does_not_know_is_refused(local_model):
    model, stream = local_model(**LINEAR), linear(5)
    model.learn_many(*stream, sources="left")
    state, action = stream.next_states[-1], stream.actions[0]
    for ask in (model.predict, model.linearize, lambda s, a, **k: model.rollout(s, [a] * 200, **k)):
        with pytest.raises(InputError, match=r"source is 'lefty'.*knows 'left'") as refusal:
            ask(state, action, source="lefty")
        assert refusal.value.code == "unknown_source"
    unasked = model.predict(state, action, source="lefty", past=([], []))  # it is not looked for
    assert_array_equal(unasked, model.predict(state, action, past=([], [])))


def test_a_freed_slot_is_not_given_out_twice():
    model, streams = small(LINEAR), [linear(2, seed) for seed in range(5)]
    for source in range(3):
        model.learn(*streams[source].rows(0), source=source)
    model.forget_source(0)
    for t, sources in enumerate([(3, 4), (1, 2, 3, 4)]):
        for source in sources:
            model.learn(*streams[source].rows(t), source=source)
    assert model.status().episodes == 5


def test_the_longest_silent_source_is_forgotten_alike_in_a_batch_and_in_rows():
    count = 2 * MAX_SOURCES + 200
    talkative, others = linear(count // 2), linear(count // 2, seed=1)
    stream = [np.stack(p, axis=1).reshape(count, -1) for p in zip(talkative, others, strict=True)]
    sources = [t if t % 2 else "talkative" for t in range(count)]
    batch, rows = small(LINEAR, history=1), small(LINEAR, history=1)
    batch.learn_many(*stream, sources)
    for *sample, source in zip(*stream, sources, strict=True):
        rows.learn(*sample, source=source)
    assert file_of(batch) == file_of(rows)
    assert batch.status().sources == MAX_SOURCES
    assert batch.status().episodes == 1 + count // 2
    batch.predict(others.next_states[-MAX_SOURCES + 1], [0, 0])
    with pytest.raises(InputError, match="past="):
        batch.predict(others.next_states[-MAX_SOURCES - 1], [0, 0])


def test_checked_samples_can_be_journalled_and_applied_in_parts(local_model):
    stream = satellite(50)
    stream.states[:, :4] *= 1.01
    direct, replayed = local_model(**SATELLITE, history=1), local_model(**SATELLITE, history=1)
    fresh = file_of(replayed)
    replayed = ServedModel.from_bytes(fresh)
    checked = replayed.check_many(*stream, sources="arm")
    assert file_of(replayed) == fresh
    rows = np.frombuffer(checked.rows.tobytes()).reshape(50, -1)
    rebuilt = Samples(rows, checked.sources, checked.first)
    for start in range(0, 50, 7):
        replayed.apply(rebuilt.part(start, start + 7))
    direct.learn_many(*stream, sources="arm")
    assert file_of(replayed) == file_of(direct)
    with pytest.raises(InputError, match="not this model's"):
        ServedModel(**LINEAR).apply(rebuilt)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"sources": ["a"]}, "one value for each of the 3 rows"),
        ({"sources": ["a", 1.5, "b"]}, "source is 1.5"),
        ({"first": True}, "one value for each of the 3 rows"),
        ({"first": [True, "no", False]}, "first is 'no'"),
    ],
)
def test_bad_sources_and_flags_change_nothing(arguments, words):
    model = small(LINEAR)
    before = file_of(model)
    with pytest.raises(InputError, match=words):
        model.learn_many(*linear(3), **arguments)
    assert file_of(model) == before
