"""Keeps out other sites and the machine's other users, who can all reach a loopback port."""

from __future__ import annotations

import secrets

from starlette.datastructures import Headers
from starlette.middleware.base import RequestResponseEndpoint
from starlette.requests import Request
from starlette.responses import JSONResponse, PlainTextResponse, Response

#: A site can point a name of its own at 127.0.0.1, and would then count as the same origin.
HOSTS = ("127.0.0.1", "localhost")

_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; "
    "img-src 'self'; font-src 'self'; connect-src 'self'; base-uri 'none'; "
    "form-action 'none'; frame-ancestors 'none'",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}


async def guard(token: str, request: Request, answer: RequestResponseEndpoint) -> Response:
    """The page's files hold no data. Only its questions, which are posted, need the token."""
    given = request.headers.get("x-token") or request.query_params.get("token", "")
    has_token = secrets.compare_digest(given.encode(), token.encode())
    is_opening = request.method == "GET" and has_token
    response: Response
    if not (_is_own(request.headers) or _is_followed_link(request) or is_opening):
        response = PlainTextResponse("The lab answers only its own page.", 403)
    elif request.method == "POST" and not has_token:
        hint = "open the link that `relbuilder lab` printed, and then this one again"
        error = {"message": "this browser does not have the lab's token", "hint": hint}
        response = JSONResponse({"error": error}, 403)
    else:
        response = await answer(request)
    response.headers.update(_HEADERS)
    return response


def _is_own(headers: Headers) -> bool:
    """Programs other than browsers send neither header, and no site speaks through them."""
    own = f"http://{headers['host']}"
    site = headers.get("sec-fetch-site", "none")
    return headers.get("origin", own) == own and site in ("same-origin", "none")


def _is_followed_link(request: Request) -> bool:
    """A link on a course's site may open the page in a tab, which that site cannot read."""
    purpose = (request.headers.get(f"sec-fetch-{name}") for name in ("mode", "dest", "user"))
    return (request.method, request.url.path, *purpose) == (
        "GET",
        "/",
        "navigate",
        "document",
        "?1",
    )
