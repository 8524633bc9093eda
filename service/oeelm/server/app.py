"""The ASGI application: access, then the budget of bytes, then the routes."""

from functools import cache
from importlib.metadata import version

from fastapi import FastAPI
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from oeelm.server import page
from oeelm.server.access import Access
from oeelm.server.budget import ByteBudget
from oeelm.server.openapi import describe_api
from oeelm.server.refusals import on_exception
from oeelm.server.routes import TAGS, router
from oeelm.server.service import Service
from oeelm_client.errors import OeelmError

_DESCRIPTION = """
Learns a robot's forward model while the robot runs. The examples below work from top to bottom.

Samples go over the WebSocket `/v1/models/{name}/stream`, which `docs/protocol.md` describes.
"""


def create_app(service: Service) -> FastAPI:
    app = FastAPI(
        title="oeelm",
        version=version("oeelm"),
        description=_DESCRIPTION,
        openapi_tags=[{"name": tag} for tag in TAGS],
        redoc_url=None,
        swagger_ui_oauth2_redirect_url=None,
        redirect_slashes=False,
    )
    app.state.service = service
    app.include_router(router)
    app.router.routes.extend(page.ROUTES)
    app.add_middleware(ByteBudget, service.settings)
    app.add_middleware(Access, service.settings)
    for kind in (OeelmError, HTTPException, ClientDisconnect, Exception):
        app.add_exception_handler(kind, on_exception)
    token = service.settings.token is not None
    app.openapi = cache(lambda: describe_api(app, token))  # type: ignore[method-assign]
    return app
