"""Hands an `Encoding` to the kernels."""

import numpy as np

from oeelm.model.encoding import Layout
from oeelm.model.pose import RobotAxes
from oeelm_client.encoding import Encoding


def layout_of(encoding: Encoding) -> Layout:
    vectors = encoding.axes.vectors
    axes = RobotAxes(
        encoding.axes.orientation,
        vectors,
        outputs=np.searchsorted(encoding.plain, vectors),
        inputs=np.searchsorted(encoding.shown_plain, vectors[1:]),
    )
    return Layout(
        encoding.plain,
        encoding.angles,
        encoding.quaternions,
        encoding.shown_plain,
        encoding.shown_angles,
        axes,
        encoding.hidden_entries,
        encoding.present,
        encoding.lag_size,
    )
