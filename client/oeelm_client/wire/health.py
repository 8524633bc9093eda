"""How a robot compares with its baseline: the robot as it was when it was known to be healthy."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Suspect:
    """One explanation of a change. `kind` is one of these, or one that a later release adds:

    - "gain": the action `channel` has `size` times its strength. 0 is dead, and -1 reversed.
    - "offset": the action `channel` acts as if `size` were added to it, in its own units.
    - "bias": the state `channel` changes by `size` more in a step than it should, in its own units.
    - "response": the state `channel` moves `size` times as far as it should, as a weak servo does.
    - "noise": the state `channel` is `size` times as hard to predict as it was, as in vibration.
    - "stuck": the state `channel` froze while it should have moved. `size` is None.
    """

    channel: str
    kind: str
    size: float | None  # None where the data cannot tell


@dataclass(frozen=True)
class Motor:
    """What is known of one action's motor. A figure is None where the data cannot tell."""

    gain: float | None  # strength relative to the baseline
    gain_std: float | None  # None if and only if `gain` is
    offset: float | None  # the outside effort on it just now, in the action's units: a push, a load


@dataclass(frozen=True)
class Health:
    """The answer of `health()`. Every number is finite.

    `state` stands until the robot changes again. It is one of these:

    - "learning": the baseline is too young to judge by.
    - "healthy": the robot is like its baseline.
    - "changed": it is not, or a sensor is stuck.
    - "undiagnosed": the model has the classic learner, which does not diagnose.
    """

    state: str
    score: float  # the evidence that the robot differs from its baseline; an alarm is raised at 1
    summary: str  # one sentence for a person. It holds users' text: escape it as you would a name
    since: int  # the sample at which the present state began, as `Status.samples` counts
    suspects: tuple[Suspect, ...]  # likeliest first; none unless the state is "changed"
    motors: dict[str, Motor]  # by action, without the context channels
