import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.transform import Rotation

from oeelm import ForwardModel, InputError
from oeelm.model import ModelSpec
from tests.model.systems import CAR, DRONE, KINDS, car, past_of, random_actions

UTM = np.array([512_345.0, 5_412_345.0, 400.0])


def moved(settings, states, heading, offset):
    """The same states in a world that is turned about the vertical, and shifted."""
    result, turn = states.copy(), Rotation.from_rotvec([0, 0, heading])
    place = {
        part: [settings["state"].index(n) for n in names]
        for part, names in settings["pose"].items()
    }
    for part in ("position", "velocity"):
        result[..., place[part][:2]] = states[..., place[part][:2]] @ turn.as_matrix()[:2, :2].T
    result[..., place["position"]] += offset[: len(place["position"])]
    if len(index := place["orientation"]) == 1:
        result[..., index] += heading
    else:
        index = [*index[1:], index[0]]
        result[..., index] = (turn * Rotation.from_quat(states[..., index])).as_quat()
    return result


@pytest.fixture(scope="module", params=["car", "drone", "rover"])
def trained(request):
    settings, simulate = KINDS[request.param]
    model, stream = ForwardModel(**settings, history=2, features=64), simulate(2000)
    model.learn_many(*stream)
    return settings, model, stream


@pytest.mark.parametrize("heading", [0.0, 1.0, -3.0])
def test_rollouts_move_with_the_world(trained, heading):
    settings, model, stream = trained
    states, actions = past_of(stream, 1000, 2)
    plan = np.vstack(
        (stream.actions[1000:1030], np.full((60, actions.shape[1]), 3.0))
    )  # to the fence
    for each in (model, model.predictor()):
        here = each.rollout(stream.states[1000], plan, past=(states, actions))
        start, *past = (moved(settings, s, heading, UTM) for s in (stream.states[1000], *states))
        there = each.rollout(start, plan, past=(past, actions))
        assert_allclose(there, moved(settings, here, heading, UTM), atol=1e-4, rtol=0)


def test_the_motion_is_learned(trained):
    settings, model, stream = trained
    position = [settings["state"].index(name) for name in settings["pose"]["position"]]
    errors, travelled = [], []
    for t in range(1500, 1900, 20):
        path = model.rollout(
            stream.states[t], stream.actions[t : t + 10], past=past_of(stream, t, 2)
        )
        errors.append(np.linalg.norm((path[-1] - stream.states[t + 10])[position]))
        travelled.append(np.linalg.norm((stream.states[t + 10] - stream.states[t])[position]))
    assert np.mean(errors) < 0.1 * np.mean(travelled)


def test_learning_is_the_same_anywhere():
    stream, models = car(90), [ForwardModel(**CAR, features=16) for _ in range(2)]
    here = models[0].learn_many(*stream)
    before, after = (moved(CAR, states, 2.0, UTM) for states in stream[::2])
    there = models[1].learn_many(before, stream.actions, after)
    assert_allclose(there[20:], moved(CAR, here, 2.0, UTM)[20:], atol=1e-2, rtol=0)


def test_rounding_is_no_sideways_motion():
    """This cart's sideways step is exactly zero, except for rounding, which grows with distance."""
    actions = random_actions(600, 2, seed=0)
    headings = np.cumsum(np.r_[0, 0.3 * actions[:, 1]])
    steps = (1 + actions[:, :1]) * np.c_[np.cos(headings), np.sin(headings)][:-1]
    path = np.c_[np.cumsum(np.r_[[[0, 0]], steps], axis=0), headings]
    pose = {"position": ["s0", "s1"], "orientation": ["s2"]}
    model, far = ForwardModel(3, 2, pose=pose, history=2, features=16), np.r_[UTM[:2], 0]
    model.learn_many(path[:-1], actions, path[1:])
    for each in (model, model.predictor()):
        here, there = (
            each.rollout(p[100], actions[100:110], past=(p[98:100], actions[98:100]))
            for p in (path, path + far)
        )
        assert_allclose(there - far, here, atol=1e-6)
    model.learn_many(path[:-1] + far, actions, path[1:] + far)
    assert model.status().glitches == 0
    with pytest.raises(InputError, match="nothing to predict from"):
        ForwardModel(3, pose=pose, history=0)


