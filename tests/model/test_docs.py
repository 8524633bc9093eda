import re
from pathlib import Path

import pytest

from oeelm.model import Status
from oeelm_client.wire.settings import SETTINGS

DOCS = Path(__file__).parents[2] / "docs"


@pytest.mark.parametrize(
    "page",
    [
        "reference/python.md",
        "how-to/planning.md",
        "reference/predictor.md",
        "reference/physics.md",
        "topics/health.md",
    ],
)
def test_the_code_runs(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    blocks = re.findall(r"```python\n(.*?)```", (DOCS / page).read_text("utf-8"), re.DOTALL)
    assert blocks
    exec("\n".join(blocks), {})


def test_every_setting_and_status_field_is_listed():
    page = (DOCS / "reference/python.md").read_text("utf-8")
    names = [*SETTINGS, *Status.__dataclass_fields__]
    assert [name for name in names if f"`{name}`" not in page] == []
