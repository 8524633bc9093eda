import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.transform import Rotation

from oeelm_client.core import geometry

rng = np.random.default_rng(0)
P, Q = (1.02 * q / np.linalg.norm(q, axis=1, keepdims=True) for q in rng.normal(size=(2, 20, 4)))
TURNS = rng.normal(size=(20, 3)) / 2
Q[0], TURNS[0] = P[0], 0  # no turn at all is where formulas divide by zero


def rotation(q):
    return Rotation.from_quat(np.roll(q, -1, axis=-1))


def test_agrees_with_scipy():
    assert_allclose(geometry.rotation_matrix(P), rotation(P).as_matrix().reshape(-1, 9))
    assert_allclose(geometry.turn(P, Q), (rotation(P).inv() * rotation(Q)).as_rotvec(), atol=1e-12)
    expected = rotation(P) * Rotation.from_rotvec(TURNS)
    assert_allclose(rotation(geometry.turned(P, TURNS)).as_matrix(), expected.as_matrix())


@pytest.mark.parametrize(
    ("function", "point", "jacobian"),
    [
        (geometry.rotation_matrix, P, geometry.d_rotation_matrix(P)),
        (lambda p: geometry.turn(p, Q), P, geometry.d_turn(P, Q)[0]),
        (lambda q: geometry.turn(P, q), Q, geometry.d_turn(P, Q)[1]),
        (lambda p: geometry.turned(p, TURNS), P, geometry.d_turned(P, TURNS)[0]),
        (lambda by: geometry.turned(P, by), TURNS, geometry.d_turned(P, TURNS)[1]),
    ],
)
def test_derivatives_match_finite_differences(function, point, jacobian):
    nudges = 1e-6 * np.eye(point.shape[-1])
    columns = [(function(point + nudge) - function(point - nudge)) / 2e-6 for nudge in nudges]
    assert_allclose(jacobian, np.stack(columns, axis=-1), atol=1e-7)
