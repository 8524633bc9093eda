"""How kernels are called, and when they are compiled anew."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from numba import njit

from oeelm import kernels
from oeelm.kernels import cache, rng
from oeelm.kernels.compiled import inner, kernel

PACKAGE = Path(kernels.__file__).parents[1]

INNER = """
from typing import NamedTuple
from oeelm.kernels.compiled import kernel
from oeelm.tiny import constants

class {name}(NamedTuple):
    value: int

def new_state():
    return {name}(1)

@kernel
def step(state):
    return state.value * constants.FACTOR + {offset}
"""
OUTER = """
from oeelm.kernels.compiled import entry_kernel
from oeelm.tiny.inner import new_state, step

@entry_kernel
def run(state):
    return step(state)

print(run(new_state()), "loaded" if run.stats.cache_hits else "compiled")
"""


def test_an_upgrade_runs_the_new_kernels(tmp_path):
    """The file of the kernel that Python calls never changes, and the old cache stays in place."""
    shutil.copytree(PACKAGE / "kernels", tmp_path / "oeelm/kernels")
    (tmp_path / "oeelm/__init__.py").touch()
    (tiny := tmp_path / "oeelm/tiny").mkdir()
    (tiny / "outer.py").write_text(OUTER)

    def install_and_run(factor=10, offset=1, name="State"):
        (tiny / "constants.py").write_text(f"FACTOR = {factor}")
        (tiny / "inner.py").write_text(INNER.format(offset=offset, name=name))
        command = [sys.executable, "-Bc", "import oeelm.tiny.outer"]
        environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
        return subprocess.check_output(command, cwd=tmp_path, env=environment, text=True).split()

    assert install_and_run() == ["11", "compiled"]
    assert install_and_run() == ["11", "loaded"]
    assert install_and_run(factor=20) == ["21", "compiled"]
    assert install_and_run(factor=20, offset=2, name="Renamed") == ["22", "compiled"]


def test_the_model_and_each_learner_compile_apart():
    entries = {
        "model": "model/core.py",
        "default": "learners/default/update.py",
        "classic": "learners/classic/scaled_update.py",
    }
    for part, entry in entries.items():
        folders = {name for file in cache.sources(PACKAGE / entry) for name in file.parts[-3:-1]}
        assert folders & entries.keys() == {part}


def test_an_inner_kernel_raises_in_python_also_once_it_is_compiled():
    generator = rng.new_generator(0)
    assert 0 <= njit(lambda generator: rng.uniform(generator))(generator) < 1
    with pytest.raises(TypeError, match="uniform is an inner kernel"):
        rng.uniform(generator)


def test_a_kernel_does_not_inherit_fast_math_from_its_first_caller():
    exact = kernel(lambda x: (x + 1e17) - 1e17)
    loose = inner(lambda x: exact(x), fastmath=True)
    assert njit(lambda x: loose(x))(np.float64(1)) == 0
