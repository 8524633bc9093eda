"""A served model's condition: all that an operator should know of it now, as its server decides."""

from dataclasses import dataclass
from typing import Literal, get_args

Severity = Literal["ok", "info", "warning", "critical"]
SEVERITIES: tuple[Severity, ...] = get_args(Severity)  # the mildest first


@dataclass(frozen=True)
class Finding:
    """One thing that holds now. Accept a `code` that you do not know.

    `title` and `detail` hold users' text: escape them as you would a name.
    """

    code: str
    severity: Severity
    title: str  # a few words
    detail: str  # a sentence or two
    channel: str | None = None  # that it is about
    since: float | None = None  # in Unix seconds, where that is known


@dataclass(frozen=True)
class Condition:
    """`findings` has the worst first, and is never empty. `severity` is the first one's."""

    severity: Severity
    findings: tuple[Finding, ...]
