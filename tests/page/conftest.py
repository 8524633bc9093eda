import pytest
from playwright.sync_api import expect

from oeelm_client import Client
from tests.page.browser import CHROMIUM, chromium

PATIENCE_MS = 40_000
DESKTOP = {"width": 1400, "height": 1400}


@pytest.fixture(scope="package")  # Playwright holds this thread's event loop until it is closed
def profile():
    """One for all tabs, so that they share the compiled script of the charts."""
    if not CHROMIUM:
        pytest.skip("needs Chromium on the PATH, which .ci/tools/browser.sh installs")
    expect.set_options(timeout=PATIENCE_MS)
    with chromium() as browser:
        profile = browser.new_context(viewport=DESKTOP)
        profile.set_default_timeout(PATIENCE_MS)
        yield profile


@pytest.fixture
def tab(profile):
    """A test fails on an error in the page's script, or a breach of its security policy."""
    faults = []

    def on_console(message):
        if message.type == "error" and not message.text.startswith("Failed to load resource"):
            faults.append(message.text)

    tab = profile.new_page()
    tab.on("pageerror", lambda error: faults.append(error.stack))
    tab.on("console", on_console)
    yield tab
    tab.close()
    assert faults == []


@pytest.fixture
def client(server):
    with Client(server.url) as client:
        yield client
