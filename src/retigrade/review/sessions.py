"""The routes by which a browser signs in and out."""

from collections.abc import Callable
from typing import Any

import anyio
from fastapi import APIRouter, Request, Response
from pydantic import BaseModel, Field
from starlette.exceptions import HTTPException

from retigrade.review.access import cookie
from retigrade.review.accounts import MAX_NAME, MAX_PASSWORD, Accounts
from retigrade.review.callers import Caller, Who
from retigrade.review.settings import Settings
from retigrade.review.station import Station


class Credentials(BaseModel):
    name: str = Field(max_length=MAX_NAME)
    password: str = Field(max_length=MAX_PASSWORD)


def session_routes(
    station: Callable[[], Station], accounts: Accounts, settings: Settings
) -> APIRouter:
    routes = APIRouter(prefix="/review", include_in_schema=False)
    one_at_a_time = anyio.CapacityLimiter(1)  # a hash takes 64 MB

    def open_session(sent: Credentials) -> tuple[str, str]:
        if not accounts.in_use:
            raise HTTPException(409, "This station has no accounts. Load the page again.")
        secret, account = accounts.sign_in(sent.name, sent.password), accounts.find(sent.name)
        if account:
            what = "sign-in" if secret else "wrong password"
            station().note_access(Caller(account.name, "account"), what)
        if not (secret and account):
            raise HTTPException(401, "That is not the name and password of an account.")
        return account.name, secret

    @routes.get("/session")
    def session(who: Who) -> dict[str, Any]:
        return {"account": who.name if who.means == "account" else None}

    @routes.post("/session", status_code=204)
    def take_token(request: Request, response: Response) -> None:
        """Without accounts, only a request that has the token gets this far."""
        if settings.token and not accounts.in_use:
            _set_cookie(request, response, *cookie(settings.token))

    @routes.post("/sign-in")
    async def sign_in(sent: Credentials, request: Request, response: Response) -> dict[str, Any]:
        name, secret = await anyio.to_thread.run_sync(open_session, sent, limiter=one_at_a_time)
        _set_cookie(request, response, accounts.cookie, secret)
        return {"account": name}

    @routes.delete("/session", status_code=204)
    def sign_out(who: Who, request: Request, response: Response) -> None:
        if who.means == "account":
            accounts.sign_out(request.cookies[accounts.cookie])
            response.delete_cookie(accounts.cookie)
            station().note_access(who, "sign-out")

    return routes


def _set_cookie(request: Request, response: Response, name: str, value: str) -> None:
    secure = request.headers.get("origin", "").startswith("https:")
    response.set_cookie(name, value, secure=secure, httponly=True, samesite="strict")
