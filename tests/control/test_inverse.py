import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from oeelm import ForwardModel, InputError
from oeelm_client.core.goal import check_inverse
from tests.control.robots import KINDS, learned
from tests.model import systems


@pytest.fixture(params=["model", "predictor"])
def ask(request):
    """Gives the model itself, or its predictor."""
    return lambda model: model if request.param == "model" else model.predictor()


def taught(effect, low, high, count=2500, **settings):
    """A model of one channel `v`, to which the action adds `effect(action)`."""
    actions = np.random.default_rng(0).uniform(low, high, (count, len(low)))
    model = ForwardModel(["v"], list("abc"[: len(low)]), features=32, **settings)
    model.learn_many(*systems.run(lambda v, action: 0.5 * v + effect(action), [0], actions))
    return model


@pytest.fixture(scope="module")
def redundant():
    """Its third motor, whose usual command is far from zero, does nothing."""
    return taught(lambda action: action[0] + 2 * action[1], [-1, -1, 1000], [1, 1, 2000])


def test_the_action_reaches_the_target_on_the_true_system(ask):
    model, stream = learned("linear")
    state, wanted = stream.states[50], stream.next_states[50]
    result = ask(model).inverse(state, {"v": wanted[1], "w": wanted[2]}, low=[-1, -1], high=[1, 1])
    assert result.reached is True
    assert np.allclose(result.action, stream.actions[50], atol=0.01)


@pytest.mark.parametrize("steps", [1, 4])
@pytest.mark.parametrize("kind", KINDS)
def test_it_undoes_a_rollout(kind, steps, ask):
    model, stream = learned(kind)
    model = ask(model)
    state, action = stream.states[900], 0.7 * stream.actions[900]
    for past in systems.past_of(stream, 900, model.channels.history), ([], []):
        wanted = model.rollout(state, [action] * steps, past=past)[-1]
        result = model.inverse(state, wanted, steps=steps, past=past)
        assert result.reached or not len(past[0])  # no episode has begun in mid-motion
        assert np.allclose(result.action, action, atol=0.02)
        held = model.rollout(state, [result.action] * steps, past=past)[-1]
        assert np.allclose(result.predicted, held, rtol=0, atol=1e-6)


def test_a_sources_past_is_used():
    model, stream = learned("satellite")
    state, target = stream.next_states[-1], {"wx": 0.1, "wz": -0.2}
    given = model.inverse(state, target, past=(stream.states[-2:], stream.actions[-2:]))
    assert np.array_equal(model.inverse(state, target).action, given.action)
    with pytest.raises(InputError, match="give past="):
        model.inverse(stream.states[5], target)


def test_a_batch_equals_its_rows(ask):
    model, stream = learned("car")
    model, states = ask(model), stream.states[100:700]
    spins, high = np.linspace(-6, 6, 600), np.linspace(0.5, 1, 600)[:, None] * [1, 1]
    speeds, some = np.full(600, 0.5), slice(0, 600, 2)  # of which the targets can be met
    speeds[some], spins[some] = model.predict(states[some], [0.2, -0.3])[:, [3, 5]].T
    batch = model.inverse(states, {"wz": spins, "vx": speeds}, -1, high)
    assert batch.reached.dtype == bool
    assert 0 < batch.reached.sum() < 600
    for row in range(0, 600, 57):
        alone = model.inverse(states[row], {"wz": spins[row], "vx": speeds[row]}, -1, high[row])
        assert np.allclose(alone.action, batch.action[row], atol=1e-3)
        assert alone.reached == batch.reached[row]
    assert model.inverse(states[:0], {"wz": 0}).action.shape == (0, 2)


@pytest.mark.parametrize("target", [3.0, 1e3, 1e300])
def test_a_target_out_of_reach_gets_the_nearest_action(target, ask):
    model = ask(learned("linear")[0])
    result = model.inverse([0, 0, 0], {"v": target}, low=[-0.7, -0.3], high=[0.9, 0.1])
    assert result.reached is False
    assert result.action.tolist() == [0.9, -0.3]


def test_without_bounds_it_keeps_to_the_actions_learned(ask):
    model, stream = learned("linear")
    action = ask(model).inverse([0, 0, 0], {"v": 50}).action
    assert action.tolist() == [stream.actions[:, 0].max(), stream.actions[:, 1].min()]


def test_wide_bounds_do_not_strand_it_far_from_the_data(ask):
    model, stream = learned("pendulum")
    model, state, past = ask(model), stream.states[300], systems.past_of(stream, 300, 12)
    for wanted in -0.9, 0.0, 0.8:
        speed = model.predict(state, [wanted], past=past)[1]
        result = model.inverse(state, {"dq": speed}, -1e308, 1e308, past=past)
        assert result.action == pytest.approx([wanted], abs=1e-3)
    outside = model.inverse(state, {"dq": speed}, 40, 43, past=past)
    assert 40 <= outside.action[0] <= 43
    assert not outside.reached


def test_among_equal_actions_it_takes_the_small_and_familiar_one(redundant, ask):
    a, b, idle = ask(redundant).inverse([0], {"v": 1}, [-5, -5, 0], [5, 5, 3000]).action
    assert (a, b) == pytest.approx((0.2, 0.4), abs=0.02)
    assert idle == pytest.approx(1500, abs=20)


def test_where_one_motor_meets_its_bound_another_makes_up(redundant, ask):
    result = ask(redundant).inverse([0], {"v": 1}, [-1, -1, 1200], [1, 0.1, 1200])
    assert result.reached
    assert result.action == pytest.approx([0.8, 0.1, 1200], abs=0.02)


