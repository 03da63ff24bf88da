"""The files of a run with `--masks`, and whether a command may go on with them."""

import hashlib
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

import tomli_w
from pydantic import ValidationError

from retigrade.errors import RetigradeError, listing
from retigrade.files import replacing
from retigrade.models import Record, explain
from retigrade.tables import write_table
from retigrade.training.outlines.recipe import OutlineRecipe
from retigrade.training.outlines.samples import Sample
from retigrade.training.run_folder import RunFolder


class OutlineRecord(Record):
    """`outlines.json`: all that must stay the same for a run to resume."""

    format_version: Literal[1] = 1
    recipe: OutlineRecipe
    starting_weights: str
    data_sha256: str = ""


class OutlineFolder:
    def __init__(self, path: Path) -> None:
        self.files = RunFolder(path)
        # Under a name of its own, so that neither kind of run takes over the other's folder.
        self.files.record = path / "outlines.json"

    def check_settings(self, record: OutlineRecord) -> None:
        if stored := self._stored():
            before, now = (each.model_dump(exclude={"data_sha256"}) for each in (stored, record))
            self.files.refuse_changes(before, now)

    def begin(self, record: OutlineRecord, samples: Sequence[Sample]) -> None:
        """Write what the run consists of, unless it was started on other data."""
        checksum = hashlib.sha256(json.dumps(list(map(_content, samples))).encode()).hexdigest()
        if (stored := self._stored()) and stored.data_sha256 != checksum:
            raise RetigradeError(
                f"The labels, masks or photographs have changed since {self.files.path} was "
                "started. Restore them, or choose another folder with -o."
            )
        with replacing(self.files.record) as draft:
            record = record.model_copy(update={"data_sha256": checksum})
            draft.write_text(record.model_dump_json(indent=2), encoding="utf-8")
        with replacing(self.files.recipe) as draft:
            settings = record.recipe.model_dump(mode="json", exclude_none=True)
            draft.write_text(tomli_w.dumps(settings), encoding="utf-8")
        write_table(self.files.split, list(map(_row, samples)))

    def _stored(self) -> OutlineRecord | None:
        """None until there is work to protect."""
        if not self.files.model.exists() and not any(self.files.path.glob("*.ckpt")):
            return None
        try:
            return OutlineRecord.model_validate_json(self.files.record.read_bytes())
        except (OSError, ValidationError) as error:
            faults = explain(error) if isinstance(error, ValidationError) else [str(error)]
            raise RetigradeError(
                f"{self.files.record} is damaged or from a newer retigrade:{listing(faults)}\n"
                "Restore it, upgrade, or choose another folder with -o."
            ) from error


def _content(sample: Sample) -> tuple[object, ...]:
    photo, masks = sample.photo, sample.masks and sample.masks.name
    labels = (photo.example.label, photo.has, photo.oedema, photo.landmarks, photo.eye, masks)
    return (sample.source, sample.cached.sha256, sample.split, *labels)


def _row(sample: Sample) -> dict[str, object]:
    return {
        "path": str(sample.photo.example.path.absolute()),
        "source": sample.source,
        "group": sample.group,
        "split": sample.split,
    }
