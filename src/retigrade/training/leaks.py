"""Held-out photographs that would flatter the figures, because the model has met their like."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from retigrade.datasets import Example, find_leaks
from retigrade.errors import RetigradeError, listing
from retigrade.models import ModelFolder
from retigrade.reporter import Reporter
from retigrade.retina import find_copies
from retigrade.training.samples import Sample, in_split


def mark_crossings(samples: Sequence[Sample], groups: Mapping[Example, int]) -> list[Sample]:
    """Mark each held-out sample whose patient, group or copy is in an earlier split too."""
    marked = list(samples)
    leaks = find_leaks([groups[s.example] for s in samples], [s.split for s in samples])
    for i, j in leaks.items():
        why = f"its patient, group or copy is in {samples[j].split}: {_name(samples[j])}"
        marked[i] = replace(samples[i], leak=why)
    return marked


def with_a_val(samples: Sequence[Sample], begun: bool, reporter: Reporter) -> Sequence[Sample]:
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
    known = _known_to(parent, samples)
    why = f"{parent.identity} seems to have been trained on it"
    return [
        replace(sample, leak=why) if seen and sample.split == "test" and not sample.leak else sample
        for sample, seen in zip(samples, known, strict=True)
    ]


def _known_to(parent: ModelFolder, samples: Sequence[Sample]) -> list[bool]:
    trained_on = parent.description.provenance.fingerprints.get("train", ())
    fingerprints = [sample.crop.fingerprint for sample in samples]
    return [len(copies) > 0 for copies in find_copies(fingerprints, trained_on)]


def warn_of_overlap(held_out: Sequence[Sample], parent: ModelFolder, reporter: Reporter) -> None:
    if count := sum(_known_to(parent, held_out)):
        reporter.warn(
            f"{parent.identity} seems to have been trained on {count} of the photographs in val or "
            "in the folds, which flatters their figures."
        )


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
