"""The web application: routes, the page's files, and the guards around them."""

import threading
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse

from retigrade.errors import RetigradeError
from retigrade.grading import Grader, Pipeline
from retigrade.reporter import Reporter
from retigrade.review.access import Access
from retigrade.review.accounts import Accounts
from retigrade.review.api import api_routes
from retigrade.review.bodies import BodyLimits
from retigrade.review.desks import Desks
from retigrade.review.downloads import document_routes, export_routes
from retigrade.review.entry import printable
from retigrade.review.letters import Letters
from retigrade.review.refusals import NotFoundError
from retigrade.review.routes import list_routes, visit_routes
from retigrade.review.sessions import session_routes
from retigrade.review.settings import Settings
from retigrade.review.station import Station
from retigrade.review.uploads import Uploads

# Not left to the system's table, which on Windows may call a module plain text.
_MEDIA_TYPES = {
    ".html": "text/html",
    ".css": "text/css",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
}


class StationOnDemand:
    """A server that only answers /v1/grade writes nothing, and needs no folder."""

    def __init__(self, graders: Sequence[Grader], settings: Settings, reporter: Reporter) -> None:
        self._graders, self._settings, self._reporter = graders, settings, reporter
        self._station: Station | None = None
        self._opening = threading.Lock()
        self.notes: list[str] = []  # of a station that was opened at the start
        if settings.keeps_record:
            self.notes = self._open().record.notes  # so that a mistake in any of these shows now

    def __call__(self) -> Station:
        with self._opening:
            if self._station:
                return self._station
            station = self._open()
            for note in station.record.notes:
                self._reporter.note(note)
            return station

    def _open(self) -> Station:
        self._station = Station(self._graders, self._settings)
        self._station.intake.start()
        return self._station

    def close(self) -> None:
        if self._station:
            self._station.close()


def create_app(graders: Sequence[Grader], settings: Settings, station: StationOnDemand) -> FastAPI:
    letters = Letters(settings.letter, graders[0].folder.description.task, settings.recall)
    uploads, desks, accounts = Uploads(settings), Desks(), Accounts(settings.record_folder)
    app = FastAPI(
        title="retigrade",
        summary="Grades colour photographs of the retina. Research software, not a medical device.",
        version=version("retigrade"),
        docs_url=None,  # both load their scripts from a CDN
        redoc_url=None,
        generate_unique_id_function=lambda route: route.name,
        exception_handlers={RetigradeError: _refuse, RequestValidationError: _refuse_fields},
    )
    app.include_router(api_routes(Pipeline(graders), uploads, settings))
    app.include_router(export_routes(station))
    app.include_router(session_routes(station, accounts, settings))
    app.include_router(list_routes(station, desks, settings))
    app.include_router(visit_routes(station, desks, uploads))
    app.include_router(document_routes(station, letters))
    _add_page(app)
    app.add_middleware(Access, settings, accounts)
    app.add_middleware(BodyLimits, settings.max_upload, ("/v1/grade", "/review/photographs"))
    return app


def _add_page(app: FastAPI) -> None:
    """From memory, so no request's path is ever looked up on disk."""
    folder = Path(__file__).with_name("page")
    files = {
        file.relative_to(folder).as_posix(): (file.read_bytes(), _MEDIA_TYPES[file.suffix])
        for file in folder.rglob("*")
        if file.suffix in _MEDIA_TYPES
    }

    @app.get("/page/{name:path}", include_in_schema=False)
    async def page_file(name: str) -> Response:
        if name not in files:
            raise NotFoundError("The page has no such file.")
        content, media_type = files[name]
        return Response(content, media_type=media_type)

    @app.get("/", include_in_schema=False)
    async def page() -> Response:
        return await page_file("index.html")


async def _refuse(_: Request, error: RetigradeError) -> Response:
    return JSONResponse({"detail": printable(str(error))}, getattr(error, "status", 422))


async def _refuse_fields(_: Request, error: RequestValidationError) -> Response:
    faults = (f"{fault['loc'][-1]}: {fault['msg']}" for fault in error.errors())
    return JSONResponse({"detail": printable("; ".join(faults))}, 422)
