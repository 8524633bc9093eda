import tomllib
from pathlib import Path

import pytest
from typer.main import get_command
from typer.testing import CliRunner

from oeelm.cli import app


def commands(group, *words):
    yield words
    for name, command in getattr(group, "commands", {}).items():
        yield from commands(command, *words, name)


@pytest.mark.parametrize("words", list(commands(get_command(app))), ids=" ".join)
def test_every_command_has_help(words):
    result = CliRunner().invoke(app, [*words, "--help"], catch_exceptions=False)
    assert (result.exit_code, "Usage:" in result.output) == (0, True)


def test_the_version_is_the_projects():
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]
    assert CliRunner().invoke(app, ["--version"]).output == f"oeelm {project['version']}\n"
