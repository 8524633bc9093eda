"""Rigid arms, simulated by MuJoCo. The state is the joints' angles, then their speeds."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import mujoco
import numpy as np

from benchmarks.robots.log import Step
from benchmarks.robots.signals import loop, pick_and_place, recurring, smooth_noise

TICK = 0.001  # seconds: the physics and the joint controllers
X, Y, Z = "1 0 0", "0 1 0", "0 0 1"
_HOME = np.array([0.0, 0.5, 1.0, 0.3, 0.5, 0.0])
Targets = Iterator[tuple[np.ndarray, float]]  # joint angles, and the mass in the gripper


class Link(NamedTuple):
    axis: str
    length: float
    mass: float
    offset: float = 0.0  # sideways, from this joint to the next


def _build(links: Sequence[Link], joint: str, up: int = 1) -> tuple[mujoco.MjModel, mujoco.MjData]:
    """A chain that stands (`up=1`) or hangs (`up=-1`), with a light body named `tool` on it."""
    xml, end = "", "0 0 0"
    for link in links:
        start, end = end, f"{link.offset} 0 {up * link.length}"
        xml += f"""<body pos="{start}"><joint axis="{link.axis}" {joint}/>
            <geom type="capsule" size="0.04" fromto="0 0 0 {end}" mass="{link.mass}"/>"""
    model = mujoco.MjModel.from_xml_string(
        f"""<mujoco><option timestep="{TICK}" integrator="implicitfast">
            <flag contact="disable"/></option><worldbody>{xml}
            <body name="tool" pos="{end}"><geom size="0.03" mass="0.05"/></body>
            {"</body>" * len(links)}</worldbody></mujoco>"""
    )
    return model, mujoco.MjData(model)


def _follow(
    rng: np.random.Generator,
    arm: tuple[mujoco.MjModel, mujoco.MjData],
    targets: Iterator[tuple[str, np.ndarray]],
    stiffness: np.ndarray,
    ticks: int,
    noise: tuple[float, float],
) -> Iterator[Step]:
    """A PD controller on each joint, which cancels only 90% of gravity. The action: its target."""
    model, data = arm
    data.qpos = next(targets)[1]
    model.dof_damping += 0.08 * stiffness
    for path, target in targets:
        state = np.r_[rng.normal(data.qpos, noise[0]), rng.normal(data.qvel, noise[1])]
        yield Step(0, path, state, target)
        for _ in range(ticks):
            data.qfrc_applied = stiffness * (target - data.qpos) + 0.9 * data.qfrc_bias
            mujoco.mj_step(model, data)


def arm7(rng: np.random.Generator) -> Iterator[Step]:
    """A 7-joint arm at 50 Hz that repeats three paths, and takes a new one from step 10,000."""
    lengths, masses = (0.15, 0.2, 0.2, 0.2, 0.2, 0.1, 0.08), (4, 4, 3, 2.7, 1.7, 1.8, 0.5)
    links = list(map(Link, (Z, Y, Z, Y, Z, Y, Z), lengths, masses))
    arm = _build(links, 'armature="0.1" damping="0.5" frictionloss="0.2"')
    home = np.array([0.0, 0.6, 0.0, 1.2, 0.0, 0.7, 0.0])
    targets = pick_and_place(rng, home, reach=0.6, move=50, new_after=10_000)
    stiffness = np.array([120.0, 120, 80, 80, 30, 25, 15])
    return _follow(rng, arm, targets, stiffness, ticks=20, noise=(2e-4, 4e-3))


def arm7_fast(rng: np.random.Generator) -> Iterator[Step]:
    """A lighter, stiffer 7-joint arm with offset elbows and more friction, at 500 Hz."""
    lengths, masses = (0.1, 0.3, 0.1, 0.3, 0.08, 0.1, 0.1), (3, 2.5, 2, 2, 1, 0.8, 0.9)
    offsets = (0.07, 0.0, 0.08, -0.08, 0.0, 0.09, 0.03)
    links = list(map(Link, (Z, Y, X, Y, Z, X, Z), lengths, masses, offsets))
    arm = _build(links, 'armature="0.05" damping="0.2" frictionloss="0.6"')
    home = np.array([0.3, 0.4, -0.2, 1.5, 0.4, -0.5, 0.0])
    targets = pick_and_place(rng, home, reach=0.3, move=200, new_after=9_600)
    stiffness = np.array([300.0, 300, 250, 200, 80, 60, 30])
    return _follow(rng, arm, targets, stiffness, ticks=2, noise=(2e-5, 1e-3))


def industrial_arm(
    rng: np.random.Generator, targets: Targets, ticks: int, resolution: float, derived: bool
) -> Iterator[Step]:
    """Six stiffly controlled joints. The action is the measured torque.

    Encoders count in steps of `resolution`. Speeds are `derived` from them, or else measured.
    """
    lengths, masses = (0.15, 0.45, 0.4, 0.1, 0.1, 0.08), (6, 8, 4, 1.5, 1.2, 0.5)
    links = list(map(Link, (Z, Y, Y, Z, X, Z), lengths, masses))
    model, data = _build(links, 'armature="0.4" damping="3" frictionloss="1"')
    stiffness = np.array([4000.0, 4000, 2500, 400, 400, 200])
    data.qpos = before = next(targets)[0]
    read = data.qpos.copy()
    for target, load in targets:
        angles, earlier = np.round(data.qpos / resolution) * resolution, read
        read, speed = angles, (target - before) / (ticks * TICK)
        speeds = (angles - earlier) / (ticks * TICK) if derived else rng.normal(data.qvel, 0.002)
        model.body("tool").mass = 0.3 + load
        for tick in range(ticks):
            error = before + (target - before) * tick / ticks - data.qpos
            data.qfrc_applied = stiffness * (error + 0.03 * (speed - data.qvel)) + data.qfrc_bias
            if tick == 0:
                torque = rng.normal(data.qfrc_applied, (0.3, 0.3, 0.2, 0.04, 0.04, 0.03))
            mujoco.mj_step(model, data)
        before = target
        yield Step(0, "healthy", np.r_[angles, speeds], torque)


def arm6_dwell(rng: np.random.Generator) -> Iterator[Step]:
    """An industrial arm at 50 Hz that waits as long as it moves."""
    targets = pick_and_place(rng, _HOME, 0.5, 45, 9_000, dwell=45)
    return industrial_arm(rng, ((target, 0.0) for _, target in targets), 20, 1e-5, True)


def arm6_loop(rng: np.random.Generator) -> Iterator[Step]:
    """An industrial arm at 125 Hz that repeats one smooth path."""
    targets = loop(rng, _HOME, 0.7, 1250)
    return industrial_arm(rng, ((target, 0.0) for _, target in targets), 8, 1e-5, True)


def hanging_arm(rng: np.random.Generator, bodies: dict[str, tuple[float, float]]) -> Iterator[Step]:
    """Two links under random torques at 50 Hz. A body is a load, and the first motor's strength."""
    links = [Link(Y, 0.4, 1.5), Link(Y, 0.35, 1.0)]
    model, data = _build(links, 'armature="0.02" damping="0.4" stiffness="0.8"', up=-1)
    for body, noise in zip(recurring(rng, list(bodies)), smooth_noise(rng, 2, 8), strict=True):
        action, (load, strength) = np.clip(0.5 * noise, -1, 1), bodies[body]
        yield Step(0, body, np.r_[rng.normal(data.qpos, 2e-4), rng.normal(data.qvel, 4e-3)], action)
        model.body("tool").mass = 0.05 + load
        data.qfrc_applied = action * (8.0 * strength, 2.5)
        mujoco.mj_step(model, data, nstep=20)


def arm2_damage(rng: np.random.Generator) -> Iterator[Step]:
    """The hanging arm: healthy, loaded, or weakened."""
    return hanging_arm(rng, {"healthy": (0, 1), "payload": (0.95, 1), "weak_motor": (0, 0.25)})
