"""A run's splits, and the held-out photographs in them that would flatter its figures."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from retigrade.datasets import Example, LabelTable, find_leaks
from retigrade.errors import RetigradeError, listing
from retigrade.files import checksum
from retigrade.models import ModelFolder
from retigrade.photos import patient_id
from retigrade.reporter import Reporter
from retigrade.tables import read_table, write_table
from retigrade.training.folds import split_into_folds
from retigrade.training.provenance import trained_on, warn_of_overlap
from retigrade.training.run_folder import GraderRecord, RunFolder
from retigrade.training.samples import Sample, in_split, prepare_samples, report_splits
from retigrade.training.start import Start


def split_run(
    folder: RunFolder, start: Start, tables: Sequence[LabelTable], reporter: Reporter
) -> tuple[Sequence[Sample], list[Sequence[Sample]]]:
    """The samples of the run and those of each fold, with their leaks marked."""
    task, size = tables[0].task, start.preprocessing.size
    samples = prepare_samples(tables, task, start.recipe, size, folder.crops, reporter)
    groups = {sample.example: sample.group for sample in samples}
    samples = _as_begun(folder, samples, reporter)
    samples, *folds = (
        _with_a_val(mark_crossings(each, groups), folder.begun, reporter)
        for each in (samples, *split_into_folds(samples, task, start.recipe))
    )
    for ancestor in start.ancestors:
        samples = mark_known_to(ancestor, samples)
        held_out = samples if folds else in_split(samples, "val")
        warn_of_overlap(ancestor, [sample.crop.fingerprint for sample in held_out], reporter)
    warn_of_leaks(samples, reporter)
    report_splits(samples, task, reporter)
    return samples, folds


def write_splits(folder: RunFolder, record: GraderRecord, samples: Sequence[Sample]) -> None:
    rows = [s.example.manifest_row(record.task, s.group, s.split) for s in samples]
    folder.begin(record, _checksum(samples), rows)
    if leaks := [row | {"reason": s.leak} for row, s in zip(rows, samples, strict=True) if s.leak]:
        write_table(folder.leaks, leaks)
    else:
        folder.leaks.unlink(missing_ok=True)


def _checksum(samples: Sequence[Sample]) -> str:
    return checksum(
        [
            (s.example.source, s.crop.photo_sha256, s.example.label, s.group, s.split)
            for s in samples
        ]
    )


def _as_begun(folder: RunFolder, samples: Sequence[Sample], reporter: Reporter) -> Sequence[Sample]:
    """A run keeps its split where it has only come to know more patients since it began."""
    stored = folder.stored(GraderRecord)
    if not stored or stored.data_sha256 == _checksum(samples) or not folder.split.exists():
        return samples
    table = read_table(folder.split, lambda row: "split" in row)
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
    reporter.note(f"{folder.path} keeps the split that it began with.")
    return kept


def mark_crossings(samples: Sequence[Sample], groups: Mapping[Example, int]) -> list[Sample]:
    """Mark each held-out sample whose patient, group or copy is in an earlier split too."""
    marked = list(samples)
    leaks = find_leaks([groups[s.example] for s in samples], [s.split for s in samples])
    for i, j in leaks.items():
        why = f"its patient, group or copy is in {samples[j].split}: {_name(samples[j])}"
        marked[i] = replace(samples[i], leak=why)
    return marked


def _with_a_val(samples: Sequence[Sample], begun: bool, reporter: Reporter) -> Sequence[Sample]:
    """Refuse a `val` that leaks wholly, unless a run has `begun` on it and would be lost."""
    if in_split(samples, "val"):
        return samples
    fault = "Every val photograph has its patient, group or copy in train too"
    remedy = "Keep each in one split, or remove the split column."
    if not begun:
        raise RetigradeError(f"{fault}, so none can choose the epoch:{_listed(samples)}\n{remedy}")
    reporter.warn(
        f"{fault}. The run has begun on them and goes on, but its val figures and its calibration "
        "cannot be trusted. Start another with -o."
    )
    return [replace(sample, leak="") if sample.split == "val" else sample for sample in samples]


def mark_known_to(parent: ModelFolder, samples: Sequence[Sample]) -> list[Sample]:
    """Mark each test sample that the model to start from was trained on."""
    known = trained_on(parent, [sample.crop.fingerprint for sample in samples])
    why = f"{parent.identity} seems to have been trained on it"
    return [
        replace(sample, leak=why) if seen and sample.split == "test" and not sample.leak else sample
        for sample, seen in zip(samples, known, strict=True)
    ]


def warn_of_leaks(samples: Sequence[Sample], reporter: Reporter) -> None:
    if count := sum(bool(sample.leak) for sample in samples):
        left = " and ".join(f"{len(in_split(samples, s))} in {s}" for s in ("val", "test"))
        reporter.warn(
            f"Held-out photographs that leak, and count neither in the figures nor in the choice "
            f"of epoch ({count}):{_listed(samples)}\nThat leaves {left}."
        )


def _name(sample: Sample) -> str:
    return f"{sample.example.path.name} ({sample.example.source} row {sample.example.row})"


def _listed(samples: Sequence[Sample]) -> str:
    return listing([f"{_name(s)} is in {s.split}, and {s.leak}" for s in samples if s.leak], 10)
