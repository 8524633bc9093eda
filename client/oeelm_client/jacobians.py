"""The derivatives of a prediction: the chain rule through the encoding and the network."""

from collections.abc import Callable

import numpy as np

from oeelm_client import geometry
from oeelm_client.encoding import Encoding, Ints
from oeelm_client.network import Floats, Network
from oeelm_client.query import Query
from oeelm_client.results import Linearization


def linearize(
    encoding: Encoding,
    network: Network,
    query: Query,
    windows_of: Callable[[Query], tuple[Floats, Ints]],
    step: Callable[[Floats], Floats],
) -> Linearization:
    """In bounded memory, apart from the result.

    `windows_of` gives what `Encoding.windows` does, and `step` the next states after windows.
    """
    size = encoding.states

    def answer(part: Query) -> tuple[Floats, ...]:
        windows, depth = windows_of(part)
        d_steps = d_window(encoding, network, windows, depth)
        d_present, d_past = d_steps[:, -1], d_steps[:, :-1]
        parts = d_present[..., :size], d_present[..., size:], d_past[..., :size], d_past[..., size:]
        return step(windows), *(part.copy() for part in parts)

    numbers = (size + 4) * (len(network.bias) + 6 * encoding.inputs + 4 * size)
    next_state, d_state, d_action, d_states, d_actions = query.answer(answer, numbers)
    return Linearization(next_state, d_state, d_action, (d_states, d_actions))


def d_window(encoding: Encoding, network: Network, windows: Floats, depth: Ints) -> Floats:
    """(B, history + 1, S, S + A): the next state's Jacobian with respect to each step.

    Each window has `depth` real past steps. A step of padding moves with the one that it repeats,
    so its share is added to that one's.
    """
    inputs, history = encoding.encode(windows), encoding.channels.history
    d_steps = _chain(encoding, windows, network.predict(inputs), network.jacobian(inputs))
    for step in range(history - depth.min(initial=history)):
        padding = depth < history - step
        d_steps[padding, step + 1] += d_steps[padding, step]
        d_steps[padding, step] = 0
    return d_steps


def _chain(encoding: Encoding, windows: Floats, changes: Floats, d_changes: Floats) -> Floats:
    """From `d_changes`, (B, outputs, inputs), to the derivatives by each step of the windows."""
    size, outputs, history = encoding.states, encoding.outputs, encoding.channels.history
    states, now = windows[..., :size], windows[:, -1, :size]
    result = np.zeros((len(windows), history + 1, size, size + encoding.actions))
    d_states, d_actions = result[..., :size], result[..., size:]

    d_start, d_inputs = _d_advance(encoding, now, changes, d_changes)
    d_states[:, -1] = d_start + d_inputs[..., : encoding.described] @ _d_described(encoding, now)
    d_actions[:, -1] = d_inputs[..., encoding.described : encoding.present]
    if history:
        d_lags = d_inputs[..., encoding.present :].reshape(-1, size, history, encoding.lag_size)
        d_lags = d_lags.swapaxes(1, 2)[:, ::-1]  # (B, history, S, lag), oldest first
        d_before, d_after = _d_change(encoding, states[:, :-1], states[:, 1:])
        d_states[:, :-1] += d_lags[..., :outputs] @ d_before
        d_states[:, 1:] += d_lags[..., :outputs] @ d_after
        d_actions[:, :-1] -= d_lags[..., outputs:]
        d_actions[:, 1:] += d_lags[..., outputs:]
    return result


def _d_advance(
    encoding: Encoding, states: Floats, changes: Floats, d_changes: Floats
) -> tuple[Floats, Floats]:
    """Of `advance`: with respect to the states at a given change, and to the inputs."""
    size, additive = encoding.states, encoding.additive
    d_start = np.zeros((len(states), size, size))
    d_start[:, additive, additive] = 1
    d_inputs = np.zeros((len(states), size, encoding.inputs))
    d_inputs[:, additive] = d_changes[:, : len(additive)]
    if len(encoding.axes.vectors):
        d_orientation, d_values = encoding.axes.d_to_world(states, encoding.by_channel(changes))
        d_start, d_inputs = d_start + d_orientation, d_values @ d_inputs
    for index, turn in encoding.turns:
        d_quaternion, d_turn = geometry.d_turned(states[:, index], changes[:, turn])
        d_start[:, index[:, None], index] = d_quaternion
        d_inputs[:, index] = d_turn @ d_changes[:, turn]
    return d_start, d_inputs


def _d_change(encoding: Encoding, before: Floats, after: Floats) -> tuple[Floats, Floats]:
    """Of `change`: with respect to `before`, and to `after`."""
    additive, differences = encoding.additive, slice(len(encoding.additive))
    d_after = np.zeros((*after.shape[:-1], encoding.outputs, encoding.states))
    d_after[..., np.arange(len(additive)), additive] = 1
    d_before = -d_after
    if len(encoding.axes.vectors):
        d_orientation, d_values = encoding.axes.d_to_robot(before, geometry.add(after, -before))
        d_before[..., differences, :] = (d_orientation - d_values)[..., additive, :]
        d_after[..., differences, :] = d_values[..., additive, :]
    for index, turn in encoding.turns:
        d_turns = geometry.d_turn(before[..., index], after[..., index])
        d_before[..., turn, index], d_after[..., turn, index] = d_turns
    return d_before, d_after


def _d_described(encoding: Encoding, states: Floats) -> Floats:
    """Of the inputs that describe the present state."""
    plain, angles = encoding.shown_plain, encoding.shown_angles
    result = np.zeros((len(states), encoding.described, encoding.states))
    result[:, np.arange(len(plain)), plain] = 1
    if len(encoding.axes.vectors) > 1:
        d_orientation, d_values = encoding.axes.d_to_robot(states, states)
        result[:, : len(plain)] = (d_orientation + d_values)[:, plain]
    sines = len(plain) + np.arange(len(angles))
    result[:, sines, angles] = np.cos(states[:, angles])
    result[:, sines + len(sines), angles] = -np.sin(states[:, angles])
    at = len(plain) + 2 * len(angles)
    for index, shown in encoding.matrices():
        d_entries = geometry.d_rotation_matrix(states[:, index])[:, shown]
        result[:, at : at + d_entries.shape[1], index] = d_entries
        at += d_entries.shape[1]
    return result
