"""Rows that would flatter a model: it has seen their patient, or an earlier split has."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from retigrade.datasets import find_leaks
from retigrade.errors import RetigradeError, UnreadablePhotoError, listing
from retigrade.evaluation.cohort.reference import Reference
from retigrade.evaluation.cohort.sample import Labelled, Sample, with_groups
from retigrade.grading import Grader, overlapped
from retigrade.reporter import Reporter
from retigrade.retina import NoFieldOfViewError, find_copies, fingerprint, read_retina

_SEEN_AS = {
    "train": "was trained on",
    "val": "had its epoch and calibration chosen on",
    "calibration": "was calibrated on",
}
USES = tuple(_SEEN_AS)
FOR_CHOOSING = ("val", "calibration")


def with_fingerprints(sample: Sample, graders: Sequence[Grader], reporter: Reporter) -> Sample:
    """Before any grading, which is then spared for the rows that leak."""
    sizes = {grader.folder.identity: grader.runtime.size for grader in graders}

    def marked(row: Labelled) -> Labelled:
        try:
            retina = read_retina(row.example.path, max(sizes.values()))
        except (UnreadablePhotoError, NoFieldOfViewError):  # grading will name it
            return row
        prints = {model: fingerprint(retina.crop(size)) for model, size in sizes.items()}
        return replace(row, fingerprints=prints)

    rows, count = [], len(sample.found)
    for row in overlapped(marked, [*sample.found, *sample.earlier]):
        rows.append(row)
        reporter.progress("Looking for leaks", len(rows), count + len(sample.earlier))
    return with_groups(replace(sample, found=rows[:count], earlier=rows[count:]))


def in_the_table(sample: Sample, reference: Reference) -> dict[int, str]:
    """Held-out rows whose patient, group or copy is in an earlier split."""
    rows = [*sample.found, *sample.earlier]
    crossing = find_leaks([row.group for row in rows], [row.example.split for row in rows])
    why = {}
    for i, row in enumerate(sample.found):
        if row.example in reference.table.leaks:
            why[i] = reference.table.leaks[row.example]
        elif i in crossing:
            other = rows[crossing[i]].example
            why[i] = f"its patient, group or copy is in {other.split} too, in row {other.row}"
    return why


def marked_for_training(rows: Sequence[Labelled]) -> dict[int, str]:
    """Predictions do not tell what their model learnt from, so the split column is believed."""
    if not any(row.example.split in ("val", "test") for row in rows):
        return {}
    why = "it is in the split train, and the predictions may come from a model that learnt it"
    return {i: why for i, row in enumerate(rows) if row.example.split == "train"}


def of_models(
    rows: Sequence[Labelled],
    graders: Sequence[Grader],
    allowed: Collection[str],
    reporter: Reporter,
) -> tuple[dict[int, str], dict[str, list[str]]]:
    """Rows that match a model's fingerprints, with the rest of their groups.

    It gives why each leaks, by its position, and the photographs that a model has seen, by what
    it used them for. The uses in `allowed` are only warned of.
    """
    places = [i for i, row in enumerate(rows) if row.fingerprints]
    why: dict[int, str] = {}
    seen: dict[str, set[int]] = {}
    for grader, folder in ((each, folder) for each in graders for folder in each.folders):
        prints = [rows[i].fingerprints[grader.folder.identity] for i in places]
        for use, known in folder.description.provenance.fingerprints.items():
            copies = zip(places, find_copies(prints, known), strict=True)
            matches = [i for i, alike in copies if len(alike)]
            seen.setdefault(use, set()).update(matches)
            if not matches:
                continue
            did = f"{folder.identity} {_SEEN_AS.get(use, 'has seen')}"
            count = f"{len(matches)} of these {len(rows)} photographs, or on likely copies of them."
            if use in allowed:
                names = listing([rows[i].example.name for i in matches], 5)
                reporter.warn(f"{did} {count} That flatters its figures:{names}")
            else:
                reporter.note(f"{did} {count}")
                why = dict.fromkeys(matches, f"{did} it, or on a likely copy") | why
    leaking = {rows[i].group: rows[i].example.row for i in why}
    for i, row in enumerate(rows):
        if row.group in leaking and i not in why:
            why[i] = f"a model has seen its patient or group, in row {leaking[row.group]}"
    return why, {use: [rows[i].example.name for i in sorted(seen[use])] for use in seen}


def without_leaks(
    sample: Sample, why: Mapping[int, str], remedy: str, reporter: Reporter, keep: bool = False
) -> tuple[Sample, list[str]]:
    """What is left, and a line for each row that is not. With `keep`, it only warns."""
    lines = [f"{sample.found[i].line}: {why[i]}" for i in sorted(why)]
    if keep and lines:
        reporter.warn(f"Rows that flatter the figures ({len(lines)}):{listing(lines, 5)}")
        return sample, []
    kept = [row for i, row in enumerate(sample.found) if i not in why]
    if not kept:
        raise nothing_left(lines, remedy)
    if lines:
        reporter.warn(
            f"Rows that would flatter the figures, which are left out ({len(lines)}):"
            f"{listing(lines, 5)}"
        )
    return replace(sample, found=kept, earlier=[]), lines


def nothing_left(lines: Sequence[str], remedy: str) -> RetigradeError:
    return RetigradeError(
        f"Nothing is left to measure without the {len(lines)} rows that would flatter the "
        f"figures:{listing(lines, 5)}\n{remedy}"
    )
