"""JSON answers, and the refusals that every route shares."""

from __future__ import annotations

import json
from typing import Any

from fastapi import Response

from steelyard.exceptions import ConflictError, DataError, SteelyardError, StoreUnavailableError

_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 503: {"Retry-After": "1"}}


class Refusal(SteelyardError):
    """An error with an HTTP status of its own. Other errors have that of their class."""

    def __init__(self, status: int, code: str, message: str) -> None:
        super().__init__(message, code=code)
        self.status = status


def parsed(body: bytes, example: str) -> Any:
    try:
        return json.loads(body)
    except (ValueError, RecursionError):
        message = f"The body is not valid JSON. Send it like {example}."
        raise Refusal(400, "not_json", message) from None


def wrong_layout(message: str) -> DataError:
    return DataError(message, code="wrong_layout")


def json_response(content: Any, status: int = 200) -> Response:
    body = json.dumps(content, allow_nan=False)
    return Response(body, status, _HEADERS.get(status), "application/json")


def error_response(error: SteelyardError) -> Response:
    content: dict[str, Any] = {"detail": error.notice.worded("server"), "code": error.code}
    if error.row is not None or error.column is not None:
        content |= {"row": error.row, "column": error.column}
    return json_response(content, _status_of(error))


def _status_of(error: SteelyardError) -> int:
    if isinstance(error, Refusal):
        return error.status
    return {ConflictError: 409, StoreUnavailableError: 503}.get(type(error), 422)
