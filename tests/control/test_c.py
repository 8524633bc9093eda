import shutil
import struct
import subprocess
import zlib
from pathlib import Path

import numpy as np
import pytest

from oeelm import ForwardModel, InputError
from oeelm_client import Predictor
from oeelm_client.c_export import write_c
from tests.control.robots import learned, points
from tests.model import systems

pytestmark = pytest.mark.skipif(not shutil.which("g++"), reason="needs gcc and g++")

STRICT = ["-Wall", "-Wextra", "-pedantic", "-Werror"]


def compile_c(folder, name="oeelm"):
    subprocess.run(["gcc", "-std=c99", *STRICT, "-c", f"{name}.c"], cwd=folder, check=True)


def build(predictor, folder, flags=(), **options):
    write_c(predictor, folder, **options)
    compile_c(folder)
    driver = Path(__file__).with_name("driver.cpp")
    subprocess.run(["g++", *STRICT, *flags, "-I.", driver, "oeelm.o"], cwd=folder, check=True)
    return folder / "a.out"


def run(program, queries, files=()):
    """The channels' names, what each load said, and a row of numbers for each query."""
    numbers = [np.r_[state, action, *map(np.ravel, past)] for state, action, past in queries]
    text = " ".join(map(repr, np.ravel(numbers).tolist()))
    output = subprocess.check_output([program, *files], input=text, encoding="utf-8")
    names, _, rest = output.rpartition("\0\n")
    lines = rest.splitlines()
    rows = np.array([line.split() for line in lines[len(files) :]], float)
    return names.split("\0"), lines[: len(files)], rows


def expected(predictor, state, action, past):
    next_state, d_state, d_action, d_past = predictor.linearize(state, action, past=past)
    return np.concatenate([next_state, next_state, d_state, d_action, *d_past], axis=None)


@pytest.mark.parametrize("kind", ["satellite", "car", "rover"])
def test_the_step_and_its_jacobians_agree_with_python(kind, tmp_path):
    predictor, queries = learned(kind)[0].predictor(), list(points(kind))
    program = build(predictor, tmp_path)
    steps = [predictor.step(state, action, past=past) for state, action, past in queries]
    assert np.allclose(run(program, queries)[2][:, : len(steps[0])], steps, rtol=0, atol=1e-9)

    (tmp_path / "plain").write_bytes(predictor.to_weights_file(steady=False))
    rows = run(program, queries, [tmp_path / "plain"])[2]
    assert np.allclose(rows, [expected(predictor, *query) for query in queries], rtol=0, atol=1e-9)


@pytest.fixture(scope="module")
def newborn(tmp_path_factory):
    """A program that was built before its model had learned anything."""
    model = ForwardModel(**systems.LINEAR, history=0, features=32)
    return build(model.predictor(), tmp_path_factory.mktemp("c"))


def test_weights_are_swapped_at_run_time_and_bad_files_change_nothing(newborn, tmp_path):
    predictor, queries = learned("linear")[0].predictor(), list(points("linear"))
    good = predictor.to_weights_file(steady=False)
    renamed = ForwardModel(["x", "w", "v"], ["push", "pull"], history=0, features=32).predictor()
    nan = good[:40] + struct.pack("<d", np.nan) + good[48:-4]
    files = {
        good: "loaded",
        b"": "not an oeelm weights file",
        predictor.to_bytes(): "not an oeelm weights file",
        good[:8] + b"\2" + good[9:]: "another format",
        renamed.to_weights_file(): "other channels or settings",
        ForwardModel(**systems.LINEAR).predictor().to_weights_file(): "other channels or settings",
        good[:-1]: "truncated or corrupt",
        good + b"\n": "truncated or corrupt",
        good[:99] + bytes([good[99] ^ 1]) + good[100:]: "truncated or corrupt",
        nan + struct.pack("<I", zlib.crc32(nan)): "not finite",
    }
    paths = [tmp_path / str(number) for number in range(len(files))]
    for path, data in zip(paths, files, strict=True):
        path.write_bytes(data)
    _, said, rows = run(newborn, queries, paths)
    for line, reason in zip(said, files.values(), strict=True):
        assert reason in line
        assert line.endswith(", 1200")
    assert np.allclose(rows, [expected(predictor, *query) for query in queries], rtol=0, atol=1e-9)


