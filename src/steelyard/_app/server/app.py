"""The routes. Nothing is kept between requests, and no value of a request is logged."""

import hmac
import json
import logging
import traceback
from typing import Any

from anyio import CapacityLimiter, to_thread
from fastapi import FastAPI, Request, Response
from starlette.requests import ClientDisconnect

from steelyard import __version__
from steelyard._app.server.openapi import describe_scoring
from steelyard._app.server.scoring import Refusal, ScoreRequest
from steelyard._model.scorer import Scorer
from steelyard.exceptions import SteelyardError

_SMALL_BODY = 4096  # Scoring it takes less time than handing it to a thread.
_THREADS = 4  # Each holds a large request as Python objects.
_log = logging.getLogger("steelyard")


def make_app(scorer: Scorer, token: str | None, max_bytes: int) -> FastAPI:
    app = FastAPI(
        title="steelyard",
        version=__version__,
        description=f"Decides for {scorer.model.goal}. A request may have {max_bytes:,} bytes.",
        openapi_url=None,  # The schema needs the token, and the pages for it load remote scripts.
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
    threads = CapacityLimiter(_THREADS)
    secured: dict[str, Any] = {"security": [{"bearer": []}]} if token else {}

    @app.exception_handler(Refusal)
    async def refuse(request: Request, refusal: Refusal) -> Response:
        response = _json({"detail": str(refusal)}, refusal.status)
        if refusal.status == 401:
            response.headers["WWW-Authenticate"] = "Bearer"
        return response

    @app.get("/health")
    async def health() -> Response:
        return _json({"status": "ok"})

    @app.get("/openapi.json", include_in_schema=False)
    async def openapi(request: Request) -> Response:
        _require_token(request, token)
        schemes = {"securitySchemes": {"bearer": {"type": "http", "scheme": "bearer"}}}
        return _json(app.openapi() | ({"components": schemes} if token else {}))

    @app.post("/score", openapi_extra=describe_scoring(scorer) | secured)
    async def score(request: Request) -> Response:
        _require_token(request, token)
        body = await _body_of(request, max_bytes)
        if len(body) <= _SMALL_BODY and b'"reasons"' not in body:
            return _answer(scorer, body)
        return await to_thread.run_sync(_answer, scorer, body, limiter=threads)

    return app


def _require_token(request: Request, token: str | None) -> None:
    if token is None:
        return
    scheme, _, given = request.headers.get("authorization", "").partition(" ")
    if scheme.lower() != "bearer" or not hmac.compare_digest(
        given.strip().encode(), token.encode()
    ):
        raise Refusal(401, "Send the server's token in the header 'Authorization: Bearer TOKEN'.")


async def _body_of(request: Request, max_bytes: int) -> bytes:
    """Read a request's body up to `max_bytes`. A larger declared length is refused unread."""
    parts, size = [], 0
    if int(request.headers.get("content-length", 0)) <= max_bytes:
        try:
            async for part in request.stream():
                if (size := size + len(part)) > max_bytes:
                    break
                parts.append(part)
            else:
                return b"".join(parts)
        except ClientDisconnect:
            raise Refusal(400, "The request was cut short.") from None
    raise Refusal(413, f"The limit of a request is {max_bytes:,} bytes. Send fewer rows.")


def _answer(scorer: Scorer, body: bytes) -> Response:
    try:
        return _json(ScoreRequest.parse(body).answer(scorer))
    except Refusal:
        raise
    except SteelyardError as error:
        fault = {"row": error.row, "column": error.column} if error.row is not None else {}
        return _json({"detail": str(error), "code": error.code, **fault}, 422)
    except Exception as error:  # Its message may quote a value, so only its place is logged.
        place = "".join(traceback.format_tb(error.__traceback__))
        _log.error("Scoring failed with %s:\n%s", type(error).__name__, place)
        return _json({"detail": "Scoring failed. The server's log says where."}, 500)


def _json(content: Any, status: int = 200) -> Response:
    return Response(json.dumps(content, allow_nan=False), status, media_type="application/json")
