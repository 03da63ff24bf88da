"""Who may ask: the Host and Origin headers, and the token."""

import hmac
import ipaddress
import re
import socket

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from retigrade.review.refusals import log_failure
from retigrade.review.settings import Settings, is_loopback

_HOST = re.compile(r"(?:\[([0-9a-f:.]+)\]|([\w.-]+))(?::\d+)?")
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'self'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}


def cookie(token: str) -> tuple[str, str]:
    """Name and value. The page's pictures cannot send a header, so a browser signs in with this."""
    digest = hmac.new(token.encode(), b"page", "sha256").hexdigest()
    return f"retigrade-{digest[:8]}", digest[8:]  # ports share their cookies, so names must differ


class Access:
    """Middleware. It also keeps an unforeseen error's message out of the server's log."""

    def __init__(self, app: ASGIApp, settings: Settings) -> None:
        self._app, self._token = app, settings.token
        self._exposed = not is_loopback(settings.host)
        own = (settings.host, socket.gethostname()) if self._exposed else ()
        self._names = {name.lower() for name in (*own, *settings.allowed_hosts)}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        started = False

        async def with_headers(message: Message) -> None:
            nonlocal started
            if message["type"] == "http.response.start":
                started, headers = True, MutableHeaders(scope=message)
                for name, value in _HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        try:
            await (self._refusal(Request(scope)) or self._app)(scope, receive, with_headers)
        except Exception as error:
            log_failure(error)
            if not started:
                failure = _answer(500, "The server failed. Its log says where.")
                await failure(scope, receive, with_headers)

    def _refusal(self, request: Request) -> Response | None:
        headers, path = request.headers, request.scope["path"]
        host = headers.get("host", "").lower()
        if not self._is_own(host):
            return _answer(403, "This server does not go by that Host. Name it with --allow-host.")
        own_origin = headers.get("origin", "").lower() in ("", f"http://{host}", f"https://{host}")
        # Another site's <img> sends no Origin. Its link to the page itself does no harm.
        own_site = headers.get("sec-fetch-site", "none") in ("none", "same-origin") or path == "/"
        if not (own_origin and own_site):
            return _answer(403, "Requests from the pages of other origins are refused.")
        holds_no_data = path == "/" or path.startswith("/page/")
        if self._token and not holds_no_data and not _has_token(request, self._token):
            refusal = _answer(401, "Send the server's token, as 'Authorization: Bearer TOKEN'.")
            refusal.headers["WWW-Authenticate"] = "Bearer"
            return refusal
        return None

    def _is_own(self, host: str) -> bool:
        """A foreign name that leads here is another site's way in. A bare address cannot be."""
        if not (parts := _HOST.fullmatch(host)):
            return False
        name = parts[1] or parts[2]
        if is_loopback(name) or name in self._names:
            return True
        try:
            ipaddress.ip_address(name)
        except ValueError:
            return False
        return self._exposed


def _has_token(request: Request, token: str) -> bool:
    scheme, _, sent = request.headers.get("authorization", "").partition(" ")
    if scheme.lower() == "bearer":
        return hmac.compare_digest(sent.strip().encode(), token.encode())
    name, value = cookie(token)
    return hmac.compare_digest(request.cookies.get(name, "").encode(), value.encode())


def _answer(status: int, detail: str) -> Response:
    return JSONResponse({"detail": detail}, status)
