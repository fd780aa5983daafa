"""Carries a request's body to a route's function, within limits on memory and threads.

A route is a plain function from bytes to JSON, which may block. No value of a request is logged.
"""

from __future__ import annotations

import logging
import traceback
from bisect import bisect_left
from collections.abc import Callable
from typing import Any

from anyio import CapacityLimiter, to_thread
from fastapi import Request, Response
from starlette.requests import ClientDisconnect

from steelyard._app.server.connections import Connection
from steelyard._app.server.messages import Refusal, error_response, json_response
from steelyard.exceptions import SteelyardError

Route = Callable[[bytes], Any]

# Effort is counted in bytes of plain rows. Small, medium and large requests each have their own
# threads, so that none waits behind a much larger one.
_SMALL, _MEDIUM = 2**16, 2**20
_THREADS = (4, 2, 2)
_TRIVIAL = 4096  # This takes less time than handing it to a thread.
_BUFFERED_BODIES = 16  # The server holds this many of the largest bodies, or as many bytes,
_LEAST_BUFFER = 2**24  # and at least this many bytes.
_log = logging.getLogger("steelyard")


class Dispatcher:
    def __init__(self, max_bytes: int) -> None:
        self._max_bytes = max_bytes
        self._max_buffered = max(_BUFFERED_BODIES * max_bytes, _LEAST_BUFFER)
        self._buffered = 0
        self._lanes = [CapacityLimiter(n_threads) for n_threads in _THREADS]

    async def respond(
        self,
        request: Request,
        route: Route,
        effort_of: Callable[[bytes], int] = len,
        *,
        may_block: bool = True,
    ) -> Response:
        """Answer with `route(body)`. Only a route that never blocks may run on the event loop."""
        connection: Connection = request.scope["state"]["connection"]
        parts = bytearray()
        size = 0
        try:
            self._require_size(int(request.headers.get("content-length", 0)))
            async for part in request.stream():
                self._require_size(size + len(part))
                if size + len(part) > _SMALL:  # The cap on connections bounds the small ones.
                    self._require_room(connection, len(part))
                parts += part
                size += len(part)
                self._buffered += len(part)
                connection.credit(len(part))
            connection.hold_back_next_request()
            body = bytes(parts)
            parts.clear()
            effort = effort_of(body)
            if effort <= _TRIVIAL and not may_block:
                return _answer(route, body)
            with connection.working():
                async with self._lanes[bisect_left((_SMALL, _MEDIUM), effort)]:
                    if effort > _SMALL:  # Unread answers may have taken the room meanwhile.
                        self._require_room(connection, 0)
                    return await to_thread.run_sync(_answer, route, body)
            raise ClientDisconnect
        except ClientDisconnect:
            return Response(status_code=400)  # Nobody is left to read it.
        except Refusal as refusal:
            return error_response(refusal)
        finally:
            self._buffered -= size

    def _require_size(self, n_bytes: int) -> None:
        if n_bytes > self._max_bytes:
            raise Refusal(
                413,
                "too_many_bytes",
                f"The limit of a request is {self._max_bytes:,} bytes. Send fewer rows.",
            )

    def _require_room(self, connection: Connection, n_bytes: int) -> None:
        if self._buffered + connection.all_unsent() + n_bytes > self._max_buffered:
            raise Refusal(
                503, "busy", "The server holds too many large requests. Send this one again soon."
            )


def _answer(route: Route, body: bytes) -> Response:
    try:
        return json_response(route(body))
    except SteelyardError as error:
        return error_response(error)
    except Exception as error:  # Its message may quote a value, so only its place is logged.
        place = "".join(traceback.format_tb(error.__traceback__))
        _log.error("A request failed with %s:\n%s", type(error).__name__, place)
        failure = Refusal(500, "failed", "The request failed. The server's log says where.")
        return error_response(failure)
