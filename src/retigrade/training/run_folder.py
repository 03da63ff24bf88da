"""The files of a run, and whether a command may go on with them."""

import hashlib
import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

from filelock import FileLock, Timeout
from pydantic import ValidationError

from retigrade.errors import RetigradeError, listing
from retigrade.files import replacing
from retigrade.models import Record, Task, explain
from retigrade.photos import patient_id
from retigrade.reporter import Reporter
from retigrade.tables import read_table, write_table
from retigrade.training.recipe import Recipe
from retigrade.training.samples import Sample


class RunRecord(Record):
    """`run.json`: all that must stay the same for a run to resume."""

    format_version: Literal[1] = 1
    recipe: Recipe
    task: Task
    starting_weights: str
    data_sha256: str = ""


class RunFolder:
    def __init__(self, path: Path, name: str | None = None) -> None:
        self.path = path
        self.name = name or path.resolve().name
        self.record = path / "run.json"
        self.recipe = path / "recipe.toml"
        self.split = path / "split.csv"
        self.leaks = path / "leaks.csv"
        self.history = path / "history.csv"
        self.curves = path / "curves.png"
        self.checkpoint = path / "checkpoint.ckpt"
        self.model = path / "model"
        self.crops = path / "crops"
        self.out_of_fold = path / "out_of_fold.csv"
        self.out_of_fold_figures = path / "out_of_fold.json"

    def predictions(self, split: str) -> Path:
        return self.path / f"predictions-{split}.csv"

    def parent_predictions(self, split: str) -> Path:
        return self.path / f"parent-predictions-{split}.csv"

    @property
    def prediction_files(self) -> list[Path]:
        kinds = (self.predictions, self.parent_predictions)
        return [file(split) for file in kinds for split in ("val", "test")]

    @property
    def begun(self) -> bool:
        """Whether there is work to protect. A run that failed in its first epoch starts anew."""
        return self.checkpoint.exists() or self.model.exists()

    def fold(self, number: int) -> "RunFolder":
        return RunFolder(self.path / "folds" / str(number), f"{self.name}-fold-{number}")

    @contextmanager
    def claimed(self) -> Iterator[None]:
        """Hold the folder against a second process, and refuse one that holds other work."""
        tables = (self.split, self.leaks, self.history, self.out_of_fold, self.out_of_fold_figures)
        ours = [*tables, self.recipe, self.curves, self.checkpoint, self.model, self.path / "folds"]
        ours += self.prediction_files
        if not self.record.exists() and (found := [file for file in ours if file.exists()]):
            raise RetigradeError(
                f"{self.path} is not a run, and {found[0]} would be overwritten. "
                "Choose another folder with -o."
            )
        lock = FileLock(self.path / ".lock", timeout=0)
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            lock.acquire()
        except Timeout as error:
            raise RetigradeError(
                f"Another process is training in {self.path}. Wait, or choose another folder. "
                "For processes that are to train together, give --devices and --nodes."
            ) from error
        except OSError as error:
            raise RetigradeError(
                f"-o {self.path} cannot be written: {error.strerror}. Choose another folder."
            ) from error
        try:
            yield
        finally:
            lock.release()

    def check_settings(self, record: RunRecord) -> None:
        if stored := self.stored():
            self.refuse_changes(_settings(stored), _settings(record))

    def refuse_changes(self, before: Mapping[str, Any], now: Mapping[str, Any]) -> None:
        before, now = _flat(before), _flat(now)
        changes = [
            f"{key}: {before.get(key)} before, {now.get(key)} now"
            for key in before | now
            if before.get(key) != now.get(key)
        ]
        if changes:
            raise RetigradeError(
                f"{self.path} was started with other settings:{listing(changes)}\n"
                "Repeat the first command to resume, or choose another folder with -o."
            )

    def as_begun(self, samples: Sequence[Sample], reporter: Reporter) -> Sequence[Sample]:
        """A run keeps its split where it has only come to know more patients since it began."""
        stored = self.stored()
        if not stored or stored.data_sha256 == _checksum(samples) or not self.split.exists():
            return samples
        table = read_table(self.split, lambda row: "split" in row)
        if len(table.rows) != len(samples):
            return samples
        kept = []
        for sample, row in zip(samples, table.rows, strict=True):
            cells = dict(zip(table.header, row.cells, strict=False))
            patient, group, split = (cells.get(name, "") for name in ("patient", "group", "split"))
            same_patient = patient_id(patient) in (None, sample.example.patient)
            if not same_patient or sample.example.split not in ("", split) or not group.isdecimal():
                return samples
            kept.append(replace(sample, group=int(group), split=split))
        if _checksum(kept) != stored.data_sha256:
            return samples
        reporter.note(f"{self.path} keeps the split that it began with.")
        return kept

    def begin(self, record: RunRecord, samples: Sequence[Sample]) -> None:
        """Write what the run consists of, unless it was started on other data."""
        checksum = _checksum(samples)
        if (stored := self.stored()) and stored.data_sha256 != checksum:
            raise RetigradeError(
                f"The labels or photographs have changed since {self.path} was started; "
                f"{self.split} lists what it had. Restore them, or choose another folder with -o."
            )
        record = record.model_copy(update={"data_sha256": checksum})
        for file, text in (
            (self.record, record.model_dump_json(indent=2)),
            (self.recipe, record.recipe.as_toml()),
        ):
            with replacing(file) as draft:
                draft.write_text(text, encoding="utf-8")
        rows = [s.example.manifest_row(record.task, s.group, s.split) for s in samples]
        write_table(self.split, rows)
        leaks = [row | {"reason": s.leak} for row, s in zip(rows, samples, strict=True) if s.leak]
        if leaks:
            write_table(self.leaks, leaks)
        else:
            self.leaks.unlink(missing_ok=True)

    def stored(self) -> RunRecord | None:
        if not self.begun:
            return None
        try:
            return RunRecord.model_validate_json(self.record.read_bytes())
        except ValidationError as error:
            raise RetigradeError(
                f"{self.record} is damaged or from a newer retigrade:{listing(explain(error))}\n"
                "Restore it, upgrade, or choose another folder with -o."
            ) from error


def _checksum(samples: Sequence[Sample]) -> str:
    data = [
        (s.example.source, s.crop.photo_sha256, s.example.label, s.group, s.split) for s in samples
    ]
    return hashlib.sha256(json.dumps(data).encode()).hexdigest()


def _settings(record: RunRecord) -> dict[str, Any]:
    """Those that the weights depend on, as they do not on which grade is urgent."""
    return record.model_dump(exclude={"data_sha256": True, "task": {"urgent_from"}})


def _flat(settings: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for key, value in settings.items():
        flat |= (
            _flat(value, f"{prefix}{key}.") if isinstance(value, dict) else {prefix + key: value}
        )
    return flat
