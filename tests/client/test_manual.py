import asyncio
import re
from pathlib import Path

from tests.client.clients import rows_of, swings

PAGE = Path(__file__).parents[2] / "docs" / "how-to/client.md"


def test_the_examples_run(server, name):
    robot, learned = rows_of(swings(50)), []
    for example in re.findall(r"```python\n(.*?)```", PAGE.read_text(), re.DOTALL):
        example = example.replace("http://localhost:8000", server.url)
        exec(re.sub(r'model\("\w+"', f"model({name!r}", example), scope := {"robot": robot})
        if "stream" in scope:
            asyncio.run(scope["stream"](robot))
        learned.append(server.http.get(f"/v1/models/{name}").json()["samples"])
        server.http.delete(f"/v1/models/{name}")
    assert learned == [50, 50, 50, 4 * 299]  # one step of each pendulum is a reset
