"""A model folder, bundled or trained: opening it whole, and writing its description."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from retigrade.errors import RetigradeError, listing, suggestion
from retigrade.files import checksum, replacing, sha256
from retigrade.models.description import FORMAT_VERSION, Description
from retigrade.models.fingerprints import FINGERPRINTS_FILE, pack, unpack
from retigrade.models.lesions import INT8_FILE, LANDMARKS_FILE, LesionDescription
from retigrade.models.record import explain

DESCRIPTION_FILE = "model.json"
GRAPH_FILE = "model.onnx"
WEIGHTS_FILE = "weights.safetensors"

_BUNDLED = Path(__file__).parent / "bundled"
_REMEDY = "Copy the whole model folder again, or reinstall retigrade if the model is bundled."


@dataclass(frozen=True)
class ModelFolder:
    path: Path
    description: Description

    @cached_property
    def checksum(self) -> str:
        """Of all that decides: the network, its task, preparation, calibration and thresholds."""
        deciding = self.description.model_dump(
            mode="json", include={"task", "preprocessing", "calibration", "thresholds"}
        )
        return checksum([self.description.checksums[GRAPH_FILE], deciding])

    @property
    def identity(self) -> str:
        """Name and short checksum, as in the `model` column."""
        return f"{self.description.name}@{self.checksum[:8]}"

    def verified(self, name: str) -> Path:
        """The path of one of the model's files, once it has matched its checksum."""
        return _verified(self.path / name, self.description.checksums)


@dataclass(frozen=True)
class LesionFolder:
    path: Path
    description: LesionDescription

    @cached_property
    def checksum(self) -> str:
        """Of all that decides: the networks and the thresholds."""
        deciding = self.description.model_dump(mode="json", include={"counting", "checksums"})
        deciding["checksums"].pop(FINGERPRINTS_FILE, None)
        return checksum(deciding)

    @property
    def identity(self) -> str:
        return f"{self.description.name}@{self.checksum[:8]}"

    @property
    def has_landmarks(self) -> bool:
        return LANDMARKS_FILE in self.description.checksums


def bundled_names() -> list[str]:
    return sorted(file.parent.name for file in _BUNDLED.glob(f"*/{DESCRIPTION_FILE}"))


def open_any_model(model: str | Path) -> ModelFolder | LesionFolder:
    """Open a bundled name, a model folder, or a run that holds one. `./dr` is never bundled."""
    path = _BUNDLED / model if model in bundled_names() else Path(model)
    if not path.is_dir():
        raise RetigradeError(
            f"'{model}' is neither a model folder nor a bundled model "
            f"({', '.join(bundled_names())}).{suggestion(str(model), bundled_names())}"
        )
    if (path / "model").is_dir() and not (path / DESCRIPTION_FILE).exists():
        path /= "model"
    description = _read_description(path / DESCRIPTION_FILE)
    _verified(path / GRAPH_FILE, description.checksums)
    if isinstance(description, Description):
        return ModelFolder(path, description)
    for name in (LANDMARKS_FILE, INT8_FILE):
        if name in description.checksums:
            _verified(path / name, description.checksums)
    return LesionFolder(path, description)


def open_model(model: str | Path) -> ModelFolder:
    """As `open_any_model`, where a grader is needed."""
    folder = open_any_model(model)
    if isinstance(folder, LesionFolder):
        raise RetigradeError(
            f"'{model}' outlines lesions and gives no grade. Name a grader here, such as dr."
        )
    return folder


def open_lesion_model(model: str | Path) -> LesionFolder:
    folder = open_any_model(model)
    if isinstance(folder, ModelFolder):
        raise RetigradeError(
            f"'{model}' outlines no lesions. Name a model that `train --masks` wrote."
        )
    return folder


def write_description(folder: Path, description: Description | LesionDescription) -> None:
    """Write `model.json` in the newest version, and the fingerprints beside it."""
    fingerprints = description.provenance.fingerprints
    with replacing(folder / FINGERPRINTS_FILE) as draft:
        draft.write_bytes(pack(fingerprints))
    content = description.model_dump(mode="json")
    if isinstance(description, Description):
        content["format_version"] = FORMAT_VERSION
    content["checksums"][FINGERPRINTS_FILE] = sha256(folder / FINGERPRINTS_FILE)
    content["provenance"]["fingerprints"] = {split: len(own) for split, own in fingerprints.items()}
    with replacing(folder / DESCRIPTION_FILE) as draft:
        draft.write_text(json.dumps(content, indent=1, ensure_ascii=False) + "\n", encoding="utf-8")


def _verified(file: Path, checksums: Mapping[str, str]) -> Path:
    if not file.is_file():
        raise RetigradeError(f"{file} is missing. {_REMEDY}")
    if sha256(file) != checksums.get(file.name):
        raise RetigradeError(
            f"{file} is damaged or belongs to another model: it does not match its checksum "
            f"in {DESCRIPTION_FILE}. {_REMEDY}"
        )
    return file


def _read_description(file: Path) -> Description | LesionDescription:
    try:
        content = json.loads(file.read_bytes())
    except OSError as error:
        raise RetigradeError(f"{file} cannot be opened: {error.strerror}. {_REMEDY}") from error
    except ValueError as error:
        raise RetigradeError(f"{file} is not valid JSON: {error}. {_REMEDY}") from error
    version = content.get("format_version") if isinstance(content, dict) else None
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise RetigradeError(
            f"{file} has format version {version}, and this retigrade reads up to "
            f"{FORMAT_VERSION}. Upgrade retigrade."
        )
    _fill_in_fingerprints(content, file)
    try:
        if isinstance(content, dict) and content.get("kind") == "lesions":
            return LesionDescription.model_validate(content)
        return Description.model_validate(content)
    except ValidationError as error:
        raise RetigradeError(f"{file} is damaged:{listing(explain(error))}\n{_REMEDY}") from error


def _fill_in_fingerprints(content: Any, file: Path) -> None:
    """Put the fingerprints in the place of their counts. Version 1 has them there already."""
    match content:
        case {"checksums": dict(checksums), "provenance": {"fingerprints": dict(counts)}}:
            if not counts or not all(isinstance(count, int) for count in counts.values()):
                return
            packed = _verified(file.with_name(FINGERPRINTS_FILE), checksums).read_bytes()
            try:
                content["provenance"]["fingerprints"] = unpack(packed, counts)
            except ValueError as error:
                raise RetigradeError(
                    f"{file} is damaged: provenance.fingerprints: {error}. {_REMEDY}"
                ) from error
