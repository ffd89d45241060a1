"""What every request has to pass: the host, the token, the origin and the size. Also the access log."""

import asyncio
import hmac
import time
from collections.abc import Callable
from datetime import UTC, datetime
from urllib.parse import urlencode

from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from store.web.access import COOKIE_SECONDS, Access
from store.web.failures import failure

LARGEST_BODY = 10_000_000  # bytes
LARGEST_UPLOAD = 500_000_000  # bytes; an upload goes straight to disk
_SAFE_METHODS = ("GET", "HEAD")
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; connect-src 'self'; "
        "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cache-Control": "no-store",
}


def _is_same(given: str, expected: str) -> bool:
    return hmac.compare_digest(given.encode(), expected.encode())


class Guard:
    def __init__(self, app: ASGIApp, access: Access, log: Callable[[str], None]) -> None:
        self._app, self._access, self._log = app, access, log

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return
        # Routes match the path as it was sent, so that an id may hold an encoded slash.
        path, root = scope["raw_path"].decode("latin-1"), self._access.root
        # A proxy may pass the root on, or take it off.
        scope["path"] = (
            (path.removeprefix(root) or "/") if f"{path}/".startswith(f"{root}/") else path
        )
        scope["state"] = {"root": root}
        request, started, status = Request(scope), time.perf_counter(), 0

        async def send_with_headers(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        fault = ""
        try:
            answer = self._answer_early(request) or self._app
            await answer(scope, _bounded(receive, _largest_body(request)), send_with_headers)
        except asyncio.CancelledError:  # the server is stopping, and has waited long enough
            if not status:
                response = failure(
                    request,
                    503,
                    "unavailable",
                    "The server stopped before it had finished.",
                    "A part may have been stored. Send the request again.",
                )
                await response(scope, receive, send_with_headers)
        except Exception as error:  # its message may quote a document
            fault = f" {type(error).__name__}"
            if not status:
                response = failure(request, 500, "failed", f"The server met an unexpected{fault}.")
                await response(scope, receive, send_with_headers)
        # Log the route's pattern instead of the path, which may hold an id, a search or the token.
        route = getattr(scope.get("route"), "path_format", "-")
        self._log(
            f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ} {request.method} {route} {status} "
            f"{1000 * (time.perf_counter() - started):.0f} ms{fault}"
        )

    def _answer_early(self, request: Request) -> Response | None:
        access, headers = self._access, request.headers
        if request.scope["path"] == "/healthz":
            return None
        host = headers.get("host", "")
        if not access.allows_host(host):
            return failure(
                request,
                400,
                "usage",
                "The Host header names a host that this server does not answer for.",
                "Start it with --allow-host NAME.",
            )
        scheme, _, bearer = headers.get("authorization", "").partition(" ")
        has_bearer = scheme.lower() == "bearer" and _is_same(bearer.strip(), access.token)
        # Browsers send Origin with every request that can change something. So such a request
        # must have that header if it is authenticated only by the cookie.
        origin = headers.get(
            "origin", None if has_bearer or request.method in _SAFE_METHODS else ""
        )
        name, value = access.cookie
        is_link = request.method == "GET" and not request.scope["path"].startswith(("/api/", "//"))
        if is_link and _is_same(request.query_params.get("token", ""), access.token):
            rest = urlencode(
                [item for item in request.query_params.multi_items() if item[0] != "token"]
            )
            query = f"?{rest}" if rest else ""
            response = RedirectResponse(access.root + request.scope["path"] + query, 303)
            is_https = "https" in (request.scope["scheme"], headers.get("x-forwarded-proto"))
            response.set_cookie(
                name,
                value,
                COOKIE_SECONDS,
                path=access.root or "/",
                httponly=True,
                samesite="lax",
                secure=is_https,
            )
            return response
        if not (has_bearer or _is_same(request.cookies.get(name, ""), value)):
            refusal = failure(
                request,
                401,
                "not allowed",
                "The token is missing or wrong.",
                "Open the link that `store serve` printed, or send the header Authorization: Bearer TOKEN.",
            )
            refusal.headers["WWW-Authenticate"] = "Bearer"
            return refusal
        if origin is not None and origin.lower() not in (
            f"http://{host}".lower(),
            f"https://{host}".lower(),
        ):
            return failure(
                request,
                403,
                "not allowed",
                "The request's Origin is not this server.",
                "A proxy has to pass on the Host header, with its port.",
            )
        length = headers.get("content-length", "")
        if length.isdecimal() and int(length) > _largest_body(request):
            return failure(request, 413, "usage", _too_large(_largest_body(request)))
        return None


def _largest_body(request: Request) -> int:
    return LARGEST_UPLOAD if request.scope["path"] == "/upload" else LARGEST_BODY


def _too_large(limit: int) -> str:
    return f"The request is over the limit of {limit // 1_000_000:,} MB."


def _bounded(receive: Receive, limit: int) -> Receive:
    """Wraps `receive` to refuse a body over `limit` bytes, even one without a Content-Length."""
    size = 0

    async def receive_within_limit() -> Message:
        nonlocal size
        message = await receive()
        size += len(message.get("body", b""))
        if size > limit:
            raise HTTPException(413, _too_large(limit))
        return message

    return receive_within_limit
