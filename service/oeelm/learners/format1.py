"""What both learners need to read model format 1."""

from collections.abc import Callable

from oeelm_client.core.files import Arrays

Upgrade = Callable[[Arrays, Arrays], Arrays]

_SCALING = {
    "samples": "samples",
    "mean": "centre",
    "variance": "variance",
    "gain": "gain",
    "low": "low",
    "high": "high",
    "review_low": "second_low",
    "review_high": "second_high",
}


def scaling_names(now: str, then: str) -> dict[str, str]:
    return {f"{now}.running.{name}": f"{then}.{old}" for name, old in _SCALING.items()}


def renamed(old: Arrays, new: Arrays, names: dict[str, str]) -> Arrays:
    """`new`, with each array that `names` maps taken from `old`, and its padding cut off."""
    return {
        name: old[names[name]][tuple(map(slice, array.shape))] if name in names else array
        for name, array in new.items()
    }


def migration(upgrade: Upgrade) -> Upgrade:
    """Makes a missing or misshapen array a `ValueError`. The caller checks what is returned."""

    def checked(old: Arrays, new: Arrays) -> Arrays:
        try:
            return upgrade(old, new)
        except KeyError as error:
            raise ValueError(f"the array {error} is missing") from None
        except IndexError as error:
            raise ValueError(f"an array has the wrong shape: {error}") from None

    return checked
