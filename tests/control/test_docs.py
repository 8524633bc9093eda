"""The walk-through and the page on exports, run as a reader would."""

import re
import shlex
import shutil
import subprocess
from copy import deepcopy
from pathlib import Path

import numpy as np
import pytest
from typer.testing import CliRunner

from examples import vehicle
from oeelm import ForwardModel
from oeelm.cli import app
from oeelm_client.c_export import write_c
from tests.model import systems

DOCS = Path(__file__).parents[2] / "docs"


def blocks(page, languages):
    return re.findall(rf"```({languages})\n(.*?)```", (DOCS / page).read_text("utf-8"), re.DOTALL)


def test_the_walk_through_ends_on_the_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names, turned = {}, None
    for language, code in blocks("getting-started/walkthrough.md", "sh|python"):
        if language == "python":
            exec(code, names)
            if "rollout(" in code and turned is None:  # twins of the car that is asked about
                turned, asked = deepcopy(names["car"]), deepcopy(names["car"])
        elif code.startswith("python examples/vehicle.py"):
            vehicle.write_log(code.split()[-1])
        else:
            result = CliRunner().invoke(app, shlex.split(code.replace("\\\n", ""))[1:])
            assert result.exit_code == 0, result.output
    assert names["status"].history_used >= 8
    for _ in range(30):
        turned.step([-0.2, 0.2])
    for _ in range(20):
        asked.step(names["result"].action)
    assert names["path"][-1, :2] == pytest.approx(turned.truth[:2], abs=0.1)
    assert names["result"].reached
    assert asked.truth[3:] == pytest.approx([2.2, 0.5], abs=0.1)
    assert names["error"] < 0.2
    assert Path("generated/oeelm.c").exists()


def test_the_casadi_examples_run():
    names = {}
    exec("\n".join(code for _, code in blocks("how-to/export.md", "python")), names)
    assert names["plan"].shape == (10,)


@pytest.mark.skipif(not shutil.which("g++"), reason="needs gcc and g++")
def test_the_cpp_example_runs(tmp_path):
    model = ForwardModel(**systems.PENDULUM, features=8)
    model.learn_many(*systems.pendulum(300))
    predictor = model.predictor()
    write_c(predictor, tmp_path, steady=False)
    (tmp_path / "main.cpp").write_text(blocks("how-to/export.md", "cpp")[0][1])
    command = "gcc -c oeelm.c && g++ main.cpp oeelm.o && ./a.out"
    output = subprocess.check_output(command, shell=True, cwd=tmp_path, text=True)
    linear = predictor.linearize([0.1, 0], [1])
    assert np.allclose([*map(float, output.split())], [linear.next_state[1], linear.d_action[1, 0]])
