"""The user's own model of the robot, as data: a flat list of scalar operations.

| File | Job |
|---|---|
| `operations.py` | What each operation computes, and its derivatives |
| `listing.py` | The list as text, and its checks |
| `program.py` | The list put in an order that is quick to run, and its NumPy interpreter |
| `symbolic.py` | From a CasADi function and back. Nothing else here needs CasADi |
"""

import os
from pathlib import Path
from typing import Any, TypeAlias

from oeelm_client.core.errors import InputError
from oeelm_client.core.files import write_atomically
from oeelm_client.physics.listing import MOST_CHARACTERS, parse

__all__ = ["Physics", "as_text", "save"]

Physics: TypeAlias = Any  # a `casadi.Function`, its list of operations as text, or a `Path` to that


def as_text(physics: Physics) -> str:
    """The checked list of operations, as the setting `physics` is stored and sent.

    A string is never taken for a file's name, since a server gets strings from its clients.
    """
    if isinstance(physics, str):
        return parse(physics).text
    if isinstance(physics, os.PathLike):
        return _read(Path(physics))
    if not hasattr(physics, "n_instructions"):
        raise InputError(
            f"physics is {physics!r:.60}; expected a casadi.Function from the state and the action"
            " to the next state, or the Path of a file that oeelm_client.physics.save wrote"
        )
    from oeelm_client.physics.symbolic import from_casadi

    return parse(from_casadi(physics)).text


def save(physics: Physics, path: str | os.PathLike[str]) -> None:
    """Write the file that `--physics` takes. It holds data only, and is read without CasADi."""
    write_atomically(path, as_text(physics).encode())


def _read(path: Path) -> str:
    try:
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            return parse(file.read(MOST_CHARACTERS + 1)).text
    except OSError as error:
        raise InputError(
            f"the physics {str(path)!r:.200} cannot be read: {error.strerror}"
        ) from None
    except InputError as error:
        raise InputError(f"{path}: {error}", error.code) from None
