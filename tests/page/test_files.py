"""The page's files: how they are served, and their types and lint. No browser is needed."""

import shutil
import subprocess
from pathlib import Path

import pytest

from oeelm.server import page
from oeelm.server.http.typescript import declarations

FOLDER = Path(page.__file__).parent


def test_every_file_is_served_under_a_strict_policy(server):
    assert {"/", "/page/main.js", "/page/plotly.js"} < page.PATHS
    for path in page.PATHS:
        response = server.http.get(path, headers={"Sec-Fetch-Site": "cross-site"})  # a link
        assert response.status_code == 200, path
        policy = response.headers["Content-Security-Policy"]
        assert "default-src 'none'" in policy
        assert "frame-ancestors 'none'" in policy
        assert "unsafe" not in policy


def test_a_browser_need_not_fetch_the_charts_script_twice(server):
    tag = server.http.head("/page/plotly.js").headers["ETag"]
    assert server.http.get("/page/plotly.js", headers={"If-None-Match": tag}).status_code == 304


@pytest.mark.parametrize(
    "command", ["tsc --project .", "biome ci --error-on-warnings --colors=off"]
)
def test_the_script_passes(command):
    program, *arguments = command.split()
    if not shutil.which(program):
        pytest.skip(f"needs {program}, which .ci/tools/browser.sh installs")
    (FOLDER / "api.d.ts").write_text(declarations())
    result = subprocess.run(
        [program, *arguments], cwd=FOLDER, capture_output=True, text=True, timeout=300
    )
    assert result.returncode == 0, result.stdout + result.stderr
