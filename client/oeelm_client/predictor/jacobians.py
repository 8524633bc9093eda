"""The derivatives of a prediction: the chain rule through the encoding and the network."""

import numpy as np

from oeelm_client.core import geometry
from oeelm_client.core.encoding import Encoding, Ints
from oeelm_client.physics.program import WILDEST_GUESS, Program
from oeelm_client.predictor.dynamics import Dynamics
from oeelm_client.predictor.network import Floats


def d_window(dynamics: Dynamics, windows: Floats, depth: Ints) -> Floats:
    """(B, history + 1, S, S + A): the next state's Jacobian with respect to each step.

    Each window has `depth` real past steps. A step of padding moves with the one that it repeats,
    so its share is added to that one's.
    """
    encoding, network, inputs = dynamics.encoding, dynamics.network(), dynamics.encode(windows)
    changes, d_changes = network.predict(inputs), network.jacobian(inputs)
    if trust := dynamics.trust():
        d_changes = trust.jacobian(inputs, changes, d_changes)
        changes = trust.changes(inputs, changes)
    d_steps, history = _chain(encoding, windows, changes, d_changes), encoding.channels.history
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
    if program := encoding.channels.program:
        result[:, -1] += d_inputs[..., encoding.guessed] @ _d_guess(
            encoding, program, windows[:, -1]
        )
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
    d_inputs[:, additive] = d_changes[:, : len(additive)] / encoding.radians[additive, None]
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
    return d_before / encoding.units[:, None], d_after / encoding.units[:, None]


def _d_guess(encoding: Encoding, program: Program, steps: Floats) -> Floats:
    """Of the physics' guess: with respect to the state and the action, (B, outputs, S + A)."""
    states, answers = steps[:, : encoding.states], program.evaluate(steps)
    failed = np.isnan(encoding.guess(states, answers))
    with np.errstate(all="ignore"):
        d_before, d_after = _d_change(encoding, states, answers)
        result = np.nan_to_num(d_after) @ program.jacobian(steps)
        result[..., : encoding.states] += d_before
    return np.where(failed[..., None] | ~(np.abs(result) < WILDEST_GUESS), 0.0, result)


def _d_described(encoding: Encoding, states: Floats) -> Floats:
    """Of the inputs that describe the present state."""
    plain, angles = encoding.shown_plain, encoding.shown_angles
    result = np.zeros((len(states), encoding.described, encoding.states))
    result[:, np.arange(len(plain)), plain] = 1
    if len(encoding.axes.vectors) > 1:
        d_orientation, d_values = encoding.axes.d_to_robot(states, states)
        result[:, : len(plain)] = (d_orientation + d_values)[:, plain]
    sines = len(plain) + np.arange(len(angles))
    phases, radians = encoding.phases(states), encoding.radians[angles]
    result[:, sines, angles] = radians * np.cos(phases)
    result[:, sines + len(sines), angles] = -radians * np.sin(phases)
    at = len(plain) + 2 * len(angles)
    for index, shown in encoding.matrices():
        d_entries = geometry.d_rotation_matrix(states[:, index])[:, shown]
        result[:, at : at + d_entries.shape[1], index] = d_entries
        at += d_entries.shape[1]
    return result
