"""A predictor's step as C, which `docs/export.md` describes.

CasADi generates the arithmetic from `symbolic.py`. The templates in this folder put a small
interface around it, and the reader of weights files.
"""

import os
import re
from importlib.resources import files
from pathlib import Path
from string import Template

from oeelm_client import weights
from oeelm_client.errors import InputError
from oeelm_client.files import write_atomically
from oeelm_client.predictor import Predictor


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
    generated, work = _generate(predictor, f"{prefix}_casadi")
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


def _generate(predictor: Predictor, prefix: str) -> tuple[str, dict[str, int]]:
    """The C of the step and of its Jacobians, and the sizes of their working space."""
    step = predictor.to_casadi()[0]  # which says so if CasADi is not installed
    import casadi as ca

    symbols = step.mx_in()
    state, action, vector, *past = symbols
    # C has a matrix row by row and CasADi column by column, so each is passed transposed.
    rows = [ca.MX.sym("past", *matrix.T.shape) for matrix in past]
    [next_state] = step.call([state, action, vector, *(matrix.T for matrix in rows)], True, False)

    inputs = [state, action, vector, *rows]
    varied = [state, action, *rows]
    whole = ca.densify(ca.jacobian(next_state, ca.veccat(*varied))).T
    blocks, start = [], 0
    for symbol in varied:  # a matrix for each column, so for each step of the past
        size, steps = symbol.shape
        blocks.append(
            ca.hcat([whole[start + k * size : start + (k + 1) * size, :] for k in range(steps)])
        )
        start += symbol.numel()
    functions = [
        ca.Function(f"{prefix}_step", inputs, [next_state]),
        ca.Function(f"{prefix}_linearize", inputs, [next_state, *blocks], {"cse": True}),
    ]
    generator = ca.CodeGenerator(prefix, {"avoid_stack": True, "with_export": False})
    for function in functions:
        generator.add(function)
    least = {"arg": 5, "res": 5, "iw": 1, "w": 1}
    work = {
        part: max(size, *(getattr(function, f"sz_{part}")() for function in functions))
        for part, size in least.items()
    }
    return generator.dump(), work


def _literal(text: str) -> str:
    """A C string in which no character can end the string, or start a trigraph or a comment."""
    escaped = re.sub(rb"[^\w .\[\]-]", lambda match: b"\\%03o" % match[0][0], text.encode())
    return f'"{escaped.decode()}"'


def _fill(template: str, values: dict[str, object]) -> bytes:
    return Template(files(__name__).joinpath(template).read_text()).substitute(values).encode()
