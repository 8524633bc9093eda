"""What a model file holds of a monitor, and how one starts from a file that had none."""

import math
from collections.abc import Callable, Sequence
from copy import deepcopy
from dataclasses import dataclass

import numpy as np

from oeelm.health.body import Body, Standing
from oeelm.health.roster import Roster, Situation
from oeelm.health.tuning import BLOCKS, LANDMARKS, MOST_FEATURES, RECENT
from oeelm.health.usual import ROWS
from oeelm.kernels.handle import named_arrays
from oeelm.kernels.simd import padded
from oeelm.learners import packed
from oeelm.learners.base import Learner, check_ranges
from oeelm_client.core.files import Arrays, check_arrays
from oeelm_client.wire.events import Event
from oeelm_client.wire.health import Suspect

_STATES = "learning", "healthy", "changed"


@dataclass(frozen=True)
class SavedHealth:
    situation: Situation
    bodies: tuple[tuple[int, Standing], ...]  # each with its number


def export(roster: Roster) -> tuple[SavedHealth, Arrays]:
    bodies = tuple((number, body.standing) for number, body in roster.bodies.items())
    arrays = {name: array.copy() for name, array in _views(roster).items()}
    return deepcopy(SavedHealth(roster.situation, bodies)), arrays


def restore(roster: Roster, saved: SavedHealth, arrays: Arrays) -> None:
    """Fill a new roster, once its learner is restored. Raises `ValueError` if they disagree."""
    saved = deepcopy(saved)
    _check(roster, saved)
    roster.situation, roster.bodies = saved.situation, {}
    for number, standing in saved.bodies:
        _add(roster, number, roster.learner, standing)
    views = _views(roster)
    check_arrays(arrays, like=views)
    counts = [name for name, array in arrays.items() if array.dtype.kind == "i"]
    check_ranges(arrays, dict.fromkeys(counts, (0, 2**62)))
    sizes = (
        "*.variance",
        "*.fresher",
        "*.std",
        "*.squares",
        "*.suspicion",
        "*.peaks",
        "*.record",
        "*.gains.efforts",
        "*.unexplained",
    )
    check_ranges(arrays, dict.fromkeys(sizes, (0, math.inf)))
    for name, view in views.items():
        view[...] = arrays[name]
    for body in roster.bodies.values():
        for network in _networks(body).values():
            packed.check_selection(network.selection, roster.robot.state.recent.x.shape[1])
    roster.resume()


def adopt(
    roster: Roster, events: Sequence[Event], arrays: Arrays, recall: Callable[[int], Learner]
) -> None:
    """Start from a file of format 1 or 2: each intended body's baseline is that body as it is.

    `arrays` are those of the learner's diagnosis, and `recall` gives a copy of the learner with
    another body. A body stands as changed if an alarm began it.
    """
    learner, tuning = roster.learner, roster.tuning
    bodies, report, current = learner.bodies(), learner.report, learner.counts().body
    assert report is not None
    alarms = {event.body: event for event in events if event.kind == "changed"}
    # The alarm may be older than the events that are kept.
    found = {*alarms, *(report.number[~report.named].tolist() if events else ())} - {0}
    intended = [body for body in bodies if body.number not in found]
    roster.bodies = {}
    for number, samples, _ in bodies:
        mature = samples >= tuning.settled
        standing = Standing(number, known=mature, pinned=mature)
        if number in found:
            origin = min(intended, key=lambda body: body.left_ago).number if intended else number
            standing = Standing(origin, changed=True, known=True, pinned=True)
            if (alarm := alarms.get(number)) and alarm.channel:
                standing.suspects = (Suspect(alarm.channel, "gain", alarm.gain),)
                standing.blamed = True
        _add(roster, number, learner if number == current else recall(number), standing)
        roster.bodies[number].watch.state.guessed[0] = not standing.known  # and not just named
    sensors = roster.robot.state.sensors
    for name in ("stuck", "repeats", "changes") if arrays else ():
        view = {name: getattr(sensors, name)}
        check_arrays({name: arrays.get(f"sensors.{name}", np.zeros(0))}, like=view)
        view[name][:] = np.maximum(arrays[f"sensors.{name}"], 0)
    roster.resume()
    standing = roster.bodies[current].standing
    if standing.changed or sensors.stuck.any():
        kinds = "changed", "returned", "sensor_stuck"
        since = max((event.sample for event in events if event.kind in kinds), default=0)
        roster.situation = Situation("changed", since, since)
    elif standing.known:
        roster.situation = Situation("healthy")


def memory(inputs: int, states: int, outputs: int, motors: int, network: int, archive: bool) -> int:
    """At most how many bytes a monitor takes, if a copy of the network takes `network`."""
    width, bodies = max(outputs, motors), 10 if archive else 2
    features = min(2 * (states + outputs), MOST_FEATURES) + 2 * motors + outputs
    regression = padded(features) * (min(features, MOST_FEATURES) + 4 * width)
    watch = (3 * ROWS + 2 * motors + 20) * width + LANDMARKS * (states + 1) + 2 * regression
    wear = (BLOCKS + 1) * motors * (motors + 9)
    shared = (RECENT + motors + 1) * (inputs + 2 * outputs) + regression
    return 8 * shared + bodies * (3 * network + 8 * (watch + wear))


def _add(roster: Roster, number: int, learner: Learner, standing: Standing) -> None:
    body = roster.bodies[number] = Body(roster.robot.state, learner, standing)
    if standing.origin == number:
        body.take_baseline(learner)


def _check(roster: Roster, saved: SavedHealth) -> None:
    origins = {number: standing.origin for number, standing in saved.bodies}
    numbers = {body.number for body in roster.learner.bodies()}
    needed = numbers | {origins.get(number, -1) for number in numbers}
    if sorted(needed) != [number for number, _ in saved.bodies] or any(
        origins[origin] != origin for origin in origins.values() if origin in origins
    ):
        raise ValueError("its health is of other bodies than its learner has")
    situation = saved.situation
    standings = [standing for _, standing in saved.bodies] + [situation.carried or Standing(0)]
    sizes = [suspect.size or 0.0 for standing in standings for suspect in standing.suspects]
    counts = situation.since, situation.onset, situation.quiet_until, situation.carried_at
    if (
        situation.state not in _STATES
        or not all(map(math.isfinite, sizes))
        or any(abs(count) >= 2**62 for count in counts)
    ):
        raise ValueError("its health is out of range")


def _networks(body: Body) -> dict[str, packed.Packed]:
    networks = {"reference": body.reference.state, "candidate": body.candidate.state}
    return networks | ({"baseline": body.baseline.network.state} if body.baseline else {})


def _views(roster: Roster) -> Arrays:
    robot = roster.robot.state
    views = dict(named_arrays(robot.recent, "recent.")) | dict(
        named_arrays(robot.sensors, "sensors.")
    )
    for number, body in roster.bodies.items():
        views |= named_arrays(body.watch.state, f"{number}.")
        if body.baseline:
            views |= named_arrays(body.baseline.wear.state, f"{number}.wear.")
        for name, network in _networks(body).items():
            views |= {
                f"{number}.{name}.{key}": a for key, a in packed.named_arrays(network).items()
            }
    return views
