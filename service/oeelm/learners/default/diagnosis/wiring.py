"""Which inputs belong to which motor or sensor, so that one can be blamed."""

from typing import NamedTuple

import numpy as np

from oeelm.kernels.compiled import Ints
from oeelm.learners.default.bodies import NONE
from oeelm.learners.default.diagnosis import tuning
from oeelm.learners.inputs import Inputs


class Wiring(NamedTuple):
    """A *motor* is an action that is commanded. They are numbered as in `motor_inputs`."""

    motor_inputs: Ints  # (motors,): where each one's present value stands
    motor_of_action: Ints  # `NONE` for context
    reading_of_output: Ints  # the input whose change an output is, or `NONE`
    first_action: int
    present: int  # inputs that describe the present
    recent: int  # inputs that describe the present and the latest steps of the past


def new_wiring(inputs: Inputs, outputs: int) -> Wiring:
    first, actions = inputs.motors.start, len(inputs.motors)
    commanded = np.delete(np.arange(actions, dtype=np.int64), list(inputs.context))
    motor_of_action = np.full(actions, NONE, np.int64)
    motor_of_action[commanded] = np.arange(len(commanded))
    plain = inputs.displacement[inputs.displacement[:, 2] < 0]
    reading_of_output = np.full(outputs, NONE, np.int64)
    reading_of_output[plain[:, 1]] = plain[:, 0]
    recent = inputs._replace(steps=min(inputs.steps, tuning.RECENT_STEPS)).count(outputs)
    return Wiring(
        first + commanded, motor_of_action, reading_of_output, first, inputs.present, recent
    )
