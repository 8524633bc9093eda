"""The ASGI application: access, then the budget of bytes, then the routes."""

from functools import cache

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Route, WebSocketRoute
from starlette.websockets import WebSocket

from oeelm.server import page
from oeelm.server.http.access import Access
from oeelm.server.http.budget import ByteBudget
from oeelm.server.http.openapi import describe_api
from oeelm.server.http.refusals import json_response, on_exception
from oeelm.server.http.routes import MODEL
from oeelm.server.http.table import ENDPOINTS
from oeelm.server.service import Service
from oeelm.server.stream.connection import serve_stream
from oeelm_client.core.errors import OeelmError


def create_app(service: Service) -> Starlette:
    settings, described = service.settings, cache(describe_api)

    async def stream(socket: WebSocket) -> None:
        await serve_stream(service, socket, socket.path_params["name"])

    async def openapi(_: Request) -> Response:
        return json_response(described(settings.token is not None))

    app = Starlette(
        routes=[
            WebSocketRoute(MODEL + "/stream", stream),
            *(Route(each.path, each.answer, methods=[each.method]) for each in ENDPOINTS),
            Route("/openapi.json", openapi),
            *page.ROUTES,
        ],
        middleware=[Middleware(Access, settings), Middleware(ByteBudget, settings)],
        exception_handlers=dict.fromkeys(
            (OeelmError, HTTPException, ClientDisconnect, Exception), on_exception
        ),
    )
    app.router.redirect_slashes = False
    app.state.service = service
    return app
