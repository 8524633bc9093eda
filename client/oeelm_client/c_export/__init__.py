"""A predictor's step as C, which `docs/how-to/export.md` describes.

CasADi generates the arithmetic from `symbolic.py`. The templates in this folder put a small
interface around it, and the reader of weights files.
"""

import os
import re
from importlib.resources import files
from pathlib import Path
from string import Template

from oeelm_client.core.errors import InputError
from oeelm_client.core.files import write_atomically
from oeelm_client.predictor import weights
from oeelm_client.predictor.frozen import Predictor


def write_c(
    predictor: Predictor,
    folder: str | os.PathLike[str],
    name: str = "oeelm",
    *,
    steady: bool = True,
) -> list[Path]:
    """Write NAME.h, NAME.c and NAME.weights, and return their paths.

    `name` starts every symbol, so that one program can hold several models. The exported weights
    are those of `predictor.weights(steady=steady)`. Needs the extra `casadi`.
    """
    prefix = re.sub(r"[^A-Za-z0-9]", "_", name)
    if not prefix[:1].isalpha():
        raise InputError(f"the name {name!r:.60} cannot start a C identifier; begin with a letter")
    data = predictor.to_weights_file(steady=steady)
    vector, channels = predictor.weights(steady=steady), predictor.channels
    _, _, fingerprint, samples, _ = weights.HEADER.unpack_from(data)
    from oeelm_client.c_export.arithmetic import generate  # which needs CasADi

    generated, work = generate(predictor, f"{prefix}_casadi")
    numbers = [number.hex() for number in vector.tolist()]  # which every compiler reads exactly
    values = {
        "name": prefix,
        "NAME": prefix.upper(),
        "network": "steady" if steady else "plain",
        "states": len(channels.state),
        "actions": len(channels.action),
        "history": channels.history,
        "state_names": "".join(f"{_literal(channel)}, " for channel in channels.state),
        "action_names": "".join(f"{_literal(channel)}, " for channel in channels.action),
        "samples": samples,
        "weights": len(vector),
        "values": ",\n    ".join(", ".join(numbers[i : i + 4]) for i in range(0, len(numbers), 4)),
        "magic": weights.MAGIC.decode(),
        "format": weights.FORMAT,
        "fingerprint": fingerprint,
        "file_size": len(data),
        "generated": generated,
        **work,
    }
    contents = {"h": _fill("header.h.in", values), "c": _fill("source.c.in", values)}
    Path(folder).mkdir(parents=True, exist_ok=True)
    paths = []
    for suffix, content in (contents | {"weights": data}).items():
        paths.append(Path(folder, f"{prefix}.{suffix}"))
        write_atomically(paths[-1], content)
    return paths


def _literal(text: str) -> str:
    """A C string in which no character can end the string, or start a trigraph or a comment."""
    if "\0" in text:
        raise InputError(f"the channel {text!r:.60} has a NUL, at which C would cut its name short")
    escaped = re.sub(rb"[^\w .\[\]-]", lambda match: b"\\%03o" % match[0][0], text.encode())
    return f'"{escaped.decode()}"'


def _fill(template: str, values: dict[str, object]) -> bytes:
    return Template(files(__name__).joinpath(template).read_text()).substitute(values).encode()
