"""The live page at `/`. Its files are in `static/`, and its charts' script is plotly's own."""

from importlib.util import find_spec
from pathlib import Path

from starlette.routing import Route
from starlette.staticfiles import StaticFiles
from starlette.types import Receive, Scope, Send

_STATIC = Path(__file__).with_name("static")

# Plotly adds its style rules to an empty <style> element, which this hash of no text allows.
_EMPTY_STYLE = "'sha256-47DEQpj8HBSa+/TImW+5JCeuQeRkm5NMpJWZG3hSuFU='"
_POLICY = (
    "default-src 'none'",
    "script-src 'self'",
    f"style-src 'self' {_EMPTY_STYLE}",
    "img-src 'self'",
    "connect-src 'self'",
    "base-uri 'none'",
    "form-action 'none'",
    "frame-ancestors 'none'",
)
_HEADERS = {
    "Content-Security-Policy": "; ".join(_POLICY),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-cache",  # ask each time, so that an upgrade shows at once
}


def _files() -> dict[str, Path]:
    """Each file by its URL's path. Plotly's is found without the cost of importing it."""
    files = {f"/page/{file.relative_to(_STATIC).as_posix()}": file for file in _STATIC.rglob("*.*")}
    files["/"] = files.pop("/page/index.html")
    if (plotly := find_spec("plotly")) and plotly.origin:
        files["/page/plotly.js"] = Path(plotly.origin).with_name("package_data") / "plotly.min.js"
    return files


class _File:
    """An ASGI application that serves one file, or 304 to a browser that has it."""

    def __init__(self, path: Path) -> None:
        self._path = path

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        response = StaticFiles().file_response(self._path, self._path.stat(), scope)
        response.headers.update(_HEADERS)
        await response(scope, receive, send)


ROUTES = [Route(url, _File(path), methods=["GET"]) for url, path in _files().items()]
PATHS = frozenset(route.path for route in ROUTES)  # they hold no data, so they need no token
