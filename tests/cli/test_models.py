import json
import socket

import pytest
from typer.testing import CliRunner

from oeelm import ForwardModel
from oeelm.cli import app
from tests.server.wire import create, fed, snapshot


@pytest.fixture
def models(server):
    def run(*arguments, **variables):
        environment = {"OEELM_URL": server.url, "COLUMNS": "200", **variables}
        return CliRunner().invoke(app, ["models", *map(str, arguments)], env=environment)

    return run


def test_export_delete_and_import_bring_a_model_back(server, name, models, tmp_path):
    expected, file = fed(server, name, 123).snapshot().to_bytes(), tmp_path / "arm.oeelm"
    assert f"{name} 123 true" in " ".join(models("list").output.split())
    assert models("export", name, file).exit_code == 0
    assert ForwardModel.load(file).samples == 123
    assert models("delete", name).exit_code == 0
    assert name not in models("list", "--json").output
    assert "at 123 samples" in models("import", name, file).output
    assert json.loads(models("show", name, "--json").output)["samples"] == 123
    assert snapshot(server, name) == expected


def test_a_channels_name_is_shown_as_text(server, name, models):
    create(server, name, state=["[red]θ[/x] :smile:", "\x1b[2J\x9b\u202e"])
    output = models("show", name).output
    assert output.count("[red]θ[/x] :smile:") == 2
    assert output.replace("\n", "").isprintable()


def test_the_token_goes_through_no_proxy_of_the_environment(models):
    with socket.socket() as proxy:
        proxy.bind(("127.0.0.1", 0))  # and refuses every connection
        url = f"http://127.0.0.1:{proxy.getsockname()[1]}"
        variables = dict.fromkeys(("http_proxy", "HTTP_PROXY", "all_proxy"), url)
        result = models("list", OEELM_TOKEN="secret", no_proxy="", NO_PROXY="", **variables)
    assert result.exit_code == 0, result.output


def test_mistakes_end_with_a_message(server, name, models, tmp_path):
    (tmp_path / "notes.txt").write_text("not a model")
    for arguments, message in [
        (("show", name), "there is no model named"),
        (("delete", ".."), "a model's name is"),
        (("import", name, tmp_path / "notes.txt"), "not an oeelm model file"),
        (("import", name, tmp_path / "absent"), "No such file"),
        (("list", "--url", "localhost"), "the URL must be like"),
    ]:
        result = models(*arguments)
        assert (result.exit_code, message in result.output) == (1, True), result.output
