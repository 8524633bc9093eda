import gymnasium
import numpy as np
import pytest
from gymnasium.spaces import Box
from gymnasium.vector import AutoresetMode, SyncVectorEnv, VectorWrapper
from gymnasium.wrappers.vector import DictInfoToList

from oeelm import ForwardModel
from oeelm_client import Client, InputError
from oeelm_client.gym import stream_to


class Counter(gymnasium.Env):
    """Adds its action to its state, and records the true transitions."""

    observation_space, action_space = Box(-1e6, 1e6, (1, 2), float), Box(-9, 9, (2,), float)

    def __init__(self, length, truth):
        self.length, self.truth, self.state = length, truth, np.zeros((1, 2))

    def reset(self, *, seed=None, options=None):
        self.state += 1000
        self.age = 0
        return self.state.copy(), {}

    def step(self, action):
        before = self.state.ravel().tolist()
        self.state += action
        self.truth.append((before, action.tolist(), self.state.ravel().tolist(), self.age == 0))
        self.age += 1
        done, odd = self.age == self.length, self.length % 2 == 1
        return self.state.copy(), 0.0, done and odd, done and not odd, {}


class Noting(ForwardModel):
    def __init__(self):
        super().__init__(2, 2, features=8)
        self.seen = []

    def learn(self, state, action, next_state, *, source, first):
        self.seen.append((state.tolist(), action.tolist(), next_state.tolist(), bool(first)))
        return super().learn(state, action, next_state, source=source, first=first)


class WithoutInfo(VectorWrapper):
    def step(self, actions):
        return *self.env.step(actions)[:4], {}


class WithoutMode(WithoutInfo):
    """As another library's vector environment may be, which does not tell how it resets."""

    metadata = {}  # noqa: RUF012
    unwrapped = None


def drive_vector(mode, model, wrap=lambda env: env):
    truth = []
    makers = [lambda n=n: Counter(n, truth) for n in (1, 4, 5)]
    env = stream_to(wrap(SyncVectorEnv(makers, copy=False, autoreset_mode=mode)), model)
    env.reset()
    for step in range(30):
        _, _, terminated, truncated, _ = env.step(env.action_space.sample())
        if step == 17:
            env.reset()
        elif mode is AutoresetMode.DISABLED:
            env.reset(options={"reset_mask": terminated | truncated})
    env.close()
    return truth


@pytest.mark.parametrize("autoreset", [False, True])
def test_one_environment_gives_exactly_its_transitions(autoreset):
    truth, model = [], Noting()
    env = Counter(4, truth)
    env = stream_to(gymnasium.wrappers.Autoreset(env) if autoreset else env, model)
    env.reset()
    for _ in range(18):
        if env.step(env.action_space.sample())[3] and not autoreset:
            env.reset()
    assert len(truth) >= 15
    assert model.seen == truth


@pytest.mark.parametrize("wrap", [VectorWrapper, DictInfoToList])
@pytest.mark.parametrize("mode", AutoresetMode)
def test_vector_environments_give_exactly_their_transitions(mode, wrap):
    model = Noting()
    truth = drive_vector(mode, model, wrap)
    assert model.seen == truth
    assert model.status().episodes == sum(first for *_, first in truth)


@pytest.mark.parametrize("wrap", [WithoutInfo, WithoutMode])
@pytest.mark.parametrize("mode", AutoresetMode)
def test_a_transition_whose_end_is_hidden_is_left_out(mode, wrap):
    model = Noting()
    truth = [transition[:3] for transition in drive_vector(mode, model, wrap)]
    assert len(model.seen) > 25
    assert all(transition[:3] in truth for transition in model.seen)


def test_a_masked_observation_is_not_learned_as_a_number():
    def mask(observation):
        return np.ma.array(observation, mask=[[False, True]])

    env = gymnasium.wrappers.TransformObservation(Counter(4, []), mask, None)
    env = stream_to(env, ForwardModel(2, 2, features=8))
    env.reset()
    with pytest.raises(InputError, match="'s1' of state"):
        env.step(env.action_space.sample())


@pytest.mark.parametrize("mode", AutoresetMode)
def test_a_remote_model_gets_them_all_over_one_socket_with_a_small_buffer(mode, server, name):
    with Client(server.url, timeout=60, buffer=4) as client:
        model = client.model(name, state=2, action=2, features=8)
        truth = drive_vector(mode, model)
        described = server.http.get(f"/v1/models/{name}").json()
    assert (described["samples"], described["streams"], model.dropped) == (len(truth), 1, 0)
    assert described["episodes"] == sum(first for *_, first in truth)


def test_spaces_that_do_not_fit_are_refused():
    with pytest.raises(InputError, match="action space is Discrete"):
        stream_to(gymnasium.make("CartPole-v1"), ForwardModel(4, 1))
    with pytest.raises(InputError, match="observation has 3 numbers, but the model has 2"):
        stream_to(gymnasium.make("Pendulum-v1"), ForwardModel(2, 1))
