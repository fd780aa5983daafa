"""The routes. Only a store keeps anything between requests."""

from functools import partial
from typing import Any

from fastapi import FastAPI, Request, Response
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp

from steelyard import __version__
from steelyard._app.server.access import AccessControl
from steelyard._app.server.dispatch import Dispatcher
from steelyard._app.server.messages import Refusal, error_response, json_response
from steelyard._app.server.openapi import (
    describe_erasure,
    describe_health,
    describe_labels,
    describe_scoring,
)
from steelyard._app.server.scoring import answer_scoring, scoring_effort
from steelyard._app.server.store_log import StoreLog
from steelyard._app.server.store_routes import answer_erasure, answer_labels
from steelyard._model.scorer import Scorer
from steelyard._model.store.history_store import HistoryStore


def make_app(
    scorer: Scorer,
    checksum: str,
    token: str | None,
    max_bytes: int,
    store: HistoryStore | None = None,
) -> ASGIApp:
    app = FastAPI(
        title="steelyard",
        version=__version__,
        description=f"Decides for {scorer.model.goal}. A request may have {max_bytes:,} bytes.",
        openapi_url=None,  # The pages for the schema load remote scripts.
        redirect_slashes=False,  # Behind a proxy with TLS, a redirect would lead to plain HTTP.
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
    dispatcher, has_token = Dispatcher(max_bytes), token is not None
    log = StoreLog()
    has_history = scorer.model.schema.history is not None

    @app.get("/health", openapi_extra=describe_health(has_token))
    async def health() -> Response:
        return json_response({"status": "ok", "model_sha256": checksum})

    @app.post("/score", openapi_extra=describe_scoring(scorer, store, has_token))
    async def score(request: Request) -> Response:
        route = log.watching(partial(answer_scoring, scorer, store, log))
        return await dispatcher.respond(request, route, scoring_effort, may_block=has_history)

    if store is not None:

        @app.post("/labels", openapi_extra=describe_labels(scorer, has_token))
        async def labels(request: Request) -> Response:
            return await dispatcher.respond(request, log.watching(partial(answer_labels, store)))

        @app.post("/erase", openapi_extra=describe_erasure(scorer, has_token))
        async def erase(request: Request) -> Response:
            return await dispatcher.respond(request, log.watching(partial(answer_erasure, store)))

    @app.get("/openapi.json", include_in_schema=False)
    async def openapi() -> Response:
        schemes = {"securitySchemes": {"bearer": {"type": "http", "scheme": "bearer"}}}
        return json_response(app.openapi() | ({"components": schemes} if has_token else {}))

    @app.exception_handler(HTTPException)
    async def no_route(request: Request, error: HTTPException) -> Response:
        paths: dict[str, Any] = app.openapi()["paths"]
        routes = ", ".join(f"{verb.upper()} {path}" for path in paths for verb in paths[path])
        message = f"There is no such route. Use {routes} or GET /openapi.json."
        response = error_response(Refusal(error.status_code, "no_such_route", message))
        response.headers.update(error.headers or {})
        return response

    return AccessControl(app, token)