def test_the_position_has_no_fence_and_is_no_glitch_while_paused():
    model = ForwardModel(**CAR, features=32)
    model.learn_many(*(stream := car(1000)))
    path = model.rollout(np.zeros(6), np.zeros((3000, 2)))
    assert np.linalg.norm(np.diff(path[-100:, :2], axis=0), axis=1).min() > 0.1
    model.learning = False
    far = [moved(CAR, states, 0.0, 1e3 * UTM) for states in stream[::2]]
    model.learn_many(far[0], stream.actions, far[1])
    assert model.status().glitches == 0 and model.status().skill > 0.9


def test_the_std_turns_with_the_robot():
    """The robot's forward step is noisy, and its sideways step is not."""
    rng, states = np.random.default_rng(0), np.zeros((1500, 3))
    steps = np.c_[rng.normal(1, 0.1, 1500), rng.normal(0, 0.001, 1500), np.zeros(1500)]
    pose = {"position": ["s0", "s1"], "orientation": "s2"}
    model = ForwardModel(3, 1, pose=pose, features=8)
    model.learn_many(states, np.ones((1500, 1)), steps)
    _, std = model.predict([[0, 0, 0], [0, 0, np.pi / 2]], [1], return_std=True)
    assert_allclose(std[:, :2], [[0.1, 0.001], [0.001, 0.1]], rtol=0.4)


def test_the_learner_sees_tilt_and_no_place_or_heading():
    assert list(ForwardModel(**CAR, history=0).features()[0].weights) == [
        "vx",
        "vy",
        "wz",
        *CAR["action"],
    ]
    assert list(ForwardModel(**DRONE, history=0).features()[0].weights) == [
        *("vx", "vy", "vz", "wx", "wy", "wz", "Rzx(qw)", "Rzy(qw)", "Rzz(qw)"),
        *DRONE["action"],
    ]


@pytest.mark.filterwarnings("error")
def test_absurd_and_upright_states_give_finite_answers(trained):
    settings, model, stream = trained
    state, plan = stream.states[5].copy(), stream.actions[:3]
    for name in (*settings["pose"]["position"], *settings["pose"]["velocity"]):
        state[settings["state"].index(name)] = np.finfo(float).max
    if len(state) == 13:
        state[3:7] = Rotation.from_rotvec([0, np.pi / 2, 0]).as_quat()
    for each in (model, model.predictor()):
        assert np.isfinite(each.rollout(state, plan, past=past_of(stream, 5, 2))).all()
    assert np.isfinite(model.copy().learn(state, plan[0], -state)).all()


def test_the_orientation_may_be_named_among_the_angles_too():
    plain, twice = ModelSpec.parse(CAR), ModelSpec.parse(CAR | {"angles": ["yaw"]})
    assert plain.differences(twice.as_dict()) == []
    assert vars(plain.channels()) == vars(twice.channels())


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"position": ["x"]}, "position has 2 or 3 channels"),
        ({"position": ["x", "yy"]}, "position has the unknown channel 'yy'"),
        ({"position": ["x", "wz"]}, "give 'wz' different meanings"),
        ({"orientation": ["qw", "qx"]}, "one angle, or the 4 channels"),
        ({"velocity": ["vx", "vy"]}, "velocity has 3 channels for each vector"),
        ({"velocity": ["x", "vy", "vz"]}, "names 'x' more than once"),
        ({"velocty": []}, "unknown setting 'pose.velocty'; try velocity"),
    ],
)
def test_a_bad_pose_is_named(change, words):
    with pytest.raises(InputError, match=words):
        ForwardModel(**DRONE | {"pose": DRONE["pose"] | change, "angles": ["wz"]})
