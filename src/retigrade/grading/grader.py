"""A model as Python programs use it, and how models are loaded."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np

from retigrade.errors import RetigradeError, UnreadablePhotoError
from retigrade.grading.evidence import evidence_map
from retigrade.grading.gate import Gate
from retigrade.grading.lesion_model import LesionModel
from retigrade.grading.model import Model
from retigrade.grading.overlap import overlapped
from retigrade.grading.pipeline import Photo, Pipeline, cropped
from retigrade.grading.result import Result
from retigrade.grading.runtime import Outputs
from retigrade.models import (
    RETINOPATHY,
    LesionFolder,
    ModelFolder,
    open_any_model,
    open_lesion_model,
    open_model,
)
from retigrade.photos import find_files, read_tags
from retigrade.retina import Crop, NoFieldOfViewError, Retina

# In a model's identity or its starting weights: `dr`, or what `calibrate` made of it.
_DR = re.compile(r"(^| )dr(-cal-\w+)?@")


class Grader(Model):
    """Grades files, folders and RGB arrays, one or many."""

    def grade(self, photos: Photo | Iterable[Photo]) -> list[Result]:
        """One result for each file or array, in order. A bad file gets a status and a reason."""
        graded = overlapped(Pipeline([self]).grade, map(_own_copy, _each(photos)))
        return [r.with_tags(read_tags(Path(r.path))) if r.path else r for (r,) in graded]

    def embed(self, photos: Photo | Iterable[Photo]) -> np.ndarray:
        """The penultimate embeddings, (N, d). A photograph that has none is an error."""
        listed = list(_each(photos))
        embeddings = np.empty((len(listed), self.runtime.embedding_width), np.float32)
        for i, photo in enumerate(listed):
            name = photo if isinstance(photo, str) else f"Array {i}"
            *_, outputs = self._ungated(photo, f"{name} has no embedding", evidence=False)
            embeddings[i] = outputs.embedding[0]
        return embeddings

    def evidence_map(self, photo: Photo) -> np.ndarray:
        """(H, W) uint8 in the photograph's own frame: where the evidence for a referral lies."""
        photo = photo if isinstance(photo, np.ndarray) else os.fspath(photo)
        name = photo if isinstance(photo, str) else "The array"
        seen = self._ungated(photo, f"{name} has no map", evidence=True)
        return evidence_map(*seen, self.folder.description)

    def _ungated(
        self, photo: str | np.ndarray, failure: str, evidence: bool
    ) -> tuple[Retina, Crop, Outputs]:
        try:
            retina, crops = cropped(photo, [self.runtime.size])
        except (UnreadablePhotoError, NoFieldOfViewError) as error:
            raise RetigradeError(f"{failure}: {error}.") from error
        crop = crops[self.runtime.size]
        return retina, crop, self.runtime.run([crop], evidence=evidence)


def _own_copy(photo: str | np.ndarray) -> str | np.ndarray:
    """A camera's stream may fill the same array again while it is being graded."""
    return photo if isinstance(photo, str) else photo.copy()


def _each(photos: Photo | Iterable[Photo]) -> Iterator[str | np.ndarray]:
    if isinstance(photos, str | os.PathLike):
        path = os.fspath(photos)
        yield from find_files(path) if Path(path).is_dir() else [path]
    elif isinstance(photos, np.ndarray) and photos.ndim != 4 and photos.dtype.kind not in "OU":
        yield photos
    elif isinstance(photos, Iterable) and not isinstance(photos, bytes):
        for photo in photos:
            yield from _each(photo)
    else:
        raise RetigradeError(
            f"{type(photos).__name__} is not a photograph. Pass a path or an RGB NumPy array."
        )


def load(
    model: str | Path = "dr",
    *,
    gate: bool = True,
    min_quality: float | None = None,
    lesions: bool = True,
) -> Grader:
    """Load a bundled model by name, or a model folder, behind the quality gate."""
    return load_all([model], gate=gate, min_quality=min_quality, lesions=lesions)[0]


def load_all(
    models: Sequence[str | Path] | None,
    *,
    gate: bool = True,
    min_quality: float | None = None,
    lesions: bool = True,
) -> list[Grader]:
    """The models of `--model`, or without any `dr`, behind one gate.

    A lesion model among them goes with the first grader of retinopathy, or else with the first.
    Without one, `dr` and the models that were made from it bring the bundled one.
    """
    if min_quality is not None and not gate:
        raise RetigradeError("--min-quality moves the gate that --no-gate removes. Give one.")
    opened = {(f := open_any_model(model)).identity: f for model in models or ()}.values()
    folders = [folder for folder in opened if isinstance(folder, ModelFolder)] or [open_model("dr")]
    outliners = [folder for folder in opened if isinstance(folder, LesionFolder)]
    if len(outliners) > 1:
        raise RetigradeError("Several lesion models would fill the same columns. Name one.")
    if outliners and not lesions:
        raise RetigradeError("--model names a lesion model that --no-lesions removes. Give one.")
    of_retinopathy = [f for f in folders if f.description.task.classes == RETINOPATHY.classes]
    if lesions and not outliners and any(map(_is_from_dr, of_retinopathy)):
        outliners = [open_lesion_model("lesions")]
    outliner = LesionModel(outliners[0]) if outliners else None
    host = (of_retinopathy or folders)[0]
    shared = Gate(open_model("gate"), min_quality) if gate else None
    return [Grader(folder, shared, outliner if folder is host else None) for folder in folders]


def _is_from_dr(folder: ModelFolder) -> bool:
    return bool(_DR.search(f"{folder.identity} {folder.description.provenance.starting_weights}"))
