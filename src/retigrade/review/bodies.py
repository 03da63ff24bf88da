"""Limits on the size and pace of a request's body."""

from contextlib import suppress

import anyio
from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

_SMALL = 65_536  # bytes: any body but an upload, and an upload's wrapping
_PATIENCE = 30  # seconds of silence
_DRAIN = 2  # seconds


class BodyLimits:
    """Middleware. Only the `upload_paths` take a large body."""

    def __init__(self, app: ASGIApp, max_upload: int, upload_paths: tuple[str, ...]) -> None:
        self._app, self._max_upload, self._upload_paths = app, max_upload, upload_paths

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http":
            upload = self._max_upload if scope["path"] in self._upload_paths else 0
            body = _Body(Headers(scope=scope), receive, send, upload)
            receive, send = body.receive, body.send
        await self._app(scope, receive, send)


def too_large(limit: int) -> HTTPException:
    return HTTPException(413, f"That is past the limit of {limit:,} bytes. Send a smaller file.")


class _Body:
    def __init__(self, headers: Headers, receive: Receive, send: Send, upload: int) -> None:
        self._receive, self._send, self._upload = receive, send, upload
        self._declared = int(headers.get("content-length", 0))
        self._received = 0
        self._unread = bool(self._declared or "transfer-encoding" in headers)
        self._held_back = "expect" in headers  # until the server asks for it

    async def receive(self) -> Message:
        if not self._unread:
            return await self._receive()
        self._check(self._declared)
        try:
            with anyio.fail_after(_PATIENCE):
                message = await self._next()
        except TimeoutError as error:
            raise HTTPException(408, "The upload stalled. Send it again.") from error
        self._check(self._received)
        return message

    async def send(self, message: Message) -> None:
        if message["type"] == "http.response.start" and not self._held_back:
            # A client that is still sending would see a broken connection, and not the refusal.
            with suppress(TimeoutError), anyio.fail_after(_DRAIN):
                while self._unread:
                    await self._next()
        await self._send(message)

    async def _next(self) -> Message:
        self._held_back = False
        message = await self._receive()
        self._received += len(message.get("body", b""))
        self._unread = message.get("more_body", False)
        return message

    def _check(self, size: int) -> None:
        if size > self._upload + _SMALL:
            raise too_large(self._upload or _SMALL)
