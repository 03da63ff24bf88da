"""The routes for other programs. docs/api.md describes them, and they stay as they are."""

from dataclasses import replace
from importlib.metadata import version
from pathlib import Path
from typing import Any, Literal

from fastapi import APIRouter, Request
from fastapi.responses import JSONResponse
from pydantic import BaseModel, ConfigDict, Field

from retigrade.grading import Photograph, Pipeline
from retigrade.grading.model import Model as LoadedModel
from retigrade.grading.result import Status
from retigrade.models import Task, Thresholds
from retigrade.photos import read_tags
from retigrade.review.settings import Settings
from retigrade.review.uploads import Uploads


class Row(BaseModel):
    """A row of `retigrade grade`. It also has `p_<class>` for each class of the model.

    With several models it is the first one's, but `decision`, `urgent` and `reason` are those of
    all together, and `models` has the row of each.
    """

    model_config = ConfigDict(extra="allow")

    path: str = Field(description="The file's name as it was sent")
    patient: str | None
    eye: Literal["left", "right"] | None
    status: Status
    reason: str | None
    quality: float | None
    label: int | str | None
    p_refer: float | None
    decision: Literal["refer", "no_refer", "retake"] | None
    urgent: bool | None
    model: str
    date: str | None
    camera: str | None


class Health(BaseModel):
    status: Literal["ok"] = "ok"
    version: str
    queued: int = Field(description="Uploads that are being received, waiting or graded")
    max_queue: int
    max_upload: int = Field(description="In bytes")


class QualityGate(BaseModel):
    model: str
    min_quality: float


class Model(BaseModel):
    name: str
    model: str = Field(description="Name and short checksum, as in a row")
    task: Task
    thresholds: Thresholds
    gate: QualityGate | None
    lesions: str | None = Field(description="Its lesion model; without one, no oedema is assessed")
    terms: str


class Models(Model):
    """The first model. With several, `models` has each of them."""

    models: list[Model] | None = None


class Refusal(BaseModel):
    detail: str


_UPLOAD = {
    "type": "object",
    "required": ["file"],
    "properties": {"file": {"type": "string", "format": "binary"}},
}


def api_routes(pipeline: Pipeline, uploads: Uploads, settings: Settings) -> APIRouter:
    routes = APIRouter(prefix="/v1")
    refusals = {
        413: f"The file is past the limit of {settings.max_upload:,} bytes",
        422: "There is no `file`",
        503: "The queue is full; try again after `Retry-After` seconds",
    }
    responses: dict[int | str, dict[str, Any]] = {
        status: {"description": text, "model": Refusal} for status, text in refusals.items()
    }
    body = {"required": True, "content": {"multipart/form-data": {"schema": _UPLOAD}}}
    release = version("retigrade")

    def row_of(file: Path, name: str) -> JSONResponse:
        results = tuple(replace(result, path=name) for result in pipeline.grade(file))
        return JSONResponse(_row(Photograph(path=name, tags=read_tags(file), results=results)))

    # The body is no parameter, or FastAPI would receive it before the queue could refuse it.
    @routes.post(
        "/grade", response_model=Row, responses=responses, openapi_extra={"requestBody": body}
    )
    async def grade(request: Request) -> JSONResponse:
        """Grade one file, which is not kept. One that cannot be graded gets a reason."""
        return await uploads.handle(request, row_of)

    @routes.get("/health")
    async def health() -> Health:
        """Answered at once, however long the queue."""
        return Health(
            version=release,
            queued=uploads.queued,
            max_queue=settings.max_queue,
            max_upload=settings.max_upload,
        )

    @routes.get("/model", response_model=Models)
    async def model() -> JSONResponse:
        """What the labels mean, and what decides a referral."""
        each = [_described(model).model_dump(mode="json") for model in pipeline.models]
        return JSONResponse(each[0] | {"models": each} if len(each) > 1 else each[0])

    return routes


def _row(photograph: Photograph) -> dict[str, object]:
    rows = photograph.rows()
    first = rows[0]
    if len(rows) == 1:
        return first.as_row()
    if first.status != "skipped":
        together = photograph.decision
        urgent = None if together.kind == "retake" else together.urgent
        first = replace(first, decision=together.kind, urgent=urgent, reason=together.reason)
    return first.with_tags(photograph.tags).as_row() | {"models": [row.as_row() for row in rows]}


def _described(model: LoadedModel) -> Model:
    described, gate = model.folder.description, model.gate
    return Model(
        name=described.name,
        model=model.identity,
        task=described.task,
        thresholds=described.thresholds,
        gate=gate and QualityGate(model=gate.folder.identity, min_quality=gate.min_quality),
        lesions=model.lesions.folder.identity if model.lesions else None,
        terms=described.provenance.terms,
    )
