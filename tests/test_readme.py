import re
from pathlib import Path

import numpy as np
import pytest

from examples.robot_loop import pendulum

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


class Robot:
    def reset(self):
        self.state = np.zeros(2)
        return self.state

    def step(self, action):
        self.state = pendulum(self.state, action)
        return self.state


def test_the_robots_loop_learns(server):
    [code] = re.findall(r"```python\n(.*?)```", PAGES[0].read_text("utf-8"), re.DOTALL)
    rng = np.random.default_rng(0)
    names = {"robot": Robot(), "controller": lambda state: rng.uniform(-2, 2, 1)}
    exec(code.replace("http://localhost:8000", server.url), names)
    server.http.delete("/v1/models/arm")
    assert names["predicted"] == pytest.approx(pendulum(names["state"], [0.5]), abs=0.005)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files_and_headings(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in {re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings}
