import re
from pathlib import Path

import pytest

from oeelm.model import ModelSpec, Status

DOCS = Path(__file__).parents[2] / "docs"


@pytest.mark.parametrize("page", ["python.md", "planning.md", "predictor.md", "diagnosis.md"])
def test_the_code_runs(page):
    blocks = re.findall(r"```python\n(.*?)```", (DOCS / page).read_text("utf-8"), re.DOTALL)
    assert blocks
    exec("\n".join(blocks), {})


def test_every_setting_and_status_field_is_listed():
    page = (DOCS / "python.md").read_text("utf-8")
    names = [*ModelSpec.model_fields, *Status.__dataclass_fields__]
    assert [name for name in names if f"`{name}`" not in page] == []