def test_it_leaves_a_local_minimum():
    model = taught(lambda a: 4 * a[0] ** 3 - a[0], [-1], [1], count=4000)
    result = model.inverse([0], {"v": 1.5})
    assert result.reached
    assert result.action == pytest.approx([0.836], abs=0.02)


def test_angles_and_quaternions_are_aimed_at_in_any_of_their_forms(ask):
    model, stream = learned("satellite")
    model, state, past = ask(model), stream.states[400], systems.past_of(stream, 400, 2)
    x, y, z, w = -1.01 * stream.next_states[400, :4]
    target = {"qw": w, "qx": x, "qy": y, "qz": z, "wheel": stream.next_states[400, 7] + 4 * np.pi}
    result = model.inverse(state, target, past=past)
    missed = Rotation.from_quat(result.predicted[:4]).inv() * Rotation.from_quat([x, y, z, w])
    assert missed.magnitude() < 0.005
    assert np.allclose(result.action, stream.actions[400], atol=0.05)


def test_a_pose_may_be_far_away(ask):
    model, stream = learned("car")
    model, shift = ask(model), np.array([5e5, 6e6, 0, 0, 0, 0])
    answers = []
    for state in stream.states[600], stream.states[600] + shift:
        x, y, yaw = model.rollout(state, [[0.3, -0.4]] * 5)[-1, :3]
        answers.append(model.inverse(state, {"x": x, "y": y, "yaw": yaw}, steps=5).action)
    assert np.allclose(answers, [0.3, -0.4], atol=0.01)


def test_the_context_is_given_and_never_solved_for(ask):
    model = ask(taught(lambda a: a[0] * a[1], [10, -1], [14, 1], context=["a"]))
    forms = [([-1], [1]), ([0, -1], [0, 1]), ({"b": -1}, {"b": 1}), (-1, 1)]
    for low, high in forms:
        result = model.inverse([0], {"v": 6}, low, high, context={"a": [11, 13]})
        assert result.action[:, 0].tolist() == [11, 13]
        assert result.action[:, 1] == pytest.approx([6 / 11, 6 / 13], abs=0.01)
    with pytest.raises(InputError, match="give its present values as context="):
        model.inverse([0], {"v": 6})


def test_a_model_that_has_learned_nothing_reaches_nothing(ask):
    result = ask(ForwardModel(**systems.LINEAR)).inverse([0, 0, 0], {"v": 0.1}, [-1, 0.5], [1, 1])
    assert result.action.tolist() == [0, 0.5]
    assert not result.reached


def test_a_guessed_error_excuses_no_miss(ask):
    """No sample continues an episode, so the model can make no trial rollouts."""
    model, stream = ForwardModel(**systems.LINEAR, features=32), systems.linear(600)
    model.learn_many(*stream.rows(slice(None, None, 2)))
    targets = {"v": [0.3, 0.9]}  # the motors can make 0.7
    assert ask(model).inverse([0, 0, 0], targets, -1, 1).reached.tolist() == [True, False]


def test_it_changes_nothing_and_its_work_is_bounded(monkeypatch):
    model, stream = learned("drone")
    before, predictor, rows = model.to_bytes(), model.predictor(), []
    arguments = stream.states[9], {"vx": 7, "wz": -30, "z": 0}, -9, 9, 1, None
    model.inverse(*arguments, past=([], []))
    assert model.to_bytes() == before
    network = type(predictor._network)
    predict = network.predict
    monkeypatch.setattr(network, "predict", lambda self, x: rows.append(len(x)) or predict(self, x))
    predictor.inverse(*arguments, past=([], []))
    assert 0 < sum(rows) <= check_inverse(model.channels, *arguments).predictions


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"target": {"wxx": 1}}, "unknown channel 'wxx' .did you mean 'wx'"),
        ({"target": {"tx": 1}}, "unknown channel 'tx'"),
        ({"target": {}}, "target names no channel"),
        ({"target": None}, "target names no channel"),
        ({"target": [1, 2]}, "target has length 2; expected 8"),
        ({"target": {"wx": np.nan}}, "'wx' of target is nan"),
        ({"target": {"wx": "fast"}}, "'wx' of target is 'fast'"),
        ({"target": {"qw": 1}}, "a part of the quaternion"),
        ({"target": dict.fromkeys(["qw", "qx", "qy", "qz"], 0)}, "has length 0; expected 1"),
        ({"target": {"wx": [1, 2, 3]}, "low": np.zeros((2, 3))}, "target has 3, low has 2"),
        ({"low": [0, 0]}, "low has length 2; expected 3"),
        ({"high": [1, np.inf, 1]}, "'ty' of high is inf"),
        ({"low": [0, 0, 2], "high": 1}, "low exceeds high in the channel 'tz'"),
        ({"steps": 0}, "steps is 0"),
        ({"steps": 1.5}, "steps is 1.5"),
        ({"steps": 10**9}, "1 to 1000"),
        ({"context": {"tx": 1}}, "context has the unknown channel 'tx'"),
    ],
)
def test_bad_arguments_are_named(change, message):
    model, stream = learned("satellite")
    with pytest.raises(InputError, match=message):
        model.inverse(stream.states[0], **{"target": {"wx": 0}, "past": ([], [])} | change)


def test_models_that_cannot_be_inverted_say_why(ask):
    with pytest.raises(InputError, match="no commanded action"):
        ask(ForwardModel(["v"], ["volts"], context=["volts"])).inverse([0], {"v": 1}, context=[12])
    with pytest.raises(InputError, match="classic") as refusal:
        ask(ForwardModel(["v"], ["u"], learner="classic")).inverse([0], {"v": 1})
    assert refusal.value.code == "no_jacobian"
