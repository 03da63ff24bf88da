"""The routes behind the page's lists and visits. They change with the page."""

from collections.abc import Callable, Collection
from pathlib import Path
from typing import Annotated, Any, TypeVar

import anyio
import fastapi
from fastapi import APIRouter, Header, Query, Request, Response
from pydantic import BaseModel, Field

from retigrade.review import notices
from retigrade.review.assurance import assurance
from retigrade.review.callers import Caller, Who
from retigrade.review.desks import Desks
from retigrade.review.pictures import Pictures
from retigrade.review.refusals import NotFoundError
from retigrade.review.settings import Settings
from retigrade.review.station import Station
from retigrade.review.uploads import Uploads
from retigrade.review.verdicts import Absence, Aside, Identity, Signed, Verdict
from retigrade.review.views import aside_view, visit_view
from retigrade.review.worklist import Search, next_visit, worklist

Number = Annotated[int, fastapi.Path(ge=1, lt=2**63)]
Desk = Annotated[str, Header(alias="Retigrade-Desk", max_length=64)]
Most = Annotated[int, Query(ge=1, le=10**6)]  # lines of a list
Json = dict[str, Any]
Said = TypeVar("Said", bound=Signed)


class Next(Search):
    passed: tuple[int, ...] = ()


class Refused(BaseModel):
    name: str = Field(max_length=1000)
    why: str = Field(max_length=1000)


class Lines(BaseModel):
    heading: str
    names: list[str]


def list_routes(station: Callable[[], Station], desks: Desks, settings: Settings) -> APIRouter:
    routes = APIRouter(prefix="/review", include_in_schema=False)

    def named(search: Search) -> list[str]:
        text = search.text.strip()
        return station().register.patients_named(text) if text else []

    @routes.get("/visits")
    def visits(who: Who, search: Annotated[Search, Query()], desk: Desk = "") -> Json:
        station().note_access(who, "worklist")
        with station().record.reading() as record:
            found = worklist(record, search, who.name, named(search))
        taken = desks.others(desk)
        for row in found["visits"]:
            details = station().register.details(row["patient"], row["date"], row["birth_date"])
            row |= {"details": vars(details), "open_with": taken.get(row["id"], [])}
        return found | {"waiting": station().intake.waiting}

    @routes.post("/next")
    def claim(who: Who, search: Next, desk: Desk = "") -> Json:
        def first_but(taken: Collection[int]) -> int | None:
            with station().record.reading() as record:
                return next_visit(record, search, who.name, {*search.passed, *taken}, named(search))

        return {"id": desks.claim(desk, who, first_but)}

    @routes.delete("/desk", status_code=204)
    def leave(who: Who, desk: Desk = "") -> None:
        desks.seat(desk, who, None)

    @routes.get("/notices")
    def attention(most: Most = 20) -> list[Json]:
        live, why_unnamed = station().notices, station().intake.why_unnamed
        with station().record.reading() as record:
            return notices.attention(record, live, why_unnamed, most)

    @routes.post("/notices/dismissed", status_code=204)
    def dismiss(lines: Lines) -> None:
        with station().record.writing() as record:
            notices.dismiss(record, lines.heading, lines.names)

    @routes.post("/notices/refused", status_code=204)
    def refused(file: Refused) -> None:
        station().note_refusal(file.name, file.why)

    @routes.get("/appointments")
    def appointments(who: Who) -> Json:
        station().note_access(who, "appointments")
        missed = [
            {"patient": each.patient, "date": each.date, "details": vars(each.details)}
            for each in station().register.missed()
        ]
        return {"missed": missed, "has_roster": settings.roster is not None}

    @routes.get("/aside")
    def aside(who: Who, most: Most = 50) -> Json:
        station().note_access(who, "set aside")
        with station().record.reading() as record:
            entries, total = record.set_aside(most)
            return {"photographs": [aside_view(record, each) for each in entries], "total": total}

    @routes.get("/assurance")
    def counts() -> Json:
        shares = {"sample": settings.sample, "second_reading": settings.second_reading}
        with station().record.reading() as record:
            return assurance(record) | shares

    return routes


