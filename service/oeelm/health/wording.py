"""The sentences that tell a person what is wrong."""

from oeelm_client.wire.events import DEAD
from oeelm_client.wire.health import Suspect


def describe(suspect: Suspect | None) -> str:
    """`None` stands for a change that nothing singles out."""
    if suspect is None:
        return "the robot responds differently, and no single motor explains it"
    channel, size = suspect.channel, suspect.size or 0.0
    match suspect.kind:
        case "stuck":
            return f"{channel} is stuck"
        case "offset":
            return f"{channel} acts as if {size:+.2g} were added to it"
        case "bias":
            return f"{channel} changes by {size:+.2g} more in a step than it should"
        case "noise":
            return f"{channel} is {size:.1f} times as hard to predict as it was"
        case "response":
            return f"{channel} moves {round(size, 1) + 0.0} times as far as it should"
    if abs(size) < DEAD:
        return f"{channel} hardly responds"
    if size < 0:
        return f"{channel} responds in reverse, with {-size:.1f} of its earlier strength"
    return (
        f"{channel} responds with {size:.1f} {'of' if size < 1 else 'times'} its earlier strength"
    )
