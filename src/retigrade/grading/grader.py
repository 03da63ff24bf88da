"""A loaded model, and the way of one photograph through the gate and through it."""

import hashlib
import os
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from importlib.metadata import version
from pathlib import Path

import numpy as np

from retigrade.errors import NotFundusError, RetigradeError, UnreadablePhotoError
from retigrade.grading.decisions import calibrated, decide, spelt_label
from retigrade.grading.evidence import evidence_map
from retigrade.grading.gate import Gate, Verdict, is_gate
from retigrade.grading.overlap import overlapped
from retigrade.grading.poor_photographs import disease_shows
from retigrade.grading.result import Result, Status
from retigrade.grading.runtime import Outputs, Runtime
from retigrade.models import DESCRIPTION_FILE, GRAPH_FILE, ModelFolder, open_model
from retigrade.photos import find_files, from_array, is_picture, read_tags
from retigrade.retina import Crop, NoFieldOfViewError, Retina, find_retina, read_retina

Photo = str | os.PathLike[str] | np.ndarray
Change = Callable[[Crop], Crop]

# Blue over red. Photographs from bluish cameras stay below this; swapped channels go far above.
_MAX_BLUE = 1.5


@dataclass(frozen=True)
class Reading:
    """A result, with what was computed on the way to it."""

    result: Result
    retina: Retina | None = None
    crop: Crop | None = None
    outputs: Outputs | None = None  # of a batch of one

    @property
    def logits(self) -> np.ndarray | None:
        return None if self.outputs is None else self.outputs.logits[0]


class Grader:
    """Grades files, folders and RGB arrays, one or many."""

    def __init__(self, folder: ModelFolder, gate: Gate | None = None) -> None:
        if is_gate(folder):
            raise RetigradeError(
                f"{folder.identity} is the quality gate, which grades no disease. It runs before "
                "any other model, and fills the quality column."
            )
        self.folder, self.gate = folder, gate
        self._description = description = folder.description
        self.runtime = Runtime(folder.path / GRAPH_FILE, description.preprocessing)
        # All that decides a row, besides the photograph.
        deciding = [
            each.description.model_dump_json(exclude={"provenance"})
            for each in ([folder, gate.folder] if gate else [folder])
        ]
        deciding += [version("retigrade"), str(gate and gate.min_quality)]
        self.settings = hashlib.sha256("".join(deciding).encode()).hexdigest()
        expected = (description.preprocessing.size, len(description.task.classes))
        if (self.runtime.size, self.runtime.classes) != expected:
            raise RetigradeError(
                f"{folder.path / DESCRIPTION_FILE} gives a size or classes that {GRAPH_FILE} "
                "does not have. Undo the edit, or copy the whole model folder again."
            )

    def grade(self, photos: Photo | Iterable[Photo]) -> list[Result]:
        """One result for each file or array, in order. A bad file gets a status and a reason."""
        results = overlapped(self.grade_one, map(_own_copy, _each(photos)))
        return [r.with_tags(read_tags(Path(r.path))) if r.path else r for r in results]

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
        return evidence_map(*seen, self._description)

    def _ungated(
        self, photo: str | np.ndarray, failure: str, evidence: bool
    ) -> tuple[Retina, Crop, Outputs]:
        try:
            retina, crop = _cropped(photo, self.runtime.size)
        except (UnreadablePhotoError, NoFieldOfViewError) as error:
            raise RetigradeError(f"{failure}: {error}.") from error
        return retina, crop, self.runtime.run([crop], evidence=evidence)

    def grade_one(self, photo: Photo, change: Change | None = None) -> Result:
        """What the pixels alone say. `change` acts on the crop before the gate and the network."""
        return self.read(photo, change, evidence=False).result

    def read(self, photo: Photo, change: Change | None = None, *, evidence: bool = True) -> Reading:
        photo = photo if isinstance(photo, np.ndarray) else os.fspath(photo)
        path = photo if isinstance(photo, str) else None
        change = change or (lambda crop: crop)
        if path is not None and not is_picture(Path(path)):
            return Reading(self._without_grade(path, "skipped", "the file is not a picture"))
        try:
            retina, crop = _cropped(photo, self.runtime.size)
            verdict = self._judge(photo, retina, change)
        except NotFundusError as error:
            return Reading(self._without_grade(path, "not_fundus", str(error)))
        except UnreadablePhotoError as error:
            return Reading(self._without_grade(path, "unreadable", str(error)))
        except NoFieldOfViewError as error:
            quality = 0.0 if self.gate else None
            return Reading(self._without_grade(path, "ungradable", str(error), quality))
        crop = change(crop)
        fundus = verdict.status != "not_fundus"
        outputs = self.runtime.run([crop], evidence=evidence) if fundus else None
        return Reading(self._conclude(path, verdict, crop, outputs), retina, crop, outputs)

    def _judge(self, photo: str | np.ndarray, retina: Retina, change: Change) -> Verdict:
        if self.gate is None:
            return Verdict("graded")
        if self.gate.size > self.runtime.size:  # it was decoded too coarsely for the gate
            retina, _ = _cropped(photo, self.gate.size)
        return self.gate.judge(change(retina.crop(self.gate.size)))

    def _conclude(
        self, path: str | None, verdict: Verdict, crop: Crop, outputs: Outputs | None
    ) -> Result:
        refused = self._without_grade(path, verdict.status, verdict.reason, verdict.quality)
        if outputs is None:
            return refused
        if not np.isfinite(outputs.logits).all():
            return replace(refused, status="ungradable", reason="the model gave no finite answer")
        probabilities = self.probabilities(outputs.logits)[0]
        graded = self.result(path, probabilities)
        if verdict.status == "graded":
            return replace(graded, quality=verdict.quality)
        if graded.decision == "refer" and disease_shows(
            probabilities, crop, self._description.task, self._probabilities_of
        ):
            reason = f"disease shows, though {verdict.reason}"
            return replace(
                refused,
                reason=reason,
                p_refer=graded.p_refer,
                decision="refer",
                urgent=graded.urgent,
            )
        return refused

    def _probabilities_of(self, crop: Crop) -> np.ndarray:
        return self.probabilities(self.runtime.run([crop], evidence=False).logits)[0]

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

    def _without_grade(
        self, path: str | None, status: Status, reason: str | None, quality: float | None = None
    ) -> Result:
        return Result(
            path=path,
            status=status,
            reason=reason,
            quality=quality,
            probabilities=dict.fromkeys(self._description.task.columns),
            decision=None if status == "skipped" else "retake",
            model=self.folder.identity,
        )


def _cropped(photo: str | np.ndarray, size: int) -> tuple[Retina, Crop]:
    if isinstance(photo, str):
        retina = read_retina(Path(photo), size)
        return retina, retina.crop(size)
    retina = find_retina(from_array(photo))
    crop = retina.crop(size)
    red, _, blue = crop.pixels.sum(axis=(0, 1))
    if blue > _MAX_BLUE * red:
        raise RetigradeError(
            "This array is far more blue than red, so it seems to be in OpenCV's BGR order. "
            "Pass array[..., ::-1], or the file's path."
        )
    return retina, crop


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
    model: str | Path = "dr", *, gate: bool = True, min_quality: float | None = None
) -> Grader:
    """Load a bundled model by name, or a model folder, behind the quality gate."""
    if min_quality is not None and not gate:
        raise RetigradeError("--min-quality moves the gate that --no-gate removes. Give one.")
    return Grader(open_model(model), Gate(open_model("gate"), min_quality) if gate else None)
