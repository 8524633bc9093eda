"""A hanging three-joint arm, simulated by MuJoCo, that waves at random."""

from typing import Any

import mujoco
import numpy as np

from oeelm_client.predictor.network import Floats

JOINTS = ("shoulder", "elbow", "wrist")
DT = 0.01
SETTINGS: dict[str, Any] = {
    "state": [f"{joint}_{what}" for what in ("angle", "speed") for joint in JOINTS],
    "action": [f"{joint}_motor" for joint in JOINTS],
    "dt": DT,
}
FAILED_STRENGTH = 0.1

_ARM = """
<mujoco>
  <option timestep="0.0025" integrator="implicitfast"><flag contact="disable"/></option>
  <default>
    <joint axis="0 1 0" armature="0.02" damping="0.25" stiffness="0.6"/>
    <geom type="capsule" size="0.03"/>
  </default>
  <worldbody>
    <body>
      <joint name="shoulder"/><geom fromto="0 0 0 0 0 -0.35" mass="1.5"/>
      <body pos="0 0 -0.35">
        <joint name="elbow"/><geom fromto="0 0 0 0 0 -0.3" mass="1"/>
        <body pos="0 0 -0.3">
          <joint name="wrist"/><geom fromto="0 0 0 0 0 -0.2" mass="0.4"/>
        </body>
      </body>
    </body>
  </worldbody>
  <actuator>
    <motor joint="shoulder" gear="3"/><motor joint="elbow" gear="2"/>
    <motor joint="wrist" gear="0.5"/>
  </actuator>
</mujoco>
"""
_SMOOTHING = 0.9  # how much of a motor command is left a step later
_SENSOR_NOISE = np.repeat([1e-4, 2e-3], len(JOINTS))  # radians, and radians a second


class Arm:
    def __init__(self) -> None:
        self.failed = False  # whether the elbow motor has lost most of its strength
        self._model = mujoco.MjModel.from_xml_string(_ARM)
        self._data = mujoco.MjData(self._model)
        self._random = np.random.default_rng(0)
        self._drive = np.zeros(len(JOINTS))
        self._state = self._measure()

    def step(self) -> tuple[Floats, Floats, Floats]:
        """The next sample: state, action, next state."""
        self._drive = self._random.normal(_SMOOTHING * self._drive, 0.25)
        action = np.tanh(self._drive)
        self._data.ctrl = action * (1, FAILED_STRENGTH if self.failed else 1, 1)
        mujoco.mj_step(self._model, self._data, nstep=round(DT / self._model.opt.timestep))
        state, self._state = self._state, self._measure()
        return state, action, self._state

    def _measure(self) -> Floats:
        truth = np.concatenate((self._data.qpos, self._data.qvel))
        return np.asarray(self._random.normal(truth, _SENSOR_NOISE))
