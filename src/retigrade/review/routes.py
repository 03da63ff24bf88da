"""The routes behind the page. Only the export is public; the others change with the page."""

import tempfile
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, Literal

import anyio
import fastapi
from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import HTMLResponse

from retigrade.review.access import cookie
from retigrade.review.assurance import assurance
from retigrade.review.entry import Entry, printable
from retigrade.review.export import export_labels
from retigrade.review.letters import Letters
from retigrade.review.pictures import Pictures
from retigrade.review.settings import Settings
from retigrade.review.station import Station
from retigrade.review.uploads import Uploads
from retigrade.review.verdicts import Absence, Identity, Verdict
from retigrade.review.views import visit_view
from retigrade.review.worklist import Search, worklist

Number = Annotated[int, fastapi.Path(ge=1, lt=2**63)]
Json = dict[str, Any]

_TABLES = {
    "csv": "text/csv; charset=utf-8",
    "xlsx": "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
}
# A programme's template gets no script and no network, whatever it holds.
_LETTER_POLICY = (
    "default-src 'none'; style-src 'unsafe-inline'; img-src data:; font-src data:; "
    "form-action 'none'; frame-ancestors 'none'"
)


def export_routes(station: Callable[[], Station]) -> APIRouter:
    routes = APIRouter(prefix="/v1")
    tables: dict[str, Any] = {media_type: {} for media_type in _TABLES.values()}
    one_at_a_time = threading.Lock()  # each holds every review in memory

    @routes.get("/labels", response_class=Response, responses={200: {"content": tables}})
    def labels(format: Literal["csv", "xlsx"] = "csv", unreviewed: bool = False) -> Response:
        """The graders' reviews, as a label table for check, train, evaluate and calibrate."""
        with one_at_a_time, tempfile.TemporaryDirectory(prefix="retigrade-") as folder:
            file = Path(folder) / f"reviews.{format}"
            export_labels(station(), file, unreviewed)
            saved_as = {"Content-Disposition": f'attachment; filename="{file.name}"'}
            return Response(file.read_bytes(), headers=saved_as, media_type=_TABLES[format])

    return routes


def page_routes(
    station: Callable[[], Station], letters: Letters, uploads: Uploads, settings: Settings
) -> APIRouter:
    routes = APIRouter(prefix="/review", include_in_schema=False)
    pictures = Pictures(station)
    painters = anyio.CapacityLimiter(2)  # one for each eye

    def visit_with(entry: Entry) -> Json:
        return visit(entry.visit or 0)

    @routes.post("/session", status_code=204)
    def sign_in(request: Request, response: Response) -> None:
        """Only a request that has the token gets this far."""
        if settings.token:
            secure = request.headers.get("origin", "").startswith("https:")
            name, value = cookie(settings.token)
            response.set_cookie(name, value, secure=secure, httponly=True, samesite="strict")

    @routes.get("/visits")
    def visits(search: Annotated[Search, Query()]) -> Json:
        intake = station().intake
        progress = {"waiting": intake.waiting, "notices": list(map(printable, intake.notices))}
        with station().record.reading() as record:
            return worklist(record, search) | progress

    @routes.get("/visits/{number}")
    def visit(number: Number) -> Json:
        with station().record.reading() as record:
            return visit_view(record, number)

    @routes.get("/visits/{number}/letter")
    def letter(number: Number) -> HTMLResponse:
        with station().record.reading() as record:
            text = letters.write(record.visit(number))
        return HTMLResponse(text, headers={"Content-Security-Policy": _LETTER_POLICY})

    @routes.post("/visits/{number}/absence")
    def absence(number: Number, told: Absence) -> Json:
        return visit_with(station().record_absence(number, told))

    @routes.post("/photographs")
    async def drop(request: Request) -> Json:
        return await uploads.handle(request, lambda file, _: visit_with(station().drop(file)))

    @routes.get("/photographs/{number}/picture")
    async def picture(number: Number, red_free: bool = False, evidence: bool = False) -> Response:
        content, media_type = await anyio.to_thread.run_sync(
            pictures.render, number, red_free, evidence, limiter=painters
        )
        return Response(content, media_type=media_type)

    @routes.post("/photographs/{number}/review")
    def review(number: Number, verdict: Verdict) -> Json:
        return visit_with(station().review(number, verdict))

    @routes.post("/photographs/{number}/identity")
    def name(number: Number, identity: Identity) -> Json:
        return visit_with(station().name(number, identity))

    @routes.get("/assurance")
    def counts() -> Json:
        with station().record.reading() as record:
            return assurance(record) | {"sample": settings.sample}

    return routes
