"""The routes for what leaves the station: exports, which are public, reports and letters."""

import tempfile
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Body, Query, Response
from fastapi.responses import HTMLResponse, PlainTextResponse
from pydantic import Field

from retigrade.review.accesses import export_accesses
from retigrade.review.callers import Who
from retigrade.review.entry import printable
from retigrade.review.export import export_labels
from retigrade.review.letters import Letters, in_one_batch
from retigrade.review.refusals import ConflictError, NotFoundError, WithheldError
from retigrade.review.routes import Number
from retigrade.review.station import Station
from retigrade.review.worklist import note_printed

Format = Literal["csv", "xlsx"]
VisitNumber = Annotated[int, Field(ge=1, lt=2**63)]

_TABLES = {
    "csv": "text/csv; charset=utf-8",
    "xlsx": "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
}
_BATCH = 200  # letters
# A programme's template gets no script and no network, whatever it holds.
_LETTER_POLICY = (
    "default-src 'none'; style-src 'unsafe-inline'; img-src data:; font-src data:; "
    "form-action 'none'; frame-ancestors 'none'"
)


def export_routes(station: Callable[[], Station]) -> APIRouter:
    tables: dict[str, Any] = {media_type: {} for media_type in _TABLES.values()}
    routes = APIRouter(prefix="/v1", responses={200: {"content": tables}})
    one_at_a_time = threading.Lock()  # each holds every row in memory

    def download(name: str, format: Format, write: Callable[[Path], None]) -> Response:
        with one_at_a_time, tempfile.TemporaryDirectory(prefix="retigrade-") as folder:
            write(file := Path(folder) / f"{name}.{format}")
            saved_as = {"Content-Disposition": f'attachment; filename="{file.name}"'}
            return Response(file.read_bytes(), headers=saved_as, media_type=_TABLES[format])

    @routes.get("/labels", response_class=Response)
    def labels(who: Who, format: Format = "csv", unreviewed: bool = False) -> Response:
        """The graders' reviews, as a label table for check, train, evaluate and calibrate."""
        station().note_access(who, "export of all" if unreviewed else "export of reviews")
        return download("reviews", format, lambda file: export_labels(station(), file, unreviewed))

    @routes.get("/accesses", response_class=Response)
    def accesses(who: Who, format: Format = "csv") -> Response:
        """Who signed in, and who opened or exported what."""
        station().note_access(who, "export of accesses")
        with station().record.reading() as record:
            return download("accesses", format, lambda file: export_accesses(record, file))

    return routes


def document_routes(station: Callable[[], Station], letters: Letters) -> APIRouter:
    """Each opens in a tab of its own, so a refusal is text for a person."""
    routes = APIRouter(prefix="/review", include_in_schema=False)

    @routes.get("/visits/{number}/report.{ending}")
    def report(who: Who, number: Number, ending: str) -> Response:
        try:
            file = station().reports.file(number, ending, who.name)
        except (NotFoundError, WithheldError) as error:
            return PlainTextResponse(printable(str(error)), error.status)
        station().note_access(who, "report", number)
        shown = "inline" if ending == "pdf" else "attachment"
        saved_as = {"Content-Disposition": f'{shown}; filename="{file.name}"'}
        return Response(file.content, headers=saved_as, media_type=file.media_type)

    @routes.get("/letters")
    def batch(who: Who, visit: Annotated[list[VisitNumber], Query(max_length=_BATCH)]) -> Response:
        try:
            with station().record.reading() as record:
                visits = [record.visit(number) for number in visit]
            text = in_one_batch(
                [letters.write(each, station().details_of(each)) for each in visits]
            )
        except (ConflictError, NotFoundError) as error:
            return PlainTextResponse(printable(str(error)), error.status)
        station().note_access(who, "letter", *visit)
        return HTMLResponse(text, headers={"Content-Security-Policy": _LETTER_POLICY})

    @routes.get("/visits/{number}/letter")
    def letter(who: Who, number: Number) -> Response:
        return batch(who, [number])

    @routes.post("/letters/printed", status_code=204)
    def printed(letters: Annotated[dict[VisitNumber, str], Body()]) -> None:
        with station().record.writing() as record:
            note_printed(record, letters)

    return routes
