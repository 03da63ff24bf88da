"""Who sends a request."""

from dataclasses import dataclass
from typing import Annotated, Literal

from fastapi import Depends, Request


@dataclass(frozen=True)
class Caller:
    name: str | None  # an account's, or else as it was typed into the page
    means: Literal["account", "token", "localhost"]
    idle: int = 0  # seconds since a person last touched the page that asks


async def _caller(request: Request) -> Caller:
    """`Access` has put it there."""
    return request.scope["caller"]


Who = Annotated[Caller, Depends(_caller)]
