"""A model as Python programs use it, and how models are loaded."""

import re
from collections.abc import Iterable, Sequence
from itertools import islice
from pathlib import Path

import numpy as np

from retigrade.errors import RetigradeError
from retigrade.grading.evidence import evidence_map
from retigrade.grading.gate import Gate
from retigrade.grading.lesion_model import LesionModel
from retigrade.grading.model import Model
from retigrade.grading.overlap import overlapped
from retigrade.grading.photo import Photo, Single, each_crop, each_photo, source_of
from retigrade.grading.pipeline import Pipeline
from retigrade.grading.result import Result
from retigrade.models import (
    RETINOPATHY,
    LesionFolder,
    ModelFolder,
    open_any_model,
    open_lesion_model,
    open_model,
)
from retigrade.photos import read_tags

# In a model's identity or its starting weights: `dr`, or what `calibrate` made of it.
_DR = re.compile(r"(^| )dr(-cal-\w+)?@")


class Grader(Model):
    """Grades files, folders, bytes, Pillow images and RGB arrays. It can be pickled."""

    def grade(self, photos: Photo | Iterable[Photo]) -> list[Result]:
        """One result for each photograph, in order. A bad file gets a status and a reason."""
        pipeline = Pipeline([self])

        def result_of(photo: Single) -> Result:
            (result,) = pipeline.grade(photo)
            if isinstance(photo, np.ndarray):
                return result
            return result.with_tags(read_tags(source_of(photo)))

        return list(overlapped(result_of, each_photo(photos)))

    def embed(self, photos: Photo | Iterable[Photo]) -> np.ndarray:
        """The penultimate embeddings, (N, d). A photograph that has none is an error."""
        crops = each_crop(photos, self.runtime.size, "embedding")
        embeddings = [self.runtime.run([crop]).embedding[0] for _, crop in crops]
        return np.array(embeddings, np.float32).reshape(-1, self.runtime.embedding_width)

    def evidence_map(self, photo: Photo) -> np.ndarray:
        """(H, W) uint8 in the photograph's own frame: where the evidence for a referral lies."""
        found = list(islice(each_crop(photo, self.runtime.size, "map"), 2))
        if len(found) != 1:
            raise RetigradeError("evidence_map takes one photograph. Call it once for each.")
        ((retina, crop),) = found
        return evidence_map(retina, crop, self.run(crop, evidence=True), self.folder.description)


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
    lesion_folders = [folder for folder in opened if isinstance(folder, LesionFolder)]
    if len(lesion_folders) > 1:
        raise RetigradeError("Several lesion models would fill the same columns. Name one.")
    if lesion_folders and not lesions:
        raise RetigradeError("--model names a lesion model that --no-lesions removes. Give one.")
    of_retinopathy = [f for f in folders if f.description.task.classes == RETINOPATHY.classes]
    if lesions and not lesion_folders and any(map(_is_from_dr, of_retinopathy)):
        lesion_folders = [open_lesion_model("lesions")]
    lesion_model = LesionModel(lesion_folders[0]) if lesion_folders else None
    host = (of_retinopathy or folders)[0]
    shared = Gate(open_model("gate"), min_quality) if gate else None
    return [Grader(folder, shared, lesion_model if folder is host else None) for folder in folders]


def _is_from_dr(folder: ModelFolder) -> bool:
    return bool(_DR.search(f"{folder.identity} {folder.description.provenance.starting_weights}"))
