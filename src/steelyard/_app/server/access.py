"""Who may call: whoever has the bearer token, or without one, programs on this machine."""

from __future__ import annotations

import hmac
import ipaddress
import os
from dataclasses import dataclass
from functools import lru_cache
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Receive, Scope, Send

from steelyard._app.server.messages import Refusal, error_response
from steelyard.exceptions import InvalidParameterError

TOKEN_VARIABLE = "STEELYARD_TOKEN"


def token_for(host: str) -> str | None:
    """Return the bearer token. It is required beyond loopback, and enforced wherever set."""
    token = os.environ.get(TOKEN_VARIABLE, "").strip()
    if not (token.isascii() and token.isprintable()):
        raise InvalidParameterError(f"{TOKEN_VARIABLE} must be printable ASCII, as a header is.")
    if not token and not _is_loopback(host):
        raise InvalidParameterError(
            f"Other machines may reach {host!r}, so it needs a bearer token. Set {TOKEN_VARIABLE} "
            "to a long random text, or leave --host at 127.0.0.1."
        )
    return token or None


@dataclass(frozen=True)
class AccessControl:
    """Middleware that refuses a caller before any route runs or any body is read."""

    app: ASGIApp
    token: str | None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            if self.token is None:
                _require_local_caller(Headers(scope=scope))
            elif scope["path"] != "/health":
                _require_token(Headers(scope=scope), self.token)
        except Refusal as refusal:
            await error_response(refusal)(scope, receive, send)
        else:
            await self.app(scope, receive, send)


def _require_token(headers: Headers, token: str) -> None:
    scheme, _, given = headers.get("authorization", "").partition(" ")
    if scheme.lower() != "bearer" or not hmac.compare_digest(
        given.strip().encode(), token.encode()
    ):
        raise Refusal(
            401,
            "wrong_token",
            "Send the server's token in the header 'Authorization: Bearer TOKEN'.",
        )


def _require_local_caller(headers: Headers) -> None:
    """Refuse web pages, which reach loopback through a browser, also by DNS rebinding."""
    host, origin = headers.get("host", "localhost"), headers.get("origin", "//localhost")
    if not (_names_loopback(f"//{host}") and _names_loopback(origin)):
        raise Refusal(
            403,
            "foreign_host",
            "Without a token, the headers Host and Origin must name localhost or a loopback "
            f"address. Use one of those, or start the server with {TOKEN_VARIABLE} set.",
        )


@lru_cache(maxsize=16)
def _names_loopback(url: str) -> bool:
    try:
        parts = urlsplit(url)
    except ValueError:
        return False
    return parts.username is None and _is_loopback((parts.hostname or "").removesuffix("."))


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