def test_weights_fit_only_the_same_step_and_the_same_periods(tmp_path):
    def predictor(**settings):
        given = {"angles": {"x": 360}, "dt": 1 / 30} | settings
        return ForwardModel(**systems.LINEAR, history=0, features=8, **given).predictor()

    others = {"dt": 0.03333}, {"dt": 0.034}, {"dt": None}, {"angles": ["x"]}
    paths = [tmp_path / str(number) for number in range(len(others))]
    for path, settings in zip(paths, others, strict=True):
        path.write_bytes(predictor(**settings).to_weights_file())
    program = build(Predictor.from_bytes(predictor().to_bytes()), tmp_path)
    accepted, *refused = run(program, [], paths)[1]
    assert accepted == "loaded, 0"
    assert all("other channels or settings" in line for line in refused)


def test_a_program_exported_by_an_earlier_release_still_gets_its_fingerprint():
    model = ForwardModel(["x", "v"], ["u"], angles=["x"], history=2, features=8, ramps=0)
    assert struct.unpack_from("<II", model.predictor().to_weights_file(), 8) == (1, 4109894271)


def test_a_program_that_gives_no_past_gets_the_prediction_without_one(tmp_path):
    predictor, (state, action, _) = learned("pendulum")[0].predictor(), next(points("pendulum"))
    program = build(predictor, tmp_path, ["-DWITHOUT_PAST"], steady=False)
    [row] = run(program, [(state, action, np.ones((3, 12)))])[2]
    assert np.allclose(row, expected(predictor, state, action, None), rtol=0, atol=1e-9)


def test_the_code_does_not_grow_with_the_square_of_the_channels(tmp_path):
    def arithmetic(states):
        source = write_c(ForwardModel(states, states // 3, features=8).predictor(), tmp_path)[1]
        return source.read_text().rindex("oeelm_exported_weights")

    assert arithmetic(120) < 2 * arithmetic(60)


def test_it_needs_only_the_maths_library_and_has_no_state(newborn):
    listing = subprocess.check_output(["nm", "-P", newborn.with_name("oeelm.o")], text=True)
    symbols = {line.split()[0]: line.split()[1] for line in listing.splitlines()}
    needed = {name for name, kind in symbols.items() if kind == "U"}
    assert needed - {"fmin", "fmax", "fabs", "sqrt"} <= {
        "memcmp",
        "memcpy",
        "memset",
        "__stack_chk_fail",
    }
    assert not [name for name, kind in symbols.items() if kind in "bBC"]


def test_names_stay_text_and_a_model_may_have_no_action(tmp_path):
    names = ['a"; */ #error', "back\\slash\\", "??/", "$name é\n1"]
    model = ForwardModel(names, history=1, features=8)
    query = np.arange(4.0), [], (np.ones((1, 4)), np.empty((1, 0)))
    found, _, rows = run(build(model.predictor(), tmp_path), [query])
    assert found == names
    assert np.allclose(rows, [expected(model.predictor(), *query)])


def test_two_models_link_into_one_program(tmp_path):
    for name, kind in ("left-arm", "linear"), ("pendulum", "pendulum"):
        header, source, weights = write_c(learned(kind)[0].predictor(), tmp_path, name)
        compile_c(tmp_path, source.stem)
    assert weights.read_bytes() == learned("pendulum")[0].predictor().to_weights_file()
    program = f'#include "left_arm.h"\n#include "{header.name}"\n'
    (tmp_path / "main.c").write_text(
        program + "int main(void) { return !left_arm_state_names[0]; }"
    )
    subprocess.run(["gcc", "main.c", "left_arm.o", "pendulum.o", "-lm"], cwd=tmp_path, check=True)


def test_a_refused_export_writes_nothing(tmp_path):
    with pytest.raises(InputError, match="begin with a letter"):
        write_c(learned("linear")[0].predictor(), tmp_path / "c", "2nd")
    with pytest.raises(InputError, match="classic"):
        write_c(ForwardModel(2, 1, learner="classic").predictor(), tmp_path / "c")
    with pytest.raises(InputError, match="has a NUL"):
        write_c(ForwardModel(["left\0wheel", "left"]).predictor(), tmp_path / "c")
    assert not list(tmp_path.iterdir())
