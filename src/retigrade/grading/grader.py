"""A loaded model, and the way of one photograph through it."""

import hashlib
import os
from collections.abc import Iterable, Iterator
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path

import numpy as np

from retigrade.errors import NotFundusError, RetigradeError, UnreadablePhotoError
from retigrade.grading.decisions import calibrated, decide, spelt_label
from retigrade.grading.result import Result, Status
from retigrade.grading.runtime import Outputs, Runtime
from retigrade.models import DESCRIPTION_FILE, GRAPH_FILE, ModelFolder, open_model
from retigrade.photos import find_files, from_array, is_picture, read_tags
from retigrade.retina import NoFieldOfViewError, crop_retina, read_crop

Photo = str | os.PathLike[str] | np.ndarray

# Blue over red. Photographs from bluish cameras stay below this; swapped channels go far above.
_MAX_BLUE = 1.5


class Grader:
    """Grades files, folders and RGB arrays, one or many."""

    def __init__(self, folder: ModelFolder) -> None:
        self.folder = folder
        self._description = description = folder.description
        self.runtime = Runtime(folder.path / GRAPH_FILE, description.preprocessing)
        # All that decides a row, besides the photograph.
        deciding = description.model_dump_json(exclude={"provenance"}) + version("retigrade")
        self.settings = hashlib.sha256(deciding.encode()).hexdigest()
        expected = (description.preprocessing.size, len(description.task.classes))
        if (self.runtime.size, self.runtime.classes) != expected:
            raise RetigradeError(
                f"{folder.path / DESCRIPTION_FILE} gives a size or classes that {GRAPH_FILE} "
                "does not have. Undo the edit, or copy the whole model folder again."
            )

    def grade(self, photos: Photo | Iterable[Photo]) -> list[Result]:
        """One result for each file or array, in order. A bad file gets a status and a reason."""
        results = [self.grade_one(photo) for photo in _each(photos)]
        return [replace(r, **vars(read_tags(Path(r.path)))) if r.path else r for r in results]

    def embed(self, photos: Photo | Iterable[Photo]) -> np.ndarray:
        """The penultimate embeddings, (N, d). A photograph that has none is an error."""
        listed = list(_each(photos))
        embeddings = np.empty((len(listed), self.runtime.embedding_width), np.float32)
        for i, photo in enumerate(listed):
            try:
                embeddings[i] = self._run(photo).embedding[0]
            except (UnreadablePhotoError, NoFieldOfViewError) as error:
                name = photo if isinstance(photo, str) else f"Array {i}"
                raise RetigradeError(f"{name} has no embedding: {error}.") from error
        return embeddings

    def _run(self, photo: str | np.ndarray) -> Outputs:
        size = self._description.preprocessing.size
        if isinstance(photo, str):
            return self.runtime.run([read_crop(Path(photo), size)])
        crop = crop_retina(from_array(photo), size)
        red, _, blue = crop.pixels.sum(axis=(0, 1))
        if blue > _MAX_BLUE * red:
            raise RetigradeError(
                "This array is far more blue than red, so it seems to be in OpenCV's BGR order. "
                "Pass array[..., ::-1], or the file's path."
            )
        return self.runtime.run([crop])

    def grade_one(self, photo: str | np.ndarray) -> Result:
        """What the pixels alone say."""
        path = photo if isinstance(photo, str) else None
        if path is not None and not is_picture(Path(path)):
            return self._without_grade(path, "skipped", "the file is not a picture")
        try:
            logits = self._run(photo).logits
        except NotFundusError as error:
            return self._without_grade(path, "not_fundus", str(error))
        except UnreadablePhotoError as error:
            return self._without_grade(path, "unreadable", str(error))
        except NoFieldOfViewError as error:
            return self._without_grade(path, "ungradable", str(error))
        if not np.isfinite(logits).all():
            return self._without_grade(path, "ungradable", "the model gave no finite answer")
        return self.result(path, self.probabilities(logits)[0])

    def probabilities(self, logits: np.ndarray) -> np.ndarray:
        return calibrated(logits, self._description.task, self._description.calibration)

    def result(self, path: str | None, probabilities: np.ndarray) -> Result:
        """The row of a graded photograph."""
        task = self._description.task
        decisions = decide(probabilities[None], task, self._description.thresholds)
        return Result(
            path=path,
            status="graded",
            label=spelt_label(decisions.labels[0], task),
            probabilities={key: float(probabilities[i]) for key, i in task.columns.items()},
            p_refer=float(decisions.p_refer[0]),
            decision="refer" if decisions.refer[0] else "no_refer",
            urgent=bool(decisions.urgent[0]),
            model=self.folder.identity,
        )

    def _without_grade(self, path: str | None, status: Status, reason: str) -> Result:
        return Result(
            path=path,
            status=status,
            reason=reason,
            probabilities=dict.fromkeys(self._description.task.columns),
            decision=None if status == "skipped" else "retake",
            model=self.folder.identity,
        )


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


def load(model: str | Path = "dr") -> Grader:
    """Load a bundled model by name, or a model folder."""
    return Grader(open_model(model))
