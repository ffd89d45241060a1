"""Turns errors into responses that name the cause."""

from contextlib import suppress

from fastapi import FastAPI
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import HTMLResponse, Response

from store.errors import StoreError
from store.support.spreadsheet import to_json
from store.text.storable import storable
from store.web.workbench.view import TEMPLATES, Note, View

_STATUS = {
    "usage": 400,
    "not allowed": 403,
    "not found": 404,
    "empty": 409,
    "confirmation required": 409,
    "failed": 422,
    "unavailable": 503,
}


def failure(request: Request, status: int, kind: str, cause: str, advice: str = "") -> Response:
    """Returns an error response: JSON for a program, or a page for a person.

    Workbench pages leave out `advice`, which is written for the command line.
    """
    cause, path = storable(cause)[0], request.scope["path"]
    if path.startswith("/api/") or path.endswith((".json", "/upload")):
        body = {"kind": kind, "cause": cause, "advice": storable(advice)[0]}
        return Response(to_json(body), status, media_type="application/json")
    view: View | None = getattr(request.state, "view", None)
    if view and request.method == "POST" and "referer" in request.headers and status < 500:
        return view.go(None, Note(view.with_changes_since(cause), has_failed=True))
    if view and status < 500:
        with suppress(StoreError):
            return view.page("failure.html", status, cause=cause)
    return HTMLResponse(
        TEMPLATES.get_template("refusal.html").render(
            status=status,
            cause=cause,
            advice=advice,
            root=request.state.root,
            has_tried="token" in request.query_params,
        ),
        status,
    )


def handle_errors(app: FastAPI) -> None:
    @app.exception_handler(StoreError)
    def refused(request: Request, error: StoreError) -> Response:
        return failure(request, _STATUS[error.kind], error.kind, error.cause, error.advice)

    @app.exception_handler(RequestValidationError)
    def invalid(request: Request, error: RequestValidationError) -> Response:
        first = error.errors()[0]
        if first["type"] == "json_invalid":
            return failure(
                request, 400, "usage", f"The body is not valid JSON: {first['ctx']['error']}."
            )
        if isinstance(first.get("input"), bytes):
            return failure(
                request, 415, "usage", "The body needs the header Content-Type: application/json."
            )
        location = ".".join(map(str, first["loc"][1:] or first["loc"]))
        return failure(request, 400, "usage", f"{location[:200]}: {first['msg']}.")

    @app.exception_handler(UnicodeError)
    def undecodable(request: Request, error: UnicodeError) -> Response:
        return failure(request, 400, "usage", "The request holds text that is not valid Unicode.")

    @app.exception_handler(HTTPException)
    def unanswered(request: Request, error: HTTPException) -> Response:
        if error.status_code in (404, 405):
            cause = f"There is nothing to {request.method} at this address."
            return failure(
                request,
                error.status_code,
                "not found",
                cause,
                "/api/openapi.json lists the routes.",
            )
        return failure(request, error.status_code, "usage", error.detail)
