"""A clean table of one run. Each other form of it must give the same, or say why not."""

import json
import shlex

import numpy as np
import polars as pl
from typer.testing import CliRunner

from oeelm.cli import app
from oeelm.logs.options import LogOptions
from oeelm.logs.suggest.overview import overview

U = np.repeat(np.random.default_rng(0).integers(-8, 8, 40) / 8, 5)
X = np.convolve(np.r_[0, U], 0.1 * 0.9 ** np.arange(200))[:200].astype(np.float32).astype(float)
T = np.arange(200) / 50
NS = 1_700_000_000 * 10**9 + np.arange(200) * 2 * 10**7
CLEAN = pl.DataFrame({"t": T, "x": X, "u": U})


def assert_clean(recording, states=(X,), actions=(U,)):
    np.testing.assert_allclose(recording.steps.states.T, states, atol=1e-12)
    np.testing.assert_array_equal(recording.steps.actions.T, actions)
    assert (recording.steps.episodes(), recording.skipped, recording.replaced) == (1, 0, 0)


def suggested(folder, *names):
    return overview([folder / name for name in names], LogOptions()).command


def run_suggested(folder, *names):
    """The report of the command that is suggested for these files."""
    words = [*shlex.split(suggested(folder, *names))[1:], "--json", "--features", "4"]
    result = CliRunner().invoke(app, words, catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout)
