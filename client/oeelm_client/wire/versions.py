"""The earlier copies that a server keeps of a model."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Version:
    """A model as it once was, which `restore` brings back.

    `reason` is one of these, or one that a later release adds:

    - "import", "restore", "delete": the model just before that was done to it.
    - "alarm": the model from before the change that raised an alarm.
    - "periodic": one of those that are spread over the past.
    - "recovered": a model that an earlier release could not load, and had set aside.
    """

    id: int  # a later one has a higher id
    time: float  # when it was kept, in Unix seconds
    samples: int  # that the model had learned
    reason: str
    generation: str  # of the model that it was
    size: int  # in bytes


@dataclass(frozen=True)
class Deleted:
    """A name that has no model, but versions from which `restore` brings one back."""

    name: str
    time: float  # of its latest version
    size: int  # of all its versions, in bytes
