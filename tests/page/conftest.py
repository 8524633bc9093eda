import pytest
from playwright.sync_api import expect

from oeelm_client import Client
from tests.page.browser import CHROMIUM, chromium

PATIENCE_MS = 12_000


@pytest.fixture(scope="module")  # Playwright holds this thread's event loop until it is closed
def browser():
    if not CHROMIUM:
        pytest.skip("needs Chromium on the PATH, which .ci/tools/browser.sh installs")
    expect.set_options(timeout=PATIENCE_MS)
    with chromium() as running:
        yield running


@pytest.fixture
def tab(browser):
    """A test fails on an error in the page's script, or a breach of its security policy."""
    faults = []

    def on_console(message):
        if message.type == "error" and not message.text.startswith("Failed to load resource"):
            faults.append(message.text)

    tab = browser.new_page(viewport={"width": 1400, "height": 1400})
    tab.set_default_timeout(PATIENCE_MS)
    tab.on("pageerror", lambda error: faults.append(error.stack))
    tab.on("console", on_console)
    yield tab
    tab.context.close()
    assert faults == []


@pytest.fixture
def client(server):
    with Client(server.url) as client:
        yield client
