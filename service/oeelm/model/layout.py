"""Hands an `Encoding` to the kernels."""

import numpy as np

from oeelm.model.encoding import Layout
from oeelm.model.physics.interpreter import new_code
from oeelm.model.pose import RobotAxes
from oeelm_client.core.encoding import Encoding


def layout_of(encoding: Encoding) -> Layout:
    vectors = encoding.axes.vectors
    axes = RobotAxes(
        encoding.axes.orientation,
        vectors,
        outputs=np.searchsorted(encoding.plain, vectors),
        inputs=np.searchsorted(encoding.shown_plain, vectors[1:]),
        radians=encoding.axes.radians,
    )
    return Layout(
        encoding.plain,
        encoding.angles,
        encoding.periods,
        encoding.radians,
        encoding.quaternions,
        encoding.shown_plain,
        encoding.shown_angles,
        axes,
        encoding.hidden_entries,
        new_code(encoding.channels.program),
        encoding.guessed.start,
        encoding.described,
        encoding.present,
        encoding.lag_size,
    )
