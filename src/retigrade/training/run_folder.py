"""The files of a run, and whether a command may go on with them."""

import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, ClassVar, Literal, TypeVar

import tomli_w
from filelock import FileLock, Timeout
from pydantic import ValidationError

from retigrade.errors import RetigradeError, listing
from retigrade.files import replacing
from retigrade.models import Record, Task, explain
from retigrade.tables import write_table
from retigrade.training.recipe import Recipe, settings_of

AnyRecord = TypeVar("AnyRecord", bound=Record)


class RunRecord(Record):
    """All that must stay the same for a run to resume."""

    data: ClassVar[str] = "labels or photographs"

    format_version: Literal[1] = 1
    recipe: Record
    starting_weights: str
    data_sha256: str = ""


class GraderRecord(RunRecord):
    recipe: Recipe
    task: Task


def read_record(file: Path, form: type[AnyRecord]) -> AnyRecord:
    try:
        return form.model_validate_json(file.read_bytes())
    except ValidationError as error:
        raise RetigradeError(
            f"{file} is damaged or from a newer retigrade:{listing(explain(error))}\n"
            "Restore it, upgrade, or choose another folder with -o."
        ) from error


class RunFolder:
    """Each kind of run has a `record` of its own name, so that none takes over another's folder."""

    def __init__(self, path: Path, name: str | None = None, record: str = "run.json") -> None:
        self.path = path
        self.name = name or path.resolve().name
        self.record = path / record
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
        return self.record.exists() and (self.model.exists() or any(self.path.glob("*.ckpt")))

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

    @contextmanager
    def new_model(self) -> Iterator[Path]:
        """A folder to fill, which becomes `model` only once it is checked and whole."""
        draft = self.path / ".model"
        shutil.rmtree(draft, ignore_errors=True)
        draft.mkdir()
        yield draft
        draft.rename(self.model)

    def stored(self, form: type[AnyRecord]) -> AnyRecord | None:
        return read_record(self.record, form) if self.begun else None

    def check_settings(self, record: RunRecord) -> None:
        before, now = _settings(self.stored(type(record)) or record), _settings(record)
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

    def begin(self, record: RunRecord, checksum: str, rows: Sequence[Mapping[str, object]]) -> None:
        """Write what the run consists of, unless it was started on data of another `checksum`."""
        if (stored := self.stored(type(record))) and stored.data_sha256 != checksum:
            raise RetigradeError(
                f"The {record.data} have changed since {self.path} was started; "
                f"{self.split} lists what it had. Restore them, or choose another folder with -o."
            )
        with replacing(self.record) as draft:
            record = record.model_copy(update={"data_sha256": checksum})
            draft.write_text(record.model_dump_json(indent=2), encoding="utf-8")
        self.write_recipe(record.recipe)
        write_table(self.split, rows)

    def write_recipe(self, recipe: Record) -> None:
        with replacing(self.recipe) as draft:
            draft.write_text(tomli_w.dumps(settings_of(recipe)), encoding="utf-8")


def _settings(record: RunRecord) -> dict[str, Any]:
    """Those that the weights depend on, as they do not on which grade is urgent."""
    return _flat(record.model_dump(exclude={"data_sha256": True, "task": {"urgent_from"}}))


def _flat(settings: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for key, value in settings.items():
        flat |= (
            _flat(value, f"{prefix}{key}.") if isinstance(value, dict) else {prefix + key: value}
        )
    return flat
