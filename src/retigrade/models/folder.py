"""Opening a model folder, bundled or trained, and making sure that it is whole."""

import hashlib
import json
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from pydantic import ValidationError

from retigrade.errors import RetigradeError, listing, suggestion
from retigrade.files import sha256
from retigrade.models.description import FORMAT_VERSION, Description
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
        text = json.dumps([self.description.checksums[GRAPH_FILE], deciding], sort_keys=True)
        return hashlib.sha256(text.encode()).hexdigest()

    @property
    def identity(self) -> str:
        """Name and short checksum, as in the `model` column."""
        return f"{self.description.name}@{self.checksum[:8]}"

    def verified(self, name: str) -> Path:
        """The path of one of the model's files, once it has matched its checksum."""
        file = self.path / name
        if not file.is_file():
            raise RetigradeError(f"{file} is missing. {_REMEDY}")
        if sha256(file) != self.description.checksums.get(name):
            raise RetigradeError(
                f"{file} is damaged or belongs to another model: it does not match its checksum "
                f"in {DESCRIPTION_FILE}. {_REMEDY}"
            )
        return file


def bundled_names() -> list[str]:
    return sorted(file.parent.name for file in _BUNDLED.glob(f"*/{DESCRIPTION_FILE}"))


def open_model(model: str | Path) -> ModelFolder:
    """Open a bundled name, a model folder, or a run that holds one. `./dr` is never bundled."""
    path = _BUNDLED / model if model in bundled_names() else Path(model)
    if not path.is_dir():
        raise RetigradeError(
            f"'{model}' is neither a model folder nor a bundled model "
            f"({', '.join(bundled_names())}).{suggestion(str(model), bundled_names())}"
        )
    if (path / "model").is_dir() and not (path / DESCRIPTION_FILE).exists():
        path /= "model"
    folder = ModelFolder(path, _read_description(path / DESCRIPTION_FILE))
    folder.verified(GRAPH_FILE)
    return folder


def _read_description(file: Path) -> Description:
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
    try:
        return Description.model_validate(content)
    except ValidationError as error:
        raise RetigradeError(f"{file} is damaged:{listing(explain(error))}\n{_REMEDY}") from error
