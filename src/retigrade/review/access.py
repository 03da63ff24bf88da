"""Who may ask: the Host and Origin headers, the token and the accounts."""

import hmac
import ipaddress
import re
import socket
from urllib.parse import unquote

import anyio
from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from retigrade.review.accounts import MAX_NAME, Accounts
from retigrade.review.callers import Caller
from retigrade.review.refusals import UnavailableError, log_failure
from retigrade.review.settings import Settings, is_loopback

_HOST = re.compile(r"(?:\[([0-9a-f:.]+)\]|([\w.-]+))(?::\d+)?")
_NOT_OF_THE_RECORD = ("/v1/grade", "/v1/health", "/v1/model", "/openapi.json")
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

    def __init__(self, app: ASGIApp, settings: Settings, accounts: Accounts) -> None:
        self._app, self._token, self._accounts = app, settings.token, accounts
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
            await (await self._refusal(Request(scope)) or self._app)(scope, receive, with_headers)
        except Exception as error:
            log_failure(error)
            if not started:
                failure = _answer(500, "The server failed. Its log says where.")
                await failure(scope, receive, with_headers)

    async def _refusal(self, request: Request) -> Response | None:
        headers, path = request.headers, request.scope["path"]
        host = headers.get("host", "").lower()
        if not self._is_own(host):
            return _answer(403, "This server does not go by that Host. Name it with --allow-host.")
        own_origin = headers.get("origin", "").lower() in ("", f"http://{host}", f"https://{host}")
        # Another site's <img> sends no Origin. Its link to the page itself does no harm.
        own_site = headers.get("sec-fetch-site", "none") in ("none", "same-origin") or path == "/"
        if not (own_origin and own_site):
            return _answer(403, "Requests from the pages of other origins are refused.")
        if path in ("/", "/review/sign-in") or path.startswith("/page/"):  # they hold no data
            return None
        try:
            request.scope["caller"] = await self._caller(request)
        except UnavailableError as error:
            return _answer(503, str(error))
        return None if request.scope["caller"] else self._unauthorised(path)

    async def _caller(self, request: Request) -> Caller | None:
        """With accounts, the token opens the routes for programs, and not the page."""
        path, token, idle = request.scope["path"], self._token, _idle(request)
        typed = unquote(request.headers.get("retigrade-grader", ""))
        typed = (typed or request.query_params.get("grader", "")).strip()[:MAX_NAME]
        if not self._accounts.in_use:
            if token and not (_is_bearer(request, token) or _has_cookie(request, token)):
                return None
            return Caller(typed or None, "token" if token else "localhost", idle)
        if token and _is_bearer(request, token) and not path.startswith("/review"):
            return Caller(None, "token")
        if not token and path in _NOT_OF_THE_RECORD:
            return Caller(None, "localhost")
        secret = request.cookies.get(self._accounts.cookie, "")
        name = await anyio.to_thread.run_sync(self._accounts.signed_in, secret, idle)
        # Someone else may have signed in from another tab, whose name this page must not use.
        return Caller(name, "account", idle) if name and typed in ("", name) else None

    def _unauthorised(self, path: str) -> Response:
        means = "account" if self._accounts.in_use else "token"
        detail = "Send the server's token, as 'Authorization: Bearer TOKEN'."
        if means == "account" and path.startswith("/review"):
            detail = "Sign in to your account on the station's page."
        elif not self._token:
            detail = "This station has accounts. For programs, start it with RETIGRADE_TOKEN."
        return JSONResponse(
            {"detail": detail, "sign_in": means}, 401, {"WWW-Authenticate": "Bearer"}
        )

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


def _is_bearer(request: Request, token: str) -> bool:
    scheme, _, sent = request.headers.get("authorization", "").partition(" ")
    return scheme.lower() == "bearer" and hmac.compare_digest(sent.strip().encode(), token.encode())


def _has_cookie(request: Request, token: str) -> bool:
    name, value = cookie(token)
    return hmac.compare_digest(request.cookies.get(name, "").encode(), value.encode())


def _idle(request: Request) -> int:
    """A page that refreshes itself says how long nobody has touched it."""
    seconds = request.headers.get("retigrade-idle", "")
    return int(seconds) if re.fullmatch(r"[0-9]{1,9}", seconds) else 0


def _answer(status: int, detail: str) -> Response:
    return JSONResponse({"detail": detail}, status)
