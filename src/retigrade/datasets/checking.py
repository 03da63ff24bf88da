"""`check`: everything that is wrong with a labelled set, and a manifest of what is not."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from retigrade.datasets.audit import audit, single_class_tables
from retigrade.datasets.cautions import cautions
from retigrade.datasets.example import Example
from retigrade.datasets.labelling import Labelling
from retigrade.datasets.labels import scan_labels
from retigrade.datasets.problems import ERRORS, Problem, by_kind
from retigrade.datasets.report import write_report
from retigrade.datasets.splits import HELD_OUT_SHARE, assign_splits
from retigrade.errors import UnreadablePhotoError
from retigrade.files import as_paths, sha256
from retigrade.models import Kind
from retigrade.reporter import LogReporter, Reporter
from retigrade.retina import fingerprint, read_crop
from retigrade.tables import check_output, write_table

_CROP_SIZE = 224  # training's default, so that both find the same copies
_PROBLEM_COLUMNS = ("severity", "kind", "table", "row", "path", "other", "detail", "remedy")


@dataclass(frozen=True)
class Findings:
    manifest: list[dict[str, object]]
    problems: list[Problem]  # errors first


@dataclass(frozen=True)
class _Marks:
    photo_sha256: str
    fingerprint: str


def check(
    labels: str | Path | Sequence[str | Path],
    output: str | Path,
    *,
    images: str | Path | None = None,
    target: Sequence[str] = (),
    task: Kind | None = None,
    label_map: Mapping[str, int] | None = None,
    refer_from: int | None = None,
    urgent_from: int | None = None,
    reporter: Reporter | None = None,
) -> Findings:
    """Write `manifest.csv`, `problems.csv` and `report.html` into the folder `output`."""
    reporter, folder, paths = reporter or LogReporter(), Path(output), as_paths(labels)
    manifest_file, problems_file = folder / "manifest.csv", folder / "problems.csv"
    for file in (manifest_file, problems_file):
        check_output(file, inputs=paths)
    targets = (target,) if isinstance(target, str) else tuple(target)
    labelling = Labelling(targets, task, label_map or {}, refer_from, urgent_from=urgent_from)
    tables = scan_labels(paths, labelling, Path(images) if images else None, reporter)
    doubts = list(cautions(tables))
    for doubt in doubts:
        reporter.warn(doubt)
    audited = audit(tables, _marks, reporter)
    found = [problem for table in tables for problem in table.problems]
    found += [*single_class_tables(tables), *audited.problems]
    problems = [problem for own in by_kind(found).values() for problem in own]

    splits = assign_splits(audited.examples, audited.groups, HELD_OUT_SHARE, HELD_OUT_SHARE, seed=0)
    manifest = [
        example.manifest_row(tables[0].task, group, split)
        for example, group, split in zip(audited.examples, audited.groups, splits, strict=True)
    ]
    write_table(manifest_file, manifest, ["path"])
    write_table(problems_file, [_problem_row(problem) for problem in problems], _PROBLEM_COLUMNS)
    write_report(folder / "report.html", tables, audited.examples, splits, problems, doubts)
    return Findings(manifest, problems)


def _marks(example: Example) -> _Marks:
    crop = read_crop(example.path, _CROP_SIZE)
    try:
        return _Marks(sha256(example.path), fingerprint(crop))
    except OSError as error:
        raise UnreadablePhotoError(f"the file cannot be opened: {error.strerror}") from error


def _problem_row(problem: Problem) -> dict[str, object]:
    cells = {
        key: str(value) if isinstance(value, Path) else value
        for key, value in vars(problem).items()
    }
    return {"severity": "error" if problem.kind in ERRORS else "warning"} | cells
