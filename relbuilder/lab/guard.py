"""Keeps other sites out. Any page in the browser can send a request to a loopback port."""

from __future__ import annotations

from starlette.datastructures import Headers
from starlette.middleware.base import RequestResponseEndpoint
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response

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


async def guard(request: Request, answer: RequestResponseEndpoint) -> Response:
    if _is_own(request.headers) or _is_followed_link(request):
        response = await answer(request)
    else:
        response = PlainTextResponse("The lab answers only its own page.", 403)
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