def visit_routes(station: Callable[[], Station], desks: Desks, uploads: Uploads) -> APIRouter:
    routes = APIRouter(prefix="/review", include_in_schema=False)
    pictures = Pictures(station)
    painters = anyio.CapacityLimiter(2)  # one for each eye

    def view(number: int | None, who: Caller, desk: str = "") -> Json:
        """`event` tells the page which of two answers is the newer."""
        if number is None:
            return {"id": None}
        with station().record.reading() as record:
            seen = visit_view(record, number, who.name) | {"event": record.last_event()}
            recorded = record.visit(number)
        station().note_access(who, "visit", number)
        return seen | {
            "details": vars(station().details_of(recorded)),
            "open_with": desks.others(desk).get(number, []),
            "delivery": station().reports.delivery(number, recorded),
        }

    @routes.get("/visits/{number}")
    def visit(who: Who, number: Number, desk: Desk = "") -> Json:
        seen = view(number, who, desk)
        desks.seat(desk, who, number)
        return seen

    @routes.post("/visits/{number}/absence")
    def absence(who: Who, number: Number, told: Absence, desk: Desk = "") -> Json:
        told, who = _signed(told, who)
        return view(station().record_absence(number, told).visit, who, desk)

    @routes.post("/photographs")
    async def drop(who: Who, request: Request) -> Json:
        def take(file: Path, name: str) -> Json:
            with station().record.reading() as record:
                before = record.last_event()
            entry = station().drop(file)
            told = {"known": entry.arrival <= before, "set_aside": entry.set_aside}
            return view(entry.visit, who) | told

        return await uploads.handle(request, take)

    @routes.get("/photographs/{number}/visit")
    def visit_of(who: Who, number: Number, desk: Desk = "") -> Json:
        entry = station().entry(number)
        if entry.visit is None:
            raise NotFoundError(f"{entry.name} is in no visit any more. Go back to the worklist.")
        return visit(who, entry.visit, desk)

    @routes.get("/photographs/{number}/picture")
    async def picture(
        who: Who,
        number: Number,
        red_free: bool = False,
        evidence: bool = False,
        small: bool = False,
    ) -> Response:
        content, media_type = await anyio.to_thread.run_sync(
            pictures.render, number, who, red_free, evidence, small, limiter=painters
        )
        return Response(content, media_type=media_type)

    @routes.get("/photographs/{number}/layers")
    async def layers(who: Who, number: Number) -> Json:
        return await anyio.to_thread.run_sync(pictures.layers, number, who, limiter=painters)

    @routes.post("/photographs/{number}/review")
    def review(who: Who, number: Number, verdict: Verdict, desk: Desk = "") -> Json:
        verdict, who = _signed(verdict, who)
        return view(station().review(number, verdict).visit, who, desk)

    @routes.post("/photographs/{number}/identity")
    def name(who: Who, number: Number, identity: Identity, desk: Desk = "") -> Json:
        identity, who = _signed(identity, who)
        return view(station().name(number, identity).visit, who, desk)

    @routes.post("/photographs/{number}/aside")
    def set_aside(who: Who, number: Number, aside: Aside, desk: Desk = "") -> Json:
        """Answers with the visit that it joins, or with what remains of the one that it leaves."""
        aside, who = _signed(aside, who)
        former = station().entry(number).visit
        entry = station().set_aside(number, aside)
        try:
            return view(entry.visit or former, who, desk)
        except NotFoundError:
            return view(None, who)

    return routes


def _signed(said: Said, who: Caller) -> tuple[Said, Caller]:
    """An account's name stands, whatever name was sent. Without accounts, the sent one does."""
    if who.means == "account":
        return said.model_copy(update={"grader": who.name}), who
    return said, Caller(said.grader, who.means)
