"""What an operator finds on the page, and does there."""

from playwright.sync_api import expect

from tests.serving import wait_until

SIGNALS, HISTORY = "Predicted against measured", "Error and health over time"


def visit(tab, server, name, query=""):
    tab.goto(f"{server.url}/#/models/{name}{query}")
    expect(tab.get_by_role("heading", name=name, exact=True)).to_be_visible()


def panel(tab, title):
    return tab.get_by_role("region", name=title, exact=True)


def press(place, name):
    place.get_by_role("button", name=name, exact=True).click()


def dialog(tab):
    return tab.get_by_role("dialog").last


def chart(tab, title=SIGNALS):
    """Once it has been drawn."""
    found = tab.get_by_role("group", name=title)
    expect(found.locator(".main-svg").first).to_be_attached()
    return found


def strip(chart, title):
    return chart.locator(".strip").filter(has=chart.page.get_by_role("heading", name=title))


def figures(strip):
    """A strip's values by their labels, as they are written."""
    return dict(text.split(" ", 1) for text in strip.locator(".readout > span").all_text_contents())


def at_cursor(chart):
    return int(chart.locator(".cursor").inner_text().split()[1].replace(",", ""))


def in_view(chart):
    return range(*map(round, chart.locator(".plot").evaluate("plot => plot.layout.xaxis.range")))


def hold(tab, method, address):
    """A slow link: such requests wait. The function that is returned gives the next of them."""
    held = []
    tab.route(address, lambda r: held.append(r) if r.request.method == method else r.fallback())
    # Playwright calls its handlers only while it is being asked something.
    return lambda: wait_until(lambda: tab.title() and held).pop(0)


def after_requests(tab, ending, count=2):
    """Waits for the page to have asked that so often more, and so to have shown an answer."""
    for _ in range(count):
        tab.wait_for_event("requestfinished", lambda r: r.url.partition("?")[0].endswith(ending))
