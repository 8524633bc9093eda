"""Streams a Gymnasium environment's transitions to a model: `env = stream_to(env, model)`."""

import inspect
import secrets
from typing import Any, overload

import gymnasium
import numpy as np
from gymnasium.spaces import Box
from gymnasium.vector import AutoresetMode, VectorEnv, VectorWrapper

from oeelm_client.core.errors import InputError

Env = gymnasium.Env[Any, Any]
Envs = VectorEnv[Any, Any, Any]


@overload
def stream_to(env: Env, model: Any) -> Env: ...
@overload
def stream_to(env: Envs, model: Any) -> Envs: ...
def stream_to(env: Env | Envs, model: Any) -> Env | Envs:
    """Wrap `env`, so that each step teaches a `ForwardModel` or a `RemoteModel`.

    Observations and actions are flattened. Each environment is a source of its own, and no
    transition crosses a reset. A remote model gets them by `send`; `step` waits only if its buffer
    is full, and `close` flushes it.
    """
    return _Streams(env, model) if isinstance(env, VectorEnv) else _Stream(env, model)


class _Source:
    """One environment's transitions."""

    def __init__(self, model: Any) -> None:
        self._model, self._name = model, f"gym-{secrets.token_hex(6)}"
        self._state: Any = None  # None between an episode's end and its reset
        self._first = True

    def reset(self, observation: Any) -> None:
        self._state, self._first = _flat(observation), True

    def end(self) -> None:
        self._state = None

    def step(self, action: Any, observation: Any, done: bool) -> None:
        state, next_state, first = self._state, _flat(observation), self._first or None
        self._state, self._first = None if done else next_state, False
        model = self._model
        has_room = hasattr(model, "send") and model.pending < model.buffer
        give = model.send if has_room else model.learn  # which waits for room
        give(state, action, next_state, source=self._name, first=first)

    @property
    def ended(self) -> bool:
        return self._state is None


class _Stream(gymnasium.Wrapper[Any, Any, Any, Any]):
    def __init__(self, env: Env, model: Any) -> None:
        _check(env.observation_space, env.action_space, model)
        super().__init__(env)
        self._model, self._source = model, _Source(model)

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> Any:
        observation, info = self.env.reset(seed=seed, options=options)
        self._source.reset(observation)
        return observation, info

    def step(self, action: Any) -> Any:
        given = _flat(action)  # an environment may clip its action in place
        observation, _, terminated, truncated, _ = result = self.env.step(action)
        if self._source.ended:  # an inner `Autoreset` wrapper has just begun an episode
            self._source.reset(observation)
        else:
            self._source.step(given, observation, terminated or truncated)
        return result

    def close(self) -> None:
        super().close()
        _flush(self._model)


class _Streams(VectorWrapper):
    def __init__(self, env: Envs, model: Any) -> None:
        _check(env.single_observation_space, env.single_action_space, model)
        super().__init__(env)
        self._model, self._sources = model, [_Source(model) for _ in range(env.num_envs)]
        # The attribute comes first: environments of one class may share one `metadata`.
        mode = getattr(env.unwrapped, "autoreset_mode", env.metadata.get("autoreset_mode"))
        self._mode = None if mode is None else AutoresetMode(mode)

    def reset(self, *, seed: Any = None, options: dict[str, Any] | None = None) -> Any:
        chosen = (options or {}).get("reset_mask", [True] * self.num_envs)  # reset takes it out
        observations, info = self.env.reset(seed=seed, options=options)
        for index in np.flatnonzero(chosen):
            self._sources[index].reset(observations[index])
        return observations, info

    def step(self, actions: Any) -> Any:
        given = _flat(actions).reshape(self.num_envs, -1)
        observations, _, terminated, truncated, info = result = self.env.step(actions)
        for index, source in enumerate(self._sources):
            done = bool(terminated[index] or truncated[index])
            if source.ended:  # next-step autoreset: this step only began an episode
                source.reset(observations[index])
            elif done and (final := _final_observation(info, index)) is not None:
                source.step(given[index], final, done)
                source.reset(observations[index])
            elif not done or self._mode in (AutoresetMode.NEXT_STEP, AutoresetMode.DISABLED):
                source.step(given[index], observations[index], done)
            elif self._mode is AutoresetMode.SAME_STEP:  # a wrapper has removed the episode's end
                source.reset(observations[index])
            else:  # the reset is in this step or the next, so neither is a known transition
                source.end()
        return result

    def close(self, **options: Any) -> None:
        super().close(**options)
        _flush(self._model)


def _flat(values: Any) -> Any:
    """A copy, in which a masked value is NaN: the model refuses that, or takes it as missing."""
    if isinstance(values, np.ma.MaskedArray | list | tuple):
        values = np.ma.array(values, float).filled(np.nan)
    return np.array(values, float).ravel()


def _final_observation(info: Any, index: int) -> Any:
    """What same-step autoreset keeps of an episode's end, or `None` if `info` does not have it."""
    if isinstance(info, list | tuple):  # one for each environment, as `DictInfoToList` gives
        return info[index].get("final_obs")
    return info["final_obs"][index] if "final_obs" in info else None


def _flush(model: Any) -> None:
    if hasattr(model, "flush"):
        model.flush()


def _check(observations: gymnasium.Space[Any], actions: gymnasium.Space[Any], model: Any) -> None:
    if inspect.iscoroutinefunction(model.learn):
        raise InputError("an environment's step cannot await; use Client, not AsyncClient")
    for what, space, names in (
        ("observation", observations, model.channels.state),
        ("action", actions, model.channels.action),
    ):
        if not isinstance(space, Box):
            raise InputError(f"the {what} space is {space}; expected a Box")
        if space.low.size != len(names):
            raise InputError(
                f"an {what} has {space.low.size} numbers, but the model has {len(names)} channels"
                " for it",
                "wrong_length",
            )
